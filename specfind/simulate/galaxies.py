"""Mock galaxies with every strength of line, from the far ultraviolet to the red.

Grids are even in ln(Angstrom), and fluxes are per wavelength in arbitrary units.
"""

from functools import cache

import numpy as np

from specfind.core import lines
from specfind.core.constants import SPEED_OF_LIGHT
from specfind.simulate.faults import log_uniform
from specfind.simulate.objects import emission, photosphere
from specfind.simulate.profiles import forest, gaussians

# Vacuum wavelength, flux against H beta's, and the powers with which that follows the gas's
# excitation, its nitrogen, and the hardness of an active nucleus.
NEBULAR_LINES = np.array([
    (lines.C_III, 0.1, 0.7, 0, 0.3), (lines.C_II, 0.1, 0, 0, 0.3), (lines.NE_V, 0.01, 1, 0, 1),
    (lines.O_II_DOUBLET[0], 1.2, -0.1, 0, 0), (lines.O_II_DOUBLET[1], 1.6, -0.1, 0, 0),
    (lines.NE_III, 0.13, 1, 0, 0.1), (3890.2, 0.13, 0, 0, 0), (3970.0, 0.14, 0.3, 0, 0),
    (lines.H_DELTA, 0.22, 0, 0, 0), (lines.H_GAMMA, 0.44, 0, 0, 0), (4364.4, 0.015, 1.2, 0, 0),
    (4687.0, 0.01, 0.5, 0, 0.8), (lines.H_BETA, 1, 0, 0, 0), (lines.O_III_WEAK, 0.5, 1, 0, 0),
    (lines.O_III, 1.5, 1, 0, 0), (5877.3, 0.11, 0, 0, 0), (lines.O_I, 0.09, 0, 0.3, 0.5),
    (lines.N_II_WEAK, 0.2, 0, 1, 0), (lines.H_ALPHA, 3, 0, 0, 0), (lines.N_II, 0.6, 0, 1, 0),
    (lines.S_II_DOUBLET[0], 0.5, -0.2, 0.4, 0), (lines.S_II_DOUBLET[1], 0.37, -0.2, 0.4, 0),
    (7137.8, 0.07, 0.3, 0, 0), (9071.1, 0.15, 0.2, 0, 0), (9533.2, 0.37, 0.2, 0, 0),
])  # fmt: skip
# What the gas and hot stars of a star-forming galaxy absorb: wavelength, depth, sigma in km/s.
ULTRAVIOLET_LINES = np.array([
    (1260.4, 0.9, 220), (1303.3, 0.9, 320), (1334.5, 0.8, 220), (1393.8, 0.7, 260),
    (1402.8, 0.5, 240), (1526.7, 0.7, 220), (1542, 0.25, 1200), (1549, 0.7, 350),
    (1608.5, 0.4, 220), (1670.8, 0.5, 220), (1855, 0.2, 400), (2344.2, 0.45, 170),
    (2374.5, 0.35, 170), (2382.8, 0.4, 170), (2586.7, 0.45, 170), (2600.2, 0.5, 170),
    (2795, 0.5, 170), (2802.5, 0.45, 170), (2853, 0.2, 170),
])  # fmt: skip
REST_GRID = np.arange(np.log(700), np.log(12_500), 4e-4)  # 120 km/s
HUMPS = 10
POPULATIONS = 24  # of old stars, and of young ones
ACTIVE_SHARE = 0.2  # Seyfert 2 galaxies and LINERs, whose lines are wider but not broad
SEYFERT_1_9_SHARE = 0.25  # of those: only a weak H alpha is broad, and surveys call them galaxies
LYMAN_BREAK_FROM = 2.0  # redshift


