"""Noise-free mock quasars, stars and galaxies, in arbitrary units of flux per wavelength."""

from typing import NamedTuple

import numpy as np

from specfind.core.constants import SPEED_OF_LIGHT
from specfind.simulate.profiles import forest, gaussians, troughs

# Vacuum wavelength, typical equivalent width in Angstrom, relative width, relative blueshift.
BROAD_LINES = np.array([
    (977.0, 3, 1, 0.5), (1033.8, 10, 1.1, 0.5), (1070, 3, 1.8, 0), (1123, 3, 1.8, 0),
    (1215.67, 65, 0.9, 0.3), (1240.1, 20, 1.1, 0.7), (1262.6, 2, 0.8, 0), (1304.4, 3, 0.9, 0),
    (1335.3, 1.2, 0.8, 0), (1398.0, 9, 1.2, 0.5), (1549.06, 40, 1, 1), (1610, 5, 2.5, 0),
    (1640.4, 5, 1, 1), (1665, 4, 1, 0.3), (1750, 1, 0.8, 0), (1859, 3, 1.1, 0.3),
    (1892, 5, 0.9, 0), (1908.73, 16, 1, 0), (2080, 3, 2, 0), (2326.4, 2.5, 1, 0),
    (2430, 6, 2.5, 0), (2500, 7, 3, 0), (2620, 3, 1.5, 0), (2750, 6, 1.3, 0),
    (2798.75, 42, 0.9, 0), (2840, 4, 0.9, 0), (2950, 10, 1.8, 0), (3200, 9, 2.5, 0),
    (3971, 2, 0.9, 0), (4102.9, 8, 0.9, 0), (4341.68, 23, 0.9, 0), (4570, 22, 2.7, 0),
    (4862.68, 62, 0.9, 0), (5250, 20, 2.7, 0), (5877.3, 11, 1, 0), (6564.61, 240, 0.85, 0),
])  # fmt: skip
# Vacuum wavelength, and strength around an active nucleus and where stars form.
NARROW_LINES = np.array([
    (2423.8, 0.04, 0), (3426.8, 0.07, 0), (3728.48, 0.18, 0.55), (3869.9, 0.09, 0.04),
    (4102.9, 0.02, 0.06), (4341.68, 0.04, 0.12), (4862.68, 0.1, 0.27), (4960.3, 0.33, 0.1),
    (5008.24, 1, 0.3), (6302.0, 0.05, 0.03), (6549.9, 0.12, 0.1), (6564.61, 0.45, 1),
    (6585.3, 0.36, 0.3), (6718.3, 0.13, 0.18), (6732.7, 0.12, 0.13),
])  # fmt: skip
BALMER_LINES = np.array([6564.61, 4862.68, 4341.68, 4102.9, 3971.2, 3890.2, 3836.5, 3799.0])
# Vacuum wavelength, optical depth in a K star, sigma in km/s.
METAL_LINES = np.array([
    (2800, 0.9, 1100), (2853, 0.6, 800), (3582, 0.4, 600), (3735, 0.4, 900), (3835, 0.7, 900),
    (3934.8, 1.3, 480), (3969.6, 1.1, 450), (4227.9, 0.35, 200), (4305, 0.45, 450),
    (4385, 0.25, 250), (5140, 0.15, 3000), (5176, 0.3, 500), (5271, 0.15, 220),
    (5894.6, 0.35, 280), (8500.4, 0.15, 130), (8544.4, 0.3, 150), (8664.5, 0.27, 150),
])  # fmt: skip
TITANIUM_OXIDE_HEADS = np.array([
    (4762, 0.4), (4955, 0.5), (5168, 0.5), (5449, 0.4), (5850, 0.7), (6160, 0.8), (6600, 0.6),
    (7056, 0.9), (7600, 0.7), (8434, 0.35),
])  # fmt: skip
# The haze of weak lines is the same in every star.
_haze = np.random.default_rng(0)
WEAK_LINE_WAVES = 3000 * np.exp(_haze.exponential(0.35, 500))
WEAK_LINE_DEPTHS = _haze.exponential(0.1, 500)


