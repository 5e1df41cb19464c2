import numpy as np
import oracles
import pytest
from hypothesis import given
from hypothesis import strategies as st

from specfind import Spectra
from specfind.matching.rebinning import Rebinner, bin_position


@given(
    st.integers(0, 999),
    st.integers(2, 400),
    st.sampled_from([0.07, 0.25, 0.8, 3.1, 17.0]),
    st.sampled_from(["f4", "f8"]),
)
def test_matches_the_oracle_on_any_grid(seed, pixels, step, dtype):
    rng = np.random.default_rng(seed)
    wave = rng.uniform(3600, 5000) + step * np.arange(pixels)
    flux, ivar = rng.normal(3, 1, pixels).astype(dtype), rng.uniform(1, 2, pixels).astype(dtype)
    ivar[1:][rng.random(pixels - 1) < 0.2] = rng.choice([0, -1, np.nan, np.inf])
    flux[1:][rng.random(pixels - 1) < 0.1] = rng.choice([np.nan, np.inf, -np.inf])
    binned = Rebinner(wave)(Spectra(wave, flux, ivar))

    centres = bin_position(wave)
    padded = np.pad(centres, 1, "reflect", reflect_type="odd")
    bins = binned.origin + np.arange(binned.flux.shape[1])
    mean, weight = oracles.rebin((padded[1:] + padded[:-1]) / 2, flux, ivar, bins)
    np.testing.assert_allclose(binned.ivar[0], weight / weight.max(), rtol=1e-5)
    np.testing.assert_allclose(binned.flux[0], mean * np.sqrt(weight.max()), rtol=1e-5, atol=1e-6)
    assert (binned.first[0], binned.last[0]) == tuple(np.flatnonzero(weight)[[0, -1]])
    assert binned.used_bins[0] == np.count_nonzero(weight)
    sound = np.isfinite(flux) & np.isfinite(ivar) & (ivar > 0)
    assert binned.corrupt_pixels[0] == np.count_nonzero((ivar != 0) & ~sound)


def test_four_sdss_pixels_make_one_bin():
    wave = 10 ** (3.6 + 1e-4 * np.arange(40))
    binned = Rebinner(wave)(Spectra(wave, np.arange(40.0), np.full(40, 0.25)))
    assert binned.flux[0, binned.ivar[0] > 0] == pytest.approx(1.5 + 4 * np.arange(10))


def test_a_gap_in_the_grid_stays_empty():
    wave = np.concatenate([np.arange(4000.0, 4500), np.arange(6000.0, 6500)])
    rebin = Rebinner(wave)
    binned = rebin(Spectra(wave, np.ones(1000), np.ones(1000)))
    assert not binned.ivar[0, (rebin.wave > 4510) & (rebin.wave < 5990)].any()
