"""Measures in Y, prints one table, and fails on a slowdown. See docs/performance.md."""

import json
import re
import shutil
import subprocess
import sys
import time
import timeit
import tracemalloc
from collections import namedtuple
from pathlib import Path

import numpy as np
import pytest
from samples import Samples
from scipy.ndimage import gaussian_filter1d

BASELINE = Path(__file__).with_name("baseline.json")
START_UP = (sys.executable, "-c", "import numpy, fitsio")  # the yardstick S
SLOWDOWN = 1.7  # a busy neighbour on a shared machine was seen to cost up to 1.5
RETRIES = 5
SECONDS_EACH = 0.6
ROWS = {}
Row = namedtuple("Row", "seconds y start_up rate megabytes baseline is_reference")


def pytest_addoption(parser):
    parser.addoption("--save-baseline", action="store_true", help="make this run the baseline")


@pytest.fixture(scope="session")
def samples(tmp_path_factory):
    directory = tmp_path_factory.mktemp("samples")
    yield Samples(directory)
    shutil.rmtree(directory)  # pytest would keep three runs' gigabytes


@pytest.fixture(scope="session")
def yardstick():
    """Times Y from a tenth of its rows, so that it can take turns with every subject."""
    flux = np.random.default_rng(0).standard_normal((100, 4680), np.float32)
    return lambda repeat: 10 * _best(lambda: gaussian_filter1d(flux, 70, axis=1), repeat)


@pytest.fixture
def measure(benchmark, request):
    """Times `work`, and returns its answer. A reference is someone else's code: not guarded."""

    def run(work, spectra, weigh=None, reference=False, is_process=False):
        if benchmark.disabled:
            return benchmark(work)
        yardstick = request.getfixturevalue("yardstick")
        y, name = yardstick(3), request.node.name.removeprefix("test_")
        saving = request.config.getoption("save_baseline")
        before = None if reference or saving else _baseline().get(name)
        expected = y * before if before else timeit.timeit(work, number=1)
        rounds = int(np.clip(SECONDS_EACH / expected, 1 if expected > 2 else 2, 200))
        answer = benchmark.pedantic(work, rounds=rounds)
        seconds, y = benchmark.stats["min"], min(y, yardstick(2))
        start_up = _best(lambda: subprocess.run(START_UP, check=True), 5) if is_process else np.nan
        for _ in range(RETRIES):  # a busy spell passes, and a slowdown does not
            if before and seconds / y > SLOWDOWN * before:
                time.sleep(2)
                seconds = min(seconds, _best(work, 2 * rounds))
        weight = weigh(answer) if weigh else np.nan if reference else _traced(work)
        ROWS[name] = Row(seconds, y, start_up, spectra / seconds, weight, before, reference)
        assert not before or seconds / y <= SLOWDOWN * before, (
            f"{seconds / y / before:.2f} x baseline"
        )
        return answer

    return run


@pytest.fixture(scope="session")
def launcher():
    words = sys.executable, Path(__file__).with_name("launcher.py")
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as small:
        yield small


@pytest.fixture
def command(measure, launcher, tmp_path):
    """Times `specfind ...` as a whole process, and returns what it printed."""

    def run(*words, spectra):
        request = json.dumps([[sys.executable, "-m", "specfind", *map(str, words)], str(tmp_path)])

        def launch():
            print(request, file=launcher.stdin, flush=True)
            status, output, megabytes = json.loads(launcher.stdout.readline())
            assert status == 0, output
            return output, megabytes

        return measure(launch, spectra, weigh=lambda answer: answer[1], is_process=True)[0]

    yield run
    shutil.rmtree(tmp_path)


def pytest_terminal_summary(terminalreporter, config):
    if not ROWS:
        return
    y = np.median([row.y for row in ROWS.values()])
    start_ups = [row.start_up for row in ROWS.values() if row.start_up > 0]
    terminalreporter.section(
        f"Y = {y:.3f} s" + (f", S = {np.median(start_ups):.3f} s" if start_ups else "")
    )
    terminalreporter.line(
        f"{'':44}{'ms':>10}{'Y':>9}{'S':>8}{'spectra/s':>12}{'MB':>6}{'x baseline':>12}"
    )
    for name, row in ROWS.items():
        in_y = row.seconds / row.y
        line = f"{name:44}{1e3 * row.seconds:10.2f}{in_y:9.4f}{row.seconds / row.start_up:8.2f}"
        line += f"{row.rate:12,.0f}{row.megabytes:6.0f}{in_y / (row.baseline or np.nan):12.2f}"
        terminalreporter.line(re.sub(r"(?<= )nan\b", "   ", line).rstrip())
    if config.getoption("save_baseline"):
        ours = {name: row for name, row in ROWS.items() if not row.is_reference}
        measured = {name: float(f"{it.seconds / it.y:.3g}") for name, it in ours.items()}
        BASELINE.write_text(json.dumps(_baseline() | measured, indent=1, sort_keys=True) + "\n")


def _best(work, repeat):
    return min(timeit.repeat(work, number=1, repeat=repeat))


def _baseline():
    return json.loads(BASELINE.read_text()) if BASELINE.exists() else {}


def _traced(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20
