"""The galaxy network's inputs, against their definitions in plain NumPy."""

import numpy as np
import oracles
import pytest

from specfind.core.constants import Kind
from specfind.gasnet import galaxy_features as definitions
from specfind.gasnet.galaxy_scans import STELLAR_SCANS, scans_of
from specfind.gasnet.galaxy_trials import GalaxySearch
from specfind.gasnet.model import RECIPE
from specfind.gasnet.templates import COARSE, line_comb
from specfind.simulate.plate import mock_plate


def expected_features(templates, trials, row):
    """{name: (trials,)} for one spectrum."""
    flat, lags = trials.flat, trials.lags[row]
    weight = flat.weight[row].astype(float)
    whole = flat.weighted_excess[row].astype(float)
    clipped = np.minimum(whole, 0.12 * weight + 1.5 * np.sqrt(weight))

    def seen(template, lag):
        return template[..., flat.offset - lag + np.arange(len(weight))]

    dense = {
        name: np.bincount(scan.columns, values, COARSE.size)
        for scan in scans_of(templates)
        for name, values in zip(scan.names, scan.values.T, strict=True)
    }
    found = {"REDSHIFT": 4 * (10 ** (4e-4 * lags) - 1), "NEARNESS": 20 / (lags + 5)}
    for name, scan in trials.matches.items():
        data = clipped if name in STELLAR_SCANS else whole
        last = (scan.scores.shape[1] - 1) * scan.stride
        sides = np.minimum([lags - lags % scan.stride, lags + -lags % scan.stride], last)
        matches = [
            [oracles.match(data, weight, seen(dense[name], at)) for at in it] for it in sides
        ]
        found[f"{name}_MATCH"] = np.max(matches, axis=0)
    for name in definitions.BASES:
        data, basis = clipped if name == "ABSORPTION" else whole, getattr(templates, name.lower())
        fits = [oracles.basis_fit(data, weight, seen(basis, lag), 2.5) for lag in lags]
        found |= zip(definitions.fit_names(name), np.transpose(fits), strict=True)
    for name in definitions.RANKED:
        found[f"{name}_LEAD"] = found[name] - found[name].max()
        found[f"{name}_OFFSET"] = (lags - lags[found[name].argmax()]) / 20

    columns, pieces = np.arange(COARSE.size), {}
    for name, wave in definitions.LINES.items():
        pieces[f"{name}_CENTRE"] = whole, columns == COARSE.column_of(wave)
        for kind, sigma in (("SNR", 0.72 if name == "OII" else 0.55), ("WIDE_SNR", 2.5)):
            profile = line_comb(COARSE, {wave: 1}, sigma)
            pieces[f"{name}_{kind}"] = whole, profile * (profile > 0.05)
    edges = definitions.STRETCH_EDGES
    stretch = np.searchsorted(COARSE.column_of(edges), columns, "right") - 1
    for number, start in enumerate(edges[:-1]):
        pieces[f"SHARP_{start}"] = clipped, dense["SHARP"] * (stretch == number)
    for name, (data, template) in pieces.items():
        shifted = np.array([seen(template, lag) for lag in lags], float)
        found[f"{name}_DEPTH"] = np.sqrt(shifted**2 @ weight + 1e-9)
        found[name] = shifted @ data / found[f"{name}_DEPTH"]

    flux, ivar = trials.binned.flux[row].astype(float), trials.binned.ivar[row].astype(float)
    mean = np.average(flux, weights=ivar)
    for start, stop in definitions.BANDS:
        band = (columns >= COARSE.column_of(start)) & (columns < COARSE.column_of(stop))
        inside, scale = np.array([seen(band, lag) for lag in lags]) * ivar, np.hypot(mean, 0.3)
        found[f"LEVEL_{start}"] = (
            4 * scale * (inside @ (flux - mean)) / (inside.sum(1) * scale**2 + 4)
        )

    found |= zip(definitions.SUMMARY_NAMES, flat.summary[row], strict=True)
    star = oracles.basis_fit(clipped, weight, seen(templates.star, 0), 2.5)[0]
    found |= {"STAR_EVIDENCE": star, "LEAD_OVER_STAR": found["ABSORPTION_EVIDENCE"] - star}
    for share, name in (
        *(("EXPLAINED", "GALAXY_EVIDENCE"), ("STAR", "STAR_EVIDENCE")),
        *(("POWER_3", "POWER_3"), ("POWER_8", "POWER_8")),
    ):
        found[f"{share}_SHARE"] = 4 * found[name] / (abs(found["POWER_1"]) + 20)
    return found | {"COVERAGE": (ivar > 0).sum() / 500}


@pytest.mark.parametrize("kind", [Kind.GALAXY, Kind.QUASAR])
def test_every_feature_is_what_its_name_says(gasnet, kind):
    spectra, templates = mock_plate(3, 4, mix={kind: 1}, snr=(1, 6))[0], gasnet.model.templates
    trials = GalaxySearch(templates, RECIPE, spectra.wave).find(spectra)
    for row in range(len(spectra)):
        expected = expected_features(templates, trials, row)
        for name, values in zip(RECIPE.galaxy_features, trials.features[row].T, strict=True):
            squeezed = np.broadcast_to(np.arcsinh(expected[name]) / 2, values.shape)
            np.testing.assert_allclose(values, squeezed, atol=5e-3, err_msg=name)
