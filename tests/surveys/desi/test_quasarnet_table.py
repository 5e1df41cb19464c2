"""The product in the QuasarNet afterburner's place, as DESI's own programs take it."""

import shutil
from argparse import Namespace
from importlib.util import find_spec
from pathlib import Path

import fitsio
import numpy as np
import pytest
from helpers import edited
from hypothesis import given
from hypothesis import strategies as st

import specfind
import specfind.desi
from specfind.core.statistics import velocity_offset
from specfind.core.tables import make_table
from specfind.surveys.desi.step.line_evidence import line_evidence
from specfind.surveys.desi.step.quasarnet_table import LINES, confidence

WORDS = ["--coadd", "coadd-0.fits", "--redrock", "redrock-0.fits", "--output", "qso_qn-0.fits"]
needs_desispec = pytest.mark.skipif(
    not find_spec("desispec"), reason="needs desispec: make test EXTRAS=full"
)


@pytest.fixture
def spoiled(cli, petal, squeze, monkeypatch):
    """A petal here, with redrock's answers for six quasars made wrong. Gives them and the truth."""
    monkeypatch.delenv("RR_TEMPLATE_DIR", raising=False)
    truth = fitsio.read(petal[3])
    found = squeze.run(specfind.read(shutil.copy(petal[0], "coadd-0.fits")))["IS_QSO"]
    wrong = np.flatnonzero(found & np.strings.endswith(np.strings.strip(truth["CLASS"]), "QSO"))[:6]

    def spoil(hdus):
        fits = hdus["REDSHIFTS"].data
        fits["SPECTYPE"][wrong[:3]] = "GALAXY"
        fits["Z"][wrong] += 0.5

    edited(petal[2], "redrock-0.fits", spoil)
    return wrong, truth


@needs_desispec
@pytest.mark.other_programs
def test_desis_driver_and_validator_take_it(spoiled, monkeypatch):
    from desispec import util, validredshifts
    from mpi4py import MPI

    wrong, truth = spoiled
    words = [*WORDS, "--target_selection", "all", "--save_target", "all"]
    paths = {"inputs": WORDS[1:4:2], "outputs": WORDS[-1:]}
    assert util.runcmd(specfind.desi.main, args=words, comm=MPI.COMM_SELF, **paths) == (0, True)
    fitsio.write(
        "qso_mgii-0.fits", make_table(TARGETID=truth["TARGETID"], IS_QSO_MGII=truth["Z"] < -1)
    )
    checked = validredshifts.validate(
        "redrock-0.fits", extra_columns=["TARGETID", "Z_QSO", "ZERR_QSO"]
    )
    is_quasar = np.strings.endswith(np.strings.strip(truth["CLASS"]), "QSO")
    assert np.array_equal(checked["GOOD_Z_QSO"], is_quasar) and len(wrong) == 6
    assert np.array_equal(checked["Z_QSO"][wrong], fitsio.read(WORDS[-1], "SQUEZE")["Z"][wrong])
    assert np.abs(velocity_offset(checked["Z_QSO"], truth["Z"])[is_quasar]).max() < 3000
    assert (checked["ZERR_QSO"][wrong] > 0).all()
    Path("coadd-0.fits").write_bytes(b"")
    assert util.runcmd(specfind.desi.main, args=words, check_return=True, **paths) == (1, False)


def test_the_columns_and_what_they_say(spoiled):
    wrong, truth = spoiled
    given = Namespace(
        coadd=WORDS[1], redrock=Path(WORDS[3]), output=WORDS[5], c_thresh=0.5, templates=None
    )
    assert specfind.desi.main(given) == 0
    table, header = fitsio.read(WORDS[5], header=True)
    expected = (
        "TARGETID i8 RA f8 DEC f8 DESI_TARGET i8 SPECTYPE_RR U6 Z_RR f8 IS_QSO_QN_NEW_RR b1 Z_QN f4"
    )
    expected += "".join(f" {kind}_{line} f4" for kind in "CZ" for line in LINES)
    expected += " Z_NEW f8 ZERR_NEW f4 ZWARN_NEW i8 SPECTYPE_NEW U3 SUBTYPE_NEW U3"
    expected += " CHI2_NEW f4 DELTACHI2_NEW f4 COEFF_NEW f4"
    assert " ".join(f"{it} {table[it].dtype.str[1:]}" for it in table.dtype.names) == expected
    assert (header["EXTNAME"], header["NEWFROM"], table["COEFF_NEW"].shape[1]) == (
        "QN_RR",
        "specfind",
        10,
    )
    assert np.flatnonzero(table["IS_QSO_QN_NEW_RR"]).tolist() == wrong.tolist()
    assert np.flatnonzero(np.isfinite(table["Z_NEW"])).tolist() == wrong.tolist()

    found = specfind.Results(WORDS[5]).tables["SQUEZE"]["IS_QSO"]
    sure, z = (np.array([table[f"{kind}_{line}"] for line in LINES]) for kind in "CZ")
    assert np.array_equal(sure.max(axis=0) > 0.99, found)
    waves = np.outer(list(LINES.values()), 1 + truth["Z"])
    assert not sure[((waves < 3400) | (waves > 10_200)) & found].any()
    offsets = velocity_offset(z, truth["Z"])[sure > 0.99]
    assert np.median(np.abs(offsets)) < 500 and len(set(offsets)) > found.sum()


