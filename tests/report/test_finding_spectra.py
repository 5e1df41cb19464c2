import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import write_plate, write_spec

import specfind
from specfind.io import origins
from specfind.pipeline.viewed_results import Results


@pytest.fixture
def opened(monkeypatch):
    """The files that are read for their spectra."""
    paths, open_files = [], origins.open_files

    def spy(files, *options):
        paths.extend(file.path for file in files)
        return open_files(files, *options)

    monkeypatch.setattr(origins, "open_files", spy)
    return paths


@pytest.mark.parametrize(("options", "most_files"), [((), 1), (("--quasars-only",), 20)])
def test_few_of_many_files_are_read(cli, mocks, opened, options, most_files):
    spectra = mocks[0]
    Path("é 100%").mkdir()
    for row in range(120):
        write_spec("spec.fits", spectra, row)
        Path("spec.fits").rename(f"é 100%/{row:03}.fits")
    cli("run", "é 100%", "--stages", "squeze", "--threads", "1", "-o", "r.fits", *options)
    results = Results("r.fits")
    fibers = results.table("quasars")["FIBERID"]
    ((_, one),) = results.spectra([len(fibers) // 3])
    assert one.ids["FIBERID"] == fibers[len(fibers) // 3] and len(opened) <= most_files
    every = dict(results.spectra(range(len(fibers))))
    assert [every[row].ids["FIBERID"][0] for row in range(len(fibers))] == fibers.tolist()


def test_namesakes_in_moved_files_keep_their_own_spectra(cli, mocks):
    for night, rows in (("one", slice(0, 5)), ("two", slice(5, 10))):
        spectra = mocks[0][rows]
        spectra.ids = mocks[0].ids[:5]
        Path("old", night).mkdir(parents=True)
        write_plate(Path("old", night, "plate.fits"), spectra)
        cli("run", Path("old", night), "--stages", "squeze", "-o", f"{night}.fits")
    Path("old").rename("new")
    spectra = dict(Results("one.fits", "two.fits", spectra="new").spectra([2, 7]))
    for row in (2, 7):
        assert np.array_equal(spectra[row].flux[0], mocks[0].flux[row])


def test_namesakes_among_quasars_only(cli, mocks):
    for number in range(3):
        spectra = mocks[0][:30]
        spectra.flux, spectra.ivar = spectra.flux * 2**number, spectra.ivar / 4**number
        write_plate(Path(f"{number}.fits"), spectra)
    cli("run", "0.fits", "1.fits", "2.fits", "--quasars-only", "--threads", "1", "-o", "r.fits")
    results = Results("r.fits")
    fibers = results.table("quasars")["FIBERID"]
    assert len(fibers) == 3 * len(set(fibers)) > 3
    for row, spectrum in results.spectra(range(len(fibers))):
        scale = 2 ** (3 * row // len(fibers))
        assert np.array_equal(spectrum.flux[0], scale * mocks[0].flux[fibers[row] - 1])


def test_moved_and_changed_inputs(cli, plate, mocks):
    shutil.copy(plate[0], "plate.fits")
    cli("run", "plate.fits", "--stages", "squeze", "-o", "r.fits")
    call = ("inspect", "r.fits", "-o", "page.html", "--limit", "3")
    assert cli(*call, "-o", "plate.fits", "--overwrite").failed_with(1, "not an output of")
    Path("new").mkdir()
    Path("plate.fits").rename("new/plate.fits")
    assert cli(*call).failed_with(1, "plate.fits", "--spectra")
    assert cli(*call, "--spectra", "nowhere").failed_with(1, "nowhere")
    write_plate(Path("plate.fits"), mocks[0][:5])
    assert cli(*call).failed_with(1, "plate.fits", "is not there")
    assert "--skip 3" in cli(*call, "--spectra", "new").err


@pytest.mark.parametrize("survey", ["desi", "weave"])
def test_other_surveys(cli, survey):
    Path("in").mkdir()
    assert cli("simulate", "in/coadd-mock.fits", "--survey", survey, "--fibers", "12").status == 0
    assert cli("run", "in", "--threads", "1", "-o", "r.fits").status == 0
    ((_, spectrum),) = Results("r.fits").spectra([7])
    assert np.array_equal(spectrum.flux, specfind.read("in")[7].flux)
    assert cli("inspect", "r.fits", "--min-prob", "0", "-o", "page.html").status == 0


def test_limits_of_a_page(cli, result):
    call = ("inspect", result, "-o", "page.html")
    assert cli(*call, "--limit", "2001").failed_with(2, "at most 2,000")
    assert cli(*call, "--skip", "1000").failed_with(2, "only")
