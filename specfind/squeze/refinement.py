"""From a trial redshift to a precise one, with its error."""

from typing import NamedTuple

import numpy as np

from specfind._ext.templates import Batch, refine_lags
from specfind.core.flags import Flag
from specfind.matching.frame import RestFrame, fit
from specfind.matching.rebinning import BIN_VELOCITY, bin_position, lag_of, redshift_of
from specfind.squeze.features import NARROW_LINES, Groups, narrow_lines_seen
from specfind.squeze.templates import Templates
from specfind.squeze.trials import Refined

COMB_SIGMA = 0.8  # bins
NARROW_ERROR_TERMS = (2.0, 80.0)  # times the noise; km/s, by which [O III] moves against the stars
LOCKED = 200.0  # km/s; a composite this near the narrow lines has locked on to them itself
THICK_FOREST_REDSHIFT = 4.4
ABSORBED_LAGS = np.arange(-36, 13, 2, dtype=np.int32)  # from the trial, which absorption drags red
EVIDENCE_DOUBT = 0.01  # as a share; no basis is better than this, however bright the quasar
DRAGGED = 2500.0  # km/s; a BAL whose two answers differ by less stays on the usual scale
WEAKEST_LINES = 0.5  # the first coefficient, which is 2.5 for the mean quasar


class Match(NamedTuple):
    """The best match of a template near each of some lags."""

    lags: np.ndarray  # fractional
    noise_error: np.ndarray  # km/s; NaN where no maximum is near
    snr: np.ndarray


def best_match(
    batch: Batch, rows: np.ndarray, lags: np.ndarray, template: np.ndarray, frame: RestFrame
) -> Match:
    """Climb from each of `lags` to the top of the template's match with the spectrum in `rows`."""
    best, errors, snr = np.empty((3, len(rows)))
    refine_lags(batch, rows, lags, template, frame.max_lag, best, errors, snr)
    return Match(best, errors * BIN_VELOCITY, snr)


def velocity_error(terms: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """The error in km/s for each row of the parts that `Refiner.match` gives."""
    return np.sqrt(np.square(parts * terms).sum(axis=1))


class Refiner:
    """Measures redshifts with one model's templates. None falls below `min_redshift`."""

    def __init__(self, templates: Templates, frame: RestFrame, min_redshift: float) -> None:
        self._templates, self._frame = templates, frame
        self._min_lag = float(lag_of(min_redshift)) if min_redshift else -np.inf
        self._comb = np.zeros(frame.size, np.float32)
        for _, wave, weight in NARROW_LINES:
            centre = bin_position(wave) - 0.5 - frame.origin
            near = int(centre) + np.arange(-4, 6)
            self._comb[near] += weight**2 * np.exp(-0.5 * ((near - centre) / COMB_SIGMA) ** 2)

    def match(
        self, batch: Batch, rows: np.ndarray, lags: np.ndarray, group: Groups, absorbed: np.ndarray
    ) -> tuple[Match, np.ndarray]:
        """Match a composite, which does better than a basis, whose freedom can mimic a shift.

        Also returns what each error is made of, (trials, error terms): the noise, and the lines'
        width, by a share of which real lines move. From version 2: how weak the lines are,
        how unlike the composite, and whether absorption had to be allowed for.
        """
        match = best_match(batch, rows, lags, self._templates.composite, self._frame)
        if not len(self._templates.absorbed):
            return match, np.column_stack([match.noise_error, match.noise_error * match.snr])
        # Troughs and a thick forest eat the lines' blue sides, and can leave N V as the main peak.
        other = match.lags.copy()
        far, bases = lags > lag_of(THICK_FOREST_REDSHIFT), self._templates
        for these, basis in ((absorbed & far, bases.quasar), (absorbed & ~far, bases.absorbed)):
            other[these] = self._scan(batch, rows[these], lags[these], basis)
        dragged = np.abs(other - match.lags) * BIN_VELOCITY > DRAGGED
        absorbed = absorbed & (dragged | far)
        match.lags[absorbed] = other[absorbed]
        match.noise_error[absorbed] = np.nan_to_num(match.noise_error[absorbed])
        evidence, strength = group["quasar"][:, :2].T
        width, weakness = match.noise_error * match.snr, strength.clip(WEAKEST_LINES) ** -2
        unlikeness = (1 - match.snr**2 / evidence.clip(1)).clip(0)
        parts = (match.noise_error, width, weakness, width * unlikeness, absorbed)
        return match, np.column_stack(parts)

    def _scan(
        self, batch: Batch, rows: np.ndarray, lags: np.ndarray, basis: np.ndarray
    ) -> np.ndarray:
        """The mean lag near each trial, weighted by the evidence for the basis."""
        tried = (lags[:, None] + ABSORBED_LAGS).clip(0, self._frame.max_lag)
        fits = fit(batch, rows.repeat(tried.shape[1]), tried.ravel(), basis)
        evidence = fits[:, 0].reshape(tried.shape).astype(np.float64)
        best = evidence.max(axis=1, keepdims=True)
        weights = np.exp((evidence - best) / (2 + EVIDENCE_DOUBT * np.abs(best)))
        return (weights * tried).sum(axis=1) / weights.sum(axis=1)

    def by_broad_lines(
        self, batch: Batch, rows: np.ndarray, lags: np.ndarray, group: Groups, absorbed: np.ndarray
    ) -> Refined:
        """The redshifts of trials at `lags` in `rows`, given metrics and which are absorbed."""
        match, parts = self.match(batch, rows, lags, group, absorbed)
        too_near = match.lags < self._min_lag
        error = velocity_error(self._templates.error_terms, parts)
        error[too_near] = np.nan
        z = redshift_of(np.where(too_near, lags, match.lags))
        return Refined(z, error, Flag.UNREFINED * np.isnan(error))

    def by_narrow_lines(
        self, narrow: Batch, rows: np.ndarray, lags: np.ndarray, comb: np.ndarray, broad: Refined
    ) -> Refined:
        """Replace the `broad` answers where the `comb` metrics show narrow lines near the trial."""
        shown, offset = narrow_lines_seen(comb, "NARROW")
        seen = np.flatnonzero(shown)
        start = lags[seen] + offset[seen].astype(np.int32)
        match = best_match(narrow, rows[seen], start, self._comb, self._frame)
        sound = np.isfinite(match.noise_error) & (match.lags >= self._min_lag)
        z, error, flags = (values.copy() for values in broad)
        apart = np.abs(lag_of(z[seen]) - match.lags) * BIN_VELOCITY > LOCKED
        z[seen[sound & apart]], flags[seen[sound]] = redshift_of(match.lags[sound & apart]), 0
        error[seen[sound]] = np.hypot(
            NARROW_ERROR_TERMS[0] * match.noise_error[sound], NARROW_ERROR_TERMS[1]
        )
        return Refined(z, error, flags)
