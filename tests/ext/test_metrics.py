import numpy as np
import oracles
from hypothesis import given
from hypothesis import strategies as st

from specfind.squeze.lines import DEFAULT_LINES
from specfind.squeze.metrics import LineMeter


@given(st.integers(0, 999), st.integers(2, 3000), st.booleans(), st.booleans())
def test_matches_the_oracle(seed, pixels, weighted, even):
    rng = np.random.default_rng(seed)
    # Whole wavelengths and redshifts put window edges exactly on pixels.
    wave = 3600.0 + 2 * np.arange(pixels) if even else np.sort(rng.uniform(3600, 9800, pixels))
    flux = rng.normal(2, 1, (2, pixels)).astype("f4")
    ivar = rng.integers(0, 3, (2, pixels)).astype("f4")
    ivar[:, pixels // 2 : pixels // 2 + pixels // 9] = 0
    first, last = np.sort(rng.integers(pixels, size=(2, 2), dtype=np.int32), axis=0)
    first[0], last[0] = 0, pixels - 1
    rows, z = np.array([0, 0, 0, 1, 1], np.int32), np.array([0, 2, *rng.uniform(0, 5, 3)])
    metrics = np.empty((5, 3 * len(DEFAULT_LINES)), np.float32)
    LineMeter(wave, DEFAULT_LINES, weighted)(flux, ivar, first, last, rows, z, metrics)

    for row, redshift, measured in zip(rows, z, metrics, strict=True):
        own = slice(first[row], last[row] + 1)
        spectrum = wave[own], flux[row, own], ivar[row, own]
        expected = [
            oracles.line_metrics(*spectrum, redshift, line.windows, weighted)
            for line in DEFAULT_LINES
        ]
        np.testing.assert_allclose(measured, np.ravel(expected), rtol=1e-5, atol=1e-6)
