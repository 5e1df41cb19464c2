"""Emission peaks in smoothed spectra."""

from collections.abc import Sequence

import numpy as np

from specfind._ext.peaks import find_peaks

FWHM_PER_SIGMA = 2.355
REACH_IN_SIGMAS = 4


def full_width(sigma: float) -> int:
    """The full width at half maximum of a Gaussian, in whole pixels."""
    return int(FWHM_PER_SIGMA * sigma)


class PeakFinder:
    """Finds the most significant peaks at each of several Gaussian widths, given in pixels."""

    def __init__(self, sigmas: Sequence[float], min_significance: float, weighted: bool) -> None:
        taps = []
        for sigma in sigmas:
            reach = int(REACH_IN_SIGMAS * sigma)
            gaussian = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
            taps.append(-np.diff(np.pad(gaussian / gaussian.sum(), 1)))
        self._slope_taps = np.concatenate(taps).astype(np.float32)
        self._tap_counts = np.array([len(part) for part in taps], np.int32)
        self._full_widths = np.array([full_width(sigma) for sigma in sigmas], np.int32)
        self._min_significance, self._weighted = min_significance, weighted

    def __call__(
        self,
        signal: np.ndarray,
        flux: np.ndarray,
        ivar: np.ndarray,
        first: np.ndarray,
        last: np.ndarray,
        capacity: int,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Find the maxima of `signal`, and weigh them on `flux`; all are (rows, pixels).

        Returns pixels and significances, (rows, widths, capacity), strongest first; then -1, NaN.
        """
        shape = (len(signal), len(self._tap_counts), capacity)
        pixels, significances = np.full(shape, -1, np.int32), np.full(shape, np.nan, np.float32)
        find_peaks(
            signal, flux, ivar, first, last, self._weighted, self._slope_taps, self._tap_counts,
            self._full_widths, self._min_significance, pixels, significances,
        )  # fmt: skip
        return pixels, significances
