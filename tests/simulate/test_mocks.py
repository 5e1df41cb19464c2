import numpy as np
import pytest

from specfind.core.constants import QUASAR_KINDS, Kind
from specfind.core.statistics import velocity_offset
from specfind.simulate import profiles
from specfind.simulate.augment import Augmenter
from specfind.simulate.library import mock_library
from specfind.simulate.plate import BOSS_WAVE, mock_plate

LOG_WAVE = np.log(BOSS_WAVE)


def test_a_seed_decides_the_plate():
    first, again, other = (mock_plate(5, seed)[0].flux for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)


def test_the_noise_is_what_ivar_says():
    spectra, _ = mock_plate(20, mix={Kind.SKY: 1})
    pulls = (spectra.flux * np.sqrt(spectra.ivar))[spectra.ivar > 0]
    assert pulls.std() == pytest.approx(1, abs=0.02)


def test_a_line_keeps_its_flux_at_any_width():
    for sigma in (20.0, 2000.0):
        line = profiles.gaussians(LOG_WAVE, np.array([5000.0]), np.array([sigma]), np.array([1.0]))
        assert line.sum() * 69.03 == pytest.approx(np.sqrt(2 * np.pi) * sigma, rel=0.01)


@pytest.mark.parametrize("z", [2.5, 3.5, 5.0])
def test_the_forest_has_the_observed_mean_transmission(z):
    rng, rest = np.random.default_rng(0), BOSS_WAVE / (1 + z)
    mean = np.mean([profiles.forest(LOG_WAVE, z, -1.0, rng) for _ in range(60)], axis=0)
    inside = (rest > 1050) & (rest < 1200)
    expected = np.exp(-0.0018 * (BOSS_WAVE[inside] / 1215.67) ** 3.92)
    assert mean[inside].mean() == pytest.approx(expected.mean(), abs=0.05)
    assert (mean[rest > 1216] == 1).all()


def test_varied_spectra_keep_true_labels(squeze):
    library = mock_library(np.arange(8880, 10_040), 200, seed=1)
    spectra, labels = Augmenter(library)(500, np.random.default_rng(0))
    result = squeze.run(spectra)
    sure = result["PROB"] > 0.95
    assert np.isfinite(spectra.flux).all() and sure.sum() > 90
    assert np.isin(labels["KIND"][sure], QUASAR_KINDS).mean() > 0.97
    assert np.median(np.abs(velocity_offset(result["Z"], labels["Z"])[sure])) < 400
