"""How other instruments than the training set's would record a binned spectrum."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from specfind.core.lines import BRIGHT_SKY_LINES
from specfind.simulate import variation
from specfind.simulate.faults import AIRGLOW_FROM, add_fault, log_uniform
from specfind.simulate.library import Library
from specfind.simulate.profiles import gaussians

OTHER_INSTRUMENTS = 200  # patterns of noise made from parameters
OTHER_INSTRUMENT_SHARE = 0.35
PHOTON_LIMITED = 15.0  # the S/N in a bin above which the source's own noise can match the sky's
LOW_RESOLUTION_SHARE = 0.15
SMOOTHED_SHARE = 0.15
BLUR = (0.4, 1.5)  # sigma in bins: resolving powers of 1,100 down to 300
GUESSED_NOISE_SHARE = 0.2
FAULT_COUNTS = (0.55, 0.39, 0.06)  # the shares with none, one and two
# One hump is the fault most like a quasar, so it is drawn more often than the others.
HUMP_SHARE = 0.27


class Observer:
    """Puts binned spectra under the noise of `donors`, or of made-up instruments, with faults."""

    def __init__(self, donors: Library, wave: np.ndarray) -> None:
        self._wave, self._log_wave = wave, np.log(wave)
        self._variance, self._pulls = donors.variance.astype(np.float64), donors.noise_pulls()
        rng = np.random.default_rng(0)
        self._others = [_noise_pattern(self._log_wave, rng) for _ in range(OTHER_INSTRUMENTS)]

    def __call__(
        self, flux: np.ndarray, variance: np.ndarray, snr: float, rng: np.random.Generator
    ) -> None:
        """Change `flux` and `variance`, (bins,), in place, to about that S/N in a bin."""
        if rng.random() < LOW_RESOLUTION_SHARE:
            _blur(flux, variance, rng.uniform(*BLUR))
        donor = rng.integers(len(self._pulls))
        pattern, real = self._variance[donor], rng.uniform(-0.9, 0.9) * (rng.random() < 0.6)
        if rng.random() < OTHER_INSTRUMENT_SHARE:
            pattern, real = self._others[rng.integers(OTHER_INSTRUMENTS)], real / 2
        level = variation.brightness(flux, variance)
        sky = max((level / snr) ** 2, variation.typical(variance)) / variation.typical(pattern)
        photons = rng.random() * snr / (snr + PHOTON_LIMITED)  # their share of the variance
        wanted = sky * pattern * (1 - photons + photons * (flux / level).clip(0))
        variation.add_noise(flux, variance, wanted, self._pulls[donor], real, rng)
        variation.spoil(flux, variance, self._log_wave, rng)
        draw = rng.random()
        for _ in range(int(draw > FAULT_COUNTS[0]) + int(draw > 1 - FAULT_COUNTS[2])):
            family = "bump" if rng.random() < HUMP_SHARE else None
            add_fault(self._wave, flux, variance, rng, family)
        if rng.random() < SMOOTHED_SHARE:  # resampled, or on pixels wider than a bin
            _blur(flux, variance, rng.uniform(*BLUR))
            variance *= log_uniform(0.4, 1.3, rng)
        if rng.random() < GUESSED_NOISE_SHARE:  # from the scatter, so without the sky's lines
            known = variance < np.inf
            if known.any():
                smooth = gaussian_filter1d(np.log(variance[known]), rng.uniform(4, 15))
                variance[known] = np.exp(smooth) * rng.lognormal(0, 0.35)


def _blur(flux: np.ndarray, variance: np.ndarray, sigma: float) -> None:
    known = variance < np.inf
    total, weight = gaussian_filter1d([flux * known, known], sigma)
    np.divide(total, weight, flux, where=known)


def _noise_pattern(log_wave: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A variance that climbs at both ends, at the arms' joins and at the sky's lines."""
    along = (log_wave - log_wave[0]) / (log_wave[-1] - log_wave[0])
    ends = rng.uniform(0, 3) * np.exp(-along / rng.uniform(0.05, 0.3))
    ends += rng.uniform(0, 2) * np.exp((along - 1) / rng.uniform(0.02, 0.15))
    joins = gaussians(
        log_wave, rng.uniform(5000, 8000, 2), rng.uniform(800, 4000, 2), rng.exponential(0.7, 2)
    )
    centres = np.append(BRIGHT_SKY_LINES, rng.uniform(AIRGLOW_FROM, 10_400, 120))
    heights = rng.exponential(log_uniform(0.5, 12, rng), len(centres))
    sky = gaussians(log_wave, centres, np.full(len(centres), 60.0), heights)
    return np.exp(ends + rng.normal(-0.5, 0.7) * along) * (1 + joins) * (1 + sky)
