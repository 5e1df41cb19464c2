"""Mocks of the objects that pass for quasars: supernovae, nebulae and odd stars.

Grids are even in ln(Angstrom), and fluxes are per wavelength in arbitrary units.
"""

import numpy as np

from specfind.core import lines
from specfind.core.constants import SPEED_OF_LIGHT
from specfind.simulate.faults import log_uniform
from specfind.simulate.galaxies import nebular_lines
from specfind.simulate.objects import BALMER_LINES, black_body, emission, photosphere, star
from specfind.simulate.profiles import gaussians

# Wavelength, and typical depth in supernovae of types Ia, Ib or Ic, and II.
EJECTA_LINES = np.array([
    (3945, 1.2, 1, 0.7), (4130, 0.3, 0, 0.2), (lines.H_GAMMA, 0, 0.1, 0.4), (4480, 0.5, 0.6, 0.2),
    (lines.H_BETA, 0, 0.1, 0.6), (5020, 0.4, 0.4, 0.2), (5169, 0.5, 0.5, 0.4), (5460, 0.25, 0, 0),
    (5640, 0.25, 0.1, 0.1), (5890, 0.25, 0.5, 0.3), (6355, 0.8, 0.2, 0.05),
    (lines.H_ALPHA, 0, 0.1, 0.7), (6680, 0, 0.15, 0), (7067, 0, 0.2, 0), (7774, 0.3, 0.4, 0.15),
    (8570, 0.7, 0.9, 0.6),
])  # fmt: skip
# What the thinned ejecta emit months later: iron, magnesium, sodium, oxygen and calcium.
LATE_LINES = np.array([4400, 4571, 4700, 5250, 5900, 6320, 7160, 7310, 7774, 8620.0])
HELIUM_LINES = np.array([4027.3, 4472.7, 4687.0, 4923.3, 5017.1, 5877.3, 6680.0, 7067.1])
# Bands of C2, which fade to the blue of their heads, and of CN, which fade to the red.
CARBON_HEADS = np.array([(4383, -1), (4738, -1), (5166, -1), (5637, -1), (6192, -1),
                         (6927, 1), (7878, 1), (9142, 1)])  # fmt: skip
# In L and T dwarfs, K I, Na I, CrH, FeH and water: wavelength, depth and sigma in km/s.
DWARF_BANDS = np.array([
    (5894, 2, 12_000), (7685, 1.5, 7000), (7685, 0.8, 1200), (8190, 0.2, 400), (8480, 0.2, 2000),
    (8660, 0.3, 2200), (9380, 0.5, 3000), (9960, 0.6, 2000),
])  # fmt: skip


def supernova(log_wave: np.ndarray, z: float, rng: np.random.Generator) -> np.ndarray:
    """A supernova of any type and age: P Cygni lines on a black body, or late emission."""
    log_rest = log_wave - np.log1p(z)
    rest, speed = np.exp(log_rest), log_uniform(3500, 16_000, rng)
    waves = np.append(EJECTA_LINES[:, 0], rng.uniform(2500, 6500, 10))  # and a haze of iron
    depths = np.append(EJECTA_LINES[:, rng.integers(1, 4)], rng.exponential(0.15, 10))
    depths *= log_uniform(0.15, 1.6, rng) * rng.lognormal(0, 0.4, len(waves))
    speeds = speed * rng.lognormal(0, 0.15, len(waves))
    absorbed = gaussians(log_rest, waves * (1 - speeds / SPEED_OF_LIGHT), 0.33 * speeds, depths)
    heights = depths * rng.lognormal(-0.7, 0.5, len(waves))
    heights[waves == lines.H_ALPHA] *= rng.uniform(1, 5)
    emitted = gaussians(log_rest, waves, 0.5 * speeds, heights)
    if rng.random() < 0.2:
        sigmas = np.full(len(LATE_LINES), rng.uniform(1500, 4500))
        emitted += gaussians(log_rest, LATE_LINES, sigmas, rng.lognormal(0, 1.1, len(LATE_LINES)))
    blanketing = rng.uniform(0, 1.2) * (1 - np.tanh((rest - rng.uniform(3200, 4200)) / 400))
    continuum = black_body(rest, log_uniform(4500, 18_000, rng)) * np.exp(-blanketing)
    return continuum * (1 + emitted) * np.exp(-absorbed)


