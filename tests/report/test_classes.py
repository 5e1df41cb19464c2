import numpy as np
import pytest

import specfind
from specfind import Flag
from specfind.core.columns import dtype_of
from specfind.core.tables import blank_table
from specfind.gasnet.columns import LENS, RESULT
from specfind.report import classes
from specfind.report.stage_views import views_of
from specfind.simulate.impostors import supernova
from specfind.squeze.columns import COLUMNS, QUASAR

VIEWS = views_of({"SQUEZE": QUASAR, "GASNET": LENS})


def classified(quasar=(0, 2), galaxy=(0, 0.3), star=0, flags=(0, 0)):
    first, second = blank_table(1, dtype_of(COLUMNS)), blank_table(1, RESULT)
    (first["PROB"], first["Z"]), (second["P_GALAXY"], second["Z_LENS"]) = quasar, galaxy
    second["P_STAR"], (first["FLAGS"], second["FLAGS"]) = star, flags
    return classes.classify(dict(zip(VIEWS, (first, second), strict=True)))


@pytest.mark.parametrize(
    ("claims", "name", "probability", "z"),
    [
        ({"quasar": (0.9, 2)}, "QSO", 0.9, 2),
        ({"quasar": (0.5, 2), "galaxy": (0.9, 0.3)}, "GALAXY", 9**0.85 / (2 + 9**0.85), 0.3),
        ({"star": 0.8}, "STAR", 0.8, 0),
        ({"galaxy": (0.99, 0.00005), "star": 0.9}, "STAR", 9 / (10 + 99**0.85 / 2500), 0),
        ({"quasar": (0.4, 2), "galaxy": (0.4, 0.3), "star": 0.4}, "UNKNOWN", np.nan, np.nan),
        ({"quasar": (np.nan, np.nan), "star": np.nan}, "UNKNOWN", np.nan, np.nan),
    ],
)
def test_the_claims_are_weighed_by_their_odds(claims, name, probability, z):
    found = classified(**claims)
    assert classes.NAMES[found.code[0]] == name
    np.testing.assert_allclose([found.probability[0], found.z[0]], [probability, z], 1e-4)


def test_a_quasar_behind_a_galaxy_is_a_blend_and_one_in_its_host_is_not():
    found = classified((0.99, 2), (0.9, 0.3))
    assert (found.z_front[0], found.z_behind[0]) == (0.3, 2)
    assert np.isnan(classified((0.99, 0.301), (0.9, 0.3)).z_front[0])


def test_a_caution_about_a_rejected_answer_is_dropped():
    flags = Flag.ONE_LINE | Flag.BAD_PIXELS, Flag.NOT_GALAXY
    assert classified(star=0.9, flags=flags).flags[0] == Flag.BAD_PIXELS
    assert classified((0.9, 2), flags=flags).flags[0] == flags[0]


def test_noise_and_supernovae_are_not_stars(gasnet, mocks):
    wave, rng = mocks[0].wave, np.random.default_rng(0)
    shapes = [supernova(np.log(wave), 0.03, rng) for _ in range(40)]
    flux = np.array([*(10 * it / np.median(it) for it in shapes), *np.zeros((40, len(wave)))])
    spectra = specfind.Spectra(wave, flux + rng.normal(size=flux.shape), np.ones(flux.shape))
    assert (gasnet.run(spectra)["P_STAR"] > 0.9).sum() <= 2


@pytest.mark.parametrize("name", ["QSO", "GALAXY"])
def test_the_best_fit_is_best_at_the_true_redshift(mocks, name):
    spectra, truth = mocks
    chosen = np.flatnonzero(truth["CLASS"] == name)[:12]
    misfits = np.array(
        [
            np.nanmean((one.flux[0] - specfind.best_fit(one, name, z)) ** 2 * one.ivar[0])
            for one, true in zip(map(spectra.__getitem__, chosen), truth["Z"][chosen], strict=True)
            for z in (true, true + 0.15)
        ]
    ).reshape(-1, 2)
    assert (misfits[:, 0] < misfits[:, 1]).mean() > 0.8 and np.median(misfits[:, 0]) < 1.4


def test_the_best_fit_is_in_the_callers_unit_and_refuses_wrong_calls(mocks):
    one = mocks[0][0]
    small = specfind.Spectra(one.wave, one.flux * 1e-17, one.ivar.astype(float) * 1e34)
    model = specfind.best_fit(one, "STAR")
    np.testing.assert_allclose(specfind.best_fit(small, "STAR") * 1e17, model, atol=1e-2)
    assert np.isfinite(model[one.ivar[0] > 0]).all()
    assert np.isnan(specfind.best_fit(one, "GALAXY", 5)).all()
    with pytest.raises(specfind.ConfigError, match="QSO, GALAXY, STAR"):
        specfind.best_fit(one, "nova")
    with pytest.raises(specfind.InputError, match="one spectrum"):
        specfind.best_fit(mocks[0], "QSO", 1)
