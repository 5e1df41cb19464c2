import numpy as np
import oracles
import pytest
from hypothesis import given
from hypothesis import strategies as st
from specfind._ext.continuum import SUMMARY_NAMES

from specfind import Spectra
from specfind.matching.flattening import flattened
from specfind.matching.rebinning import Rebinner, bin_wave
from specfind.squeze.templates import FRAME


@given(st.integers(0, 999), st.integers(40, 1100), st.sampled_from([-1, 0, 2, 300]))
def test_matches_the_oracle(seed, size, level):
    rng = np.random.default_rng(seed)
    wave = bin_wave(8900 + np.arange(size))
    ivar = rng.uniform(0.5, 2, size) * (rng.random(size) > 0.1)
    ivar[size // 3 : size // 3 + rng.integers(size // 3)] = 0
    flux = level * np.linspace(1, 2, size) + rng.standard_normal(size)
    binned = Rebinner(wave)(Spectra(wave, flux, ivar))
    own = np.s_[0, binned.first[0] : binned.last[0] + 1]
    excess, weight = oracles.flatten(binned.flux[own], binned.ivar[own], FRAME.error_floor)

    flat = flattened(binned, FRAME)
    np.testing.assert_allclose(flat.weight[own], weight, rtol=1e-3)
    np.testing.assert_allclose(flat.weighted_excess[own], weight * excess, rtol=1e-3, atol=2e-3)
    summary = dict(zip(SUMMARY_NAMES, flat.summary[0], strict=True))
    assert summary["CHI2"] == pytest.approx(weight @ excess**2 / np.count_nonzero(weight), rel=1e-2)
    lagged = (weight * excess)[:-3] @ excess[3:]
    assert summary["POWER_3"] == pytest.approx(lagged, rel=1e-2, abs=1e-2)
