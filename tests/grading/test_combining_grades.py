import json
from pathlib import Path

import fitsio
import numpy as np
import pytest

from specfind.core.constants import Kind
from specfind.io.truth import Truth


def test_the_papers_scores(cli, result, found, grade_file):
    one, two, three = found["lens"][:3]
    z = one["Z_SOURCE"]
    files = [
        grade_file("Ana", "lens", (one, "A", {"z": z + 2e-4}), (two, "A"), (three, "B")),
        grade_file("Bo", "lens", (one, "A"), (two, "B"), (three, None, {"comment": "¿qué?"})),
        grade_file("Cy", "lens", (one, "B", {"z": z + 4e-4}), (two, "C", {"z": 1.4})),
    ]
    call = cli("grades", result, "--grades", *files, "-o", "final.fits")
    assert "2 accepted of 3" in call.out
    final = fitsio.read("final.fits", "LENSES")
    assert final["FIBERID"].tolist() == [one["FIBERID"], three["FIBERID"]]
    assert final["SCORE"].tolist() == [9, 7] and final["N_GRADES"].tolist() == [3, 1]
    assert final["P_TOTAL"] == pytest.approx([0.9 * one["P_LENS"], 0.7 * three["P_LENS"]])
    assert final["Z_EYE"] == pytest.approx([z + 3e-4, three["Z_SOURCE"]], abs=1e-9)
    assert final["COMMENTS"][1].strip() == r"\xbfqu\xe9? (Bo)"

    cli("grades", result, "--grades", *files, "--keep-rejected", "-o", "all.fits")
    assert fitsio.read("all.fits", "LENSES")["SCORE"][2] == pytest.approx(20 / 3)


def test_rival_redshifts_are_not_averaged(cli, result, found, grade_file):
    lens = found["lens"][0]
    files = [grade_file(who, "lens", (lens, "A", {"z": z})) for who, z in (("a", 0.5), ("b", 0.9))]
    assert "disagree" in cli("grades", result, "--grades", *files, "-o", "final.fits").err
    (row,) = fitsio.read("final.fits", "LENSES")
    assert row["Z_EYE"] in (0.5, 0.9) and not row["Z_AGREED"]


def test_a_source_moved_onto_its_galaxy_is_pointed_out(cli, result, found, grade_file):
    lens = found["lens"][0]
    path = grade_file("Ana", "lens", (lens, "A", {"z": lens["Z_LENS"]}))
    assert "behind their galaxy: 1" in cli("grades", result, "--grades", path, "-o", "x.csv").err


def test_a_catalogue_can_be_empty(cli, result, found, grade_file):
    path = grade_file("Ana", "lens", (found["lens"][0], "D"))
    assert "0 accepted of 1" in cli("grades", result, "--grades", path, "-o", "final.fits").out
    assert len(fitsio.read("final.fits", "LENSES")) == 0


@pytest.mark.parametrize("output", ["truth.fits", "truth.csv"])
def test_graded_quasars_are_a_truth_table(cli, result, found, grade_file, output):
    rows = found["quasar"][:8]
    opinions = [
        ("A", {"comment": '# one, "two"\nthree'}),
        ("B", {"class": "BAL_QSO"}),
        ("A", {"z": 6.5}),
        ("D", {"class": "GALAXY", "z": 0.3}),
        ("C", {"class": "STAR"}),
        ("D", {}),
        ("A", {}),
        ("A", {"z": 6.5}),
    ]
    ana = grade_file("Ana", "quasar", *((row, *it) for row, it in zip(rows, opinions, strict=True)))
    bo = grade_file("Bo", "quasar", (rows[6], "D"), (rows[7], "A"))
    assert "without a class: 3" in cli("grades", result, "--grades", ana, bo, "-o", output).err
    labels = Truth.read([Path(output)]).match(rows).labels
    kinds = [Kind.QUASAR, Kind.BAL_QUASAR, Kind.QUASAR, Kind.GALAXY, Kind.STAR, *[Kind.UNKNOWN] * 3]
    assert labels["KIND"].tolist() == kinds
    np.testing.assert_array_equal(labels["Z"], [*rows["Z"][:2], 6.5, 0.3, 0, *[np.nan] * 3])
    scores = json.loads(cli("evaluate", result, "--truth", output, "--json").out)["squeze"]
    assert (scores["purity"]["count"], scores["purity"]["of"]) == (2, 5)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"version": 1', '"version": 3', "upgrade specfind"),
        ("specfind-grades", "other", "not a grade file"),
        ("}]}", "", "line 1"),
        ('"A"', '"E"', "entry 1: grade is 'E'"),
        ('"grade"', '"garde"', "unknown field 'garde'"),
        ("0.5", "NaN", "z is nan"),
        ("0.5", '"0,5"', "not a number"),
        ('"60000"', "6e4", "exact integer"),
        ('"60000"', '"1"', "no lens candidate of"),
    ],
)
def test_a_bad_grade_file(cli, result, found, grade_file, old, new, cause):
    path = grade_file("Ana", "lens", (found["lens"][0], "A", {"z": 0.5}))
    path.write_text(path.read_text().replace(old, new))
    assert cli("grades", result, "--grades", path, "-o", "x.csv").failed_with(1, path, cause)
    assert not Path("x.csv").exists()


def test_wrong_calls(cli, result, found, grade_file):
    lens = grade_file("Ana", "lens", (found["lens"][0], "A"))
    quasar = grade_file("Bo", "quasar", (found["quasar"][0], "A"))
    call = ("grades", result, "-o", "x.csv", "--grades", lens)
    assert cli(*call, lens).failed_with(1, "latest file")
    assert cli(*call, quasar).failed_with(2, "--only")
    assert cli(*call, "--only", "quasars").failed_with(1, "no graded quasars")
    assert cli(*call, "-o", lens, "--overwrite").failed_with(1, "one of the inputs")
    assert cli(*call, quasar, "--only", "lenses").status == 0


def test_grades_of_another_result_are_refused(cli, result, found, grade_file):
    lens = found["lens"][0]
    for shift, status in ((0, 0), (0.01, 1)):
        shown = {"z": round(float(lens["Z_SOURCE"]), 6) + shift, "probability": 1}
        path = grade_file("Ana", "lens", (lens, "A", {"shown": shown}))
        call = cli("grades", result, "--grades", path, "-o", f"{status}.csv")
        assert call.status == status
    assert call.failed_with(1, path, "the results that made the page")
