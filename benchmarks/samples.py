"""What the benchmarks run on: real SDSS files where there are some, or else mocks."""

import gzip
import json
import shutil
from functools import cache
from pathlib import Path

import numpy as np
from helpers import write_hdus, write_plate, write_spec, write_weave

import specfind
from specfind.cli import main
from specfind.core.constants import Kind
from specfind.core.identifiers import identifiers_of
from specfind.core.tables import side_by_side
from specfind.grading import grade_files
from specfind.io.outputs import OutputFile
from specfind.io.products import RESULT, Product, read_product, write_product
from specfind.io.provenance import inputs_table
from specfind.simulate.exposures import regridded
from specfind.simulate.plate import mock_plate
from specfind.surveys.desi import mock as desi
from specfind.surveys.weave import mock as weave

SIZES = [1, 1000, 10_000]
DATA = Path(__file__).parents[2] / "shared" / "data"
MOCKS = {
    "mock": {},
    "quasars": {"mix": {Kind.QUASAR: 1}},
    "galaxies": {"mix": {Kind.GALAXY: 1}, "snr": (2.5, 15)},
    "noise": {"mix": {Kind.STAR: 1}, "snr": (0.01, 0.02)},
    "bright": {"snr": (100, 300)},
}


def repeated(spectra, rows, start=0):
    """A thousand spectra cut or repeated to that many, each with a fibre number of its own."""
    spectra = spectra[(start + np.arange(rows)) % 1000]
    spectra.ids["FIBERID"] = np.arange(1, rows + 1)
    return spectra


