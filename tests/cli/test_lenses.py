import csv
import json
import shutil
from pathlib import Path

import fitsio
import numpy as np
import pytest

import specfind
from specfind import Flag
from specfind.core.tables import make_table, side_by_side
from specfind.gasnet.scoring import evaluate


def test_the_catalogue_is_ranked(cli, plate):
    cli("run", plate[0], "-o", "r.fits")
    assert cli("lenses", "r.fits", "-o", "l.fits", "--redshifts", plate[1]).status == 0
    assert cli("lenses", "r.fits", "-o", "l.csv").status == 0
    result, ranked = fitsio.read("r.fits", "GASNET"), fitsio.read("l.fits", "LENSES")
    assert sorted(ranked["FIBERID"]) == result["FIBERID"][result["IS_CANDIDATE"]].tolist() != []
    assert ranked.dtype.names[:7] == ("RANK", "RA", "DEC", "PLATE", "MJD", "FIBERID", "P_LENS")
    assert (np.diff(ranked["P_LENS"]) <= 0).all()
    assert np.array_equal(ranked["Z_PIPELINE"], fitsio.read(plate[1])["Z"][ranked["FIBERID"] - 1])
    rows = list(csv.DictReader(Path("l.csv").read_text().splitlines()))
    assert [float(row["Z_SOURCE"]) for row in rows] == ranked["Z_SOURCE"].tolist()


def test_a_pipelines_redshifts_are_used_only_when_named(cli, plate):
    cli("run", plate[0], "--stages", "gasnet", "--redshifts", plate[1], "-o", "r.fits")
    result, truth = fitsio.read("r.fits", "GASNET"), fitsio.read(plate[1])
    galaxy = np.strings.strip(truth["CLASS"]) == "GALAXY"
    assert np.array_equal(result["Z_LENS"][galaxy], truth["Z"][galaxy])
    assert np.array_equal(result["P_GALAXY"] == 1, galaxy)
    scores = json.loads(cli("evaluate", "r.fits", "--truth", plate[1], "--json").out)
    assert scores["settings"]["GASNET"]["ZGIVEN"] and scores["gasnet"]["z_lens"]["mae"] == 0
    assert cli("run", plate[0], "--stages", "squeze", "--redshifts", "x").failed_with(2, "gasnet")


def test_scores_counted_by_hand():
    nan = np.nan
    labels = make_table(
        KIND=np.array([4, 4, 4, 4, 1]),
        Z=np.array([0.2, 0.4, 0.6, 0.8, 0]),
        Z_SOURCE=np.array([0.5, 1.0, 1.1, nan, nan]),
        SNR_SOURCE=np.array([25, 9, 5, nan, nan]),
        SOURCE_KIND=np.array(["paper", "paper", "oii", "none", ""]),
    )
    prob = np.array([1, 0.96, 0.4, 0.97, 0])
    result = make_table(
        IS_CANDIDATE=prob > 0.95,
        P_LENS=prob,
        Z_SOURCE=np.array([0.5, 1.4, 1.1, 1, nan]),
        Z_LENS=np.array([0.2, 0.4, 0.6, 0.7, 0.5]),
    )
    scores = evaluate(result, labels)
    assert (scores["completeness"]["count"], scores["false_finds"]["value"]) == (2, 0.5)
    assert scores["auc"] == pytest.approx(4 / 6)
    assert {kind: it["value"] for kind, it in scores["by_kind"].items()} == {"oii": 0, "paper": 1}
    assert [it["completeness"]["value"] for it in scores["by_strength"][:3]] == [0, None, 1]
    assert scores["z_source"]["outliers"]["count"] == 1
    assert (scores["z_lens"]["mae"], scores["z_lens"]["r2"]) == pytest.approx((0.025, 0.95))


def test_a_lens_is_listed_once_and_never_lost_silently(cli, plate):
    cli("run", plate[0], shutil.copy(plate[0], "."), "-o", "twice.fits")
    cli("lenses", "twice.fits", "-o", "l.fits")
    assert (
        2 * len(fitsio.read("l.fits")) == fitsio.read("twice.fits", "GASNET")["IS_CANDIDATE"].sum()
    )
    cli("run", plate[0], "--quasars-only", "-o", "q.fits")
    assert cli("lenses", "q.fits", "-o", "none.fits").failed_with(1, "only the quasars")


def test_what_a_papers_table_needs(cli, plate):
    cli("run", plate[0], "--stages", "gasnet", "-o", "r.fits")
    truth, first = fitsio.read(plate[1]), specfind.Results("r.fits").lenses()[0]
    fitsio.write("z.fits", side_by_side(truth, make_table(VDISP=100.0 + truth["FIBERID"])))
    Path("known.csv").write_text(
        f"Name,RA,Dec\nfar,10,10\nnear,{first['RA']},{first['DEC'] + 1 / 3600}\nlost,,\n"
    )
    Path("old.txt").write_text("RAJ2000 DEJ2000\n01:02:03.4 -05:06:07\n")
    call = cli(
        "lenses",
        "r.fits",
        "--redshifts",
        "z.fits",
        "--known",
        "known.csv",
        "old.txt",
        "-o",
        "l.fits",
    )
    table, result = fitsio.read("l.fits"), fitsio.read("r.fits", "GASNET")
    assert "1 of them known" in call.out and table["KNOWN"][0] == "near"
    assert table["KNOWN_SEP"][0] == pytest.approx(1, abs=1e-3)
    assert np.array_equal(table["VDISP"], 100 + table["FIBERID"])
    assert ((table["THETA_E"] > 0.01) & (table["THETA_E"] < 2.6)).all()
    assert np.array_equal(table["FLUX_OII"], result["LINE_FLUX"][table["FIBERID"] - 1, 0])
    assert (table["FLUX_OII_ERR"] > 0).all() and (table["ZERR_SOURCE"] < 1e-3).all()
    assert np.array_equal(np.isfinite(table["Z_IF_LYA"]), table["N_LINES"] < 2)
    assert f"ra={first['RA']:.6f}&dec={first['DEC']:.6f}" in table["IMAGING"][0]
    for text in ("RA,DEC\n12,100\n", "RA,DEC\n12:xx,10\n", "A,B\n1,2\n"):
        Path("bad.csv").write_text(text)
        assert cli("lenses", "r.fits", "--known", "bad.csv", "-o", "x.csv").failed_with(
            1, "bad.csv"
        )


@pytest.mark.parametrize("in_galaxy_frame", [False, True])
def test_lines_that_recur_across_a_survey_are_left_out(cli, plate, in_galaxy_frame):
    cli("run", plate[0], "--stages", "gasnet", "-o", "r.fits")
    with fitsio.FITS("r.fits", "rw") as fits:
        table = fits["GASNET"].read()
        real = table["IS_CANDIDATE"].sum()
        rows = np.flatnonzero((table["P_GALAXY"] > 0.9) & ~table["IS_CANDIDATE"])[:20]
        table["IS_CANDIDATE"][rows], table["LINE_SNR"][rows] = True, [9, 0, 1, 0, 1, np.nan]
        table["LINE_WAVE"][rows, 0] = (
            5530 * (1 + table["Z_LENS"][rows]) if in_galaxy_frame else 7130
        )
        fits["GASNET"].write(table)
    assert "recur across the results: 20" in cli("lenses", "r.fits", "-o", "l.fits").err
    cli("lenses", "r.fits", "--keep-recurring", "-o", "all.fits")
    assert len(fitsio.read("l.fits")) == real
    assert (fitsio.read("all.fits")["FLAGS"] & Flag.RECURRING != 0).sum() == 20
