import numpy as np
import oracles
import pytest
from hypothesis import given
from hypothesis import strategies as st

from specfind.squeze.peaks import PeakFinder


def found(finder, signal, flux, ivar, first, last, capacity=500):
    ends = np.array([[first], [last]], np.int32)
    pixels, heights = finder(signal[None], flux[None], ivar[None], *ends, capacity)
    return [
        dict(zip(at[at >= 0] - first, height, strict=False))
        for at, height in zip(pixels[0], heights[0], strict=True)
    ]


@given(st.integers(0, 999), st.integers(1, 1500), st.sampled_from([1.5, 5.0, 70.0]), st.booleans())
def test_matches_the_oracle(seed, size, sigma, weighted):
    rng = np.random.default_rng(seed)
    signal, flux = rng.standard_normal((2, size + 20), np.float32)
    ivar = rng.integers(0, 4, size + 20).astype(np.float32)
    own = slice(7, 7 + size)
    if weighted:
        expected = oracles.weighted_peaks(signal[own], flux[own], ivar[own], sigma)
    else:
        signal, expected = flux, oracles.paper_peaks(flux[own], ivar[own], sigma)
    _, peaks = found(PeakFinder([3.0, sigma], -1e9, weighted), signal, flux, ivar, 7, 6 + size)
    assert peaks == pytest.approx(expected, rel=1e-4, abs=1e-4)


def test_keeps_the_strongest_above_the_cut():
    x = np.arange(1000)
    lines = {100: 2, 300: 9, 500: 0.01, 700: 4, 900: 3}
    flux = sum(h * np.exp(-0.5 * ((x - at) / 5) ** 2) for at, h in lines.items()).astype("f4")
    arguments = PeakFinder([5.0], 1.0, True), flux, flux, np.ones(1000, "f4"), 0, 999
    assert list(found(*arguments)[0]) == [300, 700, 900, 100]
    assert list(found(*arguments, capacity=2)[0]) == [300, 700]
