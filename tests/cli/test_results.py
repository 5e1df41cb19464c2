import json
from pathlib import Path

import fitsio
import numpy as np
import pytest
from helpers import assert_same

from specfind.io.products import read_product


@pytest.fixture
def results(cli, plate):
    cli("simulate", "other.fits", "--fibers", 40)
    cli("run", plate[0], "other.fits", "-o", "results/")
    return sorted(Path("results").iterdir())


def test_merging_equals_running_together(cli, plate, results):
    cli("run", "other.fits", plate[0], "-o", "together.fits")
    assert cli("merge", "results", "-o", "merged.fits").status == 0
    merged, together = (read_product(Path(name)) for name in ("merged.fits", "together.fits"))
    assert_same(merged.tables["SQUEZE"], together.tables["SQUEZE"])
    assert_same(merged.inputs, together.inputs)
    assert merged.settings == together.settings
    assert "all kept: 40" in cli("merge", "merged.fits", results[0], "-o", "twice.fits").err
    assert cli("merge", "results", "-o", results[0], "--overwrite").failed_with(1, "inputs")


@pytest.mark.parametrize(
    ("option", "key"), [(["--paper"], "MODELSUM"), (["--threshold", 0.9], "THRESH")]
)
def test_merge_does_not_mix_silently(cli, results, option, key):
    cli("run", "other.fits", "-o", "odd.fits", *option)
    words = "merge", results[1], "odd.fits", "-o", "m.fits"
    assert cli(*words).failed_with(1, "odd.fits", key, "--allow-mixed")
    assert cli(*words, "--allow-mixed").status == 0
    assert fitsio.read_header("m.fits", "SQUEZE")[key] == "mixed"


def test_evaluate_joins_on_identifiers(cli, plate, results):
    fitsio.write("shuffled.fits", np.random.default_rng(0).permutation(fitsio.read(plate[1]))[:150])
    call = cli(
        "evaluate", "results", "--truth", "shuffled.fits", "other-truth.fits", "--json", "s.json"
    )
    report = json.loads(Path("s.json").read_text())
    scores = report["squeze"]
    assert (scores["spectra"], report["matching"]["unmatched_spectra"]) == (190, 50)
    assert scores["purity"]["value"] > 0.9 and scores["completeness"]["value"] > 0.9
    assert "no truth row, left out: 50" in call.err
    assert f"({scores['purity']['count']} of {scores['purity']['of']})" in call.out
    assert (
        json.loads(cli("evaluate", results[1], "--truth", plate[1], "--json").out)["squeze"][
            "spectra"
        ]
        == 200
    )


def test_what_cannot_be_scored_is_refused(cli, plate, results):
    truth = fitsio.read(plate[1])
    fitsio.write("stars.fits", truth[np.strings.strip(truth["CLASS"]) == "STAR"])
    cli("run", plate[0], "--quasars-only", "-o", "found.fits")
    for result, table, cause in (
        (results[1], "stars.fits", "stars.fits: holds one class"),
        (results[1], "other-truth.fits", "other-truth.fits: matches none"),
        ("found.fits", plate[1], "only the quasars found"),
        (plate[0], plate[1], "not a result"),
    ):
        assert cli("evaluate", result, "--truth", table).failed_with(1, cause)
    with fitsio.FITS(results[1], "rw") as fits:
        fits[0].write_key("FORMATV", 99)
    assert cli("evaluate", results[1], "--truth", plate[1]).failed_with(1, "newer")
