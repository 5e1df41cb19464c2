"""One spectrum, made ready to draw."""

from dataclasses import dataclass

import numpy as np

from specfind.core.constants import SPEED_OF_LIGHT
from specfind.core.spectra import Spectra, checked_spectra


@dataclass(frozen=True)
class Trace:
    wave: np.ndarray
    flux: np.ndarray  # NaN where masked
    ivar: np.ndarray  # 0 there

    @classmethod
    def of(cls, spectrum: Spectra) -> "Trace":
        """The first spectrum of a batch, without its padding."""
        spectrum = checked_spectra(spectrum).with_sound_noise()
        first, last = spectrum.first[0], spectrum.last[0]
        own = slice(first, last + 1) if last > first else slice(None)
        flux, ivar = (each[0, own].astype(np.float64) for each in (spectrum.flux, spectrum.ivar))
        good = np.isfinite(flux) & np.isfinite(ivar) & (ivar > 0)
        return cls(spectrum.wave[own], np.where(good, flux, np.nan), np.where(good, ivar, 0))

    @property
    def masked(self) -> np.ndarray:
        return self.ivar == 0

    @property
    def noise(self) -> np.ndarray:
        return 1 / np.sqrt(np.where(self.masked, np.nan, self.ivar))

    def smoothed(self, velocity: float) -> np.ndarray:
        """By a Gaussian with this sigma in km/s, weighted by the inverse variance."""
        from scipy.ndimage import gaussian_filter1d  # slow to import, and a page smooths for itself

        sigma = velocity / SPEED_OF_LIGHT / np.median(np.diff(np.log(self.wave)))
        total = gaussian_filter1d(np.nan_to_num(self.flux) * self.ivar, sigma)
        return total / np.where(self.masked, np.nan, gaussian_filter1d(self.ivar, sigma))

    def binned(self, factor: int) -> "Trace":
        def bins(values: np.ndarray) -> np.ndarray:
            return values[: len(values) // factor * factor].reshape(-1, factor)

        ivar = bins(self.ivar).sum(axis=1)
        total = bins(np.nan_to_num(self.flux) * self.ivar).sum(axis=1)
        return Trace(bins(self.wave).mean(axis=1), total / np.where(ivar, ivar, np.nan), ivar)

    def between(self, low: float, high: float) -> slice:
        return slice(*np.searchsorted(self.wave, [low, high]))