class QuasarStyle(NamedTuple):
    """How a quasar differs from the usual ones."""

    strength: float = 1.0  # a factor on the broad lines' equivalent widths
    width: float = 1.0  # and on their velocity widths
    offset: float = 0.0  # km/s, of the broad lines from the narrow ones
    horns: float = 0.0  # km/s from a broad line's centre to each of a disc's two peaks


USUAL = QuasarStyle()


def quasar(
    log_wave: np.ndarray, z: float, bal: bool, rng: np.random.Generator, style: QuasarStyle = USUAL
) -> np.ndarray:
    """A power law with lines, its host and the forest, on an even grid of ln(Angstrom)."""
    log_rest = log_wave - np.log1p(z)
    rest = np.exp(log_rest)
    slope = rng.normal(-1.5, 0.45) + bal * rng.exponential(0.6)
    continuum = (rest.clip(1100) / 3000) ** slope * (rest.clip(5000) / 5000) ** 0.8
    continuum *= 1 + 0.16 * np.exp(-0.5 * (np.log(rest / 3150) / 0.13) ** 2)  # Balmer continuum

    waves, widths, spreads, blueshifts = BROAD_LINES.T
    strength = rng.lognormal(0, 0.45)
    # High-ionisation lines vary most, and are most blueshifted where they are weak.
    widths = widths * strength ** (0.5 + blueshifts) * rng.lognormal(0, 0.25, len(waves))
    centres = waves * (1 - blueshifts * rng.normal(400, 300) / strength / SPEED_OF_LIGHT)
    sigmas = spreads * rng.lognormal(np.log(1300), 0.3) * rng.lognormal(0, 0.12, len(waves))
    core = rng.uniform(0.25, 0.6)
    widths, sigmas = widths * style.strength, sigmas * style.width
    centres = centres * (1 + style.offset / SPEED_OF_LIGHT)
    if style.horns:
        blue_share = rng.uniform(0.3, 0.75)
        lines = np.zeros(len(log_wave))
        for side, share in ((-1, blue_share), (1, 1 - blue_share)):
            horn = centres * (1 + side * style.horns / SPEED_OF_LIGHT)
            lines += emission(log_rest, horn, 0.75 * sigmas, share * core * widths)
    else:
        lines = emission(log_rest, centres, 0.75 * sigmas, core * widths)
    lines += emission(log_rest, centres, 2.4 * sigmas, (1 - core) * widths)
    lines += _narrow_lines(log_rest, 1, rng.lognormal(3, 0.8), rng.uniform(140, 320), rng)
    flux = continuum * (1 + lines)
    if z < 0.9:
        flux += 0.45 * rng.exponential(0.9 - z) * starlight(log_rest, rng.uniform(0, 0.4), rng)
    return flux * forest(log_wave, z, -1.0, rng) * (troughs(log_wave, z, rng) if bal else 1)


def star(log_wave: np.ndarray, z: float, rng: np.random.Generator) -> np.ndarray:
    """A white dwarf, or a star of 3,000 to 12,000 K, on an even grid of ln(Angstrom)."""
    log_rest = log_wave - np.log1p(z)
    if rng.random() < 0.15:  # a white dwarf
        temperature = rng.uniform(8000, 40_000)
        depths = rng.uniform(0, 0.6) * np.array([0.6, 1, 1, 0.9, 0.6, 0.3])
        sigmas = np.full(6, rng.uniform(900, 2200))
        depth = gaussians(log_rest, BALMER_LINES[:6], sigmas, 0.6 * depths)
        depth += gaussians(log_rest, BALMER_LINES[:6], sigmas / 4, 0.6 * depths)
        return black_body(np.exp(log_rest), temperature) * np.exp(-depth)
    return photosphere(log_rest, np.exp(rng.uniform(8, 9.4)), rng.uniform(0.25, 1.2), 50)


