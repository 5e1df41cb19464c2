"""Trial redshifts for the foreground galaxy."""

from dataclasses import dataclass, replace

import numpy as np

from specfind._ext.galaxies import clip_emission
from specfind.core.spectra import Spectra
from specfind.gasnet.galaxy_features import (
    basis_fits,
    matches_at,
    named_fits,
    stretches_of,
    trial_features,
    trial_fits,
)
from specfind.gasnet.galaxy_scans import SCANS, STELLAR_SCANS, Matches, scans_of
from specfind.gasnet.recipe import Features, Recipe, stacked
from specfind.gasnet.templates import COARSE, GALAXY_LINES, Templates
from specfind.matching.flattening import Flattened, flattened
from specfind.matching.frame import fit
from specfind.matching.rebinning import Binned, Rebinner, lag_of, redshift_of
from specfind.matching.triage import triage

FEWEST_USABLE_BINS = 200  # 55,000 km/s
# Starlight rises no higher over its continuum than this share of it, plus so many sigmas.
STELLAR_CEILING, CEILING_SIGMAS = 0.12, 1.5
LINE_BINS = np.arange(-1, 2)  # around a narrow line's own, which hold its flux
REFINING_LAGS = np.arange(-2, 3, dtype=np.int32)
# In bins, fitted to held-out galaxies: what templates and sampling add to a redshift's error.
LAG_ERROR_FLOOR = 0.12
LARGEST_LAG_ERROR = 2.0


@dataclass(frozen=True)
class GalaxyTrials:
    """A batch's trial redshifts, and what they were found in."""

    flags: np.ndarray  # per spectrum
    searched: np.ndarray
    lags: np.ndarray  # (spectra, trials)
    fits: np.ndarray  # (BASES, fit_names, spectra, trials)
    features: np.ndarray  # (spectra, trials, features), for the network
    binned: Binned
    flat: Flattened
    clipped: Flattened  # without emission lines
    matches: dict[str, Matches]  # by scan


class GalaxySearch:
    """Finds the foreground galaxy's trial redshifts, on one wavelength grid.

    wave: (pixels,), in Angstrom. ignored: (pixels,), true for pixels to leave out.
    """

    def __init__(
        self,
        templates: Templates,
        recipe: Recipe,
        wave: np.ndarray,
        ignored: np.ndarray | None = None,
    ) -> None:
        templates.check()
        self._templates, self._recipe = templates, recipe
        self._rebin = Rebinner(wave, ignored, guard=True)
        self._scans = scans_of(templates)
        self._stretches = stretches_of(self._scans)
        self._max_lag = min(int(lag_of(recipe.max_galaxy_redshift)), COARSE.max_lag)

    def find(self, spectra: Spectra) -> GalaxyTrials:
        """Scan the spectra, and measure the features of each scan's best redshifts."""
        binned = self._rebin(spectra, spare_planes=3)
        flags, searched = triage(spectra.flags, binned, FEWEST_USABLE_BINS)
        flat = flattened(binned, COARSE)
        clipped, matches = without_emission(flat), dict[str, Matches]()
        for scan in self._scans:
            matches |= scan(clipped if scan.names[0] in STELLAR_SCANS else flat, self._max_lag)
        lags = np.hstack([matches[it].best(self._recipe.galaxy_trials.get(it, 0)) for it in SCANS])
        fits = trial_fits(self._templates, flat, clipped, lags)
        found = matches_at(matches, lags) | named_fits(fits)
        found = trial_features(self._templates, self._stretches, binned, flat, clipped, lags, found)
        features = stacked(found, self._recipe.galaxy_features, lags.shape)
        features /= 2
        return GalaxyTrials(flags, searched, lags, fits, features, binned, flat, clipped, matches)

    def evidence(self, trials: GalaxyTrials, z: np.ndarray) -> Features:
        """The fits and the matches of a galaxy at `z`, (spectra,), each of shape (spectra, 1)."""
        lags = COARSE.whole_lags(z)[:, None]
        same = trials.lags == lags
        fits = trials.fits[..., np.arange(len(z)), same.argmax(axis=1)]
        new = np.flatnonzero(~same.any(axis=1)).astype(np.int32)
        fits[..., new] = basis_fits(self._templates, trials.flat, trials.clipped, new, lags[new, 0])
        return named_fits(fits[..., None]) | matches_at(trials.matches, lags)

    def refine(self, flat: Flattened, lags: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The redshift of the best fit within two bins of each spectrum's lag, and its error."""
        every = np.arange(len(lags), dtype=np.int32)
        around = lags.clip(1, self._max_lag - 1)[:, None] + REFINING_LAGS
        rows = np.repeat(every, len(REFINING_LAGS))
        fits = fit(flat.batch, rows, around.ravel(), self._templates.galaxy)
        evidence = fits[:, 0].reshape(around.shape)
        top = evidence.argmax(axis=1).clip(1, len(REFINING_LAGS) - 2)
        before, here, after = (evidence[every, top + side] for side in (-1, 0, 1))
        curvature = np.fmax(2 * here - before - after, 1e-6)
        step = np.nan_to_num((after - before) / (2 * curvature)).clip(-1, 1)
        lag = around[:, 0] + top + step
        # The evidence is like minus chi squared, which rises by 1 at one sigma.
        error = np.hypot(np.sqrt(2 / curvature).clip(max=LARGEST_LAG_ERROR), LAG_ERROR_FLOOR)
        return redshift_of(lag), redshift_of(lag + error) - redshift_of(lag)


def without_source(flat: Flattened, rows: np.ndarray, z: np.ndarray) -> Flattened:
    """These rows of a batch, with the lines of a source at `z`, (rows,), masked."""
    centres = COARSE.column_of(np.outer(1 + z, list(GALAXY_LINES))) - flat.offset
    columns = (centres[..., None] + LINE_BINS).reshape(len(rows), -1)
    excess, weight = flat.weighted_excess[rows], flat.weight[rows]
    for values in (excess, weight):
        np.put_along_axis(values, columns.clip(-1, values.shape[1] - 1), 0, axis=1)
    per_row = flat.summary[rows], flat.first[rows], flat.last[rows]
    return Flattened(excess, weight, *per_row, flat.offset, flat.spare[:0, rows])


def without_emission(flat: Flattened) -> Flattened:
    """Clip off emission lines, so that a bright source cannot decide the galaxy's redshift."""
    clipped = flat.spare[0] if len(flat.spare) else np.empty_like(flat.weight)
    clip_emission(flat.weighted_excess, flat.weight, STELLAR_CEILING, CEILING_SIGMAS, clipped)
    return replace(flat, weighted_excess=clipped, spare=flat.spare[1:])
