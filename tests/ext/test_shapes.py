import numpy as np
import oracles
from hypothesis import given
from hypothesis import strategies as st
from test_templates import MAX_LAG, OFFSET, ROW, WIDTH, batch_of, shifted

from specfind._ext import templates as kernels

seeds, sizes, lags = st.integers(0, 999), st.integers(3, 500), st.integers(0, MAX_LAG)


def spectrum(seed, size):
    rng = np.random.default_rng(seed)
    return rng.standard_t(2, size), rng.uniform(0.1, 9, size)


@given(seeds, sizes)
def test_the_split_by_width_matches_the_oracle(seed, size):
    excess, weight = spectrum(seed, size)
    parts = np.ones((2, 1, size + 16), "f4")
    kernels.split_by_width(batch_of(excess, weight), *parts)
    np.testing.assert_allclose(
        parts[:, 0, :size], oracles.split_by_width(excess, weight), atol=1e-3
    )
    assert not parts[:, 0, size:].any()


@given(seeds, st.integers(10, 30), st.integers(0, 250))
def test_the_comb_matches_the_oracle(seed, vectors, lag):
    excess, weight = spectrum(seed, 16 * vectors)
    places, strengths = np.array([-40, 5, 60], "i4"), np.array([1, 0.3, 0.6], "f4")
    out = np.empty((1, len(kernels.NARROW_NAMES) + 3), "f4")
    batch = batch_of(excess, weight)
    kernels.measure_narrow_lines(batch, ROW, ROW + lag, OFFSET + places, strengths, 200, out)
    found = dict(zip(kernels.NARROW_NAMES, out[0], strict=False))

    snr, scores = oracles.comb_scores(excess * weight, weight, places, strengths, 201)
    expected = {"SHARPEST_PEAK": snr.max(), "EMITTER_SCORE": scores.max(), "NARROW_SCORE": np.nan}
    expected["EMITTER_OFFSET"] = scores.argmax() - lag
    if lag <= 200:
        low = max(lag - 13, 0)
        near = low + scores[low : lag + 14].argmax()
        at = places + near
        terms = np.pad(snr, 300)[300 + at] * strengths
        expected |= {"NARROW_SCORE": scores[near], "NARROW_OFFSET": near - lag}
        expected["NARROW_SUPPORT"] = scores[near] - max(terms.max(), 0)
    np.testing.assert_allclose([found[it] for it in expected], [*expected.values()], atol=1e-3)


@given(seeds, sizes, lags)
def test_residuals_match_the_oracle(seed, size, lag):
    excess, weight = spectrum(seed, size)
    rng = np.random.default_rng(seed + 1)
    basis = rng.normal(0, 0.3, (kernels.BASIS_SIZE, WIDTH)).astype("f4")
    coefficients = rng.standard_normal((1, kernels.BASIS_SIZE), "f4")
    out = np.empty((1, len(kernels.RESIDUAL_NAMES)), "f4")
    kernels.measure_residuals(batch_of(excess, weight), ROW, ROW + lag, basis, coefficients, out)
    expected = oracles.residuals(excess, weight, coefficients[0] @ shifted(basis, lag, size))
    np.testing.assert_allclose(out[0], expected, rtol=1e-3, atol=1e-2)


@given(seeds, st.integers(30, 270))
def test_profiles_match_the_oracle(seed, lag):
    excess, weight = spectrum(seed, 300)
    edges = np.array([-40, -24, -11, -2, 3, 12, 25, 41], "i4")
    out, lines = np.empty((1, 8), "f4"), np.array([OFFSET, OFFSET + 500], "i4")
    kernels.measure_profiles(batch_of(excess, weight), ROW, ROW + lag, lines, edges, out)
    np.testing.assert_allclose(out[0, :4], oracles.profile(excess, weight, lag, edges), atol=1e-3)
    assert np.isnan(out[0, 4:]).all()
