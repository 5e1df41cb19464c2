"""Training spectra for the lens finder (sections 3.2-3.4 of the GaSNet paper, and more)."""

from collections.abc import Sequence

import numpy as np
from numba import njit

from specfind.core.constants import Kind
from specfind.core.errors import InputError
from specfind.core.spectra import Spectra
from specfind.core.tables import make_table
from specfind.matching.rebinning import bin_wave, lag_of, redshift_of
from specfind.simulate import sources, variation
from specfind.simulate.library import Library
from specfind.simulate.profiles import gaussians

MIX = {Kind.GALAXY: 0.76, Kind.STAR: 0.11, Kind.QUASAR: 0.11, Kind.SKY: 0.02}
LENS_SHARE = 0.5
LOCAL_EMISSION_SHARE = 0.2
LENS_REDSHIFTS, PAPER_LENS_REDSHIFTS = (0.002, 1.0), (0.05, 0.8)
MAX_SOURCE_REDSHIFT = 1.5
BRIGHT = 12.0  # S/N per pixel from which a galaxy is a template for any redshift
NEARBY_LAGS = 500  # how far the others are moved
SNR_RANGE = (0.9, 25.0)
NOISE_DONORS = 0.5  # the faintest share of the stars and sky fibres
TYPICAL_NOISE = 0.45  # of a BOSS pixel, in 1e-17 erg/s/cm2/A
PATCH = 300  # pixels of real noise in a row from one spectrum

Stack = tuple[np.ndarray, np.ndarray]  # rest-frame wavelength and flux


class LensBuilder:
    """Galaxies flat in redshift, half of them with a source behind; and what is no galaxy.

    stacks: rest-frame galaxy spectra that supply the ultraviolet; otherwise mocks do.
    paper: only galaxies, and only the paper's sources.
    """

    def __init__(self, real: Library, mocks: Library, stacks: Sequence[Stack], paper: bool) -> None:
        real = real[np.isfinite(real.variance).sum(axis=1) > 8 * variation.JOIN_BINS]
        if not (real.kind == Kind.GALAXY).any():
            raise InputError("training a lens finder needs galaxies with secure redshifts")
        self._real, self._mocks, self._paper = real, mocks, paper
        self.wave = bin_wave(real.bins, real.step)
        self._log_wave = np.log(self.wave)
        self._stacks = [(np.log(wave), flux) for wave, flux in stacks]
        featureless = np.isin(real.kind, (Kind.STAR, Kind.SKY))
        donors = real.faintest(featureless if featureless.any() else ~featureless, NOISE_DONORS)
        self._noise_variance, self._noise_pulls = (
            donors.variance.astype(float),
            donors.noise_pulls(),
        )
        self._real_noise = featureless.any()  # a galaxy's residuals hold its lines

    def __call__(
        self, count: int, rng: np.random.Generator, only: Kind | None = None, spoiled: float = 0.5
    ) -> tuple[Spectra, np.ndarray]:
        """Spectra in 1e-17 erg/s/cm2/A, and their KIND, Z, Z_SOURCE and SNR_SOURCE.

        With `only`, clean spectra of that kind, with no source and no new noise.
        """
        kinds = rng.choice(list(MIX), count, p=list(MIX.values()))
        kinds[:] = only or (Kind.GALAXY if self._paper else kinds)
        z, z_source, snr_source = np.full((3, count), np.nan)
        fluxes, ivars = np.zeros((2, count, len(self.wave)), np.float32)
        for row in range(count):
            flux, variance, z[row] = self._object(Kind(kinds[row]), rng)
            if only is None:
                self._observe(flux, variance, Kind(kinds[row]), rng)
            if kinds[row] == Kind.GALAXY and only is None:
                if rng.random() < LOCAL_EMISSION_SHARE:
                    flux += self._lines(z[row], variance, rng, local=True)[1]
                if rng.random() < LENS_SHARE:
                    z_source[row], lines = self._lines(z[row], variance, rng, local=False)
                    flux, snr_source[row] = flux + lines, sources.line_snr(lines, variance)
            if only is None and not self._paper and rng.random() < spoiled:
                add_artefacts(flux, variance, self._log_wave, rng)
                variation.spoil(flux, variance, self._log_wave, rng)
            fluxes[row], ivars[row] = flux, 1 / variance
        labels = make_table(KIND=kinds, Z=z, Z_SOURCE=z_source, SNR_SOURCE=snr_source)
        return Spectra(self.wave, fluxes, ivars), labels

    def _object(self, kind: Kind, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, float]:
        if kind == Kind.SKY:
            return np.ones(len(self.wave)), np.full(len(self.wave), 1e-6), 0.0
        if kind == Kind.GALAXY:
            flux, variance, z = self._galaxy(rng)
        else:
            mock = rng.random() < 0.15 or not (self._real.kind == kind).any()
            library = self._mocks if mock else self._real
            row = _any(library.kind == kind, rng)
            shift = round(rng.normal(0, 150 if kind == Kind.QUASAR else 1.5))
            flux, variance = variation.moved(library.flux[row], library.variance[row], shift)
            z = 0.0
        if not self._paper:
            variation.vary_source(flux, variance, self._log_wave, 0.0, rng)
        return flux, variance, z

    def _galaxy(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, float]:
        low, high = PAPER_LENS_REDSHIFTS if self._paper else LENS_REDSHIFTS
        # Surveys hold many nearby galaxies, and those look the most like stars.
        z = rng.uniform(low, 0.1 if not self._paper and rng.random() < 0.1 else high)
        choice = rng.random()
        library = self._mocks if choice < 0.08 else self._real
        usable = (library.kind == Kind.GALAXY) & (library.snr > BRIGHT)
        if choice < 0.25 or not usable.any():
            usable = self._near(library, z)
        flux, variance, z = self._moved(library, _any(usable, rng), z)
        if self._stacks and rng.random() < 0.85:
            log_rest, stack = self._stacks[rng.integers(len(self._stacks))]
            filler = np.interp(self._log_wave - np.log1p(z), log_rest, stack, 0, 0)
            variation.extend(flux, variance, filler, np.where(filler > 0, 1e-6 * filler**2, np.inf))
        if variance[0] == np.inf or variance[-1] == np.inf:
            mock = self._moved(self._mocks, _any(self._near(self._mocks, z), rng), z)
            variation.extend(flux, variance, *mock[:2])
        return flux, variance, z

    def _near(self, library: Library, z: float) -> np.ndarray:
        distance = np.abs(np.log10((1 + library.z) / (1 + z))) / library.step
        distance[library.kind != Kind.GALAXY] = np.inf
        return distance <= distance.min() + NEARBY_LAGS

    def _moved(self, library: Library, row: int, z: float) -> tuple[np.ndarray, np.ndarray, float]:
        """To the nearest whole pixel from `z`, so that nothing is interpolated."""
        own, wanted = lag_of([library.z[row], z], library.step)
        shift = round(wanted - own)
        flux, variance = variation.moved(library.flux[row], library.variance[row], shift)
        return flux, variance, float(redshift_of(own + shift, library.step))

    def _observe(
        self, flux: np.ndarray, variance: np.ndarray, kind: Kind, rng: np.random.Generator
    ) -> None:
        snr = np.exp(rng.uniform(*np.log(SNR_RANGE))) if rng.random() < 0.88 else 100.0
        snr = rng.uniform(0.01, 0.5) if kind == Kind.SKY else snr
        real = self._real_noise * (1.0 if rng.random() < 0.6 else rng.random())
        pattern = self._noise_variance[rng.integers(len(self._noise_variance))]
        variation.observe(
            flux, variance, pattern, patchwork(self._noise_pulls, rng), real, snr, rng
        )
        noise = np.sqrt(variation.typical(variance))
        if noise < np.inf:
            unit = TYPICAL_NOISE * rng.lognormal(0, 0.3) / noise
            flux *= unit
            variance *= unit * unit

    def _lines(
        self, z_lens: float, variance: np.ndarray, rng: np.random.Generator, local: bool
    ) -> tuple[float, np.ndarray]:
        recipe = 0.0 if self._paper else rng.random()
        highest = sources.PAPER_MAX_REDSHIFT if recipe < 0.3 else MAX_SOURCE_REDSHIFT
        only_oii = recipe > 0.8 and not local
        nearest = max(z_lens, 0.7) if only_oii else z_lens  # any nearer, and it shows more lines
        z = sources.source_redshift(nearest, highest, rng)
        z = z_lens + (1 + z_lens) * rng.normal(0, 1.5e-4) if local else z
        if recipe < 0.45:
            strength = 1.0 if self._paper else np.exp(rng.uniform(np.log(0.25), np.log(1.6)))
            return z, strength * sources.paper_lines(self._log_wave, z, rng, local)
        lines = sources.physical_lines(self._log_wave, z, rng, only_oii)
        snr = 5 * np.exp(rng.exponential(0.7))
        return z, lines * snr / max(sources.line_snr(lines, variance), 1e-3 * lines.max(), 1e-30)


