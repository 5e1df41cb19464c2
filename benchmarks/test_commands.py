"""Whole processes, on every core."""

from importlib.util import find_spec

import pytest
from helpers import write_plate
from samples import SIZES

# To score or train takes examples of each class, which one spectrum cannot give.
LABELLED_SIZES = [200, *SIZES[1:]]
OUTPUTS = {
    "catalogue": "c.fits",
    "merge": "m.fits",
    "priors": "p.fits",
    "lenses": "l.csv",
    "inspect": "p.html",
    "plot": "p.png",
}

each_size = pytest.mark.parametrize("rows", SIZES)
each_labelled_size = pytest.mark.parametrize("rows", LABELLED_SIZES)


def test_help(command):
    assert "examples" in command("--help", spectra=0)


def test_stages(command):
    assert "sdss-plate" in command("stages", spectra=0)


def test_demo(command):
    assert "1,000 spectra searched" in command("demo", spectra=1000)


def searched(command, *words, rows):
    return f"{rows:,} spectr" in command("run", *words, "--overwrite", spectra=rows)


@each_size
def test_run_plate(command, samples, rows):
    assert searched(command, samples.plate_file(rows), rows=rows)


def test_run_galaxies(command, samples):
    plate = write_plate(samples.directory / "galaxies.fits", samples.mocks("galaxies")[0])
    assert searched(command, plate, rows=1000)


@each_size
def test_run_plate_squeze(command, samples, rows):
    assert searched(command, samples.plate_file(rows), "--stages", "squeze", rows=rows)


@each_size
def test_run_plate_gzipped(command, samples, rows):
    assert searched(command, samples.plate_file(rows, gzipped=True), rows=rows)


@each_size
def test_run_spec_files(command, samples, rows):
    assert searched(command, samples.spec_files(rows), rows=rows)


@each_size
@pytest.mark.parametrize("name", ["text", "image", "image_on_own_grid"])
def test_run_plain_files(command, samples, name, rows):
    assert searched(command, samples.plain_files(name, rows), rows=rows)


@each_size
def test_run_desi(command, samples, rows):
    assert searched(command, samples.desi(rows)[0], rows=rows)


def test_run_desi_10000_exposures(command, samples):
    assert searched(command, samples.desi(2500, exposures=4)[0], rows=2500)


@pytest.mark.parametrize("count", [2, 20])
def test_run_desi_coadds(command, samples, count):
    directory = samples.copies("desi", samples.desi(1000)[:1], count)
    assert searched(command, directory, rows=1000 * count)


@each_size
def test_run_weave(command, samples, rows):
    assert searched(command, *samples.weave(rows), rows=rows)


@each_size
def test_candidates(command, samples, rows):
    words = samples.plate_file(rows), "-o", "c.fits", "--overwrite"
    assert "trial" in command("candidates", *words, spectra=rows)


@each_size
def test_desi(command, samples, rows):
    coadd, redrock = samples.desi(rows)
    words = "--coadd", coadd, "--redrock", redrock, "--output", "o.fits"
    assert "Wrote" in command("desi", *words, spectra=rows)


@each_size
def test_weave(command, samples, rows):
    words = "--infiles", *samples.weave(rows), "--outpath", ".", "--headname", "H", "--mp", 0
    assert f"{rows:,} fibre" in command("weave", *words, "--overwrite", "True", spectra=rows)


@each_size
@pytest.mark.parametrize("name", OUTPUTS)
def test_results(command, samples, name, rows):
    words = name, samples.result(rows), "-o", OUTPUTS[name], "--overwrite"
    assert OUTPUTS[name] in command(*words, spectra=rows)


@each_size
def test_plot_one(command, samples, rows):
    words = samples.result(rows), "--id", "1-60000-1", "-o", "p.png", "--overwrite"
    assert "Wrote" in command("plot", *words, spectra=rows)


@each_size
def test_grades(command, samples, rows):
    words = samples.result(rows), "--grades", *samples.grades(rows), "-o", "g.fits", "--overwrite"
    assert "graded quasar" in command("grades", *words, spectra=rows)


@each_labelled_size
def test_evaluate(command, samples, rows):
    words = samples.result(rows), "--truth", samples.mock_file(rows)[1]
    assert f"{rows:,} labelled" in command("evaluate", *words, spectra=rows)


def test_million_rows_merge(command, samples):
    words = "merge", samples.million()[0], "-o", "m.fits", "--overwrite"
    assert "1,000,000 rows" in command(*words, spectra=10**6)


@pytest.mark.parametrize("suffix", ["fits", "csv"])
def test_million_rows_catalogue(command, samples, suffix):
    words = "catalogue", samples.million()[0], "-o", f"c.{suffix}", "--overwrite"
    assert "repeat observations merged" in command(*words, spectra=10**6)


def test_100000_rows_catalogue(command, samples):
    words = "catalogue", samples.million()[0] / "0.fits", "-o", "c.fits", "--overwrite"
    assert "repeat observations merged" in command(*words, spectra=10**5)


def test_million_rows_evaluate(command, samples):
    results, truth = samples.million()
    assert "1,000,000 labelled" in command("evaluate", results, "--truth", truth, spectra=10**6)


@each_size
def test_simulate(command, rows):
    assert "Wrote" in command("simulate", "m.fits", "--fibers", rows, "--overwrite", spectra=rows)


def labelled(samples, rows):
    plate, truth = samples.mock_file(rows)
    return plate, "--truth", truth


# Training is timed with few built spectra, trees and epochs: its defaults do the same work many
# times over.
@each_labelled_size
def test_train_squeze(command, samples, rows):
    words = *labelled(samples, rows), "--augment", 500, "--trees", 20, "--folds", 2
    assert "Wrote" in command("train", "squeze", *words, "-o", "m.npz", "--overwrite", spectra=rows)


@pytest.mark.skipif(not find_spec("tensorflow"), reason="needs TensorFlow: make bench EXTRAS=full")
@each_labelled_size
def test_train_gasnet(command, samples, rows):
    words = *labelled(samples, rows), "--spectra", 500, "--epochs", 1
    assert "Wrote" in command("train", "gasnet", *words, "-o", "m.npz", "--overwrite", spectra=rows)


@each_labelled_size
def test_convergence(command, samples, rows):
    words = *labelled(samples, rows), "--augment", 500, "--trees", 20
    assert "purity" in command("convergence", *words, spectra=rows).lower()
