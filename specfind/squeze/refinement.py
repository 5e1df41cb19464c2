"""From a trial redshift to a precise one, with its error."""

import numpy as np

from specfind._ext.templates import Batch, refine_lags
from specfind.matching.rebinning import BIN_VELOCITY, redshift_of
from specfind.squeze.templates import FRAME


def refine(
    batch: Batch, rows: np.ndarray, lags: np.ndarray, composite: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The redshift of the best match near each lag, its error from noise in km/s, and its S/N.

    One fixed template does better here than a basis, whose freedom can mimic a shift.
    """
    best, errors, snr = np.empty((3, len(rows)))
    refine_lags(batch, rows, lags, composite, FRAME.max_lag, best, errors, snr)
    return redshift_of(best), errors * BIN_VELOCITY, snr


def velocity_error(terms: np.ndarray, noise_error: np.ndarray, snr: np.ndarray) -> np.ndarray:
    """In km/s: the noise, and a share of the lines' width, by which they move in real quasars."""
    line_width = noise_error * snr
    return np.hypot(terms[0] * noise_error, terms[1] * line_width)
