"""Files that release 0.1.1 made from mocks still open. See fixtures/README.md."""

import json
import shutil
from pathlib import Path

import fitsio
import numpy as np
import pytest
from helpers import assert_same, edited

import specfind
from specfind.simulate.plate import mock_plate

RELEASED = Path(__file__).parent / "fixtures" / "0.1.1"


@pytest.mark.parametrize(
    ("name", "columns"), [("squeze", ("PROB", "Z")), ("gasnet", ("P_GALAXY", "P_LENS", "Z_LENS"))]
)
def test_models_give_the_answers_that_they_gave(name, columns):
    then = fitsio.read(RELEASED / "small-models.fits.gz", name.upper())
    now = specfind.stage(name, model=RELEASED / f"{name}.npz").run(mock_plate(60, seed=6)[0])
    for column in columns:  # the last bits differ between CPUs
        np.testing.assert_allclose(now[column], then[column], atol=2e-3, err_msg=column)


def test_results_open_whole_and_score_as_they_did(cli):
    result = RELEASED / "result.fits.gz"
    assert (
        cli(
            "merge", result, RELEASED / "small-models.fits.gz", "--allow-mixed", "-o", "m.fits"
        ).status
        == 0
    )
    for name in ("SQUEZE", "GASNET"):
        assert_same(fitsio.read("m.fits", name)[:60], fitsio.read(result, name))
    cli("simulate", "mock.fits", "--fibers", 60, "--seed", 6)
    then = json.loads((RELEASED / "scores.json").read_text())
    now = specfind.evaluate(result, "mock-truth.fits")
    for stage, score in (("squeze", "purity"), ("squeze", "by_threshold"), ("gasnet", "roc")):
        assert now[stage][score] == then[stage][score]
    for words in (("lenses", "l.csv"), ("priors", "p.fits"), ("plot", "p.png")):
        assert cli(words[0], result, "-o", words[1]).status == 0
    assert cli("inspect", result, "--spectra", "mock.fits", "-o", "p.html").status == 0
    assert cli("run", "mock.fits", "-o", shutil.copy(result, "."), "--overwrite").status == 0


def test_candidates_open_whole(cli):
    candidates = RELEASED / "candidates.fits.gz"
    assert cli("merge", candidates, "-o", "m.fits").status == 0
    assert_same(fitsio.read("m.fits", "CANDIDATES"), fitsio.read(candidates, "CANDIDATES"))
    assert np.array_equal(fitsio.read("m.fits", "SEARCH"), fitsio.read(candidates, "SEARCH"))


def test_grades_still_count():
    given = json.loads((RELEASED / "grades.json").read_text())["grades"]
    table = specfind.Results(RELEASED / "result.fits.gz").graded(
        RELEASED / "grades.json", only="quasars"
    )
    expected = {
        it["id"]["FIBERID"]: it["grade"] for it in given if it["kind"] == "quasar" and it["grade"]
    }
    assert (
        expected and dict(zip(map(str, table["FIBERID"]), table["GRADES"], strict=True)) == expected
    )


def test_a_cut_and_a_failed_batch_are_still_known(cli):
    def as_if_cut_and_failed(hdus):
        hdus["GASNET"].data["FLAGS"][3] = specfind.Flag.STAGE_FAILED
        for name in ("SQUEZE", "GASNET"):
            hdus[name].header["QSOONLY"] = True
            hdus[name].header["SETTINGS"] += " QSOONLY"

    call = cli(
        "lenses", edited(RELEASED / "result.fits.gz", "r.fits", as_if_cut_and_failed), "-o", "l.csv"
    )
    assert call.status == 1 and "'gasnet' failed" in call.err and "lost its lenses" in call.err
