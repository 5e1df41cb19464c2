"""Unusual quasars: mocks of them, and the gas and dust that make a usual one unusual.

Grids are even in ln(Angstrom), and fluxes are per wavelength in arbitrary units.
"""

import numpy as np

from specfind.core import lines
from specfind.core.constants import SPEED_OF_LIGHT
from specfind.simulate.faults import log_uniform
from specfind.simulate.objects import USUAL, QuasarStyle, quasar
from specfind.simulate.profiles import LYMAN_LIMIT, gaussians

# Wavelength, and optical depth against C IV's in a LoBAL and, besides, in a FeLoBAL.
OUTFLOW_LINES = np.array([
    (lines.LY_BETA, 0.8, 0), (lines.LY_ALPHA, 0.5, 0), (1240.1, 0.9, 0), (1262, 0.1, 0.2),
    (1304, 0.08, 0.2), (1335, 0.25, 0.2), (1393.8, 0.5, 0), (1402.8, 0.35, 0), (1527, 0.05, 0.2),
    (lines.C_IV, 1, 0), (1570, 0, 0.15), (1610, 0, 0.2), (1635, 0, 0.15), (1671, 0.08, 0.2),
    (1710, 0, 0.15), (1745, 0, 0.1), (1790, 0, 0.08), (1854.7, 0.2, 0.1), (1862.8, 0.13, 0.1),
    (1900, 0.02, 0.1), (1926, 0.01, 0.08), (2065, 0.01, 0.1), (2260, 0, 0.05), (2344, 0, 0.25),
    (2382, 0, 0.35), (2405, 0, 0.25), (2440, 0, 0.1), (2490, 0, 0.08), (2540, 0, 0.08),
    (2587, 0, 0.25), (2600, 0, 0.3), (2625, 0, 0.2), (2745, 0, 0.3), (lines.MG_II, 0.3, 0.3),
    (2853, 0.02, 0.04), (2960, 0, 0.05), (3889.7, 0.01, 0.03),
])  # fmt: skip
IRON_SHARE = 0.35  # of the LoBALs
NARROW_FROM = 2.0  # below this redshift Lyman alpha is hidden, and narrow lines mean a galaxy
DISCS_BELOW = 0.8  # redshift; double peaks are known below it, and weak lines above
REIONISATION = 5.6  # the redshift beyond which the forest quickly turns black
FREE_PATH = 80.0  # of ionising light at z = 3, in rest-frame Angstrom below the Lyman limit
DUST_POWER = -1.2  # the Small Magellanic Cloud's extinction follows the wavelength to this power


def any_quasar(log_wave: np.ndarray, z: float, rng: np.random.Generator) -> np.ndarray:
    """A quasar that may be weak-lined, narrow-lined or double-peaked."""
    style, draw = USUAL, rng.random()
    if draw < 0.15 and z > DISCS_BELOW:
        style = QuasarStyle(strength=log_uniform(0.2, 0.6, rng), width=rng.uniform(1, 1.5))
    elif 0.15 <= draw < 0.3:
        style = QuasarStyle(strength=rng.uniform(0.5, 1.5), width=rng.uniform(0.45, 0.8))
    elif draw < 0.42 and z > NARROW_FROM:
        style = QuasarStyle(strength=log_uniform(0.7, 4, rng), width=rng.uniform(0.2, 0.5))
    elif draw < 0.55 and z < DISCS_BELOW:
        horns = rng.uniform(1500, 8000) * (rng.random() < 0.8)
        style = QuasarStyle(rng.uniform(0.35, 1.3), rng.uniform(1, 2.6), rng.normal(0, 1200), horns)
    return quasar(log_wave, z, False, rng, style)


def low_ionisation_troughs(log_wave: np.ndarray, z: float, rng: np.random.Generator) -> np.ndarray:
    """The transmission of a LoBAL's or a FeLoBAL's outflow."""
    waves, low, iron = OUTFLOW_LINES.T
    depths = low + iron * (rng.random() < IRON_SHARE) * log_uniform(0.3, 2, rng)
    depths = depths * log_uniform(1, 6, rng) * rng.lognormal(0, 0.35, len(waves))
    parts, span = rng.integers(2, 6), log_uniform(1200, 16_000, rng)
    speeds = rng.exponential(1800) + span * rng.random((parts, 1))
    sigmas = (150 + 0.15 * span) * rng.lognormal(0, 0.4, parts)
    centres = waves * (1 + z) * (1 - speeds / SPEED_OF_LIGHT)
    heights = depths * rng.lognormal(-0.5, 0.5, (parts, 1))
    depth = gaussians(log_wave, centres.ravel(), sigmas.repeat(len(waves)), heights.ravel())
    return 1 + rng.uniform(0.7, 1) * np.expm1(-depth)


def dust(log_wave: np.ndarray, z: float, depth: float) -> np.ndarray:
    """The relative transmission of dust at `z` with that optical depth at rest-frame 2500 A."""
    extinction = depth * np.exp(DUST_POWER * (log_wave - np.log(2500 * (1 + z))))
    return np.exp(extinction[len(log_wave) // 2] - extinction).clip(max=30)


def neutral_gas(log_wave: np.ndarray, z: float, rng: np.random.Generator) -> np.ndarray:
    """The transmission of what the usual forest lacks: black troughs and damped absorbers."""
    z_gas = np.exp(log_wave) / lines.LY_ALPHA - 1
    blueshift = (z - z_gas) / (1 + z) * SPEED_OF_LIGHT
    beyond_quasars_reach = 0.5 + 0.5 * np.tanh((blueshift - rng.uniform(-300, 2000)) / 400)
    depth = rng.uniform(1, 8) * (z_gas - REIONISATION).clip(0) * beyond_quasars_reach
    below_limit = (LYMAN_LIMIT - np.exp(log_wave) / (1 + z)).clip(0)
    depth += below_limit / (FREE_PATH * ((1 + z) / 4) ** -4 * rng.lognormal(0, 0.6))
    if rng.random() < 0.2:
        at = 0 if rng.random() < 0.25 else rng.uniform(0, 50_000)  # some lie at the quasar itself
        depth += (log_uniform(400, 2000, rng) / (np.abs(blueshift - at) + 1)) ** 2
    return np.exp(-depth)
