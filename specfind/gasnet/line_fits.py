"""Fluxes and a redshift for a source's lines, with their errors."""

from typing import NamedTuple

import numpy as np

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
BRIGHT_SNR = 8.0  # in one bin; a fainter line leaks too little to be seen in another fibre


class LineFits(NamedTuple):
    """Redshifts are (sources,); fluxes are (sources, lines), in the input's unit times Angstrom."""

    z: np.ndarray
    z_error: np.ndarray
    flux: np.ndarray
    flux_error: np.ndarray


def fit_lines(galaxy: GalaxyFit, rows: np.ndarray, z: np.ndarray, noise: np.ndarray) -> LineFits:
    """Fit Gaussians of one width and redshift to what the galaxy leaves, near `z`.

    Each line has its own flux and baseline; the doublet's ratio and [N II] are fitted too.
    rows, z, noise: (sources,), the spectra, their trial redshifts, and factors for their errors.
    """
    binned, wave = galaxy.binned, (1 + z[:, None]) * LINE_WAVES
    centres = bin_position(wave, FINE.step) - 0.5 - binned.origin
    pixels = np.rint(centres).astype(int)[..., None] + np.arange(-REACH, REACH + 1)
    # Both -1 and the last column are the last, which is always empty.
    columns = pixels.clip(-1, binned.flux.shape[1] - 1).reshape(len(rows), -1)
    at = rows[:, None], columns
    depth = (np.sqrt(binned.ivar[at]) / noise[:, None]).reshape(pixels.shape)
    data = depth * (binned.flux[at] - galaxy.features_at(rows, columns)).reshape(pixels.shape)

    shape, flux = np.zeros((len(rows), 2)), np.zeros(centres.shape)
    for _ in range(1 + ROUNDS):  # the first finds only the fluxes
        sigma = (TYPICAL_SIGMA * np.exp(shape[:, 1])).clip(*SIGMA_RANGE)
        offsets = pixels - (centres + shape[:, :1])[..., None]
        design = depth[:, :, None] * _design(offsets, sigma[:, None, None], flux.clip(0))
        step, covariance, flux, variance = _solve(design, data, shape)
        shape += step.clip(-LARGEST_STEPS, LARGEST_STEPS)
    pixel = FINE.step * np.log(10)
    unit = binned.noise[rows, None] * wave * pixel
    z_error = (1 + z) * pixel * np.sqrt(covariance[:, 0, 0])
    z = (1 + z) * np.exp(pixel * shape[:, 0]) - 1
    return LineFits(z, z_error, unit * flux, unit * np.sqrt(variance))


def _design(offsets: np.ndarray, sigma: np.ndarray, flux: np.ndarray) -> np.ndarray:
    """The model's slopes by flux, baseline, blend, shift and log sigma: (sources, lines, 5, px)."""

    def gaussian(line: slice, centre: float) -> np.ndarray:
        x = (offsets[:, line] - centre) / sigma
        height = np.exp(-0.5 * np.minimum(x * x, 100)) / (np.sqrt(2 * np.pi) * sigma)
        return np.stack([height, height * x / sigma, height * (x * x - 1)], axis=2)

    design = np.zeros((*flux.shape, 5, offsets.shape[-1]))
    oii, others, alpha = slice(1), slice(1, None), slice(-1, None)
    blue, red = gaussian(oii, -HALF_SPLIT), gaussian(oii, HALF_SPLIT)
    design[:, :, [0, 3, 4]] = np.hstack([(blue + red) / 2, gaussian(others, 0)])
    design[:, :, 1] = 1
    design[:, oii, 2] = DOUBLET_SPREAD * (red - blue)[:, :, 0]
    weak, strong = (gaussian(alpha, it)[:, :, 0] for it in N_II_PIXELS)
    design[:, alpha, 2] = N_II_SPREAD * (strong + weak / 3)
    design[:, :, 2:] *= flux[..., None, None]
    return design


def _solve(design: np.ndarray, data: np.ndarray, shape: np.ndarray) -> tuple[np.ndarray, ...]:
    """Least squares with each line's own three terms eliminated before the two that all share.

    Returns the step of the shared ones, their covariance, the fluxes and their variances.
    """
    gram, overlap = design @ design.swapaxes(2, 3), design @ data[..., None]
    # The blend has a unit prior; the rest only keeps a line without data solvable.
    own = np.linalg.inv(gram[..., :3, :3] + np.diag([1e-9, 1e-9, 1]))
    linear, response = own @ overlap[..., :3, :], own @ gram[..., :3, 3:]
    cross, prior = gram[..., 3:, :3], PRIOR_WIDTHS**-2.0
    covariance = np.linalg.inv((gram[..., 3:, 3:] - cross @ response).sum(axis=1) + np.diag(prior))
    step = covariance @ ((overlap[..., 3:, :] - cross @ linear).sum(1) - (prior * shape)[..., None])
    by_shape = response[:, :, 0]
    flux = linear[:, :, 0, 0] - (by_shape @ step.clip(-1, 1))[..., 0]
    variance = own[:, :, 0, 0] + ((by_shape @ covariance) * by_shape).sum(axis=-1)
    return step[..., 0], covariance, flux, variance


def bright_lines(binned: Binned) -> tuple[np.ndarray, np.ndarray]:
    """The wavelengths and rough fluxes of the brightest narrow lines: (spectra, BRIGHT_LINES).

    `binned` is on the coarse grid. Both are NaN where a spectrum has fewer such lines.
    """
    centres = np.full((len(binned.flux), BRIGHT_LINES), np.nan)
    sums = np.zeros_like(centres, np.float32)
    find_bright_lines(binned.flux, binned.ivar, binned.first, BRIGHT_SNR, centres, sums)
    wave = bin_wave(binned.origin + centres)
    return wave, sums * binned.noise[:, None] * wave * (BIN_STEP * np.log(10))
