"""Other spectrographs than a training set's: their noise, their sky, and their pixels.

The grids here are uniform in the log of the wavelength, with pixels of 69 km/s. A variance of
infinity marks a pixel without data.
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d, uniform_filter1d

from specfind.core import sky
from specfind.core.spectra import Spectra
from specfind.simulate.faults import SDSS_PIXEL, log_uniform
from specfind.simulate.profiles import gaussians

DARK_SKY = (3.0, 25.0)  # the variance between sky lines, on the scale of their strengths
BRIGHT_LINE = 50.0  # on that scale; fainter lines leave fewer and smaller residuals
JOINS = (5780.0, 7570.0)  # Angstrom, give or take; the noise rises where arms meet


class NightSky:
    """The sky on one grid, `wave`, (pixels,), in Angstrom."""

    def __init__(self, wave: np.ndarray) -> None:
        self._wave, self._log_wave = wave, np.log(wave)
        self._lines, self._strengths = sky.sky_lines()
        self._glow = self._airglow(1.0, np.ones(len(self._lines)))
        self._depths = [sky.band_depth(wave, it) for it in (sky.OXYGEN_BANDS, sky.WATER_BANDS)]
        chance = np.cumsum(self._strengths.clip(max=BRIGHT_LINE) ** 1.5)
        self._chance = chance / chance[-1]

    def variance(self, rng: np.random.Generator) -> np.ndarray:
        """The noise of a made-up spectrograph, in an arbitrary unit."""
        wave, factors = self._wave, rng.lognormal(0, 0.3, len(self._lines))
        variance = log_uniform(*DARK_SKY, rng) + self._airglow(rng.uniform(0.45, 1.0), factors)
        variance *= (wave / 7000) ** -rng.uniform(0.5, 4.5) * np.exp(sum(self._depths))
        blue, red = rng.uniform(3560, 3850), rng.uniform(9300, 10_400)
        variance *= 1 + 4 * np.exp((blue - wave) / 200) + 2 * np.exp((wave - red) / 150)
        for join in rng.normal(JOINS, 100):
            variance *= 1 + rng.exponential(0.7) * np.exp(-0.5 * ((wave - join) / 70) ** 2)
            variance[wave > join] *= rng.lognormal(-0.1, 0.25)
        return np.where((wave > blue) & (wave < red), variance, np.inf)

    def add_residuals(
        self, flux: np.ndarray, variance: np.ndarray, rng: np.random.Generator
    ) -> None:
        """Take a few sky lines off with the wrong strength, place, width or wings, in place."""
        for line in np.searchsorted(self._chance, rng.random(rng.geometric(0.45))):
            centre, share = self._lines[line], min(self._strengths[line] / BRIGHT_LINE, 1)
            at = int(np.searchsorted(self._wave, centre))
            near = variance[max(at - 2, 0) : at + 3]
            noise = np.sqrt(near.max(initial=0, where=near < np.inf))
            # A core and a wing on each side make every shape: peaks, dips, steps and horns.
            wing, heights = rng.uniform(0.8, 2.5), rng.normal(0.4, 1, 3)
            if rng.random() < 0.5:
                heights[0] = heights[2] * rng.normal(1, 0.15)
                heights[1] *= rng.random() ** 2
            pixels = np.array([-wing, 0, wing]) + rng.normal(0, 0.25)
            centres = centre * np.exp(pixels * (self._log_wave[1] - self._log_wave[0]))
            sigmas = np.full(3, SDSS_PIXEL * rng.uniform(0.4, 1.2))
            heights *= noise * log_uniform(1.5, 10, rng) * share**0.5
            flux += gaussians(self._log_wave, centres, sigmas, heights, 0.4)

    def add_forest(self, flux: np.ndarray, noise: float, rng: np.random.Generator) -> None:
        """Take the whole airglow off wrongly, in place, as after a change of focus or weather."""
        slope = np.gradient(self._glow)
        strength, shift, blur = rng.normal(0, noise * log_uniform(0.005, 0.08, rng), 3)
        flux += strength * self._glow + shift * slope + blur * np.gradient(slope)

    def add_bands(self, flux: np.ndarray, rng: np.random.Generator) -> None:
        """Leave some of the atmosphere's absorption in, or correct it too much, in place."""
        oxygen, water = rng.uniform(-1, 0.7, 2) * rng.random() ** 0.5
        flux *= np.exp(oxygen * self._depths[0] + water * self._depths[1])

    def _airglow(self, sigma: float, factors: np.ndarray) -> np.ndarray:
        sigmas = np.full(len(self._lines), sigma * SDSS_PIXEL)
        return gaussians(
            self._log_wave, self._lines, sigmas, self._strengths * factors / sigma, 0.0
        )


def blurred(flux: np.ndarray, variance: np.ndarray | None, sigma: float) -> np.ndarray:
    """The flux at a lower resolution; `sigma` is in pixels. Pixels without data do not count."""
    if sigma == 0:
        return flux
    if variance is None:
        return gaussian_filter1d(flux, sigma, truncate=3)
    known = variance < np.inf
    total, share = gaussian_filter1d([flux * known, known], sigma, truncate=3)
    return total / share.clip(1e-3)


def estimated(variance: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The variance as it would be estimated from the scatter: too smooth to show the sky lines."""
    known = variance < np.inf
    logs = np.log(variance, where=known, out=np.zeros(len(variance)))
    total, share = uniform_filter1d([logs, known], int(log_uniform(15, 200, rng)))
    return np.where(known, 1.15 * np.exp(total / share.clip(1e-3)), np.inf)


def on_wide_pixels(spectra: Spectra, width: float, smoothing: float) -> Spectra:
    """Average spectra over pixels of about `width` Angstrom.

    smoothing: the share of each new pixel that goes to each neighbour, with the errors unchanged.
    """
    _, starts, counts = np.unique(spectra.wave // width, return_index=True, return_counts=True)
    known = spectra.ivar > 0
    variance = np.divide(1, spectra.ivar, where=known, out=np.full(known.shape, np.inf))
    wave, flux, variance = (
        np.add.reduceat(it, starts, axis=-1) / counts
        for it in (spectra.wave, spectra.flux * known, variance)
    )
    whole = (variance[:, :-2] + variance[:, 2:]) < np.inf
    flux[:, 1:-1] += smoothing * whole * np.diff(flux, 2)
    return Spectra(wave, flux.astype(np.float32), (counts / variance).astype(np.float32))
