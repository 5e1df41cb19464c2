"""Rest-frame grids, and the bases that live on them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from specfind._ext.templates import BASIS_SIZE, Batch, fit_basis
from specfind.core.errors import ModelError
from specfind.matching.rebinning import EMPTY_BINS, bin_of, lag_of, optical_bins

# A basis's first row is the mean pattern over this, so its coefficient is this, give or take 1.
MEAN_COEFFICIENT = 2.5


@dataclass(frozen=True)
class RestFrame:
    """A grid wide enough for any optical spectrum at any lag from -1 to `max_lag` + 1."""

    step: float
    max_redshift: float
    # Added to each bin's noise, as a fraction of the continuum. No template is better than this,
    # and without it the brightest spectra would be unlike any in training.
    error_floor: float

    @cached_property
    def max_lag(self) -> int:
        """The highest redshift, as a shift in bins."""
        return int(lag_of(self.max_redshift, self.step))

    @cached_property
    def origin(self) -> int:
        """The bin of column 0."""
        return optical_bins(self.step)[0] - self.max_lag - 1

    @cached_property
    def size(self) -> int:
        """The number of columns."""
        return optical_bins(self.step)[1] + EMPTY_BINS + 1 - self.origin

    def column_of(self, wave: ArrayLike) -> np.ndarray:
        """The columns that hold these rest wavelengths, in Angstrom."""
        return bin_of(wave, self.step) - self.origin

    def whole_lags(self, z: np.ndarray) -> np.ndarray:
        """The nearest allowed lag to each redshift."""
        return np.round(lag_of(z, self.step)).clip(0, self.max_lag).astype(np.int32)

    def check(self, name: str, values: np.ndarray, is_basis: bool = True) -> None:
        """Check a model's template, and make it read-only: the kernels check nothing."""
        shape = (BASIS_SIZE, self.size) if is_basis else (self.size,)
        sound = values.shape == shape and values.dtype == np.float32 and values.flags.c_contiguous
        if not (sound and (np.abs(values) < 1e3).all()):
            raise ModelError(f"its {name} template is damaged")
        values.flags.writeable = False


def fit(batch: Batch, rows: np.ndarray, lags: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Fit a basis, (BASIS_SIZE, frame size), to the spectrum in each of `rows` at each of `lags`.

    Returns (fits, 1 + BASIS_SIZE): twice the log evidence, then the coefficients.
    """
    fits = np.empty((len(rows), 1 + BASIS_SIZE), np.float32)
    fit_basis(batch, rows, lags, basis, MEAN_COEFFICIENT, fits)
    return fits
