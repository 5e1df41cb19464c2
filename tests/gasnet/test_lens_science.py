"""What the shipped model makes of emitters, bright sources and faults, and how it measures them."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy.integrate import quad

from specfind import Flag, Spectra
from specfind.core import sky
from specfind.core.constants import SPEED_OF_LIGHT, Kind
from specfind.core.lines import O_II, O_II_DOUBLET, O_III, O_III_WEAK
from specfind.core.tables import make_table
from specfind.gasnet.readings import einstein_radius, other_readings
from specfind.gasnet.scoring import brief_scores
from specfind.simulate.faults import FAMILIES, with_faults
from specfind.simulate.plate import BOSS_WAVE, mock_plate
from specfind.simulate.profiles import gaussians
from specfind.simulate.sources import source_on_grid
from specfind.simulate.spectrographs import NightSky

EXPECTED = Path(__file__).with_name("expected_scores.json")


@pytest.fixture(scope="module")
def galaxies():
    spectra, truth = mock_plate(400, 31, mix={Kind.GALAXY: 1}, snr=(3, 10), lens_share=0)
    return spectra[truth["Z"] < 0.55], truth["Z"][truth["Z"] < 0.55]


def plus(spectra, flux):
    return Spectra(spectra.wave, spectra.flux + flux, spectra.ivar)


def close(z, true):
    return np.abs(z - true) < 0.002 * (1 + true)


def in_noise(flux, rng):
    return Spectra(BOSS_WAVE, flux + rng.normal(0, 0.5, flux.shape), np.full(flux.shape, 4.0))


def plate_scores(gasnet):
    """To record a new model's: EXPECTED.write_text(json.dumps(plate_scores(stage), indent=1))."""
    spectra, truth = mock_plate(500, 32, lens_share=0.4)
    result, galaxy = gasnet.run(spectra), truth["CLASS"] == "GALAXY"
    scores = brief_scores(result, np.where(galaxy, truth["Z"], np.nan), truth["Z_SOURCE"])
    return {
        "found": scores["completeness"]["count"],
        "false": scores["false_finds"]["count"],
        "galaxies_right": scores["z_lens"]["within_0.001"]["count"],
        "sum_of_p_lens": round(float(np.nansum(result["P_LENS"])), 2),
        "sum_of_p_galaxy": round(float(np.nansum(result["P_GALAXY"])), 2),
    }


def test_the_stored_scores_of_a_mock_plate(gasnet):
    assert plate_scores(gasnet) == pytest.approx(json.loads(EXPECTED.read_text()), abs=1.01)


def test_a_lone_emitter_is_a_galaxy_and_no_lens(gasnet):
    rng = np.random.default_rng(0)
    z = rng.uniform(0.1, 1.68, 300)
    result = gasnet.run(in_noise(40 * source_on_grid(BOSS_WAVE, z, 2000, rng), rng))
    right = close(result["Z_LENS"], z)
    assert right.mean() > 0.9 and right[z > 1.5].mean() > 0.7
    assert right[result["P_GALAXY"] > 0.9].mean() > 0.98 and result["IS_CANDIDATE"].sum() <= 1


def test_a_source_may_outshine_the_galaxy(gasnet, galaxies):
    (spectra, z_lens), rng = galaxies, np.random.default_rng(1)
    z = rng.uniform(z_lens + 0.15, 1.2)
    sources = source_on_grid(spectra.wave, z, 2000, rng)
    sources *= (1.2 * np.median(spectra.flux, axis=1) / np.median(sources, axis=1))[:, None]
    result = gasnet.run(plus(spectra, sources))
    found = result["IS_CANDIDATE"] & close(result["Z_SOURCE"], z) & close(result["Z_LENS"], z_lens)
    assert found.mean() > 0.85


def test_a_faint_emitter_before_a_bright_one_is_the_lens(gasnet):
    rng = np.random.default_rng(2)
    z_lens, z = rng.uniform(0.75, 1.1, 100), rng.uniform(1.25, 1.45, 100)
    near, far = (source_on_grid(BOSS_WAVE, it, 2000, rng) for it in (z_lens, z))
    result = gasnet.run(in_noise(28 * near + 110 * far, rng))
    assert (close(result["Z_LENS"], z_lens) & close(result["Z_SOURCE"], z)).mean() > 0.7


