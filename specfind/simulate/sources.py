"""Emission lines of a star-forming galaxy, behind a lens or in it."""

import numpy as np

from specfind.core import lines as known
from specfind.core.constants import LENS_GAP, SPEED_OF_LIGHT
from specfind.core.spectra import OPTICAL
from specfind.simulate.profiles import gaussians

PAPER_MAX_REDSHIFT = 1.2
PAPER_WAVES = np.array([*known.O_II_DOUBLET, *list(known.SOURCE_LINES.values())[1:]])
PAPER_HEIGHTS = np.array([(2, 10), (2, 10), (1, 5), (1, 5), (1, 5), (1, 15), (1, 15)])
PAPER_LOCAL = np.array([1, 1, 0, 0, 0, 1, 1])  # the lines that it also adds to the galaxy itself
ALL_WAVES = np.array([
    *PAPER_WAVES, known.NE_III, known.H_DELTA, known.N_II_WEAK, known.N_II, *known.S_II_DOUBLET,
    known.O_I, *known.MINOR_GALAXY_LINES,
])  # fmt: skip
SIGMA_RANGE = (25.0, 230.0)  # km/s, from dwarfs to massive discs
ROTATING_SHARE, ACTIVE_SHARE = 0.15, 0.1  # with two-horned lines; with an active nucleus
O_II_SPAN = (3695.0, 3760.0)  # rest-frame Angstrom that hold the doublet and no other line
O_II_WIDTH = (45.0, 0.5)  # Angstrom: the median equivalent width, and the sigma of its log
FINE_STEP = 1.5e-4  # in ln of the wavelength
FWHM_IN_SIGMAS = 2.355


def source_redshift(z_lens: float, highest: float, rng: np.random.Generator) -> float:
    """A redshift far enough behind the galaxy to count, flat up to `highest`."""
    return rng.uniform(z_lens + LENS_GAP, max(highest, z_lens + LENS_GAP))


def line_snr(lines: np.ndarray, variance: np.ndarray) -> float:
    """The S/N of all the lines together, (pixels,), to a filter that knows them exactly."""
    return float(np.sqrt((lines * lines / variance).sum()))


def paper_lines(
    log_wave: np.ndarray, z: float, rng: np.random.Generator, local: bool = False
) -> np.ndarray:
    """Lines as in section 3.3 of the GaSNet paper, in 1e-17 erg/s/cm2/A, on a grid in ln A."""
    heights = rng.uniform(*PAPER_HEIGHTS.T) * 2 / (1 + z) ** 2 * (PAPER_LOCAL if local else 1)
    sigmas = rng.uniform(0.8, 1.6) / PAPER_WAVES * SPEED_OF_LIGHT
    return gaussians(log_wave, PAPER_WAVES * (1 + z), sigmas, heights, 0.0)


def physical_lines(
    log_wave: np.ndarray,
    z: float,
    rng: np.random.Generator,
    only_oii: bool = False,
    blur: float | None = None,
) -> np.ndarray:
    """Lines with the ratios and widths of real galaxies, on a grid uniform in ln Angstrom.

    H alpha has a flux of 1, in the returned unit times rest-frame Angstrom.
    blur: the spectrograph's sigma in pixels; by default like SDSS's or DESI's at 69 km/s a pixel.
    """
    active = rng.random() < ACTIVE_SHARE
    beta = min(rng.lognormal(np.log(0.24), 0.3), 0.36)  # dust only lowers case B's 0.35
    excitation = rng.normal(1.2 if active else 0.3, 0.9)
    oiii, oii = beta * min(np.exp(excitation), 12), beta * rng.lognormal(0.85, 0.45)
    # Metal-rich galaxies have weak [O III] and strong [N II].
    nii = rng.uniform(0.4, 1.3) if active else min(rng.lognormal(-1.5 - 0.6 * excitation, 0.4), 0.6)
    blue_share, sii = rng.uniform(0.36, 0.6), rng.uniform(0.05, 0.25)
    minor = beta * rng.lognormal(np.log(0.04), 0.8, len(known.MINOR_GALAXY_LINES))
    fluxes = np.array([
        oii * blue_share, oii * (1 - blue_share), 0.45 * beta, beta, oiii / 3, oiii, 1,
        0.08 * oiii, 0.24 * beta, nii / 3, nii, sii, 0.75 * sii, 0.2 * sii, *minor,
    ])  # fmt: skip
    fluxes[2:] *= not only_oii
    sigma = SIGMA_RANGE[0] * (SIGMA_RANGE[1] / SIGMA_RANGE[0]) ** rng.random()
    horns = np.array([-0.8, 0.8] if rng.random() < ROTATING_SHARE else [0]) * sigma
    sigma *= 0.6 if len(horns) > 1 else 1
    heights = fluxes / (np.sqrt(2 * np.pi) * ALL_WAVES * sigma / SPEED_OF_LIGHT) / len(horns)
    centres = np.outer(1 + horns / SPEED_OF_LIGHT, ALL_WAVES * (1 + z)).ravel()
    sigmas, blur = np.full(len(centres), sigma), blur or rng.uniform(0.45, 1)
    return gaussians(log_wave, centres, sigmas, np.tile(heights, len(horns)), blur)


def source_on_grid(
    wave: np.ndarray, z: np.ndarray, resolution: float, rng: np.random.Generator
) -> np.ndarray:
    """Sources with their continuum, averaged over the pixels of any grid: (sources, pixels).

    wave: (pixels,), in Angstrom. z: (sources,). resolution: the wavelength over a line's FWHM.
    [O II] has a flux of 1, in the returned unit times observed Angstrom.
    """
    edges = np.concatenate([wave[:1], (wave[1:] + wave[:-1]) / 2, wave[-1:]])
    log_wave = np.arange(np.log(O_II_SPAN[0]), np.log(2 * OPTICAL[1]), FINE_STEP)
    grid, blur = np.exp(log_wave), 1 / (resolution * FWHM_IN_SIGMAS * FINE_STEP)
    made = np.empty((len(z), len(wave)))
    for row, each in enumerate(z):
        fluxes = physical_lines(log_wave, each, rng, blur=max(blur, 0.6)) * grid * FINE_STEP
        total = np.cumsum(fluxes)
        oii = np.ptp(np.interp(np.multiply(O_II_SPAN, 1 + each), grid, total))
        width = rng.lognormal(np.log(O_II_WIDTH[0]), O_II_WIDTH[1]) * (1 + each)
        lines = np.diff(np.interp(edges, grid * np.exp(FINE_STEP / 2), total)) / np.diff(edges)
        made[row] = lines / oii + 1 / width
    return made
