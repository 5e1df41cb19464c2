"""Reports each time in Y, the yardstick of docs/performance.md, and in spectra per second."""

import gzip
import timeit
from pathlib import Path

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d

import specfind
from specfind.pipeline.mock_files import simulate_plate

DATA = Path(__file__).parents[2] / "shared" / "data"
REAL_PLATE = DATA / "train" / "spPlate-90101-60000.fits.gz"
TIMES = []


@pytest.fixture(scope="session")
def plate_file(tmp_path_factory):
    """An unzipped 1,000-fibre BOSS plate: a real one if there is one, or else a mock."""
    path = tmp_path_factory.mktemp("plate") / "plate.fits"
    if REAL_PLATE.exists():
        path.write_bytes(gzip.decompress(REAL_PLATE.read_bytes()))
    else:
        simulate_plate(path, 1000, 0, overwrite=False)
    return path


@pytest.fixture(scope="session")
def plate(plate_file):
    return specfind.read(plate_file)


@pytest.fixture(scope="session")
def spec_files(tmp_path_factory):
    """A directory of 2,100 links to real spec files, whose wide tables no mock has."""
    originals = sorted(DATA.glob("plate7102/spectra/*"))
    if not originals:
        pytest.skip("needs the real spec files in ../shared/data")
    directory = tmp_path_factory.mktemp("spectra")
    for index, original in enumerate(15 * originals):
        (directory / f"spec-{index:04}.fits").symlink_to(original)
    return directory


@pytest.fixture
def measure(benchmark, request):
    def run(work, spectra, rounds=15):
        result = benchmark.pedantic(work, rounds=rounds, warmup_rounds=1)
        if benchmark.stats:
            TIMES.append((request.node.name.removeprefix("test_"), benchmark.stats["min"], spectra))
        return result

    return run


def pytest_terminal_summary(terminalreporter):
    if not TIMES:
        return
    flux = np.random.default_rng(0).standard_normal((1000, 4680), np.float32)
    y = min(timeit.repeat(lambda: gaussian_filter1d(flux, 70, axis=1), number=1, repeat=5))
    terminalreporter.section(f"Y = {y:.3f} s, {'real' if REAL_PLATE.exists() else 'mock'} plate")
    terminalreporter.line(f"{'':44}{'ms':>9}{'Y':>9}{'spectra/s':>11}")
    for name, seconds, spectra in TIMES:
        line = f"{name:44}{1e3 * seconds:9.1f}{seconds / y:9.3f}{spectra / seconds:11,.0f}"
        terminalreporter.line(line)
