"""One spectrum, made ready to draw."""

from dataclasses import dataclass, replace

import numpy as np

from specfind.core.constants import SPEED_OF_LIGHT
from specfind.core.spectra import Spectra, checked_spectra


@dataclass(frozen=True)
class Trace:
    wave: np.ndarray
    flux: np.ndarray  # NaN where masked
    ivar: np.ndarray  # 0 there
    model: np.ndarray  # NaN where there is none

    @classmethod
    def of(cls, spectrum: Spectra, model: np.ndarray | None = None) -> Trace:
        """The first spectrum of a batch, and a model on its pixels, without their padding."""
        spectrum = checked_spectra(spectrum).with_sound_noise()
        first, last = spectrum.first[0], spectrum.last[0]
        own = slice(first, last + 1) if last > first else slice(None)
        flux, ivar = (each[0, own].astype(np.float64) for each in (spectrum.flux, spectrum.ivar))
        good = np.isfinite(flux) & np.isfinite(ivar) & (ivar > 0)
        model = np.full(len(flux), np.nan) if model is None else model[own]
        return cls(spectrum.wave[own], np.where(good, flux, np.nan), np.where(good, ivar, 0), model)

    @property
    def masked(self) -> np.ndarray:
        return self.ivar == 0

    @property
    def noise(self) -> np.ndarray:
        return 1 / np.sqrt(np.where(self.masked, np.nan, self.ivar))

    @property
    def has_model(self) -> bool:
        return bool(np.isfinite(self.model).any())

    def with_flux(self, flux: np.ndarray) -> Trace:
        """Other values, such as the model or the residual, under the same weights."""
        ivar = np.where(np.isfinite(flux), self.ivar, 0)
        return replace(self, flux=np.where(ivar, flux, np.nan), ivar=ivar)

    def smoothed_noise(self, velocity: float) -> np.ndarray:
        """The noise of `smoothed`, if that of the pixels is independent."""
        sigma = self._in_pixels(velocity)
        pixels = max(2 * np.sqrt(np.pi) * sigma, 1)  # that a Gaussian averages, in effect
        return 1 / np.sqrt(pixels * np.where(self.masked, np.nan, _blurred(self.ivar, sigma)))

    def smoothed(self, velocity: float) -> np.ndarray:
        """By a Gaussian with this sigma in km/s, weighted by the inverse variance."""
        sigma = self._in_pixels(velocity)
        total = _blurred(np.nan_to_num(self.flux) * self.ivar, sigma)
        return total / np.where(self.masked, np.nan, _blurred(self.ivar, sigma))

    def binned(self, factor: int) -> Trace:
        def bins(values: np.ndarray) -> np.ndarray:
            return values[: len(values) // factor * factor].reshape(-1, factor)

        ivar = bins(self.ivar).sum(axis=1)
        total = bins(np.nan_to_num(self.flux) * self.ivar).sum(axis=1)
        wave, model = (bins(it).mean(axis=1) for it in (self.wave, self.model))
        return Trace(wave, total / np.where(ivar, ivar, np.nan), ivar, model)

    def between(self, low: float, high: float) -> slice:
        return slice(*np.searchsorted(self.wave, [low, high]))

    def _in_pixels(self, velocity: float) -> float:
        return float(velocity / SPEED_OF_LIGHT / np.median(np.diff(np.log(self.wave))))


def _blurred(values: np.ndarray, sigma: float) -> np.ndarray:
    from scipy.ndimage import gaussian_filter1d  # slow to import, and a page smooths for itself

    return gaussian_filter1d(values, sigma)