def _any(among: np.ndarray, rng: np.random.Generator) -> int:
    rows = np.flatnonzero(among)
    return rows[rng.integers(len(rows))]


@njit(cache=True, nogil=True)
def patchwork(pulls: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """New real noise: stretches of several spectra, each at its own wavelengths.

    Two layers are mixed, so that a network cannot learn any stretch by heart.
    """
    noise = np.zeros(pulls.shape[1])
    start = 0
    while start < len(noise):
        stop = min(start + int(rng.integers(PATCH // 3, 2 * PATCH)), len(noise))
        angle = rng.normal(0, 0.35) + np.pi * rng.integers(0, 2)
        for share in (np.cos(angle), np.sin(angle)):
            donor = pulls[rng.integers(0, len(pulls))]
            for i in range(start, stop):
                noise[i] += share * (donor[i] if donor[i] != 0 else rng.standard_normal())
        start = stop
    return noise


@njit(cache=True, nogil=True)
def add_artefacts(
    flux: np.ndarray, variance: np.ndarray, log_wave: np.ndarray, rng: np.random.Generator
) -> None:
    """Steps from bad columns, and badly subtracted sky lines, found by the noise that they add."""
    for start in rng.integers(0, len(flux) - 40, rng.poisson(0.5)):
        width = 1 + int(rng.exponential(1) ** 2 * 5) % 39
        if variance[start] < np.inf:
            height = rng.normal(0.5, 1) * np.sqrt(variance[start]) * 14 / np.sqrt(width)
            flux[start : start + width] += height * (1 + 0.25 * rng.standard_normal(width))
    pixels = rng.integers(8, len(flux) - 8, 30 * rng.integers(0, 6))
    noise = variance[pixels]
    on_line = (noise < np.inf) & (noise > variance[pixels - 6] + variance[pixels + 6])
    pixels = pixels[on_line]
    heights = np.sqrt(variance[pixels]) * rng.normal(0, 4, len(pixels))
    centres = np.exp(log_wave[pixels])
    flux += gaussians(log_wave, centres, rng.uniform(40, 90, len(pixels)), heights)
