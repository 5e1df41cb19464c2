"""Measures in Y, prints one table, and fails on a slowdown. See docs/performance.md."""

import json
import shutil
import subprocess
import sys
import time
import timeit
import tracemalloc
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


def pytest_addoption(parser):
    parser.addoption("--save-baseline", action="store_true", help="make this run the baseline")


@pytest.fixture(scope="session")
def samples(tmp_path_factory):
    directory = tmp_path_factory.mktemp("samples")
    yield Samples(directory)
    shutil.rmtree(directory)  # pytest would keep three runs' gigabytes


@pytest.fixture(scope="session")
def yardstick():
    flux = np.random.default_rng(0).standard_normal((1000, 4680), np.float32)
    return min(timeit.repeat(lambda: gaussian_filter1d(flux, 70, axis=1), number=1, repeat=5))


@pytest.fixture
def measure(benchmark, request):
    """Times `work`, and returns its answer. A reference is someone else's code: not guarded."""

    def run(work, spectra, weigh=None, reference=False):
        if benchmark.disabled:
            return benchmark(work)
        y, name = request.getfixturevalue("yardstick"), request.node.name.removeprefix("test_")
        saving = request.config.getoption("save_baseline")
        before = None if reference or saving else _baseline().get(name)
        expected = y * before if before else timeit.timeit(work, number=1)
        rounds = int(np.clip(SECONDS_EACH / expected, 1 if expected > 2 else 2, 200))
        answer = benchmark.pedantic(work, rounds=rounds)
        seconds = benchmark.stats["min"]
        for _ in range(RETRIES):  # a busy spell passes, and a slowdown does not
            if before and seconds / y > SLOWDOWN * before:
                time.sleep(2)
                seconds = min(seconds, *timeit.repeat(work, number=1, repeat=2 * rounds))
        weight = weigh(answer) if weigh else np.nan if reference else _traced(work)
        ROWS[name] = (seconds, seconds / y, spectra / seconds, weight, before, reference)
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

        return measure(launch, spectra, weigh=lambda answer: answer[1])[0]

    yield run
    shutil.rmtree(tmp_path)


def pytest_terminal_summary(terminalreporter, config):
    if not ROWS:
        return
    seconds, in_y = next(iter(ROWS.values()))[:2]
    start_up = min(timeit.repeat(lambda: subprocess.run(START_UP, check=True), number=1, repeat=15))
    terminalreporter.section(f"Y = {seconds / in_y:.3f} s, S = {start_up:.3f} s")
    terminalreporter.line(
        f"{'':44}{'ms':>10}{'Y':>9}{'S':>8}{'spectra/s':>12}{'MB':>6}{'x baseline':>12}"
    )
    for name, (seconds, in_y, rate, weight, before, _) in ROWS.items():
        line = f"{name:44}{1e3 * seconds:10.2f}{in_y:9.4f}{seconds / start_up:8.2f}{rate:12,.0f}"
        line += "" if np.isnan(weight) else f"{weight:6.0f}"
        terminalreporter.line(line + (f"{in_y / before:12.2f}" if before else ""))
    if config.getoption("save_baseline"):
        measured = {name: float(f"{row[1]:.3g}") for name, row in ROWS.items() if not row[-1]}
        BASELINE.write_text(json.dumps(_baseline() | measured, indent=1, sort_keys=True) + "\n")


def _baseline():
    return json.loads(BASELINE.read_text()) if BASELINE.exists() else {}


def _traced(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20
