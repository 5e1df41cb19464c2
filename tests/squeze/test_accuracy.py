"""The shipped model on real spectra that took no part in making it."""

from functools import partial

import numpy as np
import pytest

import specfind
from specfind import Spectra
from specfind.io.truth import Truth
from specfind.squeze.labels import right_find
from specfind.squeze.scoring import evaluate


@pytest.fixture(scope="module")
def valid(data):
    truth = Truth.read(sorted(data.glob("valid/spZbest*")))
    spectra = specfind.read(data / "valid")
    return spectra, truth.match(spectra.ids).labels


@pytest.fixture(scope="module")
def plate7102(data):
    truth = Truth.read([data / "plate7102/superset_dr12q_7102.fits.gz"])
    spectra = specfind.read(data / "plate7102/spectra")
    return spectra, truth.match(spectra.ids).labels


def scores(stage, *samples):
    result = np.concatenate([stage.run(spectra) for spectra, _ in samples])
    labels = np.concatenate([labels for _, labels in samples])
    return evaluate(result, labels["KIND"], labels["Z"])


def noisier(spectra, seed):
    sigma = np.where(spectra.ivar > 0, spectra.ivar, np.inf) ** -0.5
    noise = np.sqrt(3) * sigma * np.random.default_rng(seed).standard_normal(sigma.shape)
    return spectra.wave, spectra.flux + noise, spectra.ivar / 4


def coarser(spectra):
    def sums(values):  # from pixel 2, so that the new pixels straddle the stage's bins
        values = values[..., 2 : 2 + (len(spectra.wave) - 2) // 4 * 4]
        return values.reshape(*values.shape[:-1], -1, 4).sum(axis=-1)

    ivar = sums(spectra.ivar)
    return sums(spectra.wave) / 4, sums(spectra.flux * spectra.ivar) / ivar.clip(1e-30), ivar


def shorter(spectra):
    kept = (spectra.wave >= 3700) & (spectra.wave <= 7000)
    return spectra.wave[kept], spectra.flux[:, kept], spectra.ivar[:, kept]


def test_purity_and_completeness(squeze, valid, plate7102):
    both = scores(squeze, valid, plate7102)
    assert both["completeness"]["of"] == 203
    assert both["purity"]["value"] >= 0.99 and both["completeness"]["value"] >= 0.99
    distant = [it["completeness"] for it in both["by_redshift"] if it["from"] >= 3]
    assert sum(it["of"] for it in distant) == 18 and sum(it["count"] for it in distant) >= 17


def test_redshifts_their_errors_and_bals(squeze, valid, plate7102):
    pipeline, visual = scores(squeze, valid), scores(squeze, plate7102)
    assert pipeline["velocity_offsets"]["Z"]["nmad"] <= 150
    assert abs(pipeline["velocity_offsets"]["Z"]["median"]) < 100
    assert 0.5 < pipeline["offsets_over_zerr"]["nmad"] < 1.5  # under 1, to cover the tails
    result = squeze.run(valid[0])
    right = result["IS_QSO"] & right_find(result["Z"], valid[1]["KIND"], valid[1]["Z"])
    assert (np.abs(result["Z"] - valid[1]["Z"]) > 3 * result["ZERR"])[right].mean() <= 0.04
    assert visual["velocity_offsets"]["Z"]["nmad"] <= 350
    assert visual["bal_auc"] > 0.85


@pytest.mark.parametrize(
    "versions",
    [[partial(noisier, seed=seed) for seed in range(20)], [coarser], [shorter]],
    ids=["noisier", "coarser", "shorter"],
)
def test_degraded_spectra(squeze, valid, versions):
    spectra, labels = valid
    samples = [(Spectra(*degrade(spectra), flags=spectra.flags), labels) for degrade in versions]
    degraded = scores(squeze, *samples)
    assert degraded["purity"]["value"] > 0.97 and degraded["completeness"]["value"] > 0.90