def test_errors_match_the_scatter(gasnet, galaxies, monkeypatch):
    monkeypatch.setattr("specfind.gasnet.own_lines.ERROR_FLOOR", 0)  # mock lines are Gaussians
    (spectra, z_lens), rng = galaxies, np.random.default_rng(3)
    z, waves = rng.uniform(0.7, 0.85, len(z_lens)), np.array([*O_II_DOUBLET, O_III])
    sigmas = rng.uniform(60, 150, len(z))
    lines = [
        gaussians(np.log(BOSS_WAVE), seen, np.full(3, sigma), [15, 15, 40] / (width * seen))
        for seen, sigma in zip(np.outer(1 + z, waves), sigmas, strict=True)
        for width in [np.sqrt(2 * np.pi) * sigma / SPEED_OF_LIGHT]
    ]
    result = gasnet.run(plus(spectra, np.array(lines)))
    found = result["IS_CANDIDATE"]
    for value, true, error in (
        (result["Z_SOURCE"], z, result["ZERR_SOURCE"]),
        (result["LINE_FLUX"][:, 0], 30, result["LINE_FLUX_ERR"][:, 0]),
        (result["LINE_FLUX"][:, 4], 40, result["LINE_FLUX_ERR"][:, 4]),
        (result["Z_LENS"], z_lens, result["ZERR_LENS"]),
    ):
        pulls = ((value - true) / error)[found]
        assert abs(np.nanmedian(pulls)) < 0.5 and 0.6 < 1.48 * np.nanmedian(np.abs(pulls)) < 1.5
    assert found.mean() > 0.8 and np.isnan(result["LINE_FLUX"][found, 5]).all()


@pytest.mark.parametrize("family", [*FAMILIES, "airglow"])
def test_faults_make_few_lenses(gasnet, galaxies, family):
    (spectra, z), rng = galaxies, np.random.default_rng(4)
    if family == "airglow":
        spoilt, night = plus(spectra, 0), NightSky(spectra.wave)
        for flux, ivar in zip(spoilt.flux, spoilt.ivar, strict=True):
            night.add_residuals(flux, np.where(ivar > 0, 1 / ivar.clip(1e-9), np.inf), rng)
    else:
        spoilt = with_faults(spectra, rng, family)
    result = gasnet.run(spoilt)
    # That family also puts lines where the sky has none, and those cannot be told from [O II].
    assert result["IS_CANDIDATE"].mean() < (0.15 if family == "sky_residuals" else 0.025)
    assert close(result["Z_LENS"], z).mean() > 0.9


def test_a_line_on_the_airglow_is_flagged_even_if_the_noise_hides_it(gasnet):
    waves, strengths = sky.sky_lines()
    bright = waves[strengths > 20]
    for known in (7278.4, 7342.9, 7823.7, 7995.5, 8346.8, 8829.5, 9378.5):  # OH lines, in vacuum
        assert np.abs(bright - known).min() < 0.7
    spectra, truth = mock_plate(
        120, 33, mix={Kind.GALAXY: 1}, snr=(4, 8), lens_share=0, noisy=False
    )
    for wave, flagged in ((7995.5, True), (8230.0, False)):
        seen = wave * np.array([O_II, O_III_WEAK, O_III]) / O_III
        lines = gaussians(np.log(BOSS_WAVE), seen, np.full(3, 110.0), np.array([6.0, 2, 6]))
        flux = spectra.flux[truth["Z"] < 0.45] + lines
        result = gasnet.run(in_noise(flux, np.random.default_rng(5)))
        found = result[result["IS_CANDIDATE"]]
        assert len(found) > 20 and ((found["FLAGS"] & Flag.SKY_LINE != 0) == flagged).mean() > 0.8


def test_readings_of_one_line():
    result = make_table(
        LINE_WAVE=np.array([[7457.0, 9000], [7457, 9000]]),
        LINE_SNR=np.array([[8, np.nan], [8, 5]]),
        N_LINES=np.array([1, 2]),
        Z_LENS=np.array([0.3, 0.3]),
    )
    one, two = np.transpose(list(other_readings(result).values()))
    np.testing.assert_allclose(one, [5.134, 1, 0.489, np.nan], atol=1e-3)
    assert np.isnan(two).all()


def test_the_einstein_radius():
    near, far = (
        quad(lambda z: (0.31 * (1 + z) ** 3 + 0.69) ** -0.5, 0, it)[0] for it in (0.2, 0.7)
    )
    radius = einstein_radius(np.array([250, 0, 250]), np.array([0.2, 0.2, 0.8]), np.full(3, 0.7))
    np.testing.assert_allclose(radius, [1.8025 * (1 - near / far), np.nan, np.nan], rtol=1e-3)
