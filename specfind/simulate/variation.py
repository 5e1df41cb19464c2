"""The loops that turn one binned spectrum into another plausible one.

A variance of infinity marks a bin without data.
"""

import numpy as np
from numba import njit

from specfind.simulate.profiles import forest, gaussians, troughs

JOIN_BINS = 120  # over which a filler is matched to the spectrum that it continues
SMOOTH_REACH = 70  # bins


@njit(cache=True, nogil=True)
def _mean(flux: np.ndarray, variance: np.ndarray) -> float:
    return (flux / variance).sum() / max((1 / variance).sum(), 1e-30)


@njit(cache=True, nogil=True)
def typical(variance: np.ndarray) -> float:
    """The median of a sample of the bins with data."""
    known = variance[::7][variance[::7] < np.inf]
    return np.median(known) if len(known) else np.inf


@njit(cache=True, nogil=True)
def moved(flux: np.ndarray, variance: np.ndarray, shift: int) -> tuple[np.ndarray, np.ndarray]:
    """Shift a copy by whole bins; if far, without the noisy ends that would land mid-spectrum."""
    size = len(flux)
    new_flux, new_variance = np.zeros(size), np.full(size, np.inf)
    good = np.flatnonzero(variance < (5 * typical(variance) if abs(shift) > 5 else np.inf))
    if len(good):
        for i in range(max(good[0], -shift), min(good[-1] + 1, size - shift)):
            new_flux[i + shift], new_variance[i + shift] = flux[i], variance[i]
    return new_flux, new_variance


@njit(cache=True, nogil=True)
def extend(
    flux: np.ndarray, variance: np.ndarray, other_flux: np.ndarray, other_variance: np.ndarray
) -> None:
    """Continue a spectrum past both its ends with another, matched in level."""
    known = np.flatnonzero(variance < np.inf)
    if len(known) < JOIN_BINS:
        return
    low, high = known[0], known[-1] + 1
    for start, stop, join in ((0, low, low), (high, len(flux), high - JOIN_BINS)):
        here = slice(join, join + JOIN_BINS)
        both = variance[here] + other_variance[here]
        mine, theirs = _mean(flux[here], both), _mean(other_flux[here], both)
        if (both < np.inf).sum() > JOIN_BINS // 3 and mine > 0 and theirs > 0.15 * mine:
            flux[start:stop] = other_flux[start:stop] * mine / theirs
            variance[start:stop] = other_variance[start:stop] * (mine / theirs) ** 2


@njit(cache=True, nogil=True)
def dim(flux: np.ndarray, variance: np.ndarray, factor: np.ndarray) -> None:
    """Multiply a spectrum and its noise by a factor for each bin."""
    flux *= factor
    variance *= np.maximum(factor, 1e-6) ** 2


@njit(cache=True, nogil=True)
def thicken_forest(
    flux: np.ndarray,
    variance: np.ndarray,
    log_wave: np.ndarray,
    z: float,
    z_before: float,
    rng: np.random.Generator,
) -> None:
    """Add the forest that a quasar gains in moving from `z_before` to `z`."""
    if z > z_before and z > 2:
        dim(flux, variance, forest(log_wave, z, z_before, rng))


@njit(cache=True, nogil=True)
def add_light(
    flux: np.ndarray,
    variance: np.ndarray,
    other_flux: np.ndarray,
    other_variance: np.ndarray,
    ratio: float,
) -> None:
    """Add another spectrum, scaled to `ratio` times this one's mean, if they overlap enough."""
    both = variance + other_variance
    mine, theirs = _mean(flux, both), _mean(other_flux, both)
    if (both < np.inf).sum() > 0.7 * (variance < np.inf).sum() and mine > 0 and theirs > 0:
        flux += other_flux * (ratio * mine / theirs)
        variance += other_variance * (ratio * mine / theirs) ** 2


