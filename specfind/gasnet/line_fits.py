"""Fluxes and a redshift for a source's lines, with their errors."""

from typing import NamedTuple

import numpy as np

from specfind._ext.emission import fit_step
from specfind._ext.galaxies import find_bright_lines
from specfind.core.lines import H_ALPHA, N_II, N_II_WEAK
from specfind.gasnet.columns import BRIGHT_LINES
from specfind.gasnet.residuals import GalaxyFit
from specfind.gasnet.source_trials import HALF_SPLIT, LINE_WAVES
from specfind.gasnet.templates import FINE
from specfind.matching.rebinning import BIN_STEP, Binned, bin_position, bin_wave

REACH = 20  # pixels on each side of a line
ROUNDS = 3  # of Gauss-Newton
# The priors: on the shift from the trial, in pixels, and on the log of the lines' sigma.
TYPICAL_SIGMA, SIGMA_RANGE, PRIOR_WIDTHS = 1.6, (0.6, 7.0), np.array([1.5, 0.6])
LARGEST_STEPS = np.array([1.0, 0.5])
DOUBLET_SPREAD = 0.12  # of the share of [O II] in its red member, about a half
N_II_SPREAD = 0.5  # of [N II] over H alpha
N_II_PIXELS = np.log10(np.array([N_II_WEAK, N_II]) / H_ALPHA) / FINE.step
# The Gaussians that make up the lines, from [O II] to H alpha with [N II]: each one's offset in
# pixels, its share of its line's flux, and how much one sigma of the line's blend adds to that.
MEMBER_LINES = np.array([0, *range(len(LINE_WAVES)), *2 * [len(LINE_WAVES) - 1]], np.int32)
MEMBERS = np.array(
    [
        *((side * HALF_SPLIT, 0.5, side * DOUBLET_SPREAD) for side in (-1, 1)),
        *((0, 1, 0) for _ in LINE_WAVES[1:]),
        (N_II_PIXELS[0], 0, N_II_SPREAD / 3),
        (N_II_PIXELS[1], 0, N_II_SPREAD),
    ]
)
BRIGHT_SNR = 8.0  # in one bin; a fainter line leaks too little to be seen in another fibre


class LineFits(NamedTuple):
    """Redshifts are (sources,); fluxes are (sources, lines), in the input's unit times Angstrom."""

    z: np.ndarray
    z_error: np.ndarray
    flux: np.ndarray
    flux_error: np.ndarray


def fit_lines(
    galaxy: GalaxyFit, rows: np.ndarray, z: np.ndarray, noise: np.ndarray, own: bool = False
) -> LineFits:
    """Fit Gaussians of one width and redshift to what the galaxy leaves, near `z`.

    Each line has its own flux and baseline; the doublet's ratio and [N II] are fitted too.
    rows, z, noise: (sources,), the spectra, their trial redshifts, and factors for their errors.
    own: the lines are the galaxy's, so its model is not taken off.
    """
    binned, wave = galaxy.binned, (1 + z[:, None]) * LINE_WAVES
    centres = bin_position(wave, FINE.step) - 0.5 - binned.origin
    pixels = np.rint(centres).astype(int)[..., None] + np.arange(-REACH, REACH + 1)
    # Both -1 and the last column are the last, which is always empty.
    columns = pixels.clip(-1, binned.flux.shape[1] - 1).reshape(len(rows), -1)
    at = rows[:, None], columns
    weight = (binned.ivar[at] / noise[:, None] ** 2).reshape(pixels.shape).astype(float)
    model = 0 if own else galaxy.features_at(rows, columns)
    data = (binned.flux[at] - model).reshape(pixels.shape).astype(float)

    shape, step = np.zeros((2, len(rows), 2))
    (flux, variance), shift_variance = np.zeros((2, *centres.shape)), np.empty(len(rows))
    for _ in range(1 + ROUNDS):  # the first finds only the fluxes
        sigma = (TYPICAL_SIGMA * np.exp(shape[:, 1])).clip(*SIGMA_RANGE)
        fit_step(
            data, weight, centres + shape[:, :1] - pixels[..., 0], sigma, MEMBER_LINES, MEMBERS,
            PRIOR_WIDTHS**-2.0, shape, flux, variance, step, shift_variance,
        )  # fmt: skip
        shape += step.clip(-LARGEST_STEPS, LARGEST_STEPS)
    pixel = FINE.step * np.log(10)
    unit = binned.noise[rows, None] * wave * pixel
    z_error = (1 + z) * pixel * np.sqrt(shift_variance)
    z = (1 + z) * np.exp(pixel * shape[:, 0]) - 1
    return LineFits(z, z_error, unit * flux, unit * np.sqrt(variance))


def bright_lines(binned: Binned) -> tuple[np.ndarray, np.ndarray]:
    """The wavelengths and rough fluxes of the brightest narrow lines: (spectra, BRIGHT_LINES).

    `binned` is on the coarse grid. Both are NaN where a spectrum has fewer such lines.
    """
    centres = np.full((len(binned.flux), BRIGHT_LINES), np.nan)
    sums = np.zeros_like(centres, np.float32)
    find_bright_lines(binned.flux, binned.ivar, binned.first, BRIGHT_SNR, centres, sums)
    wave = bin_wave(binned.origin + centres)
    return wave, sums * binned.noise[:, None] * wave * (BIN_STEP * np.log(10))
