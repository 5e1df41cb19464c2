import numpy as np
import oracles
import pytest
from hypothesis import given
from hypothesis import strategies as st

from specfind._ext import templates as kernels

OFFSET, MAX_LAG, WIDTH = 400, 399, 1000
ROW = np.zeros(1, np.int32)


def batch_of(excess, weight):
    padded = [np.pad(a, (0, 16)).astype("f4")[None] for a in (excess * weight, weight)]
    return kernels.Batch(*padded, ROW, ROW + len(weight) - 1, OFFSET)


def shifted(template, lag, size):
    return template[..., OFFSET - lag : OFFSET - lag + size]


def two_lines(shift=0.0):
    x = np.arange(WIDTH) + shift
    return (np.exp(-0.5 * ((x - 400) / 5) ** 2) + np.exp(-0.5 * ((x - 520) / 5) ** 2) / 2).astype(
        "f4"
    )


@given(st.integers(0, 999), st.integers(1, 500), st.integers(0, MAX_LAG))
def test_fits_and_bands_match_the_oracle(seed, size, lag):
    rng = np.random.default_rng(seed)
    excess, weight = rng.standard_normal(size), rng.uniform(0.1, 9, size)
    basis = rng.normal(0, 0.3, (kernels.BASIS_SIZE, WIDTH)).astype("f4")
    fit, bands = np.empty((1, 1 + kernels.BASIS_SIZE), "f4"), np.empty((1, 6), "f4")
    edges = np.array([100, 333, 350, 800], np.int32)
    kernels.fit_basis(batch_of(excess, weight), ROW, ROW + lag, basis, 2.5, fit)
    kernels.measure_bands(batch_of(excess, weight), ROW, ROW + lag, basis[0], edges, bands)

    expected = oracles.basis_fit(excess * weight, weight, shifted(basis, lag, size), 2.5)
    np.testing.assert_allclose(fit[0], expected, rtol=1e-3, atol=1e-3)
    band_of = np.digitize(np.arange(WIDTH), edges) - 1
    for band in range(3):
        part = shifted(basis[0] * (band_of == band), lag, size)
        overlap, norm = excess * weight @ part, weight @ part**2 or np.nan
        expected = [overlap / np.sqrt(norm), overlap / norm]
        np.testing.assert_allclose(bands[0, band::3], expected, rtol=1e-3, atol=1e-4)


@given(st.floats(150, 250), st.integers(-9, 9))
def test_refinement_finds_a_known_shift(lag, error):
    excess, weight = shifted(two_lines(-lag), 0, 500), np.full(500, 25.0)
    best, sigma, height = np.empty((3, 1))
    start = ROW + round(lag) + error
    kernels.refine_lags(
        batch_of(excess, weight), ROW, start, two_lines(), MAX_LAG, best, sigma, height
    )
    assert best[0] == pytest.approx(lag, abs=0.01)
    assert sigma[0] == pytest.approx((weight @ np.gradient(excess) ** 2) ** -0.5, rel=0.03)


def test_screening_ranks_the_right_line_first_and_counts_agreeing_peaks():
    excess, weight = shifted(two_lines(), 200, 500), np.full(500, 25.0)
    peaks, lines = np.array([[203, 318, -1]], np.int32), np.array([400, 520], np.int32)
    trials, lags, votes = np.full((3, 1, 4), -1, np.int32)
    scores = np.zeros((1, 4), np.float32)
    kernels.screen_trials(
        batch_of(excess, weight), peaks, lines, two_lines(), MAX_LAG, 20, 1, 0,
        trials, lags, scores, votes,
    )  # fmt: skip
    assert (lags[0, 0], votes[0, 0]) == (200, 2)
    assert sorted(lags[0]) == [-1, 80, 200, 320]
    expected = [
        oracles.match(excess * weight, weight, shifted(two_lines(), at, 500)) for at in lags[0, :3]
    ]
    np.testing.assert_allclose(scores[0, :3], expected, rtol=1e-4)
