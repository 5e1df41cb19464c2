from importlib.util import find_spec
from pathlib import Path

import fitsio
import numpy as np
import pytest
from astropy.io import fits

from specfind.core.statistics import velocity_offset
from specfind.squeze.model_file import shipped_model


@pytest.fixture
def weave(cli, block):
    """Runs the step as APS would, and returns the true rows and the product's first table."""

    def run(*options, model=None, files=block[:2]):
        call = cli(
            *("weave", "--infiles", *files, "--outpath", "out", "--headname", "H"),
            *("--model", model or shipped_model(False), "--srvyconf", "conf.json"),
            *("--prob_cut", 0.1, "--overwrite", "True", *options),
        )
        assert call.status == 0 and "conf.json is not used" in call.err, call.err
        found, truth = fitsio.read("out/H_SQUEZE.fits", "QUASAR_IDS"), fitsio.read(block[-1])
        return truth[np.searchsorted(truth["CNAME"], found["CNAME"])], found

    return run


def check_product(files):
    with fits.open("out/H_SQUEZE.fits", checksum=True) as hdus:
        assert [(hdu.verify_checksum(), hdu.verify_datasum()) for hdu in hdus] == [(1, 1)] * 3
        primary, best, others = hdus[0].header, hdus["QUASAR_IDS"], hdus["QUASAR_ALT_CLASS"]
        assert (primary["DATAMVER"], primary["PROV1001"]) == ("8.00", files[0].name)
        assert len(primary["DATETIME"]) == 19 and primary["CS_VER"] and primary["PROV2001"]
        assert best.columns.names == ["CNAME", "TARGID", "TARGCLASS", "SQUEZE_PROB", "SQUEZE_Z"]
        assert best.columns.formats == ["20A", "30A", "12A", "E", "E"]
        assert others.columns.formats == ["20A", "15E", "15E"]
        keywords = [best.header[key] for key in ("TUCD1", "TUCD5", "TDMAX4", "TDISP5", "TPROP3")]
        assert keywords == ["meta.id;meta.main", "src.redshift", 1, "F7.3", 0]
        assert set(best.data["TARGCLASS"]) == {"QSO"} and best.data["SQUEZE_PROB"].min() >= 0.1
        assert np.array_equal(others.data["SQUEZE_PROB"][:, 0], best.data["SQUEZE_PROB"])
        assert not (np.diff(others.data["SQUEZE_PROB"]) > 0).any()


def test_the_product_with_our_model(weave, block):
    truth, found = weave()
    check_product(block)
    sure = found["SQUEZE_PROB"] > 0.5
    assert sure.sum() == np.strings.endswith(fitsio.read(block[-1])["CLASS"], "QSO").sum()
    assert np.abs(velocity_offset(found["SQUEZE_Z"], truth["Z"])[sure]).max() < 3000
    assert [path.name for path in Path("out").iterdir()] == ["H_SQUEZE.fits"]


@pytest.mark.skipif(not find_spec("redrock"), reason="needs redrock: make test EXTRAS=full")
@pytest.mark.parametrize("model", [None, "upstream-squeze/small_model.json"])
def test_the_product_with_redrock(weave, block, data, model):
    options = "--templates", data / "redrock-templates", "--zall", "True", "--chi2_scan", "scan.h5"
    truth, found = weave(
        *options, "--aps_ids", ",".join(map(str, range(1, 16))), model=model and data / model
    )
    check_product(block)
    refitted = fitsio.read("out/zbest_SQ_H.fits")
    assert np.array_equal(
        found["SQUEZE_Z"][np.isin(found["CNAME"], refitted["CNAME"])], refitted["Z"].astype("f4")
    )
    assert (np.abs(velocity_offset(found["SQUEZE_Z"], truth["Z"])) < 1500).sum() >= 2
    assert (
        len(fitsio.read("out/zall_SQ_H.fits")) >= len(refitted)
        and Path("out/scan.h5").stat().st_size
    )


def test_selection(weave):
    truth, found = weave()
    fibres = [int(name[-7:]) for name in found["CNAME"]]
    circle = f"{truth['RA'][0]},{truth['DEC'][0]},2"
    for options, expected in (
        (["--aps_ids", f"{fibres[0]},{fibres[1]}", "--mask_aps_ids", fibres[0]], found[1:2]),
        (["--area", circle, "--targsrvy", "None"], found[:1]),
        (["--mask_areas", circle], found[1:]),
        (["--targsrvy", "wq"], found[np.strings.endswith(truth["CLASS"], "QSO")]),
        (["--targclass", "STAR"], found[:0]),
    ):
        assert weave(*options)[1].tolist() == expected.tolist(), options


def test_preparation(weave, block):
    found = weave()[1]
    assert weave(files=block[1::-1])[1].tolist() == found.tolist()
    in_air = weave("--vacuum", "False")[1]
    _, ours, theirs = np.intersect1d(found["CNAME"], in_air["CNAME"], return_indices=True)
    shift = velocity_offset(in_air["SQUEZE_Z"][theirs], found["SQUEZE_Z"][ours])
    assert np.median(shift) == pytest.approx(-83, abs=15)
    assert len(weave("--wlranges", "4000,4100", "7000,7100")[1]) == 0
    for option in ("sens_corr", "mask_gaps", "safe_mask_gaps", "join_arms"):
        assert weave(f"--{option}", "False")[1].tolist() != found.tolist(), option
    for options in (["--tellurics", "True"], ["--arms_ratio", "1.0,0.83"]):
        assert weave(*options)[1].tolist() != found.tolist(), options
    assert (
        weave("--fill_gap", "True", "--clean_dir", "False", "--fig", "True")[1].tolist()
        == found.tolist()
    )
    assert len(list(Path("out").iterdir())) == 4


def test_what_cannot_be_honoured_is_refused_by_name(cli, block, petal):
    def attempt(*options, files=block[:2]):
        return cli("weave", "--infiles", *files, "--outpath", ".", "--headname", "H", *options)

    assert attempt("--crr", "True").failed_with(2, "--crr")
    assert attempt("--zall", "True").failed_with(2, "--zall", "--templates")
    assert attempt("--area", "1,2,3,4,5").failed_with(2, "--area")
    assert attempt("--vacuum", "maybe").failed_with(2, "--vacuum")
    assert attempt("--wlranges", "4000,5000").failed_with(2, "--wlranges")
    assert attempt(files=block[:3:2]).failed_with(1, "not the other arm")
    assert attempt(files=petal[:1]).failed_with(1, "not a WEAVE")
    assert attempt().status == 0 and attempt().failed_with(1, "--overwrite")
