"""The shipped model on mocks of the objects and faults that a real survey brings."""

import numpy as np
import pytest

from specfind import Spectra
from specfind.core.constants import QUASAR_KINDS, Kind
from specfind.core.statistics import velocity_offset
from specfind.simulate import galaxies, impostors, objects, quasars
from specfind.simulate.augment import Augmenter
from specfind.simulate.faults import FAMILIES, with_faults
from specfind.simulate.library import mock_library
from specfind.simulate.plate import BOSS_WAVE, mock_plate
from specfind.squeze.labels import right_find
from specfind.squeze.scoring import evaluate


def search(squeze, mock, redshifts, snr, count=100):
    """The result for mocks at that mean S/N per pixel, and their offsets from the truth in km/s."""
    rng = np.random.default_rng(1)
    z = rng.uniform(*redshifts, count)
    flux = np.array([mock(np.log(BOSS_WAVE), each, rng) for each in z])
    flux = flux * snr / flux.mean(axis=1, keepdims=True) + rng.standard_normal(flux.shape)
    result = squeze.run(Spectra(BOSS_WAVE, flux, np.ones(flux.shape)))
    return result, velocity_offset(result["Z"], z)


def styled(factor=lambda *_: 1, **style):
    def mock(log_wave, z, rng):
        flux = objects.quasar(log_wave, z, False, rng, objects.QuasarStyle(**style))
        return flux * factor(log_wave, z, rng)

    return mock


@pytest.mark.parametrize(
    ("mock", "redshifts", "least"),
    [
        (styled(quasars.neutral_gas), (6, 7.15), 0.95),
        (styled(quasars.neutral_gas, strength=0.1), (4.5, 7), 0.9),
        (styled(quasars.low_ionisation_troughs), (1.8, 3), 0.8),
        (styled(lambda log_wave, z, rng: quasars.dust(log_wave, z, 2)), (0.5, 3), 0.95),
        (styled(strength=0.3), (1.5, 3.5), 0.9),
        (styled(width=0.25, strength=2), (2.1, 3.5), 0.95),
        (styled(width=1.5, horns=4500), (0.15, 0.7), 0.85),
        (styled(width=2, horns=7000, strength=0.6), (0.15, 0.7), 0.6),
    ],
    ids=["far", "break alone", "LoBAL", "red", "weak", "narrow", "double-peaked", "faint disc"],
)
def test_unusual_quasars_are_found(squeze, mock, redshifts, least):
    result, offsets = search(squeze, mock, redshifts, 6)
    assert (result["IS_QSO"] & (np.abs(offsets) < 6000)).mean() >= least


@pytest.mark.parametrize(
    ("mock", "redshifts", "snr"),
    [
        (galaxies.any_galaxy, (0.6, 1.7), 0.4),
        (galaxies.any_galaxy, (0.02, 0.6), 2),
        (impostors.supernova, (0, 0.15), 10),
        (impostors.nebula, (0, 0.01), 5),
        (impostors.cataclysmic_variable, (-1e-3, 1e-3), 10),
        (impostors.cool_dwarf, (-1e-3, 1e-3), 3),
        (impostors.carbon_star, (-1e-3, 1e-3), 5),
    ],
)
def test_impostors_are_not(squeze, mock, redshifts, snr):
    assert search(squeze, mock, redshifts, snr, 200)[0]["IS_QSO"].mean() <= 0.015


def test_a_weak_lined_lobal_is_not_dragged_to_nitrogen(squeze):
    mock = styled(quasars.low_ionisation_troughs, strength=0.4)
    result, offsets = search(squeze, mock, (2.2, 3), 10)
    assert result["IS_QSO"].mean() > 0.7 and np.mean(offsets[result["IS_QSO"]] > 4500) < 0.1


def test_nothing_lies_below_the_lowest_redshift(squeze):
    result, _ = search(squeze, styled(), (-0.002, 0.008), 10)
    assert not (result["Z"] < 0.005).any()


def test_narrow_lines_set_the_redshift(squeze):
    def narrow(log_wave, z, rng):
        return 1 + galaxies.nebular_lines(log_wave - np.log1p(z), 4, rng, active=True)

    result, offsets = search(squeze, styled(narrow, offset=-2800), (0.15, 0.8), 15)
    assert np.mean(np.abs(offsets[result["IS_QSO"]]) < 150) > 0.9


@pytest.fixture(scope="module")
def ordinary(squeze):
    mix = {Kind.QUASAR: 1, Kind.STAR: 1, Kind.GALAXY: 1}
    spectra, truth = mock_plate(240, 8, mix=mix, snr=(3, 20))
    return spectra, np.where(np.strings.endswith(truth["CLASS"], "QSO"), Kind.QUASAR, 0), truth["Z"]


@pytest.mark.parametrize("family", FAMILIES)
def test_a_fault_seldom_makes_or_hides_a_quasar(squeze, ordinary, family):
    spectra, kind, z = ordinary
    result = squeze.run(with_faults(spectra, np.random.default_rng(2), family))
    found = result["IS_QSO"] & right_find(result["Z"], kind, z)
    assert found[kind > 0].mean() > 0.92 and result["IS_QSO"][kind == 0].sum() <= 2


def test_prob_is_the_share_that_is_right(squeze):
    """On new, hard spectra, since hardly any ordinary one is doubtful."""
    augment = Augmenter(mock_library(np.arange(8880, 10_040), 300, seed=1))
    spectra, labels = augment(4000, np.random.default_rng(0))
    result = squeze.run(spectra)
    for third in evaluate(result, labels["KIND"], labels["Z"])["calibration"]:
        assert third["right"]["of"] > 40
        assert third["right"]["value"] == pytest.approx(third["mean_prob"], abs=0.15)
    sure = result["PROB"] > 0.95
    assert np.isin(labels["KIND"][sure], QUASAR_KINDS).mean() > 0.98
