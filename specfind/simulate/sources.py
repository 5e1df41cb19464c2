"""Emission lines of a star-forming galaxy, behind a lens or in it."""

import numpy as np

from specfind.core.constants import LENS_GAP, SPEED_OF_LIGHT
from specfind.core.lines import O_II_DOUBLET, SOURCE_LINES
from specfind.simulate.profiles import gaussians

PAPER_MAX_REDSHIFT = 1.2
PAPER_WAVES = np.array([*O_II_DOUBLET, *list(SOURCE_LINES.values())[1:]])
PAPER_HEIGHTS = np.array([(2, 10), (2, 10), (1, 5), (1, 5), (1, 5), (1, 15), (1, 15)])
PAPER_LOCAL = np.array([1, 1, 0, 0, 0, 1, 1])  # the lines that it also adds to the galaxy itself
# The paper's lines, then [Ne III], H delta, [N II] and [S II].
ALL_WAVES = np.array([*PAPER_WAVES, 3869.9, 4102.9, 6549.9, 6585.3, 6718.3, 6732.7])


def source_redshift(z_lens: float, highest: float, rng: np.random.Generator) -> float:
    return rng.uniform(z_lens + LENS_GAP, max(highest, z_lens + LENS_GAP))


def line_snr(lines: np.ndarray, variance: np.ndarray) -> float:
    """Of all the lines together, to a filter that knows them exactly."""
    return float(np.sqrt((lines * lines / variance).sum()))


def paper_lines(
    log_wave: np.ndarray, z: float, rng: np.random.Generator, local: bool = False
) -> np.ndarray:
    """Section 3.3 of the GaSNet paper, in 1e-17 erg/s/cm2/A."""
    heights = rng.uniform(*PAPER_HEIGHTS.T) * 2 / (1 + z) ** 2 * (PAPER_LOCAL if local else 1)
    sigmas = rng.uniform(0.8, 1.6) / PAPER_WAVES * SPEED_OF_LIGHT
    return gaussians(log_wave, PAPER_WAVES * (1 + z), sigmas, heights, 0.0)


def physical_lines(
    log_wave: np.ndarray, z: float, rng: np.random.Generator, only_oii: bool = False
) -> np.ndarray:
    """With the ratios and widths that real galaxies have, at an arbitrary strength."""
    beta = rng.lognormal(np.log(0.22), 0.3)
    oiii, oii = beta * rng.lognormal(0.3, 0.9), beta * rng.lognormal(0.8, 0.5)
    blue_share, nii, sii = rng.uniform(0.33, 0.67), rng.uniform(0.03, 0.5), rng.uniform(0.05, 0.2)
    fluxes = np.array([
        oii * blue_share, oii * (1 - blue_share), 0.45 * beta, beta, oiii / 3, oiii, 1,
        0.08 * oiii, 0.24 * beta, nii / 3, nii, sii, 0.75 * sii,
    ])  # fmt: skip
    fluxes[2:] *= not only_oii
    sigmas = np.full(len(fluxes), np.exp(rng.uniform(np.log(30), np.log(230))))
    return gaussians(log_wave, ALL_WAVES * (1 + z), sigmas, fluxes / ALL_WAVES, rng.uniform(0.5, 1))
