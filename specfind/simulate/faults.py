"""Families of faults that instruments and pipelines leave in spectra, unmasked.

Each family changes one spectrum in place, on any grid, and draws its place, shape and size at
random over a wide range. A variance of infinity marks a pixel without data.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from specfind.core.constants import SDSS_STEP, SPEED_OF_LIGHT
from specfind.core.lines import BRIGHT_SKY_LINES, MERCURY_LINES
from specfind.core.spectra import Spectra

SDSS_PIXEL = SDSS_STEP * float(np.log(10)) * SPEED_OF_LIGHT  # km/s
FEWEST_PIXELS = 32
# Oxygen's gamma, B and A bands, then water's: the blue and red ends in Angstrom, and the depth.
TELLURIC_BANDS = np.array([
    (6276, 6320, 0.06), (6868, 6930, 0.25), (7594, 7685, 0.65),
    (7160, 7330, 0.12), (8130, 8340, 0.15), (8940, 9200, 0.18), (9290, 9650, 0.5),
])  # fmt: skip
AIRGLOW_FROM = 6800.0  # Angstrom; hydroxyl lines crowd the sky from here on
USUAL_JOINS = (5500.0, 6400.0)  # Angstrom; most spectrographs change arms somewhere in between


class Exposure(NamedTuple):
    """Views of one spectrum, from its first pixel with data to its last."""

    wave: np.ndarray  # Angstrom
    flux: np.ndarray
    variance: np.ndarray
    sigma: np.ndarray  # of each pixel; 0 without data
    noise: float  # the typical sigma that a pixel of 69 km/s would have
    pixel: float  # the typical width of a pixel, in km/s

    def anywhere(self, rng: np.random.Generator) -> float:
        return float(self.wave[rng.integers(len(self.wave))])

    def pixels(self, velocity: float) -> int:
        return max(round(velocity / self.pixel), 1)

    def stretch(self, velocity: float, rng: np.random.Generator) -> slice:
        start = rng.integers(len(self.wave))
        return slice(start, start + self.pixels(velocity))

    def dim(self, where: slice, factor: np.ndarray | float) -> None:
        self.flux[where] *= factor
        self.variance[where] *= np.square(factor)


def log_uniform(low: float, high: float, rng: np.random.Generator) -> float:
    """A number between two positive ones, flat in its logarithm."""
    return low * (high / low) ** rng.random()


def _sign(positive_share: float, rng: np.random.Generator) -> int:
    return 1 if rng.random() < positive_share else -1


def _hump(it: Exposure, centre: float, velocity: float, rng: np.random.Generator) -> np.ndarray:
    """Of height 1, from peaked to flat-topped, and perhaps lopsided."""
    x = (it.wave / centre - 1) * (SPEED_OF_LIGHT / velocity)
    x = np.abs(x * (1 + rng.uniform(-0.3, 0.3) * np.sign(x))).clip(max=30)
    return np.exp(-0.5 * x ** log_uniform(1.4, 3.5, rng))


def spikes(it: Exposure, rng: np.random.Generator) -> None:
    """Cosmic rays, and hot or cold pixels."""
    for _ in range(rng.geometric(0.4)):
        where = it.stretch(log_uniform(40, 500, rng), rng)
        sigma = it.sigma[where] * min(SDSS_PIXEL / it.pixel, 1) ** 0.5
        ragged = rng.lognormal(0, rng.uniform(0, 0.6), len(sigma))
        it.flux[where] += _sign(0.8, rng) * 4 * 700 ** (rng.random() ** 2) * sigma * ragged


def false_weights(it: Exposure, rng: np.random.Generator) -> None:
    """A few pixels of wrong flux that claim to be far more precise than their neighbours."""
    where = it.stretch(log_uniform(40, 400, rng), rng)
    it.flux[where] *= rng.choice([0, rng.uniform(-1, 3)])
    it.variance[where] /= log_uniform(3, 1e6, rng)


def garbage(it: Exposure, rng: np.random.Generator) -> None:
    """Scatter far beyond the stated noise, at an end or where arms join."""
    size = it.pixels(log_uniform(400, 8000, rng))
    where = (slice(size), slice(-size, None), it.stretch(size * it.pixel, rng))[rng.integers(3)]
    scatter = rng.normal(rng.normal(0, 0.5), 1, len(it.sigma[where]))
    it.flux[where] += 2 * 1e5 ** (rng.random() ** 2) * it.sigma[where] * scatter


def curled_end(it: Exposure, rng: np.random.Generator) -> None:
    """The calibration runs away, up or down, towards one end."""
    distance = np.arange(len(it.wave)) / it.pixels(log_uniform(600, 15_000, rng))
    curl = np.exp(-distance.clip(max=50))[:: _sign(0.65, rng)]
    size = _sign(0.75, rng) * log_uniform(1.5, 40, rng)
    local_noise = it.sigma * (it.pixel / SDSS_PIXEL) ** 0.5
    it.flux[:] += size * curl * (local_noise if rng.random() < 0.7 else it.noise)


def bump(it: Exposure, rng: np.random.Generator) -> None:
    """A ghost, a lamp or a neighbour's light: one hump that can pass for a broad line."""
    hump = _hump(it, it.anywhere(rng), log_uniform(600, 9000, rng), rng)
    it.flux[:] += log_uniform(0.5, 8, rng) * it.noise * hump


