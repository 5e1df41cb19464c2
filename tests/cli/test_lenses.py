import csv
import json
import shutil
from pathlib import Path

import fitsio
import numpy as np
import pytest

from specfind.core.tables import make_table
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