@cache
def _populations() -> tuple[np.ndarray, np.ndarray]:
    """Old and young starlight on REST_GRID, made once because it is slow."""
    rng, rest = np.random.default_rng(0), np.exp(REST_GRID)
    old, young = np.empty((2, POPULATIONS, len(rest)))
    for row in range(POPULATIONS):
        dispersion, metals = rng.uniform(60, 300), rng.uniform(0.5, 1.2)
        old[row] = photosphere(REST_GRID, rng.uniform(4300, 5400), metals, dispersion)
        old[row] += rng.uniform(0, 0.15) * photosphere(REST_GRID, 3600, 1, dispersion)
        hottest = rng.uniform(0.02, 0.8)
        young[row] = (1 - hottest) * photosphere(REST_GRID, rng.uniform(7500, 11_000), 0.5, 80)
        young[row] += hottest * (rest / 5500) ** rng.uniform(-3, -1.6)
        waves, depths, sigmas = np.ascontiguousarray(ULTRAVIOLET_LINES.T)
        depths = depths * rng.uniform(0.3, 1.8) * rng.lognormal(0, 0.2, len(waves))
        young[row] *= np.exp(-gaussians(REST_GRID, waves, sigmas, depths))
    return old, young


def nebular_lines(
    log_rest: np.ndarray, balmer_width: float, rng: np.random.Generator, active: bool = False
) -> np.ndarray:
    """Narrow lines on a continuum of 1, for that equivalent width of H beta in Angstrom."""
    waves, fluxes, *powers = NEBULAR_LINES.T
    if active:
        gas = rng.uniform(0.7, 9), rng.uniform(1.5, 7), log_uniform(2, 30, rng)
        sigma = log_uniform(90, 350, rng)
    else:
        excitation = log_uniform(0.15, 5, rng)
        gas = excitation, min(rng.lognormal(0, 0.5) / excitation, 3), 1
        sigma = log_uniform(30, 170, rng)
    fluxes = fluxes * np.exp(np.log(gas) @ powers + rng.normal(0, 0.12, len(waves)))
    fluxes[waves < 3740] *= rng.lognormal(0, 0.4)
    widths = balmer_width * fluxes * (waves / lines.H_BETA) ** rng.uniform(-0.3, 2)
    wind = rng.uniform(0, 0.4) if active or rng.random() < 0.15 else 0
    sigmas = np.full(len(waves), sigma)
    total = emission(log_rest, waves, sigmas, (1 - wind) * widths)
    if wind:
        total += emission(log_rest, waves * (1 - sigma / SPEED_OF_LIGHT), 2 * sigmas, wind * widths)
    return total


def any_galaxy(log_wave: np.ndarray, z: float, rng: np.random.Generator) -> np.ndarray:
    """A galaxy, from a passive one to a starburst whose lines outshine its stars."""
    log_rest = log_wave - np.log1p(z)
    old, young = (each[rng.integers(POPULATIONS)] for each in _populations())
    passive = rng.random() < 0.35 - 0.2 * z
    share = rng.uniform(0, 0.05) if passive else rng.uniform(0.1 + 0.3 * min(z, 2), 1)
    flux = np.interp(log_rest, REST_GRID, old + share * (young - old))
    flux *= np.exp(-rng.uniform(0, 0.5) * 5500 / np.exp(log_rest))
    # Real populations have humps and hollows that these two do not: iron, dust bands, giants.
    humps = log_uniform(0.02, 0.12, rng) * rng.standard_normal(HUMPS)
    centres, sigmas = (
        np.exp(rng.uniform(log_rest[0], log_rest[-1], HUMPS)),
        rng.uniform(3e3, 2e4, HUMPS),
    )
    flux *= np.exp(gaussians(log_rest, centres, sigmas, humps))
    active = rng.random() < ACTIVE_SHARE
    width = rng.exponential(0.4) if passive else share * log_uniform(1.5, 120, rng)
    strength = 1 + nebular_lines(log_rest, width / (1 + active), rng, active)
    if active and rng.random() < SEYFERT_1_9_SHARE:
        broad = np.array([lines.H_ALPHA]), rng.uniform(600, 1500, 1), rng.uniform(5, 70, 1)
        strength += emission(log_rest, *broad)
    if rng.random() < 0.2:  # Mg II, which low-mass starbursts emit
        doublet = np.array([2796.4, 2803.5]), np.full(2, 100.0), share * rng.exponential(2.5, 2)
        strength += emission(log_rest, *doublet)
    if z > LYMAN_BREAK_FROM:
        lyman = np.array([lines.LY_ALPHA + 1.5]), rng.uniform(100, 280, 1), rng.exponential(40, 1)
        strength += emission(log_rest, *lyman)
        strength *= forest(log_wave, z, -1.0, rng)
    return flux * strength
