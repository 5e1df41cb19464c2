"""The tests of candidates against the other spectra of a file."""

import numpy as np
import pytest
from helpers import assert_same

from specfind import Flag, Spectra
from specfind.core.constants import Kind
from specfind.core.errors import InputError
from specfind.gasnet.review import object_numbers, recurring
from specfind.simulate.plate import mock_plate
from specfind.simulate.profiles import gaussians
from specfind.simulate.sources import physical_lines

GALAXIES = {"mix": {Kind.GALAXY: 1}, "snr": (3, 12)}


@pytest.fixture(scope="module")
def plain():
    return mock_plate(300, 21, lens_share=0, **GALAXIES)


def with_snr(lines, ivar, snr):
    return snr * lines / np.sqrt((lines**2 * ivar).sum(axis=-1, keepdims=True)).clip(1e-9)


def bump(spectra, wave):
    return gaussians(np.log(spectra.wave), np.array([wave]), np.array([130.0]), np.ones(1))


def both(gasnet, spectra, flux):
    """Before and after the review."""
    result = gasnet.run(Spectra(spectra.wave, flux, spectra.ivar, spectra.ids))
    return result, gasnet.review(spectra.ids, result)


@pytest.mark.parametrize("share", [1, 0.1])
def test_a_feature_that_fibres_share_is_no_source(gasnet, plain, share):
    spectra = plain[0]
    has_it = np.arange(len(spectra))[:, None] < share * len(spectra)
    feature = has_it * with_snr(bump(spectra, 8180.0), spectra.ivar, 12)
    before, after = both(gasnet, spectra, spectra.flux + feature)
    assert before["IS_CANDIDATE"].sum() > 0.2 * has_it.sum() and after["IS_CANDIDATE"].sum() <= 3
    struck = before["IS_CANDIDATE"] & ~after["IS_CANDIDATE"]
    assert np.array_equal(after["FLAGS"] & Flag.RECURRING != 0, struck)


def test_a_neighbours_lines_are_no_source(gasnet, plain):
    spectra, truth = plain
    rng, flux, victims = np.random.default_rng(0), spectra.flux.copy(), np.arange(1, 300, 5)
    for row in victims:
        z = rng.uniform(truth["Z"][row] + 0.15, 1.3)
        leak = with_snr(physical_lines(np.log(spectra.wave), z, rng), spectra.ivar[row], 12)
        flux[row] += leak
        flux[row - 1] += leak / 0.03
    before, after = both(gasnet, spectra, flux)
    assert before["IS_CANDIDATE"][victims].sum() > 30 and after["IS_CANDIDATE"][victims].sum() <= 1
    assert (after["FLAGS"][victims] & Flag.NEIGHBOUR != 0).sum() >= 30
    far_apart = spectra.ids.copy()
    far_apart["FIBERID"] *= 3
    assert_same(gasnet.review(far_apart, before), before)


def test_a_plate_full_of_lenses_loses_none(gasnet):
    spectra = mock_plate(600, 22, lens_share=0.5, **GALAXIES)[0]
    before, after = both(gasnet, spectra, spectra.flux)
    assert before["IS_CANDIDATE"].sum() > 180
    assert_same(after, before)
    assert_same(gasnet.review(spectra.ids[:0], before[:0]), before[:0])
    with pytest.raises(InputError, match="identifiers for its rows"):
        gasnet.review(spectra.ids[1:], before)

    lens = [np.argmax(before["IS_CANDIDATE"] * np.nan_to_num(before["SNR_LINES"]))] * 30
    again = np.append(np.arange(len(before)), lens)
    assert not recurring(before[again], object_numbers(spectra.ids[again])).any()
    assert recurring(before[again], np.arange(len(again)))[-30:].all()


def test_a_feature_that_galaxies_share_recurs_only_in_their_frame(gasnet, plain):
    spectra, truth = plain
    features = np.array([bump(spectra, 5530 * (1 + z)) for z in truth["Z"]])
    result = both(gasnet, spectra, spectra.flux + with_snr(features, spectra.ivar, 12))[1]
    struck = recurring(result, object_numbers(spectra.ids), in_galaxy_frame=True)
    assert struck.sum() > 30 and (result["IS_CANDIDATE"] & ~struck).sum() <= 4
