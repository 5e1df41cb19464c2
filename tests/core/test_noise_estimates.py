"""Spectra without errors, with wrong ones, and on grids of their own."""

import numpy as np
import pytest
from helpers import assert_same
from scipy.ndimage import gaussian_filter1d, uniform_filter1d

from specfind import Flag, SpecfindError, Spectra, SpectraList
from specfind.core.noise import raised

WAVE = np.arange(3600, 9800, 0.8)
SIGMA = 1 + 2 * ((WAVE - 6000) / 3800) ** 2
SMOOTHINGS = {
    "white": lambda noise: noise,
    "boxcar": lambda noise: uniform_filter1d(noise, 3),
    "gaussian": lambda noise: gaussian_filter1d(noise, 1.5),
    "repeated": lambda noise: np.repeat(noise[:, ::2], 2, axis=1) / np.sqrt(2),
}


def estimated(result):
    return result["FLAGS"] & Flag.NOISE_ESTIMATED != 0


@pytest.mark.parametrize("name", SMOOTHINGS)
def test_the_noise_of_sums_is_found_and_good_errors_are_kept(name):
    flux = 5 + SIGMA * SMOOTHINGS[name](np.random.default_rng(0).normal(size=(20, len(WAVE))))
    found = Spectra(WAVE, flux)
    assert (found.flags == Flag.NOISE_ESTIMATED).all()
    ratios = np.median((found.ivar**-0.5 / SIGMA).reshape(20, 10, -1), axis=(0, 2))
    assert ratios == pytest.approx(1, abs=0.2)
    good = Spectra(WAVE, flux, sigma=SIGMA)
    assert good.with_sound_noise() is good


@pytest.mark.parametrize("unit", [1, 1e-20])
@pytest.mark.parametrize("given", ["nothing", "sigma", "variance", "ones", "scaled"])
def test_quasars_are_found_whatever_is_passed_as_ivar(mocks, squeze, given, unit):
    true = mocks[0][mocks[0].flags == 0][:150]
    sigma = raised(true.ivar, -1) ** 0.5 * unit
    choices = {"sigma": sigma, "variance": sigma**2, "ones": np.ones(sigma.shape)}
    ivar = (choices | {"scaled": 100 * raised(sigma, -2), "nothing": None})[given]
    spectra = Spectra(true.wave, true.flux * np.float64(unit), ivar)
    before, expected, result = spectra.ivar.copy(), squeze.run(true), squeze.run(spectra)
    assert (result["IS_QSO"] != expected["IS_QSO"]).sum() <= 3 and expected["IS_QSO"].sum() > 30
    assert estimated(result).mean() > 0.6 and not estimated(expected).any()
    assert np.array_equal(spectra.ivar, before)
    assert_same(squeze.run(spectra[7]), result[7:8])


def test_single_precision_that_overflowed(mocks, squeze):
    true = mocks[0][mocks[0].flags == 0][:40]
    spectra = Spectra(
        true.wave, true.flux * np.float32(1e-21), np.where(true.ivar, np.inf, 0).astype("f4")
    )
    result = squeze.run(spectra)
    assert estimated(result).all() and (result["IS_QSO"] != squeze.run(true)["IS_QSO"]).sum() <= 1


def test_gaps_air_and_wrong_calls():
    flux = np.random.default_rng(0).normal(5, 1, len(WAVE))
    flux[:300], flux[2000:2100], flux[3000] = 0, np.nan, 0
    assert np.flatnonzero(Spectra(WAVE, flux).ivar[0] == 0).tolist() == [
        *range(300),
        *range(2000, 2100),
    ]
    assert Spectra([5006.843, 6562.80], [1, 1], air=True).wave == pytest.approx(
        [5008.24, 6564.61], abs=0.01
    )
    with pytest.raises(SpecfindError, match="not both"):
        Spectra(WAVE, flux, SIGMA, sigma=SIGMA)


@pytest.mark.parametrize("name", ["squeze", "gasnet"])
def test_several_grids_in_one_call(request, mocks, name):
    stage, spectra = request.getfixturevalue(name), mocks[0]
    parts = [
        Spectra(
            spectra.wave[::step] * stretch, spectra.flux[rows, ::step], spectra.ivar[rows, ::step]
        )
        for rows, step, stretch in (
            (0, 1, 1),
            (np.s_[1:4], 2, 1),
            (4, 1, 1.01),
            (5, 2, 1),
            (6, 1, 1),
            (7, 3, 0.97),
        )
    ]
    expected = np.concatenate([stage.run(part) for part in parts])
    assert_same(stage.run(parts), expected)
    assert_same(stage.run(SpectraList(parts)[[7, 2, 4]]), expected[[7, 2, 4]])


@pytest.mark.parametrize("name", ["squeze", "gasnet"])
def test_arrays_that_were_changed_never_reach_a_kernel(request, mocks, name):
    spectra = mocks[0][:3]
    spectra.wave, spectra.flux, spectra.ivar = (
        spectra.wave[:99],
        spectra.flux[:, :99],
        spectra.ivar[:, :99],
    )
    with pytest.raises(SpecfindError, match="were changed"):
        request.getfixturevalue(name).run(spectra)
