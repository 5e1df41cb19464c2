"""Whole processes, on every core."""

import pytest

SIZES = [1, 1000, 10_000]
OUTPUTS = {
    "merge": "m.fits",
    "priors": "p.fits",
    "lenses": "l.csv",
    "inspect": "p.html",
    "plot": "p.png",
}


def test_help(command):
    assert "examples" in command("--help", spectra=0)


@pytest.mark.parametrize("rows", SIZES)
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


@pytest.mark.parametrize("count", SIZES)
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


@pytest.mark.parametrize("rows", SIZES)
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


@pytest.mark.parametrize("rows", SIZES)
@pytest.mark.parametrize("name", OUTPUTS)
def test_results(command, samples, name, rows):
    limit = ["--limit", 500] if name == "inspect" else []
    words = name, samples.result(rows)[0], "-o", OUTPUTS[name], "--overwrite", *limit
    assert OUTPUTS[name] in command(*words, spectra=rows)


@pytest.mark.parametrize("rows", [10, 1000, 10_000])  # one spectrum cannot be scored
def test_results_evaluate(command, samples, rows):
    result, truth = samples.result(rows)
    assert f"{rows:,} labelled" in command("evaluate", result, "--truth", truth, spectra=rows)


def test_million_rows_merge(command, samples):
    words = "merge", samples.million()[0], "-o", "m.fits", "--overwrite"
    assert "1,000,000 rows" in command(*words, spectra=10**6)


def test_million_rows_evaluate(command, samples):
    results, truth = samples.million()
    assert "1,000,000 labelled" in command("evaluate", results, "--truth", truth, spectra=10**6)


@pytest.mark.parametrize("rows", SIZES[:2])
def test_simulate(command, rows):
    assert "Wrote" in command("simulate", "m.fits", "--fibers", rows, "--overwrite", spectra=rows)
