"""Many training spectra from few: moved in redshift, varied, and put under other noise."""

import numpy as np

from specfind.core.constants import QUASAR_KINDS, Kind
from specfind.core.errors import InputError
from specfind.core.spectra import Spectra
from specfind.core.tables import make_table
from specfind.matching.rebinning import bin_wave, lag_of, redshift_of
from specfind.simulate import variation
from specfind.simulate.library import Library
from specfind.simulate.plate import LOWEST_BAL_REDSHIFT

MIX = {Kind.QUASAR: 0.42, Kind.STAR: 0.33, Kind.GALAXY: 0.21, Kind.SKY: 0.04}
# Densities of the new redshifts, so that a model does not learn its training set's.
REDSHIFT_DENSITY = {
    Kind.QUASAR: ([0.02, 0.2, 3.3, 4.2, 6.1], [0.6, 1, 1, 0.3, 0.15]),
    Kind.GALAXY: ([0, 0.3, 0.8, 1.2], [1.5, 1, 0.7, 0.2]),
}
MOCK_SHARE = 0.1
NEARBY_LAGS = 130  # how far a spectrum is typically moved, in bins
BAL_SHARE = 0.2
SNR_RANGE = (1.3, 60.0)  # per bin, which is twice that per SDSS pixel
NOISE_DONORS = 0.2  # the faintest share of the spectra that are not quasars


class Augmenter:
    def __init__(self, real: Library, mocks: Library) -> None:
        real = real[np.isfinite(real.variance).sum(axis=1) > 2 * variation.JOIN_BINS]
        self._real, self._mocks = _Shelf(real), _Shelf(mocks)
        self._wave = bin_wave(real.bins)
        self._log_wave = np.log(self._wave)
        donors = real.faintest(~np.isin(real.kind, QUASAR_KINDS), NOISE_DONORS)
        if not len(donors.kind):
            raise InputError(
                "too few spectra that are not quasars: each fold of the training needs some"
            )
        self._noise_variance = donors.variance.astype(np.float64)
        self._noise_pulls = donors.noise_pulls()

    def __call__(
        self, count: int, rng: np.random.Generator, only: Kind | None = None
    ) -> tuple[Spectra, np.ndarray]:
        """New spectra and a table of their KIND and Z. With `only`, clean ones of that kind."""
        kinds = rng.choice(list(MIX), count, p=list(MIX.values()))
        kinds = np.full(count, only) if only else kinds
        redshifts = np.zeros(count)
        fluxes, ivars = np.zeros((2, count, len(self._wave)), np.float32)
        for row in range(count):
            flux, variance, kinds[row], redshifts[row] = self._source(Kind(kinds[row]), rng)
            if only is None:
                donor = rng.integers(len(self._noise_pulls))
                snr = SNR_RANGE[0] * (SNR_RANGE[1] / SNR_RANGE[0]) ** rng.beta(1.1, 1.6)
                snr = rng.uniform(0.01, 1) if kinds[row] == Kind.SKY else snr
                noise = self._noise_variance[donor], self._noise_pulls[donor]
                real = rng.uniform(-0.9, 0.9) if rng.random() < 0.6 else 0.0
                variation.observe(flux, variance, *noise, real, snr, rng)
                variation.spoil(flux, variance, self._log_wave, rng)
            fluxes[row], ivars[row] = flux, 1 / variance
        return Spectra(self._wave, fluxes, ivars), make_table(KIND=kinds, Z=redshifts)

    def _source(
        self, kind: Kind, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray, Kind, float]:
        if kind == Kind.SKY:
            return np.ones(len(self._wave)), np.full(len(self._wave), 1e-6), kind, 0.0
        lag = _new_lag(kind, rng)
        has_real = len(self._real.rows[kind]) > 0
        shelves = [self._real, self._real, self._mocks] if has_real else [self._mocks] * 2
        if rng.random() < MOCK_SHARE:
            shelves = [self._mocks] * 2
        z, bal = 0.0, False
        for layer, shelf in enumerate(shelves):
            # Later layers fill in the ends, so they come from closer by.
            row = shelf.draw(kind, lag, NEARBY_LAGS / (1 + 3 * layer), rng)
            shift = round(lag - shelf.lags[row])
            library = shelf.library
            piece = variation.moved(library.flux[row], library.variance[row], shift)
            if layer == 0:
                flux, variance = piece
                lag, bal = shelf.lags[row] + shift, library.kind[row] == Kind.BAL_QUASAR
                z = float(redshift_of(lag))
            if kind == Kind.QUASAR:
                variation.thicken_forest(*piece, self._log_wave, z, float(library.z[row]), rng)
            if layer:
                variation.extend(flux, variance, *piece)
        troughs_show = kind == Kind.QUASAR and z > LOWEST_BAL_REDSHIFT
        add_troughs = troughs_show and not bal and rng.random() < BAL_SHARE
        variation.vary_source(flux, variance, self._log_wave, z * add_troughs, rng)
        return flux, variance, Kind.BAL_QUASAR if add_troughs or (bal and troughs_show) else kind, z


class _Shelf:
    """A library's rows by kind, sorted by redshift."""

    def __init__(self, library: Library) -> None:
        self.library = library
        self.lags = lag_of(np.where(library.kind == Kind.STAR, 0, library.z))
        order = np.argsort(self.lags, kind="stable")
        kinds = np.where(library.kind == Kind.BAL_QUASAR, Kind.QUASAR, library.kind)[order]
        self.rows = {kind: order[kinds == kind] for kind in MIX}
        self._sorted_lags = {kind: self.lags[rows] for kind, rows in self.rows.items()}

    def draw(self, kind: Kind, lag: float, spread: float, rng: np.random.Generator) -> int:
        """One from near that redshift; the search widens until it has a few to choose from."""
        rows, lags = self.rows[kind], self._sorted_lags[kind]
        reach = spread * rng.exponential() * (4 if kind == Kind.GALAXY else 1)
        middle = np.searchsorted(lags, lag)
        low, high = np.searchsorted(lags, (lag - reach, lag + reach))
        few = 1 + int(spread / 5)
        return rows[
            rng.integers(max(min(low, middle - few), 0), min(max(high, middle + few), len(rows)))
        ]


def _new_lag(kind: Kind, rng: np.random.Generator) -> float:
    if kind == Kind.STAR:  # a few are moved far, to stand for the stars that no training set has
        return rng.normal(0, 60 if rng.random() < 0.1 else 0.6)
    redshifts, density = REDSHIFT_DENSITY[kind]
    while True:
        z = rng.uniform(redshifts[0], redshifts[-1])
        if rng.uniform(0, max(density)) < np.interp(z, redshifts, density):
            return float(lag_of(z))
