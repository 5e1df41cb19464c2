"""The ratio, contrast and slope of each line at each trial redshift."""

import numpy as np

from specfind._ext.metrics import measure_lines
from specfind.squeze.lines import Line

CELLS_PER_PIXEL = 4


class LineMeter:
    """Measures a table of lines on one wavelength grid."""

    def __init__(self, wave: np.ndarray, lines: tuple[Line, ...], weighted: bool) -> None:
        self._wave = np.append(wave, np.inf)
        self._windows = np.array([line.windows for line in lines], np.float64)
        self._weighted = weighted
        cells = CELLS_PER_PIXEL * len(wave)
        self._log_start = np.log(wave[0])
        self._cells_per_log = cells / (np.log(wave[-1]) - self._log_start)
        # From a little before each cell, so that rounding can never make a guess too late.
        cell_starts = np.exp(self._log_start + (np.arange(cells) - 0.01) / self._cells_per_log)
        self._guesses = np.searchsorted(wave, cell_starts).astype(np.int32)

    def __call__(
        self,
        flux: np.ndarray,
        ivar: np.ndarray,
        first: np.ndarray,
        last: np.ndarray,
        rows: np.ndarray,
        redshifts: np.ndarray,
        out: np.ndarray,
    ) -> None:
        """Fill the first three columns per line of `out`, a float32 row per trial."""
        measure_lines(
            self._wave, self._guesses, self._log_start, self._cells_per_log, flux, ivar, first,
            last, self._weighted, rows, redshifts, self._windows, out,
        )  # fmt: skip
