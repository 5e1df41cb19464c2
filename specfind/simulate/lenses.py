"""Training spectra for the lens finder (sections 3.2-3.4 of the GaSNet paper, and more)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import njit

from specfind.core.constants import LENS_GAP, Kind
from specfind.core.errors import InputError
from specfind.core.spectra import Spectra
from specfind.core.tables import make_table
from specfind.matching.rebinning import bin_wave, lag_of, redshift_of
from specfind.simulate import sources, spectrographs, variation
from specfind.simulate.emitters import Emitters, Stack
from specfind.simulate.faults import FAMILIES, add_fault, log_uniform
from specfind.simulate.library import Library
from specfind.simulate.profiles import gaussians

MIX = {Kind.GALAXY: 0.82, Kind.STAR: 0.07, Kind.QUASAR: 0.075, Kind.SKY: 0.025, Kind.OTHER: 0.01}
EMITTER_SHARE = 0.36  # of the galaxies
LENS_SHARE = 0.5  # of the galaxies that are bright enough to be seen before a source
COARSE_LENS_SHARE = 0.25  # less, since a low resolution hides what tells a fault from a line
FAINTEST_LENS, FAINTEST_EMITTING_LENS = 0.9, 0.45  # S/N per pixel
LOCAL_EMISSION_SHARE = 0.2
# Redshifts, and the share of galaxies below each. Surveys hold many nearby ones, and those look
# the most like stars.
REDSHIFTS = ((0.0005, 0.01, 0.1, 0.9, 1.2, 1.7), (0, 0.03, 0.18, 0.85, 0.96, 1))
EMITTER_REDSHIFTS = ((0.0005, 0.6, 1.55, 1.7), (0, 0.34, 0.95, 1))
PAPER_LENS_REDSHIFTS = ((0.05, 0.8), (0, 1))
MAX_SOURCE_REDSHIFT = 1.68
BRIGHT = 12.0  # S/N per pixel from which a galaxy is a template for any redshift
NEARBY_LAGS = 500  # how far the others are moved
SNR_RANGE, EMITTER_SNR_RANGE = (0.8, 25.0), (0.15, 5.0)  # per pixel
NOISELESS_SNR = 100.0  # a real spectrum keeps its own noise
SOURCE_LIGHT = (0.03, 2.5)  # a source's continuum over the galaxy's
FAINTEST_SOURCE = 5.3  # the S/N of its lines together
NOISE_DONORS, MOST_DONORS = 0.5, 1000  # the faintest share of the stars and sky fibres
MADE_UP_SKIES, MADE_UP_SHARE = 100, 0.35  # patterns of noise, and how often one is used
TYPICAL_NOISE = 0.45  # of a BOSS pixel, in 1e-17 erg/s/cm2/A
# A sky residual that can lie anywhere, and not only on a sky line, cannot be told from [O II].
FAULTS = [*(name for name in FAMILIES if name != "sky_residuals")] * 6 + ["sky_residuals"]
AS_OBSERVED_SHARE = 0.07  # of the galaxies, which keep their redshift and their noise
PATCH = 300  # pixels of real noise in a row from one spectrum
# Low-resolution spectrographs: their pixels in Angstrom, and their blur in pixels of 69 km/s.
WIDE_PIXELS, WIDE_BLUR = (2.5, 9.0), (0.7, 5.0)


class _Scene(NamedTuple):
    """An object before it is observed."""

    flux: np.ndarray
    variance: np.ndarray
    z: float
    is_emitter: bool = False
    keeps_noise: bool = False


class LensBuilder:
    """Makes galaxies at every redshift, many with a source behind, and what is no galaxy.

    real, mocks: labelled spectra on SDSS pixels.
    stacks: rest-frame galaxy spectra, which supply the ultraviolet; otherwise mocks do.
    paper: only galaxies, and only the paper's sources.
    """

    def __init__(self, real: Library, mocks: Library, stacks: Sequence[Stack], paper: bool) -> None:
        usable = np.isfinite(real.variance).sum(axis=1) > 8 * variation.JOIN_BINS
        real = real if usable.all() else real[usable]
        if not (real.kind == Kind.GALAXY).any():
            raise InputError("training a lens finder needs galaxies with secure redshifts")
        self._real, self._mocks, self._paper = real, mocks, paper
        self.wave = bin_wave(real.bins, real.step)
        self._log_wave, self._sky = np.log(self.wave), spectrographs.NightSky(self.wave)
        self._stacks = [(np.log(wave), fluxes) for wave, fluxes in stacks]
        self._emitters = Emitters(real, stacks)
        featureless = np.isin(real.kind, (Kind.STAR, Kind.SKY))
        among = featureless if featureless.any() else ~featureless
        donors = real.faintest(among, min(NOISE_DONORS, MOST_DONORS / among.sum()))
        self._noise_variance, self._noise_pulls = donors.variance, donors.noise_pulls()
        self._real_noise = featureless.any()  # a galaxy's residuals hold its lines
        rng = np.random.default_rng(0)
        self._made_up_variance = [self._sky.variance(rng) for _ in range(MADE_UP_SKIES)]

    def __call__(
        self, count: int, rng: np.random.Generator, spoiled: float = 0.5, coarse: bool = False
    ) -> tuple[Spectra, np.ndarray]:
        """Spectra in 1e-17 erg/s/cm2/A, and their KIND, Z, Z_SOURCE and SNR_SOURCE.

        spoiled: the share that get faults.
        coarse: as one low-resolution spectrograph would see them, on a grid of its own.
        """
        kinds = rng.choice(list(MIX), count, p=list(MIX.values()))
        kinds[:] = Kind.GALAXY if self._paper else kinds
        lens_share = COARSE_LENS_SHARE if coarse else LENS_SHARE
        z, z_source, snr_source = np.full((3, count), np.nan)
        fluxes, ivars = np.zeros((2, count, len(self.wave)), np.float32)
        for row in range(count):
            kind, blur = Kind(kinds[row]), rng.uniform(*WIDE_BLUR) if coarse else 0
            flux, variance, z[row], is_emitter, keeps_noise = self._scene(kind, EMITTER_SHARE, rng)
            flux = spectrographs.blurred(flux, variance, blur)
            snr = NOISELESS_SNR if keeps_noise else self._snr(kind, is_emitter, rng)
            level = self._observe(flux, variance, snr, rng)
            if kind == Kind.GALAXY:
                if not is_emitter and rng.random() < LOCAL_EMISSION_SHARE:
                    flux += spectrographs.blurred(
                        self._own_lines(z[row], variance, rng), None, blur
                    )
                faintest = FAINTEST_EMITTING_LENS if is_emitter else FAINTEST_LENS
                seen = self._paper or level > faintest * np.sqrt(variation.typical(variance))
                if seen and z[row] < MAX_SOURCE_REDSHIFT - LENS_GAP and rng.random() < lens_share:
                    z_source[row], light, lines = self._source(z[row], level, variance, rng)
                    lines = spectrographs.blurred(lines, None, blur)
                    flux, snr_source[row] = flux + light + lines, sources.line_snr(lines, variance)
            if not self._paper and rng.random() < spoiled:
                self._spoil(flux, variance, rng)
            if coarse:
                self._crop(variance, rng)
                if rng.random() < spoiled:  # slits subtract the sky less well than fibres
                    self._sky.add_residuals(flux, variance, rng)
            if not self._paper and rng.random() < (0.6 if coarse else 0.15 * spoiled):
                variance = spectrographs.estimated(variance, rng) * rng.lognormal(0, 0.4)
            fluxes[row], ivars[row] = flux, 1 / variance
        spectra = Spectra(self.wave, fluxes, ivars)
        if coarse:
            width, smoothing = rng.uniform(*WIDE_PIXELS), max(rng.uniform(-0.2, 0.25), 0)
            spectra = spectrographs.on_wide_pixels(spectra, width, smoothing)
        return spectra, make_table(KIND=kinds, Z=z, Z_SOURCE=z_source, SNR_SOURCE=snr_source)

    def clean(
        self, count: int, kind: Kind, emitter_share: float, rng: np.random.Generator
    ) -> tuple[Spectra, np.ndarray]:
        """Spectra of one kind with no source and no new noise, and their redshifts."""
        fluxes, ivars = np.zeros((2, count, len(self.wave)), np.float32)
        z = np.empty(count)
        for row in range(count):
            fluxes[row], variance, z[row] = self._scene(kind, emitter_share, rng)[:3]
            ivars[row] = 1 / variance
        return Spectra(self.wave, fluxes, ivars), z

    def _scene(self, kind: Kind, emitter_share: float, rng: np.random.Generator) -> _Scene:
        if kind == Kind.SKY:
            return _Scene(np.ones(len(self.wave)), np.full(len(self.wave), 1e-6), 0.0)
        if kind != Kind.GALAXY:
            scene = self._other(kind, rng)
        elif not self._paper and rng.random() < emitter_share:
            continuum, lines, z = self._emitters(_redshift(EMITTER_REDSHIFTS, rng), rng)
            scene = _Scene(continuum + lines, np.full(len(lines), NOISELESS_SNR**-2), z, True)
        elif not self._paper and rng.random() < AS_OBSERVED_SHARE:
            row = _any(self._real.kind == Kind.GALAXY, rng)
            z = abs(self._real.z[row] + rng.normal(0, 0.001))
            scene = _Scene(*self._moved(self._real, row, z), keeps_noise=True)
        else:
            scene = self._galaxy(rng)
        if not self._paper:
            variation.vary_source(scene.flux, scene.variance, self._log_wave, 0.0, rng)
        return scene

    def _other(self, kind: Kind, rng: np.random.Generator) -> _Scene:
        has_real = (self._real.kind == kind).any()
        kind = Kind.STAR if kind == Kind.OTHER and not has_real else kind
        mock = not has_real or (kind != Kind.OTHER and rng.random() < 0.15)
        library = self._mocks if mock else self._real
        row = _any(library.kind == kind, rng)
        shift = round(rng.normal(0, 1.5 if kind == Kind.STAR else 150))
        return _Scene(*variation.moved(library.flux[row], library.variance[row], shift), 0.0)

    def _galaxy(self, rng: np.random.Generator) -> _Scene:
        z, choice = _redshift(PAPER_LENS_REDSHIFTS if self._paper else REDSHIFTS, rng), rng.random()
        if choice > 0.88 and self._stacks:
            flux, variance = self._stack(z, rng)
        else:
            library = self._mocks if choice < 0.04 else self._real
            usable = (library.kind == Kind.GALAXY) & (library.snr > BRIGHT)
            if choice < 0.28 or not usable.any():
                usable = self._near(library, z)
            flux, variance, z = self._moved(library, _any(usable, rng), z)
        if self._stacks and rng.random() < 0.9:
            variation.extend(flux, variance, *self._stack(z, rng))
        if variance[0] == np.inf or variance[-1] == np.inf:
            mock = self._moved(self._mocks, _any(self._near(self._mocks, z), rng), z)
            variation.extend(flux, variance, *mock[:2])
        if not self._paper and rng.random() < 0.15:  # features that the templates will fit poorly
            flux = spectrographs.blurred(flux, variance, rng.uniform(0.3, 3.5))
            flux += rng.uniform(0, 0.7) * (flux - spectrographs.blurred(flux, variance, 15))
        return _Scene(flux, variance, z)

    def _stack(self, z: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        log_rest, fluxes = self._stacks[rng.integers(len(self._stacks))]
        stack = fluxes[rng.integers(len(fluxes))]
        flux = np.interp(self._log_wave - np.log1p(z), log_rest, stack, 0, 0)
        return flux, np.where(flux > 0, NOISELESS_SNR**-2, np.inf)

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

    def _snr(self, kind: Kind, is_emitter: bool, rng: np.random.Generator) -> float:
        if kind == Kind.SKY:
            return rng.uniform(0.01, 0.5)
        if rng.random() < (0.8 if is_emitter else 0 if kind == Kind.GALAXY else 0.15):
            return log_uniform(*EMITTER_SNR_RANGE, rng)
        return log_uniform(*SNR_RANGE, rng) if rng.random() < 0.9 else NOISELESS_SNR

    def _observe(
        self, flux: np.ndarray, variance: np.ndarray, snr: float, rng: np.random.Generator
    ) -> float:
        """Add noise and scale to a survey's unit, in place. Returns the mean flux."""
        real = self._real_noise * (1.0 if rng.random() < 0.6 else rng.random())
        made_up = not self._paper and rng.random() < MADE_UP_SHARE
        patterns = self._made_up_variance if made_up else self._noise_variance
        pattern = patterns[rng.integers(len(patterns))].astype(float)
        variation.observe(
            flux, variance, pattern, patchwork(self._noise_pulls, rng), real, snr, rng
        )
        noise = np.sqrt(variation.typical(variance))
        if noise == np.inf:
            return 0.0
        unit = TYPICAL_NOISE * rng.lognormal(0, 0.3) / noise
        flux *= unit
        variance *= unit * unit
        return _level(flux, variance)

    def _own_lines(self, z: float, variance: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        z += (1 + z) * rng.normal(0, 1.5e-4)
        if self._paper or rng.random() < 0.45:
            return self._paper_strength(rng) * sources.paper_lines(self._log_wave, z, rng, True)
        lines = sources.physical_lines(self._log_wave, z, rng)
        return lines * _gain(lines, variance, rng)

    def _source(
        self, z_lens: float, level: float, variance: np.ndarray, rng: np.random.Generator
    ) -> tuple[float, np.ndarray | float, np.ndarray]:
        """Its redshift, continuum and lines, behind a galaxy whose mean flux is `level`."""
        recipe = 0.0 if self._paper else rng.random()
        if recipe < 0.34:
            z = sources.source_redshift(z_lens, sources.PAPER_MAX_REDSHIFT, rng)
            return z, 0.0, self._paper_strength(rng) * sources.paper_lines(self._log_wave, z, rng)
        if recipe < 0.52:
            only_oii = recipe > 0.38
            nearest = max(z_lens, 0.7) if only_oii else z_lens  # any nearer, it shows more lines
            z = sources.source_redshift(nearest, MAX_SOURCE_REDSHIFT - 0.15, rng)
            lines = sources.physical_lines(self._log_wave, z, rng, only_oii)
            return z, 0.0, lines * _gain(lines, variance, rng)
        light, lines, z = self._emitters(
            sources.source_redshift(z_lens, MAX_SOURCE_REDSHIFT, rng), rng
        )
        gain, equal = _gain(lines, variance, rng), level / max(_level(light, variance), 0.05)
        if recipe < 0.8:  # as bright as its lines make it
            return z, light * min(gain, SOURCE_LIGHT[1] * equal), lines * gain
        scale = log_uniform(*SOURCE_LIGHT, rng) * equal
        return z, light * scale, lines * max(scale, gain * rng.uniform(0.6, 1))

    def _paper_strength(self, rng: np.random.Generator) -> float:
        return 1.0 if self._paper else log_uniform(0.25, 1.3, rng)

    def _spoil(self, flux: np.ndarray, variance: np.ndarray, rng: np.random.Generator) -> None:
        noise = np.sqrt(variation.typical(variance))
        if noise == np.inf:
            return
        chances = rng.random(6)
        if chances[0] < 0.12:
            add_artefacts(flux, variance, self._log_wave, rng)
        if chances[1] < 0.3:
            self._sky.add_residuals(flux, variance, rng)
        if chances[2] < 0.12:
            self._sky.add_forest(flux, noise, rng)
        if chances[3] < 0.15:
            self._sky.add_bands(flux, rng)
        if chances[4] < 0.5:
            variation.spoil(flux, variance, self._log_wave, rng)
        if chances[5] < 0.55:
            add_fault(self.wave, flux, variance, rng, FAULTS[rng.integers(len(FAULTS))])

    def _crop(self, variance: np.ndarray, rng: np.random.Generator) -> None:
        """To the range of a single grism, more often than not."""
        if rng.random() < 0.6:
            start = rng.uniform(3600, 6200)
            variance[(self.wave < start) | (self.wave > start * rng.uniform(1.4, 2.2))] = np.inf


def _redshift(shares: tuple[tuple[float, ...], ...], rng: np.random.Generator) -> float:
    return float(np.interp(rng.random(), shares[1], shares[0]))


def _level(flux: np.ndarray, variance: np.ndarray) -> float:
    weight = 1 / variance
    return float(flux @ weight / max(weight.sum(), 1e-30))


def _gain(lines: np.ndarray, variance: np.ndarray, rng: np.random.Generator) -> float:
    """What brings lines to a random signal-to-noise, most often a low one."""
    snr = FAINTEST_SOURCE * np.exp(min(rng.exponential(0.65), 4))
    return snr / max(sources.line_snr(lines, variance), 0.03 * lines.max(), 1e-30)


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