class Samples:
    """Each is made when it is first asked for. Files are kept; large arrays are not."""

    def __init__(self, directory):
        self.directory = directory
        files = "plate_file", "desi", "weave", "spec_files", "mock_file", "result", "million"
        for name in ("_mocks", "_plate", *files):
            setattr(self, name, cache(getattr(self, name)))

    def _mocks(self, name):
        return mock_plate(1000, **MOCKS[name])

    def _plate(self):
        real = DATA / "train" / "spPlate-90101-60000.fits.gz"
        return specfind.read(real) if real.exists() else self._mocks("mock")[0]

    def mocks(self, name="mock", rows=1000):
        """Spectra and their truth. The first is a quasar, if any is, so that one row has work."""
        spectra, truth = self._mocks(name)
        start = (truth["CLASS"] == "QSO").argmax()
        truth = truth[(start + np.arange(rows)) % 1000]
        truth["FIBERID"] = np.arange(1, rows + 1)
        return repeated(spectra, rows, start), truth

    def plate(self, rows=1000):
        return repeated(self._plate(), rows)

    def plate_file(self, rows, gzipped=False):
        path = self.directory / f"plate-{rows}.fits{'.gz' * gzipped}"
        if gzipped:
            path.write_bytes(gzip.compress(self.plate_file(rows).read_bytes(), 1))
        else:
            write_plate(path, self.plate(rows))
        return path

    def mock_file(self, rows):
        """A mock plate, and its truth."""
        spectra, truth = self.mocks(rows=rows)
        plate, labels = (self.directory / f"{it}-{rows}.fits" for it in ("mock", "truth"))
        write_plate(plate, spectra)
        write_hdus(labels, [("TRUTH", truth, {})])
        return plate, labels

    def desi(self, rows, exposures=1):
        """A coadd, or with more exposures of each target a spectra file; and redrock's file."""
        spectra, truth = self.mocks(rows=rows)
        name = f"{rows}x{exposures}.fits"
        paths = self.directory / f"desi-{name}", self.directory / f"redrock-{name}"
        fibermap = desi.desi_fibermap(spectra, truth["CLASS"] == "QSO")
        write_hdus(paths[1], desi.redrock_hdus(fibermap, truth))
        seen = np.tile(np.arange(rows), exposures)
        arms = _regridded(spectra[seen], desi.DESI_ARMS)
        write_hdus(paths[0], desi.spectra_hdus(fibermap[seen], arms, coadded=exposures == 1))
        return paths

    def weave(self, rows):
        """The blue file and the red."""
        spectra, truth = self.mocks(rows=rows)
        paths = [self.directory / f"weave-{rows}-{arm}.fit" for arm in ("blue", "red")]
        fibres = weave.weave_fibres(spectra, truth["CLASS"] == "QSO")
        arms = _regridded(spectra, weave.WEAVE_ARMS)
        write_weave(paths, fibres, arms, {"OBID": 1})
        return paths

    def copies(self, name, originals, count, suffix=".fits"):
        """Not links, which are searched once."""
        directory = self.directory / f"{name}-{count}"
        directory.mkdir(exist_ok=True)
        for index in range(len(list(directory.iterdir())), count):
            shutil.copyfile(originals[index % len(originals)], directory / f"{index:05}{suffix}")
        return directory

    def spec_files(self, count):
        originals = sorted(DATA.glob("plate7102/spectra/*"))
        if not originals:  # as wide a table as a real one has, since that is what costs
            identity = {"PLATE": 1, "MJD": 2, "FIBERID": 3} | {f"C{n}": 0.0 for n in range(229)}
            paths, plate = [self.directory / f"spec-{row}.fits" for row in range(50)], self.plate()
            originals = [
                write_spec(it, plate, row, identity=identity) for row, it in enumerate(paths)
            ]
        return self.copies("spec", originals, count)

    def spspec_files(self, count):
        plate, path = self.plate(1), self.directory / "spSpec.fit"
        sigma = np.where(plate.ivar > 0, plate.ivar, np.inf) ** -0.5
        header = {"PLATEID": 1, "MJD": 2, "FIBERID": 3, "CD1_1": 1e-4}
        header |= {"CRVAL1": np.log10(plate.wave[0])} | {f"C{n}": 0.0 for n in range(150)}
        image = np.vstack([plate.flux, plate.flux, sigma, 0 * sigma])
        write_hdus(path, [(None, image, header)])
        return self.copies("spSpec", [path], count)

    def plain_files(self, name, count):
        """Text with or without errors, or images with a variance; the last perhaps on 50 grids."""
        plate, originals = self.plate(50), []
        for row in range(min(count, 50)):
            originals.append(path := self.directory / f"original-{name}-{row}")
            flux, variance = (
                plate.flux[row],
                np.where(plate.ivar[row] > 0, plate.ivar[row], np.inf) ** -1,
            )
            if name.startswith("text"):
                columns = [plate.wave, flux, variance**0.5][: 3 if name == "text" else 2]
                np.savetxt(
                    path,
                    np.column_stack(columns),
                    "%.7g",
                    header=" ".join(["wave", "flux", "sigma"][: len(columns)]),
                )
            else:
                start = np.log10(plate.wave[0]) + 1e-6 * row * name.endswith("own_grid")
                header = {"CRVAL1": start, "CD1_1": 1e-4, "DC-FLAG": 1}
                write_hdus(path, [(None, flux, header), ("VARIANCE", variance, {})])
        return self.copies(name, originals, count, ".txt" if name.startswith("text") else ".fits")

    def result(self, rows):
        path = self.directory / f"result-{rows}.fits"
        assert main(["run", str(self.mock_file(rows)[0]), "-o", str(path)]) == 0
        return path

    def grades(self, rows):
        """Three people's, of every quasar in that result."""
        table = read_product(self.result(rows)).tables["SQUEZE"]
        found = [identifiers_of(row) for row in table[table["IS_QSO"]]]
        paths = {letter: self.directory / f"grades-{rows}-{letter}.json" for letter in "ABC"}
        for letter, path in paths.items():
            header = {"format": grade_files.FORMAT, "version": grade_files.FORMAT_VERSION}
            grades = [{"kind": "quasar", "id": it, "grade": letter} for it in found]
            path.write_text(json.dumps({**header, "grades": grades}))
        return list(paths.values())

    def million(self):
        """A directory of ten results that hold a million rows, and their shuffled truth."""
        spectra, truth = self.mocks()
        stages = {name.upper(): specfind.stage(name) for name in ("squeze", "gasnet")}
        tables = {name: side_by_side(spectra.ids, it.run(spectra)) for name, it in stages.items()}
        settings = {name: it.settings() for name, it in stages.items()}
        directory, plates = self.directory / "results", np.repeat(np.arange(1000), 1000)
        directory.mkdir()
        for part, numbers in enumerate(np.split(plates, 10)):
            tiled = {name: np.tile(table, 100) for name, table in tables.items()}
            rng = np.random.default_rng(part)  # a sixth of the rows repeat another, 0.2" away
            places = rng.uniform((0, -10), (360, 70), (len(numbers), 2))
            places[1::6] = places[::6] + rng.normal(0, 0.1 / 3600, places[::6].shape)
            for table in tiled.values():
                table["PLATE"], (table["RA"], table["DEC"]) = numbers, places.T
            inputs = inputs_table([(Path(f"{part}.fits"), len(numbers))], [])
            write_product(
                OutputFile(directory / f"{part}.fits", "run"),
                Product(RESULT, tiled, settings, inputs),
            )
        truth = np.tile(truth, 1000)
        truth["PLATE"] = plates
        truth = truth[np.random.default_rng(0).permutation(len(truth))]
        write_hdus(self.directory / "truth.fits", [("TRUTH", truth, {})])
        return directory, self.directory / "truth.fits"


def _regridded(spectra, grids):
    return {name: regridded(spectra, wave) for name, wave in grids.items()}
