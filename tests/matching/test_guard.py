"""The guard against wild pixels: what it sets aside, and what it must spare."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from specfind import Flag, Spectra
from specfind.core.constants import SDSS_STEP
from specfind.matching.rebinning import Rebinner

WAVE = 10 ** (3.7 + SDSS_STEP * np.arange(600))
PIXELS = np.arange(len(WAVE))
seeds, places = st.integers(0, 999), st.integers(0, len(WAVE) - 5)


def noisy(seed, level=5.0):
    return np.random.default_rng(seed).normal(level, 1, len(WAVE)), np.ones(len(WAVE))


def set_aside(flux, ivar):
    """The pixels that the guard drops."""
    binned = Rebinner(WAVE, step=SDSS_STEP, guard=True)(Spectra(WAVE, flux, ivar))
    dropped = np.flatnonzero((binned.ivar[0, : len(WAVE)] == 0) & (ivar > 0))
    assert len(dropped) == binned.wild_pixels[0]
    return set(dropped.tolist())


@given(seeds, places, st.integers(1, 4), st.floats(2.3, 6))
def test_a_cosmic_ray_goes(seed, at, width, power):
    flux, ivar = noisy(seed)
    flux[at : at + width] += 10**power
    assert set_aside(flux, ivar) == set(range(at, at + width))


@given(seeds, places, st.integers(1, 4))
def test_impossible_weights_and_negative_flux_go(seed, at, width):
    flux, ivar = noisy(seed)
    ivar[at : at + width], flux[at : at + width] = 1e3, 0
    assert set_aside(flux, ivar) == set(range(at, at + width))
    flux, ivar = noisy(seed)
    flux[at] = -30
    assert {at} <= set_aside(flux, ivar) <= set(range(at - 2, at + 3))


@given(seeds, st.floats(2, 8))
def test_garbage_at_an_end_goes(seed, power):
    flux, ivar = noisy(seed)
    flux[:40] = np.random.default_rng(seed).normal(0, 10**power, 40)
    assert set(range(40)) <= set_aside(flux, ivar) <= set(range(53))


@given(seeds, st.floats(20, 580), st.floats(0.55, 4), st.floats(0, 5), st.booleans())
def test_a_true_line_stays_however_strong(seed, centre, sigma, power, doublet):
    flux, ivar = noisy(seed)
    for offset in (0, 3.25)[: 1 + doublet]:  # as [O II] falls on SDSS's pixels
        width = max(sigma, 0.8 * doublet)
        flux += 10**power * np.exp(-0.5 * ((PIXELS - centre - offset) / width) ** 2)
    assert not set_aside(flux, ivar)


def test_a_line_in_one_wide_pixel_stays():
    wave, flux = np.arange(4000, 8000, 7.0), np.ones(572)
    flux[300] = 200
    assert not Rebinner(wave, guard=True)(Spectra(wave, flux, np.ones(572))).wild_pixels[0]


@pytest.mark.parametrize(("level", "scatter"), [(-10, 1), (0, 5)])
def test_a_wrong_zero_or_error_throughout_is_not_wild(level, scatter):
    flux, ivar = noisy(0, 0)
    assert not set_aside(level + scatter * flux, ivar)


def test_the_quasar_search_flags_a_wild_pixel_and_keeps_its_answer(squeze, mocks):
    spectra = mocks[0][:60]
    flux = spectra.flux.copy()
    flux[:, 2000] = 1e5
    before, after = squeze.run(spectra), squeze.run(Spectra(spectra.wave, flux, spectra.ivar))
    assert not (before["FLAGS"] & Flag.WILD_PIXELS).any()
    assert (after["FLAGS"] & Flag.WILD_PIXELS)[spectra.ivar[:, 2000] > 0].all()
    assert np.array_equal(before["IS_QSO"], after["IS_QSO"])