def dip(it: Exposure, rng: np.random.Generator) -> None:
    """Too much taken off in one place, as by a bad bias or dark frame."""
    hump = _hump(it, it.anywhere(rng), log_uniform(250, 5000, rng), rng)
    it.flux[:] -= log_uniform(1, 150, rng) * it.noise * hump


def pedestal(it: Exposure, rng: np.random.Generator) -> None:
    """One amplifier's stretch sits too high or too low."""
    where = it.stretch(log_uniform(8000, 90_000, rng), rng)
    it.flux[where] += _sign(0.4, rng) * log_uniform(0.4, 7, rng) * it.noise


def arm_step(it: Exposure, rng: np.random.Generator) -> None:
    """Two arms disagree in their flux calibration."""
    at = rng.uniform(*USUAL_JOINS) if rng.random() < 0.5 else it.anywhere(rng)
    join = int(np.searchsorted(it.wave, at))
    where = slice(join) if rng.random() < 0.6 else slice(join, None)
    it.dim(where, log_uniform(1.15, 3.5, rng) ** _sign(0.35, rng))


def lost_light(it: Exposure, rng: np.random.Generator) -> None:
    """A stretch in which the source fades or vanishes, and the noise stays."""
    where = it.stretch(log_uniform(1500, 30_000, rng), rng)
    kept = max(rng.uniform(-0.7, 0.7), 0)
    fresh = np.sqrt(1 - kept**2) * it.sigma[where] * rng.standard_normal(len(it.sigma[where]))
    it.flux[where] = kept * it.flux[where] + fresh


def sky_residuals(it: Exposure, rng: np.random.Generator) -> None:
    """Sky lines taken off with the wrong strength, place or width."""
    for _ in range(rng.geometric(0.3)):
        centre = rng.uniform(AIRGLOW_FROM, 10_000)
        if rng.random() < 0.3:
            centre = rng.choice(BRIGHT_SKY_LINES + MERCURY_LINES)
        width = np.hypot(rng.uniform(50, 160), 0.4 * it.pixel)
        near = slice(*np.searchsorted(it.wave, centre * (1 + np.array([-5, 5]) * width / 3e5)))
        x = (it.wave[near] / centre - 1) * SPEED_OF_LIGHT / width
        strength, shift, blur = rng.normal(0, log_uniform(2, 12, rng), 3)
        shape = (strength + shift * x + blur * x * x / 2) * np.exp(-0.5 * x * x)
        it.flux[near] += it.sigma[near].max(initial=0) * shape


def telluric_bands(it: Exposure, rng: np.random.Generator) -> None:
    """The atmosphere's absorption, left in or corrected too much."""
    oxygen, water = rng.uniform(-1, 1, 2)
    depth = np.zeros(len(it.wave))
    for band, (blue, red, deepest) in enumerate(TELLURIC_BANDS):
        near = slice(*np.searchsorted(it.wave, (blue, red)))
        along = (it.wave[near] - blue) / (red - blue)
        shape = np.sin(np.pi * along ** rng.uniform(0.4, 1)) * rng.uniform(0.6, 1.4, len(along))
        depth[near] = (oxygen if band < 3 else water) * deepest * shape
    it.flux[:] *= np.exp(depth)


FAMILIES: dict[str, Callable[[Exposure, np.random.Generator], None]] = {
    family.__name__: family
    for family in (
        *(spikes, false_weights, garbage, curled_end, bump, dip),
        *(pedestal, arm_step, lost_light, sky_residuals, telluric_bands),
    )
}


def add_fault(
    wave: np.ndarray,
    flux: np.ndarray,
    variance: np.ndarray,
    rng: np.random.Generator,
    family: str | None = None,
) -> None:
    """Add one fault to one spectrum, in place.

    wave: (pixels,), increasing, in Angstrom.
    flux, variance: (pixels,), floats; the variance is infinite where there is no data.
    family: a key of FAMILIES; by default any.
    """
    known = np.flatnonzero(variance < np.inf)
    if len(known) < FEWEST_PIXELS:
        return
    own = slice(known[0], known[-1] + 1)
    wave, flux, variance = wave[own], flux[own], variance[own]
    sigma = np.sqrt(np.where(variance < np.inf, variance, 0))
    pixel = float(SPEED_OF_LIGHT * np.log(wave[-1] / wave[0]) / (len(wave) - 1))
    sample = np.sort(sigma[known[:: len(known) // FEWEST_PIXELS] - known[0]])
    noise = float(sample[len(sample) // 2]) * (pixel / SDSS_PIXEL) ** 0.5
    chosen = FAMILIES[family or list(FAMILIES)[rng.integers(len(FAMILIES))]]
    chosen(Exposure(wave, flux, variance, sigma, noise, pixel), rng)


def with_faults(spectra: Spectra, rng: np.random.Generator, family: str | None = None) -> Spectra:
    """Copy a batch, and give each spectrum one fault of that family, or of any."""
    flux = spectra.flux.astype(np.float64)
    variance = np.full(flux.shape, np.inf)
    np.divide(1, spectra.ivar, variance, where=spectra.ivar > 0, dtype=np.float64)
    for row in range(len(spectra)):
        add_fault(spectra.wave, flux[row], variance[row], rng, family)
    ranges = spectra.first, spectra.last
    return Spectra(
        spectra.wave, flux, 1 / variance, spectra.ids, spectra.flags, *ranges, spectra.instrument
    )
