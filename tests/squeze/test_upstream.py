"""Against the stored output of upstream SQUEzE for plate 7102."""

import shutil

import fitsio
import numpy as np
import pytest

from specfind.squeze.lines import PAPER_LINES, metric_names


@pytest.fixture
def upstream(data):
    return data / "upstream-squeze"


@pytest.fixture
def candidates(cli, data, upstream):
    def make(*options):
        mask = upstream / "dr12-sky-mask.txt"
        call = cli(
            "candidates", data / "plate7102/spectra", "--sky-mask", mask, "-o", "c.fits", *options
        )
        assert call.status == 0, call.err
        return fitsio.read("c.fits", "CANDIDATES")

    return make


def paired(ours, theirs):
    """The rows of the spectra whose trial redshifts agree, in one order; and how many spectra."""
    pairs = []
    for fiber in np.unique(theirs["FIBERID"]):
        a, b = (t[t["FIBERID"] == fiber] for t in (ours, theirs))
        a, b = a[np.argsort(a["Z_TRY"])], b[np.argsort(b["Z_TRY"])]
        if len(a) == len(b) and np.allclose(a["Z_TRY"], b["Z_TRY"], 0, 1e-5, equal_nan=True):
            pairs.append((a, b))
    return *map(np.concatenate, zip(*pairs, strict=True)), len(pairs)


def test_paper_candidates_agree(candidates, data, upstream):
    ours = candidates("--paper", "--truth", data / "plate7102/superset_dr12q_7102.fits.gz")
    ours, theirs, spectra = paired(ours, fitsio.read(upstream / "candidates_7102.fits.gz"))
    assert spectra >= 138
    for name in (*metric_names(PAPER_LINES), "PEAK_SIGNIFICANCE"):
        np.testing.assert_allclose(ours[name], theirs[name], rtol=1e-3, atol=1e-5, err_msg=name)
    assert np.array_equal(*(np.strings.strip(t["ASSUMED_LINE"]) for t in (ours, theirs)))
    for name in ("CLASS_PERSON", "Z_TRUE", "CORRECT_REDSHIFT", "IS_CORRECT", "IS_LINE"):
        assert np.array_equal(ours[name], theirs[name]), name


@pytest.mark.parametrize("model", ["small_model.json", "small_model.fits.gz"])
def test_upstream_models_give_upstream_probabilities(candidates, upstream, model):
    ours = candidates("--model", upstream / model)
    ours, theirs, _ = paired(ours, fitsio.read(upstream / "classified_7102.fits.gz"))
    for name in ("PROB", "PROB_CLASS1", "PROB_CLASS30", "PROB_CLASS45", "CLASS_PREDICTED"):
        assert np.isclose(ours[name], theirs[name], 0, 1e-3, equal_nan=True).mean() >= 0.99, name


@pytest.mark.parametrize("options", [[], ["--paper"]])
def test_upstream_candidates_train_a_model(cli, data, upstream, options):
    source = upstream / "candidates_7102.fits.gz"
    assert cli("train", "squeze", source, "-o", "m.npz", "--trees", 20, *options).status == 0
    assert cli("run", data / "plate7102/spectra", "--model", "m.npz", "-o", "r.fits").status == 0
    assert 75 < fitsio.read("r.fits", "SQUEZE")["IS_QSO"].sum() < 100


def test_what_an_upstream_model_lacks_is_named(cli, upstream, plate, tmp_path):
    def attempt():
        return cli("run", plate[0], "--model", "small_model.json")

    shutil.copy(upstream / "small_model.json", tmp_path)
    assert attempt().failed_with(1, "small_model.ini")
    settings = (upstream / "small_model.ini").read_text()
    (tmp_path / "small_model.ini").write_text(settings)
    assert attempt().failed_with(1, "lines.json")
    (tmp_path / "small_model.ini").write_text(
        settings.replace("= PeakFinder", "= PeakFinderPowerLaw")
    )
    assert attempt().failed_with(1, "PeakFinderPowerLaw")
