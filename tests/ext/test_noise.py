import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from specfind._ext.noise import measure_windows, rescale_windows


def plain_measures(flux, ivar, block):
    usable = np.isfinite(flux) & np.isfinite(ivar) & (ivar > 0)
    size = len(flux) // block * block
    values = np.where(usable, flux, 0)[:size].reshape(-1, block).mean(axis=1)
    roots = np.sqrt(np.where(usable, ivar, 0))[:size].reshape(-1, block)
    roots = roots.mean(axis=1) * np.sqrt(block) * roots.all(axis=1)
    own = (roots[:-2] > 0) & (roots[1:-1] > 0) & (roots[2:] > 0)
    if not own.any():
        return np.zeros(5)
    jumps, unit = (np.abs(np.diff(values, 2)) * roots[1:-1])[own], np.sqrt(12 / np.pi)
    scatters = jumps.mean() / unit, jumps.clip(max=4 * jumps.mean()).mean() / unit
    return own.sum(), *scatters, abs((values * roots)[1:-1][own].mean()), roots[1:-1][own].mean()


@given(
    st.integers(0, 999),
    st.sampled_from([1, 2, 8]),
    st.sampled_from(["f4", "f8"]),
    st.integers(1, 900),
)
def test_windows(seed, block, dtype, sampled):
    rng = np.random.default_rng(seed)
    flux, ivar = (
        rng.standard_t(2, (1, 700)).astype(dtype),
        rng.uniform(0.1, 9, (1, 700)).astype(dtype),
    )
    flux[0, rng.integers(700, size=3)], ivar[0, rng.integers(700, size=4)] = (
        np.nan,
        (0, -1, np.inf, np.nan),
    )
    first, last = np.sort(rng.integers(700, size=(2, 1)), axis=0).astype("i4")
    measures = np.zeros((1, 6, 5))
    measure_windows(flux, ivar, first, last, 50, sampled, block, measures)
    size = last[0] - first[0] + 1
    count = min(max(size // 50, 1), 6)
    edges = first[0] + size * np.arange(count + 1) // count
    for window, start in enumerate(edges[:-1]):
        own = np.s_[0, start : min(edges[window + 1], start + sampled)]
        expected = plain_measures(flux[own].astype("f8"), ivar[own].astype("f8"), block)
        np.testing.assert_allclose(measures[0, window], expected, rtol=1e-9, atol=1e-12)
    assert not measures[0, count:].any()

    factors, scaled = rng.uniform(1, 2, (1, 6)), np.ones((1, 700))
    rescale_windows(scaled, first, last, 50, factors)
    centres = (np.arange(count) + 0.5) * size / count - 0.5
    expected = np.interp(np.arange(size), centres, factors[0, :count])
    np.testing.assert_allclose(
        scaled[0], np.pad(expected, (first[0], 699 - last[0]), constant_values=1)
    )