@needs_desispec
def test_redrock_refits_where_it_can(spoiled, data, cli, monkeypatch):
    wrong, truth = spoiled
    monkeypatch.setenv("RR_TEMPLATE_DIR", str(data / "redrock-templates"))
    assert cli("desi", *WORDS, "--stages", "squeze").status == 0
    table, header = fitsio.read(WORDS[5], header=True)
    refitted = table[np.isfinite(table["CHI2_NEW"])]
    assert (
        header["NEWFROM"] == "redrock"
        and len(refitted) >= 5
        and refitted["COEFF_NEW"].any(axis=1).all()
    )
    assert set(refitted["SUBTYPE_NEW"]) <= {"HIZ", "LOZ"}
    assert np.abs(velocity_offset(table["Z_NEW"], truth["Z"])[wrong]).max() < 3000


@pytest.mark.parametrize("bits", [[1 << 12, 1 << 55, 4], [0, 0, 4]])
def test_commissioning_targets_and_an_empty_selection(spoiled, cli, bits):
    with fitsio.FITS("coadd-0.fits", "rw") as file:
        file["FIBERMAP"].write_column("DESI_TARGET", np.zeros(40, "i8"))
        file["FIBERMAP"].insert_column("CMX_TARGET", np.pad(bits, (0, 37)))
    call = cli("desi", *WORDS, "--target_selection", "qso")
    chosen = fitsio.read(WORDS[5], "SQUEZE")["FLAGS"] & specfind.Flag.NOT_SELECTED == 0
    assert np.flatnonzero(chosen).tolist() == ([0, 1] if bits[0] else [])
    assert ("no quasar target" in call.err) != chosen.any()
    assert fitsio.read(WORDS[5])["CMX_TARGET"][:3].tolist() == bits


@given(st.floats(0.01, 0.99), st.floats(-1e-6, 1e-6))
def test_desis_cut_selects_exactly_our_quasars(threshold, step):
    probability = np.float32([0, threshold / 5.1, threshold / 4.9, threshold + step, threshold, 1])
    is_quasar = probability > threshold
    scaled = confidence(probability, is_quasar, threshold)
    for kind in ("f4", "f8"):
        assert np.array_equal(scaled.astype(kind) > 0.99, is_quasar)
    assert (scaled[:3] > 0.6).tolist() == [False, False, True]


def test_each_line_speaks_for_itself():
    wave, rest = np.arange(3600, 9800, 0.8), np.array([1215.67, 1549.06, 1908.73, 6564.6])
    velocity = 299_792.458 * np.log(wave[:, None] / (rest[:2] * 3.5))
    flux = 5 + wave / 1e4 + np.exp(-0.5 * ((velocity - [0, -1200]) / 1500) ** 2) @ [4, 1]
    strength, z = line_evidence(
        specfind.Spectra(wave, flux, np.ones(len(wave))), np.array([2.5]), rest
    )
    near = np.abs(velocity[:, 0]) < 9000
    design = np.column_stack(
        [np.exp(-0.5 * (velocity[near, 0] / 1500) ** 2), np.ones(near.sum()), wave[near]]
    )
    assert strength[0, 0] == pytest.approx(
        4 / np.sqrt(np.linalg.inv(design.T @ design)[0, 0]), rel=0.02
    )
    assert velocity_offset(z[0, :2], 2.5) == pytest.approx([0, -1200], abs=60)
    assert abs(strength[0, 2]) < 0.1 and np.isnan([strength[0, 3], *z[0, 2:]]).all()
