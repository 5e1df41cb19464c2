from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

import specfind
from specfind.cli import main
from specfind.pipeline.mock_files import simulate_plate, simulate_survey
from specfind.simulate.plate import mock_plate

settings.register_profile("quick", max_examples=30, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip("needs the real survey spectra in ../shared/data")
    return DATA


@pytest.fixture(scope="session")
def mocks():
    """Spectra and their truth. Shared, so never write to them."""
    return mock_plate(300, seed=11)


@pytest.fixture(scope="session")
def plate(tmp_path_factory):
    """A mock plate on disk, and its truth table."""
    path = tmp_path_factory.mktemp("plate") / "spPlate-13-60000.fits"
    return path, simulate_plate(path, 200, 12, overwrite=False)


@pytest.fixture(scope="session")
def squeze():
    return specfind.stage("squeze", threads=1)


@pytest.fixture(scope="session")
def gasnet():
    return specfind.stage("gasnet", threads=1)


@pytest.fixture(scope="session")
def petal(tmp_path_factory):
    """Mock DESI files: coadd, spectra, redrock and truth."""
    return simulate_survey("desi", tmp_path_factory.mktemp("desi") / "coadd-0.fits", 40, 2, False)


@pytest.fixture(scope="session")
def block(tmp_path_factory):
    """Mock WEAVE files: the stack's blue and red, two singles of each, and the truth."""
    return simulate_survey("weave", tmp_path_factory.mktemp("weave") / "stack.fit", 40, 2, False)


@dataclass
class Call:
    status: int
    out: str
    err: str

    def failed_with(self, status, *words):
        """One line on stderr, holding all these words."""
        assert (self.status, self.err.count("\n")) == (status, 1), self.err
        assert all(str(word) in self.err for word in words), self.err
        return True


@pytest.fixture
def cli(tmp_path, monkeypatch, capfd):
    """Runs a command in an empty working directory."""
    monkeypatch.chdir(tmp_path)

    def call(*words):
        return Call(main([str(word) for word in words]), *capfd.readouterr())

    return call


pytest_plugins = ["viewing_fixtures"]