@njit(cache=True, nogil=True)
def smoothed(flux: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """A running mean that is wider than any emission line."""
    weight = np.minimum(1 / variance, 1 / typical(variance))
    fluxes, weights = np.cumsum(flux * weight), np.cumsum(weight)
    smooth = np.empty(len(flux))
    for i in range(len(flux)):
        low, high = max(i - SMOOTH_REACH, 0), min(i + SMOOTH_REACH, len(flux) - 1)
        smooth[i] = (fluxes[high] - fluxes[low]) / max(weights[high] - weights[low], 1e-30)
    return smooth


@njit(cache=True, nogil=True)
def veil(flux: np.ndarray, variance: np.ndarray, share: float) -> None:
    """Weaken every line by that share."""
    flux += share * (smoothed(flux, variance) - flux)
    variance *= (1 - share) ** 2


@njit(cache=True, nogil=True)
def _colouring(log_wave: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    x = log_wave - np.log(6000)
    reddening = rng.exponential(1.0) if rng.random() < 0.2 else 0.0
    return np.exp(rng.normal(0, 0.4) * x + rng.normal(0, 0.4) * x * x - reddening * np.exp(-x))


@njit(cache=True, nogil=True)
def tilt(
    flux: np.ndarray, variance: np.ndarray, log_wave: np.ndarray, rng: np.random.Generator
) -> None:
    """Change a spectrum's slope and curvature, and sometimes redden it."""
    factor = _colouring(log_wave, rng)
    dim(flux, variance, factor / factor.mean())


@njit(cache=True, nogil=True)
def vary_source(
    flux: np.ndarray,
    variance: np.ndarray,
    log_wave: np.ndarray,
    bal_z: float,
    rng: np.random.Generator,
) -> None:
    """Weaken the lines, redden, and with `bal_z` above 0 add troughs at that redshift."""
    if rng.random() < 0.3:
        veil(flux, variance, rng.uniform(0, 0.55))
    factor = _colouring(log_wave, rng)
    if bal_z > 0:
        factor *= troughs(log_wave, bal_z, rng)
    dim(flux, variance, factor / factor.mean())


@njit(cache=True, nogil=True)
def observe(
    flux: np.ndarray,
    variance: np.ndarray,
    noise_variance: np.ndarray,
    noise_pulls: np.ndarray,
    real: float,
    snr: float,
    rng: np.random.Generator,
) -> None:
    """Add noise up to another spectrum's pattern of variance, scaled to give `snr` per bin.

    The new noise is `real` times the given pulls, with their sky residuals; the rest is Gaussian.
    """
    scale = max((_mean(flux, variance) / snr) ** 2, typical(variance)) / typical(noise_variance)
    add_noise(flux, variance, scale * noise_variance, noise_pulls, real, rng)


@njit(cache=True, nogil=True)
def add_noise(
    flux: np.ndarray,
    variance: np.ndarray,
    wanted: np.ndarray,
    noise_pulls: np.ndarray,
    real: float,
    rng: np.random.Generator,
) -> None:
    """Raise each bin's variance to `wanted`, with the share `real` of the given pulls."""
    for i in range(len(flux)):
        if wanted[i] == np.inf:
            variance[i] = np.inf
        elif wanted[i] > variance[i]:
            pull = real * noise_pulls[i] + np.sqrt(1 - real * real) * rng.standard_normal()
            flux[i] += np.sqrt(wanted[i] - variance[i]) * pull
            variance[i] = wanted[i]


@njit(cache=True, nogil=True)
def brightness(flux: np.ndarray, variance: np.ndarray) -> float:
    """The plain mean of the bins with data, which a black trough's tiny variance cannot sway."""
    known = flux[variance < np.inf]
    return max(known.mean(), 1e-6) if len(known) else 1.0


@njit(cache=True, nogil=True)
def spoil(
    flux: np.ndarray, variance: np.ndarray, log_wave: np.ndarray, rng: np.random.Generator
) -> None:
    """Add, in place, the small flaws that most spectra have: ripples, steps, gaps and cut ends."""
    size, noise = len(flux), np.sqrt(typical(variance))
    if noise == np.inf:
        return
    if rng.random() < 0.2:  # ripples in the calibration
        centres = np.exp(rng.uniform(log_wave[0], log_wave[-1], 6))
        ripples = gaussians(log_wave, centres, rng.uniform(2e3, 12e3, 6), rng.normal(0, 0.05, 6))
        dim(flux, variance, 1 + ripples)
    if rng.random() < 0.2:  # a step where two arms meet
        flux[rng.integers(size // 3, 3 * size // 4) :] *= rng.lognormal(0, 0.1)
    if rng.random() < 0.15:  # too much or too little sky taken off, most of all in the blue
        flux += rng.normal(0, 1.0) * noise * np.exp((log_wave[0] - log_wave) / rng.uniform(0.05, 1))
    if rng.random() < 0.15:  # cosmic rays and hot pixels
        for i in rng.integers(0, size, rng.integers(1, 4)):
            flux[i : i + rng.integers(1, 3)] += noise * rng.normal(8, 12)
    if rng.random() < 0.25:  # pixels that straddle the bins
        part = rng.uniform(0, 0.25)
        flux[1:-1] += part * (flux[:-2] + flux[2:] - 2 * flux[1:-1])
    if rng.random() < 0.3:  # gaps
        for i in rng.integers(0, size, rng.integers(1, 4)):
            variance[i : i + 1 + int(rng.exponential(20))] = np.inf
    if rng.random() < 0.4:  # another spectrograph's range
        variance[: int(rng.exponential(70))] = np.inf
        variance[size - int(rng.uniform(50, 0.5 * size)) :] = np.inf
    elif rng.random() < 0.08:  # one arm, or a fragment
        start = rng.integers(0, size - 250)
        variance[:start] = np.inf
        variance[start + rng.integers(160, size // 2) :] = np.inf
    variance *= rng.lognormal(0, 0.2)  # noise is never known exactly
