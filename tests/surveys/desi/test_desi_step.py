import shutil
from pathlib import Path

import fitsio
import numpy as np
import pytest
from astropy.io import fits

import specfind
import specfind.desi
from specfind import Flag

ALL = ("--target_selection", "all", "--save_target", "all")


def words(coadd, redrock):
    return "--coadd", coadd, "--redrock", redrock, "--output", "out.fits"


def test_a_real_coadd(cli, data):
    coadd, redrock = (data / f"desi/{it}-4-80613-thru20210324.fits" for it in ("coadd", "redrock"))
    assert cli("desi", *words(coadd, redrock), *ALL).status == 0
    fitted = fitsio.read(redrock, "REDSHIFTS")[0]
    for name in ("SQUEZE", "GASNET"):
        (row,), header = fitsio.read("out.fits", name, header=True)
        assert row.dtype.names[:3] == ("TARGETID", "RA", "DEC")
        assert (row["TARGETID"], row["Z_RR"], row["SPECTYPE_RR"]) == (
            fitted["TARGETID"],
            fitted["Z"],
            "GALAXY",
        )
        used = {header[f"DEPNAM{at:02}"]: header[f"DEPVER{at:02}"] for at in range(5)}
        assert (used["specfind"], used[f"{name}_MODEL"]) == (
            specfind.__version__,
            header["MODELSUM"],
        )
    assert (
        not fitsio.read("out.fits", "SQUEZE")["IS_QSO"][0]
        and abs(row["Z_LENS"] - fitted["Z"]) < 1e-3
    )


def test_rows_follow_redshifts(cli, petal, squeze):
    order = np.random.default_rng(0).permutation(40)
    fitted = fitsio.read(petal[2], "REDSHIFTS")[[*order, 0]]
    fitted["TARGETID"][-1] = -5
    fitsio.write("rr.fits", fitted, extname="REDSHIFTS")
    fitsio.write("out.fits", fitted, extname="QN_RR")
    assert specfind.desi.main([*words(petal[0], "rr.fits"), *ALL]) == 0
    table = fitsio.read("out.fits", "SQUEZE")
    assert np.array_equal(table["TARGETID"], fitted["TARGETID"]) and np.array_equal(
        table["Z_RR"], fitted["Z"]
    )
    np.testing.assert_array_equal(table["Z"][:-1], squeze.run(specfind.read(petal[0]))["Z"][order])
    assert table["FLAGS"][-1] == Flag.NO_DATA and np.isnan(table["PROB"][-1])


def test_selection_and_saving(cli, petal):
    targets = fitsio.read(petal[0], "FIBERMAP")["DESI_TARGET"] == 4
    cli("desi", *words(petal[0], petal[2]), "--target_selection", "qso_targets")
    table = fitsio.read("out.fits", "SQUEZE")
    assert np.array_equal(table["FLAGS"] & Flag.NOT_SELECTED == 0, targets)
    assert np.isnan(table["PROB"][~targets]).all()
    cli("desi", *words(petal[0], petal[2]), "--save_target", "restricted", "--stages", "squeze")
    assert fitsio.read("out.fits", "SQUEZE")["IS_QSO"].tolist() == [True] * table["IS_QSO"].sum()


@pytest.mark.parametrize(("saved", "rows"), [("all", 40), ("restricted", 0)])
def test_empty_fibres_still_give_a_product(cli, petal, saved, rows):
    with fits.open(shutil.copy(petal[0], "c.fits"), "update") as hdus:
        for band in "BRZ":
            hdus[f"{band}_IVAR"].data[:] = 0
    assert cli("desi", *words("c.fits", petal[2]), "--save_target", saved).status == 0
    assert (fitsio.read("out.fits", "GASNET")["FLAGS"] & Flag.NO_DATA).tolist() == [
        Flag.NO_DATA
    ] * rows


def test_faults_have_status_1(cli, petal, plate):
    assert cli("desi", *words("none.fits", petal[2])).failed_with(1, "none.fits")
    assert cli("desi", *words(petal[0], petal[0])).failed_with(1, "not a redrock file")
    assert cli("desi", *words(plate[0], petal[2])).failed_with(1, "not a DESI file")
    assert cli("desi", *words(petal[0], petal[2]), "--save_target", "some").failed_with(1, "some")
    assert not Path("out.fits").exists()


@pytest.mark.parametrize("which", [1, 2])
def test_survey_data_is_never_replaced(cli, petal, which):
    shutil.copy(petal[which], "out.fits")
    assert cli("desi", *words(petal[0], petal[2])).failed_with(1, "not replaced")
    assert Path("out.fits").read_bytes() == petal[which].read_bytes()
