"""Star-forming galaxies at any redshift, with their continuum and their lines kept apart."""

from collections.abc import Sequence

import numpy as np

from specfind.core import lines as known
from specfind.core.constants import SDSS_STEP, SPEED_OF_LIGHT, Kind
from specfind.matching.rebinning import bin_of, bin_wave, lag_of, redshift_of
from specfind.simulate import objects, sources, variation
from specfind.simulate.library import Library

Stack = tuple[np.ndarray, np.ndarray]  # rest-frame Angstrom, (pixels,), and fluxes, (rows, pixels)

REST_BINS = np.arange(*bin_of([1050.0, 12_100.0], SDSS_STEP))
REST_WAVE = bin_wave(REST_BINS, SDSS_STEP)
LOG_REST = np.log(REST_WAVE)
STRONG_LINES = (*sources.PAPER_WAVES, known.N_II_WEAK, known.N_II, *known.S_II_DOUBLET)
LINE_VELOCITY = 450.0  # km/s on each side of a line that count as the line
# Angstrom. Beyond this a stack of distant galaxies has few spectra, and those under the airglow.
REDDEST_STACK = 7500.0
LEAST_WIDTH = 12.0  # Angstrom; the equivalent width of all its lines that makes an emitter
TEMPLATE_SNR = 25.0  # per pixel, from which a real galaxy's own noise does not matter
MOST_REAL, MOCKS = 400, 20
SHELF_SHARES = (0.4, 0.5, 0.1)  # of stacks, real galaxies and mocks
OWN_LINES_SHARE = 0.5  # the others get new lines
H_ALPHA_WIDTH = (70.0, 0.9)  # Angstrom: the median equivalent width, and the sigma of its log

_in_line = np.any(
    [np.abs(REST_WAVE / it - 1) < LINE_VELOCITY / SPEED_OF_LIGHT for it in STRONG_LINES], axis=0
)
_optical = slice(*np.searchsorted(REST_WAVE, (4100, 6400)))


class Emitters:
    """Draws on the emission-line galaxies among a library and the stacks, and on mocks.

    real: on SDSS pixels; what is drawn lies on its grid.
    """

    def __init__(self, real: Library, stacks: Sequence[Stack]) -> None:
        self._bins, self._log_wave = real.bins, np.log(bin_wave(real.bins, real.step))
        rng = np.random.default_rng(0)
        stacked = [it for wave, rows in stacks for flux in rows if (it := _of_stack(wave, flux))]
        bright = np.flatnonzero((real.kind == Kind.GALAXY) & (real.snr > TEMPLATE_SNR))
        observed = [
            it
            for row in rng.permutation(bright)[: 3 * MOST_REAL]
            if (
                it := _of_galaxy(
                    real, row, stacked[rng.integers(len(stacked))] if stacked else None
                )
            )
        ]
        mocks = [_split(objects.galaxy(LOG_REST, 0.0, rng), 0) for _ in range(MOCKS)]
        self._shelves = stacked, observed[:MOST_REAL], [it for it in mocks if it]
        shares = np.array(SHELF_SHARES) * [bool(it) for it in self._shelves]
        self._thresholds = np.cumsum(shares) / shares.sum()

    def __call__(self, z: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, float]:
        """A continuum near 1 and its lines, (pixels,), and their redshift, within a pixel of z."""
        shelf = self._shelves[np.searchsorted(self._thresholds, rng.random())]
        lag = round(float(lag_of(z, SDSS_STEP)))
        start, z = self._bins[0] - lag - REST_BINS[0], float(redshift_of(lag, SDSS_STEP))
        seen = slice(start, start + len(self._bins))
        continuum, lines = (it[seen].astype(float) for it in shelf[rng.integers(len(shelf))])
        if rng.random() < OWN_LINES_SHARE:
            return continuum, lines * rng.lognormal(0.25, 0.6), z
        width = rng.lognormal(np.log(H_ALPHA_WIDTH[0]), H_ALPHA_WIDTH[1])
        return continuum, 0.8 * width * sources.physical_lines(self._log_wave, z, rng), z


_Parts = tuple[np.ndarray, np.ndarray]  # a continuum and its lines, on REST_BINS


def _of_stack(wave: np.ndarray, flux: np.ndarray) -> _Parts | None:
    usable = (flux > 0) & (wave < REDDEST_STACK)
    return _split(np.interp(REST_WAVE, wave[usable], flux[usable])) if usable.any() else None


def _of_galaxy(real: Library, row: int, filler: _Parts | None) -> _Parts | None:
    own = variation.moved(real.flux[row], real.variance[row], 0)
    usable = own[1] < 9 * variation.typical(own[1]) * np.maximum(own[0], 1)
    wave = bin_wave(real.bins[usable], real.step) / (1 + real.z[row])
    flux = np.interp(REST_WAVE, wave, own[0][usable])
    if filler:
        inside = (wave[0] <= REST_WAVE) & (wave[-1] >= REST_WAVE)
        variance = np.where(inside, 1.0, np.inf)
        variation.extend(flux, variance, np.add(*filler, dtype=float), np.ones(len(flux)))
    return _split(flux)


def _split(flux: np.ndarray, least_width: float = LEAST_WIDTH) -> _Parts | None:
    """None for a galaxy with too little emission."""
    level = np.median(flux[_optical])
    if not level > 0:
        return None
    bridged = np.interp(REST_WAVE, REST_WAVE[~_in_line], flux[~_in_line])
    lines = (flux - bridged).clip(0) / level
    if lines @ np.gradient(REST_WAVE) < least_width:
        return None
    return (flux / level - lines).astype(np.float32), lines.astype(np.float32)