def galaxy(log_wave: np.ndarray, z: float, rng: np.random.Generator) -> np.ndarray:
    """Old and young stars with narrow lines, on an even grid of ln(Angstrom)."""
    log_rest = log_wave - np.log1p(z)
    young = rng.uniform(0.05, 0.7) if rng.random() < 0.6 else rng.uniform(0, 0.03)
    width = 110 * young * rng.lognormal(0, 0.7)
    lines = _narrow_lines(log_rest, 2, width, rng.uniform(60, 160), rng)
    return starlight(log_rest, young, rng) * (1 + lines)


def emission(
    log_rest: np.ndarray, centres: np.ndarray, sigmas: np.ndarray, widths: np.ndarray
) -> np.ndarray:
    """Gaussian lines on a continuum of 1: centres and widths in Angstrom, sigmas in km/s."""
    heights = widths / (np.sqrt(2 * np.pi) * centres * sigmas / SPEED_OF_LIGHT)
    return gaussians(log_rest, np.ascontiguousarray(centres), sigmas, heights)


def _narrow_lines(
    log_rest: np.ndarray, column: int, width: float, sigma: float, rng: np.random.Generator
) -> np.ndarray:
    waves = NARROW_LINES[:, 0]
    widths = width * NARROW_LINES[:, column] * rng.lognormal(0, 0.3, len(waves))
    widths[(waves > 4900) & (waves < 5100)] *= rng.lognormal(0, 0.6)
    return emission(log_rest, waves, np.full(len(waves), sigma), widths)


def black_body(wave: np.ndarray, temperature: float) -> np.ndarray:
    """The Planck function per wavelength, scaled to 1 at 5500 Angstrom."""
    scale = 1.4388e8 / temperature
    return (5500 / wave) ** 5 * np.expm1(scale / 5500) / np.expm1(scale / wave)


def photosphere(
    log_rest: np.ndarray, temperature: float, metals: float, dispersion: float
) -> np.ndarray:
    """A star's light: `metals` is 1 for a K star's lines, and `dispersion` blurs them, in km/s."""
    rest = np.exp(log_rest)
    hydrogen = np.exp(-0.5 * (np.log(temperature / 9000) / 0.3) ** 2)
    metals *= 1 / (1 + (temperature / 6200) ** 7)
    centres = np.concatenate([BALMER_LINES, METAL_LINES[:, 0], WEAK_LINE_WAVES])
    sigmas = np.concatenate([np.full(8, 130 + 430 * hydrogen), METAL_LINES[:, 2], np.full(500, 70)])
    depths = np.concatenate(
        [np.full(8, 0.08 + 0.8 * hydrogen), metals * METAL_LINES[:, 1], metals * WEAK_LINE_DEPTHS]
    )
    blurred = np.hypot(sigmas, dispersion)
    depth = gaussians(log_rest, centres, blurred, depths * sigmas / blurred)
    depth += 0.5 * hydrogen * (1 - np.tanh((rest - 3740) / 50))  # the Balmer jump
    depth += 0.22 * metals * (1 - np.tanh((rest - 3990) / 25))  # the 4000 A break
    if temperature < 4100:
        for head, band_depth in TITANIUM_OXIDE_HEADS:
            past = (rest - head).clip(0)
            band = np.exp(-past / 190) * -np.expm1(-past / 20)
            depth += band_depth * (4100 - temperature) / 650 * band
    return black_body(rest, temperature) * np.exp(-depth)


def starlight(log_rest: np.ndarray, young: float, rng: np.random.Generator) -> np.ndarray:
    """A dusty galaxy's stars, of which the share `young` of the light at 5500 A is hot."""
    dispersion = rng.uniform(80, 280)
    old = photosphere(log_rest, rng.uniform(4300, 5200), rng.uniform(0.6, 1.1), dispersion)
    hot = photosphere(log_rest, rng.uniform(9000, 16_000), 0.5, dispersion)
    return ((1 - young) * old + young * hot) * np.exp(
        -rng.uniform(0, 0.6) * 5500 / np.exp(log_rest)
    )
