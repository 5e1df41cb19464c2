"""The shipped model on spectra that took no part in making it."""

import json

import numpy as np
import pytest

import specfind
from specfind import Spectra
from specfind.core.constants import Kind
from specfind.io.catalogue import Catalogue
from specfind.io.truth import Truth
from specfind.simulate.sources import paper_lines, source_redshift


def test_mock_lenses(cli, data):
    assert cli("run", data / "lenses", "--stages", "gasnet", "-o", "r.fits").status == 0
    call = cli("evaluate", "r.fits", "--truth", data / "lenses/truth.fits", "--json")
    scores = json.loads(call.out)["gasnet"]
    assert scores["false_finds"]["of"] == 1000 and scores["false_finds"]["value"] <= 0.003
    for kind, least in (("paper", 0.97), ("faint", 0.85), ("oii", 0.7)):
        assert scores["by_kind"][kind]["value"] >= least, kind
    assert (
        scores["z_source"]["nmad"] <= 2e-4 and scores["z_source"]["within_0.001"]["value"] >= 0.99
    )
    assert scores["z_lens"]["within_0.001"]["value"] >= 0.98


def one_by_one(gasnet, path):
    """The results and labels of an archive whose spectra each have their own grid."""
    if not path.exists():
        pytest.skip("needs the real spectra in ../shared/wild")
    with np.load(path) as file:
        pieces = (np.split(file[name], file["ends"][:-1]) for name in ("wave", "flux", "ivar"))
        return gasnet.run([Spectra(*it) for it in zip(*pieces, strict=True)]), file["labels"]


def close(z, true):
    return np.abs(z - true) < 0.002 * (1 + true)


def test_galaxies_of_desi_and_the_vlt(gasnet, data):
    names = "desi-early", "desi-inspected", "vlt-galaxies"
    found = [one_by_one(gasnet, data.parent / f"wild/valid/{it}.npz") for it in names]
    result = np.concatenate([rows[labels["CLASS"] == "GALAXY"] for rows, labels in found])
    z = np.concatenate([labels["Z"][labels["CLASS"] == "GALAXY"] for _, labels in found])
    right, candidate = close(result["Z_LENS"], z), result["IS_CANDIDATE"]
    assert right.sum() >= 540 and right[result["P_GALAXY"] > 0.9].mean() >= 0.98
    assert candidate.sum() <= 5 and not close(result["Z_SOURCE"], z)[candidate].any()


def test_a_confirmed_lens_and_a_galaxy_that_fits_poorly(gasnet, data):
    result, labels = one_by_one(gasnet, data.parent / "wild/cases/lenses.npz")
    assert close(result["Z_LENS"], labels["Z"]).all()
    assert close(result["Z_SOURCE"], labels["Z_SOURCE"]).all()
    bright = specfind.read(data.parent / "wild/cases/spec-7059-56592-0994.fits")
    assert not gasnet.run(bright)["IS_CANDIDATE"].any()


def test_real_spectra(gasnet, data):
    valid = specfind.read(data / "valid")
    result, targets = gasnet.run(valid), gasnet.run(specfind.read(data / "plate7102/spectra"))
    assert result["IS_CANDIDATE"].sum() + targets["IS_CANDIDATE"].sum() <= 3

    paths = sorted(data.glob("valid/spZbest*"))
    labels = Truth.read(paths).match(valid.ids).labels
    snr = Catalogue(paths, ["SN_MEDIAN_ALL"]).values_for(valid.ids)["SN_MEDIAN_ALL"]
    z = labels["Z"]
    galaxy = (labels["KIND"] == Kind.GALAXY) & (snr > 2) & (z > 0.005) & (z < 1)
    assert (np.abs(result["Z_LENS"] - z) <= 0.001 * (1 + z))[galaxy].mean() >= 0.95

    distant = np.repeat(np.flatnonzero((labels["KIND"] == Kind.GALAXY) & (z > 0.2) & (z < 1)), 20)
    rng, hosts = np.random.default_rng(0), valid[distant]
    sources = np.array([source_redshift(it, 1.2, rng) for it in z[distant]])
    even = np.linspace(*np.log(valid.wave[[0, -1]]), len(valid.wave))
    lines = [paper_lines(even, it, rng) for it in sources]
    injected = gasnet.run(Spectra(valid.wave, hosts.flux + lines, hosts.ivar))
    recovered = injected["IS_CANDIDATE"] & (np.abs(injected["Z_SOURCE"] - sources) < 0.002)
    assert recovered.mean() > 0.9
