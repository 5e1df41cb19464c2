"""Many training spectra from few: moved in redshift, varied, mixed with mocks, observed anew."""

from collections.abc import Callable, Sequence

import numpy as np

from specfind.core.constants import QUASAR_KINDS, Kind
from specfind.core.errors import InputError
from specfind.core.lines import LY_ALPHA
from specfind.core.spectra import Spectra
from specfind.core.tables import make_table
from specfind.matching.rebinning import bin_wave, lag_of, redshift_of
from specfind.simulate import galaxies, impostors, objects, quasars, variation
from specfind.simulate.faults import log_uniform
from specfind.simulate.library import Library
from specfind.simulate.observing import Observer
from specfind.simulate.plate import LOWEST_BAL_REDSHIFT
from specfind.simulate.profiles import troughs

Mock = Callable[[np.ndarray, float, np.random.Generator], np.ndarray]

MIX = {Kind.QUASAR: 0.34, Kind.GALAXY: 0.37, Kind.STAR: 0.21, Kind.OTHER: 0.05, Kind.SKY: 0.03}
# Densities of the new redshifts, so that a model does not learn its training set's.
REDSHIFT_DENSITY = {
    Kind.QUASAR: ([0.01, 0.3, 2.8, 4.2, 6.5, 7.2], [0.15, 1.1, 1, 0.2, 0.14, 0.1]),
    Kind.GALAXY: ([0, 0.4, 1.0, 1.6, 1.75, 3.8], [1.5, 1.2, 1, 0.85, 0.02, 0.015]),
}
# The mocks of each kind with their shares, and the share of that kind's spectra that are mocks.
MOCKS: dict[Kind, tuple[Sequence[Mock], Sequence[float], float]] = {
    Kind.QUASAR: ([quasars.any_quasar], [1], 0.25),
    # The plain galaxy is also the mock quasars' host, and must not come to mean a quasar.
    Kind.GALAXY: ([galaxies.any_galaxy, objects.galaxy], [0.8, 0.2], 0.45),
    Kind.STAR: (
        [
            *(objects.star, impostors.cataclysmic_variable, impostors.cool_dwarf),
            *(impostors.carbon_star, impostors.odd_white_dwarf),
        ],
        [0.25, 0.2, 0.25, 0.15, 0.15],
        0.2,
    ),
    Kind.OTHER: ([impostors.supernova, impostors.nebula], [0.85, 0.15], 0.45),
}
MOCK_VARIANCE = 1e-5  # on a mean flux of 1
FARTHEST_REAL_GALAXY = 1.75  # beyond it nothing of a nearby galaxy's spectrum is left in sight
NEARBY_LAGS = 130  # how far a spectrum is typically moved, in bins
LONGEST_BARE_END = 60  # bins; a mock fills any longer stretch that real spectra leave
BLEND_SHARE = 0.35  # of the real quasars, which are averaged with another
BAL_SHARE, LOW_BAL_SHARE, RED_SHARE = 0.17, 0.06, 0.08
LOWEST_LOW_BAL_REDSHIFT = 0.5  # below it Mg II is out of sight
# Of the quasars, by redshift. The nearest real ones already have as much host as the label allows.
HOST_SHARE = ([0.2, 0.55, 0.9, 1.7], [0, 0.45, 0.45, 0])
VEILED_SHARE = ([0.5, 1.5], [0.05, 0.3])  # likewise; where there are hosts, they weaken the lines
HOST_LIGHT = (0.3, 4.0)  # against the quasar's
# Per bin, which is twice that per SDSS pixel and three times that per DESI pixel.
SNR_RANGE = {Kind.QUASAR: (0.9, 80.0), Kind.GALAXY: (0.5, 80.0), Kind.OTHER: (2.0, 200.0)}
# By redshift. Without Lyman alpha and C IV, a quasar must be brighter to show a broad line at all.
QUASAR_FLOOR = ([1.4, 2.0], [1.7, 1.0])
BRIGHTEST_GALAXY = ([0.3, 1.2], [80.0, 20.0])  # S/N
STAR_SNR_RANGE = (0.9, 80.0)
CLEAN_SNR = 20.0
NOISE_DONORS = 0.2  # the faintest share of the spectra that are not quasars


