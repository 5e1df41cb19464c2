"""Whole processes, on every core."""

import pytest


@pytest.fixture
def result(samples, tmp_path):
    """A mock plate's result, and its truth."""
    from specfind.cli import main

    paths = samples.survey("desi")
    assert main(["run", str(paths[0]), "-o", str(tmp_path / "result.fits")]) == 0
    return "result.fits", paths[-1]


def test_help(command):
    assert "examples" in command("--help", spectra=0)


@pytest.mark.parametrize("rows", [1, 1000, 10_000])
def test_run_plate(command, samples, rows):
    assert "Wrote" in command("run", samples.plate_file(rows), "--overwrite", spectra=rows)


def test_run_plate_squeze(command, samples):
    assert "Wrote" in command(
        "run", samples.plate_file(1000), "--stages", "squeze", "--overwrite", spectra=1000
    )


def test_run_plate_gzipped(command, samples):
    assert "Wrote" in command(
        "run", samples.plate_file(1000, ".fits.gz"), "--overwrite", spectra=1000
    )


@pytest.mark.parametrize("count", [1, 1000, 10_000])
def test_run_spec_files(command, samples, count):
    assert f"{count:,} spectr" in command(
        "run", samples.spec_files(count), "--overwrite", spectra=count
    )


@pytest.mark.parametrize("count", [20, 200])
def test_run_desi_coadds(command, samples, count):
    directory = samples.links("desi", samples.survey("desi")[:1], count)
    assert f"{count} files" in command("run", directory, "--overwrite", spectra=500 * count)


def test_run_desi_10000_rows(command, samples):
    path = samples.large_coadd(10_000)
    assert "10,000 spectra" in command("run", path, "--overwrite", spectra=10_000)
    path.unlink()


@pytest.mark.parametrize("rows", [1, 1000, 10_000])
def test_candidates(command, samples, rows):
    assert "trial" in command(
        "candidates", samples.plate_file(rows), "-o", "c.fits", "--overwrite", spectra=rows
    )


def test_desi(command, samples):
    coadd, _, redrock, _ = samples.survey("desi")
    assert "Wrote" in command(
        "desi", "--coadd", coadd, "--redrock", redrock, "--output", "o.fits", spectra=500
    )


def test_weave(command, samples):
    words = "--infiles", *samples.survey("weave")[:2], "--outpath", ".", "--headname", "H"
    assert "200 fibres" in command("weave", *words, "--overwrite", "True", spectra=200)


@pytest.mark.parametrize(
    "words",
    [
        ("merge", "m.fits"),
        ("priors", "p.fits"),
        ("lenses", "l.csv"),
        ("inspect", "page.html"),
        ("plot", "run.png"),
    ],
    ids=lambda words: words[0],
)
def test_500_rows(command, result, words):
    assert words[1] in command(words[0], result[0], "-o", words[1], "--overwrite", spectra=500)


def test_500_rows_evaluate(command, result):
    assert "500 labelled" in command("evaluate", result[0], "--truth", result[1], spectra=500)


def test_million_rows_merge(command, samples):
    words = "merge", samples.million()[0], "-o", "m.fits", "--overwrite"
    assert "1,000,000 rows" in command(*words, spectra=10**6)


def test_million_rows_evaluate(command, samples):
    results, truth = samples.million()
    assert "1,000,000 labelled" in command("evaluate", results, "--truth", truth, spectra=10**6)


def test_simulate(command):
    assert "Wrote" in command("simulate", "mock.fits", "--overwrite", spectra=1000)