def nebula(log_wave: np.ndarray, z: float, rng: np.random.Generator) -> np.ndarray:
    """A planetary nebula, an H II region or a remnant: narrow lines on very little else."""
    log_rest = log_wave - np.log1p(z)
    strength = nebular_lines(log_rest, log_uniform(20, 2000, rng), rng, rng.random() < 0.4)
    return np.exp(rng.uniform(-3, 0) * (log_rest - log_rest[0])) * (1 + strength)


def cataclysmic_variable(log_wave: np.ndarray, z: float, rng: np.random.Generator) -> np.ndarray:
    """A disc with wide, often double lines of hydrogen and helium, and a cool companion."""
    log_rest = log_wave - np.log1p(z)
    waves = np.append(BALMER_LINES, HELIUM_LINES)
    widths = np.append((BALMER_LINES / BALMER_LINES[0]) ** rng.uniform(1, 5), np.full(8, 0.08))
    widths *= log_uniform(5, 250, rng) * rng.lognormal(0, 0.3, len(waves))
    sigma, horns = log_uniform(150, 800, rng), rng.uniform(0, 700) / SPEED_OF_LIGHT
    strength = sum(
        emission(log_rest, waves * (1 + side), np.full(len(waves), sigma), widths / 2)
        for side in (-horns, horns)
    )
    disc = np.exp(rng.uniform(-3, -0.5) * (log_rest - np.log(5500)))
    companion = rng.exponential(0.15) * photosphere(log_rest, rng.uniform(3000, 3800), 1, 50)
    return disc * (1 + strength) + companion + rng.exponential(0.4) * star(log_wave, z, rng)


def cool_dwarf(log_wave: np.ndarray, z: float, rng: np.random.Generator) -> np.ndarray:
    """A late M, L or T dwarf, whose steep red rise mimics a Lyman break."""
    log_rest, lateness = log_wave - np.log1p(z), rng.random()
    waves, depths, sigmas = np.ascontiguousarray(DWARF_BANDS.T)
    depths = depths * 1.6 * lateness * rng.lognormal(0, 0.3, len(waves))
    oxides = photosphere(log_rest, rng.uniform(2500, 3200), 1, 50) ** (1 - lateness)
    flux = oxides * black_body(np.exp(log_rest), rng.uniform(1200, 2000)) ** lateness
    flare = emission(log_rest, BALMER_LINES[:3], np.full(3, 60.0), rng.exponential(8, 3))
    return flux * np.exp(-gaussians(log_rest, waves, sigmas, depths)) * (1 + flare)


def carbon_star(log_wave: np.ndarray, z: float, rng: np.random.Generator) -> np.ndarray:
    """A carbon star, or a white dwarf with the same bands."""
    log_rest = log_wave - np.log1p(z)
    heads, sides = CARBON_HEADS.T[:, :, None]
    past = (sides * (np.exp(log_rest) - heads)).clip(0)
    bands = np.exp(-past / rng.uniform(80, 220)) * -np.expm1(-past / rng.uniform(5, 60))
    depths = log_uniform(0.15, 1.3, rng) * rng.lognormal(0, 0.4, len(bands))
    return photosphere(log_rest, log_uniform(3000, 8000, rng), 0.5, 50) * np.exp(-depths @ bands)


def odd_white_dwarf(log_wave: np.ndarray, z: float, rng: np.random.Generator) -> np.ndarray:
    """A white dwarf with helium lines, or with lines that a magnetic field has moved anywhere."""
    log_rest = log_wave - np.log1p(z)
    waves = HELIUM_LINES if rng.random() < 0.4 else rng.uniform(3700, 7500, 8)
    sigmas = log_uniform(400, 3000, rng) * rng.lognormal(0, 0.4, len(waves))
    depth = gaussians(log_rest, waves, sigmas, rng.exponential(0.12, len(waves)))
    return black_body(np.exp(log_rest), log_uniform(6000, 30_000, rng)) * np.exp(-depth)
