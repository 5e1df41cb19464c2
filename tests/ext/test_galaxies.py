import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from specfind._ext.galaxies import (
    best_lags,
    find_bright_lines,
    match_pieces,
    measure_levels,
    scan_templates,
)


def spectra(rng, rows, bins):
    weight = (rng.uniform(0.5, 9, (rows, bins)) * (rng.random((rows, bins)) > 0.2)).astype("f4")
    return rng.standard_normal((rows, bins), "f4"), weight


def at(values, columns):
    """0 outside the row."""
    return np.where((columns >= 0) & (columns < len(values)), values.take(columns, mode="clip"), 0)


@given(st.integers(0, 999), st.integers(1, 300), st.integers(3, 200), st.sampled_from([1, 2]))
def test_scans(seed, bins, steps, stride):
    rng = np.random.default_rng(seed)
    excess, weight = spectra(rng, 2, bins)
    columns = np.unique(rng.integers(-700, 500, rng.integers(0, 90))).astype("i4")
    values = rng.standard_normal((len(columns), 1 + seed % 2), "f4")
    scores, lags = np.empty((values.shape[1], 2, steps), "f4"), np.empty((2, 3), "i4")
    scan_templates(excess * weight, weight, columns, values, stride, scores)
    best_lags(scores[0], stride, lags)

    met = columns + stride * np.arange(steps)[:, None]
    for row in range(2):
        overlap, norm = at((excess * weight)[row], met) @ values, at(weight[row], met) @ values**2
        np.testing.assert_allclose(scores[:, row].T, overlap / np.sqrt(1 + norm), atol=1e-4)
        left = scores[0, row].copy()
        for lag in lags[row]:
            top = left.argmax()
            assert abs(lag - stride * np.clip(top, 1, steps - 2)) <= stride
            left[np.abs(np.arange(steps) - top) * stride <= 6] = -np.inf


@given(st.integers(0, 999), st.integers(1, 300))
def test_levels_and_pieces(seed, bins):
    rng = np.random.default_rng(seed)
    flux, ivar = spectra(rng, 1, bins)
    flux += 2
    lags = rng.integers(0, 400, (1, 5), "i4")
    bands = np.sort(rng.integers(-400, 300, (4, 2), "i4"))
    levels, (snr, depth) = np.empty((4, 1, 5), "f4"), np.empty((2, 2, 1, 5), "f4")
    measure_levels(flux, ivar, lags, bands, levels)
    columns, values = rng.integers(-300, 100, 40, "i4"), rng.standard_normal(40, "f4")
    match_pieces(flux * ivar, ivar, lags, columns, values, np.array([9, 40], "i4"), snr, depth)

    mean = (flux * ivar).sum() / max(ivar.sum(), 1e-30)
    scale = np.hypot(mean, 0.3)
    for trial, lag in enumerate(lags[0]):
        for band, ends in enumerate(bands):
            total, weight = (at(it[0], lag + np.arange(*ends)).sum() for it in (flux * ivar, ivar))
            expected = 4 * (total - mean * weight) * scale / (weight * scale**2 + 4)
            np.testing.assert_allclose(levels[band, 0, trial], expected, atol=2e-3)
        for piece, taps in enumerate((slice(9), slice(9, 40))):
            overlap = at((flux * ivar)[0], lag + columns[taps]) @ values[taps]
            norm = np.sqrt(at(ivar[0], lag + columns[taps]) @ values[taps] ** 2 + 1e-9)
            found = snr[piece, 0, trial], depth[piece, 0, trial]
            np.testing.assert_allclose(found, (overlap / norm, norm), atol=1e-3)


@given(st.integers(0, 999), st.integers(1, 6))
def test_bright_lines(seed, count):
    rng = np.random.default_rng(seed)
    centres = 20.0 * rng.choice(np.arange(1, 20), count, replace=False) + rng.random(count)
    fluxes = 100 * 1.5 ** -np.arange(count)
    shapes = np.exp(-0.5 * ((np.arange(420) - centres[:, None]) / 0.6) ** 2)
    flux = (7 + fluxes @ (shapes / shapes.sum(axis=1, keepdims=True))).astype("f4")[None]
    found, sums = np.full((1, 4), np.nan), np.zeros((1, 4), "f4")
    find_bright_lines(flux, np.full_like(flux, 9), np.zeros(1, "i4"), 8, found, sums)
    np.testing.assert_allclose(found[0, :count], centres[:4], atol=0.07)
    np.testing.assert_allclose(sums[0, :count], fluxes[:4], rtol=0.04)
    assert np.isnan(found[0, count:]).all()
