"""The shipped model on spectra that took no part in making it."""

import json

import numpy as np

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
    assert scores["false_finds"]["of"] == 1000 and scores["false_finds"]["value"] <= 0.005
    for kind, least in (("paper", 0.97), ("faint", 0.7), ("oii", 0.7)):
        assert scores["by_kind"][kind]["value"] >= least, kind
    assert (
        scores["z_source"]["nmad"] <= 2e-4 and scores["z_source"]["within_0.001"]["value"] >= 0.99
    )
    assert scores["z_lens"]["within_0.001"]["value"] >= 0.98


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