class Augmenter:
    """Makes labelled spectra, on the library's own bins, from real ones and from parameters."""

    def __init__(self, real: Library) -> None:
        real = real.only(np.isfinite(real.variance).sum(axis=1) > 2 * variation.JOIN_BINS)
        self._real = real
        self._wave = bin_wave(real.bins)
        self._log_wave = np.log(self._wave)
        donors = real.faintest(~np.isin(real.kind, QUASAR_KINDS), NOISE_DONORS)
        if not len(donors.kind):
            raise InputError(
                "too few spectra that are not quasars: each fold of the training needs some"
            )
        self._observe = Observer(donors, self._wave)
        self._lags = lag_of(np.where(real.kind == Kind.STAR, 0, np.nan_to_num(real.z)))
        order = np.argsort(self._lags, kind="stable")
        kinds = np.where(real.kind == Kind.BAL_QUASAR, Kind.QUASAR, real.kind)[order]
        self._rows = {kind: order[kinds == kind] for kind in MIX}
        self._sorted_lags = {kind: self._lags[rows] for kind, rows in self._rows.items()}

    def __call__(
        self, count: int, rng: np.random.Generator, only: Kind | None = None
    ) -> tuple[Spectra, np.ndarray]:
        """Make `count` spectra and a table of their KIND and Z.

        With `only`, they are the usual objects of that kind, with no noise or fault added; or
        for BAL_QUASAR, quasars of which most have troughs.
        """
        kinds = rng.choice(list(MIX), count, p=list(MIX.values()))
        kinds = np.full(count, Kind.QUASAR if only in QUASAR_KINDS else only) if only else kinds
        redshifts = np.zeros(count)
        fluxes, ivars = np.zeros((2, count, len(self._wave)), np.float32)
        for row in range(count):
            kind = Kind(kinds[row])
            if kind == Kind.SKY:
                flux, variance = np.ones(len(self._wave)), np.full(len(self._wave), MOCK_VARIANCE)
                snr = rng.uniform(0.01, 1)
            else:
                flux, variance, bal, z = self._source(kind, _new_lag(kind, rng), rng)
                low, high = SNR_RANGE.get(kind, STAR_SNR_RANGE)
                if kind == Kind.QUASAR:
                    bal = self._vary_quasar(flux, variance, z, bal, only, rng)
                    kinds[row] = Kind.BAL_QUASAR if bal else kind
                    low *= np.interp(z, *QUASAR_FLOOR)
                elif kind == Kind.GALAXY:
                    high = np.interp(z, *BRIGHTEST_GALAXY)
                if only is None:
                    low *= 1 + self._add_galaxy_light(flux, variance, kind, z, rng)
                variation.tilt(flux, variance, self._log_wave, rng)
                snr, redshifts[row] = low * (high / low) ** rng.beta(1.2, 1.7), z
            if only is None:
                self._observe(flux, variance, snr, rng)
            else:  # or else the black parts, whose noise was dimmed too, would take all the weight
                variance += (variation.brightness(flux, variance) / CLEAN_SNR) ** 2
            fluxes[row], ivars[row] = flux, 1 / variance.clip(1e-30)
        return Spectra(self._wave, fluxes, ivars), make_table(KIND=kinds, Z=redshifts)

    def _source(
        self, kind: Kind, lag: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray, bool, float]:
        """Flux and variance near that lag, whether it is a known BAL, and its exact redshift."""
        z = float(redshift_of(lag))
        too_far = kind == Kind.GALAXY and z > FARTHEST_REAL_GALAXY
        if too_far or not len(self._rows[kind]) or rng.random() < MOCKS[kind][2]:
            return *self._mock(kind, z, rng), False, z
        row = self._draw(kind, lag, NEARBY_LAGS, rng)
        lag = self._lags[row] + round(lag - self._lags[row])
        z = float(redshift_of(lag))
        flux, variance = self._moved(row, lag, rng)
        if np.count_nonzero(variance < np.inf) < 2 * variation.JOIN_BINS:
            return *self._mock(kind, z, rng), False, z
        # The second spectrum fills in the ends, so it comes from closer by.
        second = self._moved(self._draw(kind, lag, NEARBY_LAGS / 4, rng), lag, rng)
        if kind == Kind.QUASAR and rng.random() < BLEND_SHARE:
            variation.extend(*second, flux, variance)
            variation.extend(flux, variance, *second)
            variation.add_light(flux, variance, *second, log_uniform(0.3, 1, rng))
        else:
            variation.extend(flux, variance, *second)
        known = np.flatnonzero(variance < np.inf)
        bare = max(known[0], len(flux) - known[-1]) if len(known) else 0
        if kind in REDSHIFT_DENSITY and bare > LONGEST_BARE_END:
            variation.extend(flux, variance, *self._mock(kind, z, rng))
        return flux, variance, self._real.kind[row] == Kind.BAL_QUASAR, z

    def _mock(
        self, kind: Kind, z: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        flux = _one_of(*MOCKS[kind][:2], rng)(self._log_wave, z, rng)
        return flux / max(flux.mean(), 1e-30), np.full(len(flux), MOCK_VARIANCE)

    def _draw(self, kind: Kind, lag: float, spread: float, rng: np.random.Generator) -> int:
        """A real spectrum from near that lag; the search widens until it has a few to pick from."""
        rows, lags = self._rows[kind], self._sorted_lags[kind]
        reach = spread * rng.exponential() * (4 if kind == Kind.GALAXY else 1)
        low, middle, high = np.searchsorted(lags, (lag - reach, lag, lag + reach))
        few = 1 + int(spread / 5)
        return rows[
            rng.integers(max(min(low, middle - few), 0), min(max(high, middle + few), len(rows)))
        ]

    def _moved(
        self, row: int, lag: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        real = self._real
        piece = variation.moved(real.flux[row], real.variance[row], round(lag - self._lags[row]))
        if real.kind[row] in QUASAR_KINDS:
            z = float(redshift_of(lag))
            variation.thicken_forest(*piece, self._log_wave, z, float(real.z[row]), rng)
        return piece

    def _vary_quasar(
        self,
        flux: np.ndarray,
        variance: np.ndarray,
        z: float,
        bal: bool,
        only: Kind | None,
        rng: np.random.Generator,
    ) -> bool:
        """Weaken its lines and put gas and dust before it. Returns whether it is now a BAL."""
        log_wave, factor, draw = self._log_wave, np.ones(len(flux)), rng.random()
        if rng.random() < np.interp(z, *VEILED_SHARE):
            beyond_forest = slice(np.searchsorted(self._wave, LY_ALPHA * (1 + z)), None)
            variation.veil(flux[beyond_forest], variance[beyond_forest], rng.uniform(0, 0.6))
        draw *= BAL_SHARE + LOW_BAL_SHARE if only == Kind.BAL_QUASAR else 1
        low_bal = only != Kind.QUASAR and draw < LOW_BAL_SHARE and z > LOWEST_LOW_BAL_REDSHIFT
        high_bal = 0 <= draw - LOW_BAL_SHARE < BAL_SHARE and z > LOWEST_BAL_REDSHIFT and not bal
        if low_bal or high_bal:
            factor *= (quasars.low_ionisation_troughs if low_bal else troughs)(log_wave, z, rng)
        if low_bal or (only is None and rng.random() < RED_SHARE):
            factor *= quasars.dust(log_wave, z, rng.exponential(1.2 / (1 + z / 2)))
        if z > quasars.NARROW_FROM:
            factor *= quasars.neutral_gas(log_wave, z, rng)
        variation.dim(flux, variance, factor)
        return low_bal or high_bal or (bal and z > LOWEST_BAL_REDSHIFT)

    def _add_galaxy_light(
        self, flux: np.ndarray, variance: np.ndarray, kind: Kind, z: float, rng: np.random.Generator
    ) -> float:
        """Give some a host, or more narrow lines. Returns the host's light against their own."""
        if kind in REDSHIFT_DENSITY and z < FARTHEST_REAL_GALAXY and rng.random() < 0.2:
            active = rng.random() < (0.6 if kind == Kind.QUASAR else galaxies.ACTIVE_SHARE)
            width = log_uniform(0.3, 6 if active or kind == Kind.QUASAR else 40, rng)
            narrow = galaxies.nebular_lines(self._log_wave - np.log1p(z), width, rng, active)
            flux += narrow * variation.smoothed(flux, variance).clip(0)
        share = np.interp(z, *HOST_SHARE) if kind == Kind.QUASAR else 0.3 * (kind == Kind.OTHER)
        if rng.random() >= share:
            return 0.0
        light = log_uniform(*HOST_LIGHT, rng)
        host = self._source(Kind.GALAXY, float(lag_of(z)), rng)[:2]
        variation.add_light(flux, variance, *host, light)
        return light


def _one_of[T](choices: Sequence[T], shares: Sequence[float], rng: np.random.Generator) -> T:
    return choices[int(np.searchsorted(np.cumsum(shares[:-1]), rng.random()))]


def _new_lag(kind: Kind, rng: np.random.Generator) -> float:
    if kind == Kind.STAR:  # a few are moved far, to stand for the stars that no training set has
        return rng.normal(0, 60 if rng.random() < 0.1 else 0.6)
    if kind == Kind.OTHER:  # most supernovae with a spectrum are near
        return rng.normal(0, 3) + rng.exponential(80) * (rng.random() < 0.6)
    redshifts, density = REDSHIFT_DENSITY[kind]
    while True:
        z = rng.uniform(redshifts[0], redshifts[-1])
        if rng.uniform(0, max(density)) < np.interp(z, redshifts, density):
            return float(lag_of(z))
