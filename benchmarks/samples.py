"""What the benchmarks run on: real SDSS files where there are some, or else mocks."""

import gzip
from functools import cache
from pathlib import Path

import numpy as np
from helpers import write_spec

import specfind
from specfind.cli import main
from specfind.constants import Kind
from specfind.io.products import RESULT, Product, inputs_table, write_fits, write_product
from specfind.pipeline import mock_surveys
from specfind.pipeline.mock_files import simulate_survey, write_plate
from specfind.simulate.plate import mock_plate
from specfind.tables import side_by_side

DATA = Path(__file__).parents[2] / "shared" / "data"
MOCKS = {
    "mock": {},
    "quasars": {"mix": {Kind.QUASAR: 1}},
    "galaxies": {"mix": {Kind.GALAXY: 1}, "snr": (2.5, 15)},
    "noise": {"mix": {Kind.STAR: 1}, "snr": (0.01, 0.02)},
    "bright": {"snr": (100, 300)},
}


class Samples:
    """Each is made when it is first asked for."""

    def __init__(self, directory):
        self.directory = directory
        for name in ("mocks", "plate", "plate_file", "survey", "spec_files", "result", "million"):
            setattr(self, name, cache(getattr(self, name)))

    def mocks(self, name):
        return mock_plate(1000, **MOCKS[name])

    def plate(self, rows=1000):
        real = DATA / "train" / "spPlate-90101-60000.fits.gz"
        if rows == 1000:
            return specfind.read(real) if real.exists() else self.mocks("mock")[0]
        spectra = self.plate()[np.arange(rows) % 1000]
        spectra.ids["FIBERID"] = np.arange(1, rows + 1)
        return spectra

    def plate_file(self, rows, suffix=".fits"):
        path = self.directory / f"plate-{rows}{suffix}"
        if suffix.endswith(".gz"):
            path.write_bytes(gzip.compress(self.plate_file(rows).read_bytes(), 1))
        else:
            write_plate(path, self.plate(rows))
        return path

    def survey(self, name):
        fibers = {"desi": 500, "weave": 200}[name]
        return simulate_survey(name, self.directory / f"{name}.fits", fibers, 0, overwrite=False)

    def large_coadd(self, rows):
        spectra, path = self.plate(rows), self.directory / f"coadd-{rows}.fits"
        arms = {
            band: mock_surveys.regridded(spectra, wave)
            for band, wave in mock_surveys.DESI_ARMS.items()
        }
        fibermap = mock_surveys.desi_fibermap(spectra, np.zeros(rows, bool))
        mock_surveys.write_desi(path, fibermap, arms, coadded=True)
        return path

    def links(self, name, originals, count):
        directory = self.directory / f"{name}-{count}"
        directory.mkdir(exist_ok=True)
        for index in range(len(list(directory.iterdir())), count):
            (directory / f"{index:05}.fits").symlink_to(originals[index % len(originals)])
        return directory

    def spec_files(self, count):
        originals = sorted(DATA.glob("plate7102/spectra/*"))
        if not originals:  # as wide a table as a real one has, since that is what costs
            identity = {"PLATE": 1, "MJD": 2, "FIBERID": 3} | {f"C{n}": 0.0 for n in range(229)}
            paths = [self.directory / f"spec-{row}.fits" for row in range(50)]
            originals = [
                write_spec(it, self.plate(), row, identity=identity) for row, it in enumerate(paths)
            ]
        return self.links("spec", originals, count)

    def result(self, rows):
        """The result of a mock plate, and its truth."""
        spectra, truth = (each[np.arange(rows) % 1000] for each in self.mocks("mock"))
        spectra.ids["FIBERID"] = truth["FIBERID"] = np.arange(1, rows + 1)
        plate, result, labels = (self.directory / f"{it}-{rows}.fits" for it in ("m", "r", "t"))
        write_plate(plate, spectra)
        write_fits(labels, [("TRUTH", truth, {})], overwrite=False)
        assert main(["run", str(plate), "-o", str(result)]) == 0
        return result, labels

    def million(self):
        """A directory of ten results that hold a million rows, and their shuffled truth."""
        spectra, truth = self.mocks("mock")
        stages = {name.upper(): specfind.stage(name) for name in ("squeze", "gasnet")}
        tables = {name: side_by_side(spectra.ids, it.run(spectra)) for name, it in stages.items()}
        settings = {name: it.settings() for name, it in stages.items()}
        directory, plates = self.directory / "results", np.repeat(np.arange(1000), 1000)
        directory.mkdir()
        for part, numbers in enumerate(np.split(plates, 10)):
            repeated = {name: np.tile(table, 100) for name, table in tables.items()}
            for table in repeated.values():
                table["PLATE"] = numbers
            inputs = inputs_table([(Path(f"{part}.fits"), len(numbers))], [])
            write_product(
                directory / f"{part}.fits", Product(RESULT, repeated, settings, inputs), False
            )
        truth = np.tile(truth, 1000)
        truth["PLATE"] = plates
        truth = truth[np.random.default_rng(0).permutation(len(truth))]
        write_fits(self.directory / "truth.fits", [("TRUTH", truth, {})], overwrite=False)
        return directory, self.directory / "truth.fits"
