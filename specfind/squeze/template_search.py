"""The default step 1: peaks at two widths, screened with a template, on a velocity grid."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from specfind._ext import templates as kernels
from specfind.core.constants import RIGHT_VELOCITY
from specfind.core.spectra import Bands, Spectra
from specfind.matching.dropouts import set_aside_dropouts
from specfind.matching.flattening import PLANES, Flattened, flattened
from specfind.matching.rebinning import BIN_VELOCITY, Binned, Rebinner, lag_of, redshift_of
from specfind.matching.sky_mask import sky_pixels
from specfind.matching.triage import triage
from specfind.squeze.cautions import cautions
from specfind.squeze.features import BANDS, FIRST_GROUPS, GROUPS, FeatureMeter, Groups, Placed
from specfind.squeze.lines import metric_names
from specfind.squeze.metrics import LineMeter
from specfind.squeze.peaks import PeakFinder
from specfind.squeze.refinement import Refiner
from specfind.squeze.templates import FRAMES, Templates
from specfind.squeze.trials import Recipe, Refined, Trials

FEWEST_USABLE_BINS = 128  # 35,000 km/s
PEAK_SIGMAS = (1900.0, 400.0)  # km/s
PEAKS_PER_WIDTH = (6, 2)
MIN_PEAK_SIGNIFICANCE = 1.5
MAX_TRIALS = 6  # per spectrum, after the first pass
DISTINCT_LAGS = int(RIGHT_VELOCITY / BIN_VELOCITY)
MIN_MATCH = 1.5  # signal-to-noise
MIN_SHARE_OF_BEST_MATCH = 0.35


@dataclass
class MatchedTrials(Trials):
    """Trials, with what refining them needs."""

    lags: np.ndarray
    binned: Binned
    flat: Flattened


class TemplateSearch:
    """The search for one wavelength grid, (pixels,) in Angstrom."""

    def __init__(
        self, recipe: Recipe, templates: Templates, wave: np.ndarray, sky_mask: np.ndarray | None
    ) -> None:
        self._templates, self._frame = templates, FRAMES[recipe.version]
        templates.check(recipe.version)
        self._rebin = Rebinner(wave, sky_pixels(wave, sky_mask), guard=True)
        sigmas = [sigma / BIN_VELOCITY for sigma in PEAK_SIGMAS]
        self._find_peaks = PeakFinder(sigmas, MIN_PEAK_SIGNIFICANCE, weighted=True)
        self._measure = LineMeter(self._rebin.wave, recipe.lines, weighted=True)
        self._features = FeatureMeter(templates, self._frame)
        self._refine = Refiner(templates, self._frame, recipe.min_redshift)
        self._min_lag = float(lag_of(recipe.min_redshift))
        self._trial_waves = recipe.trial_waves
        self._line_bins = self._frame.column_of(self._trial_waves)
        self._groups = GROUPS[recipe.version]
        self._group_ends = 3 * len(recipe.lines) + np.cumsum([0, *map(len, self._groups.values())])

    @staticmethod
    def metric_names(recipe: Recipe) -> list[str]:
        """The names of the columns of `Trials.metrics`."""
        groups = GROUPS[recipe.version].values()
        return metric_names(recipe.lines) + [name for group in groups for name in group]

    @staticmethod
    def first_metric_names(recipe: Recipe) -> list[str]:
        """The metrics that every trial gets, before `complete`."""
        return [name for group in FIRST_GROUPS for name in GROUPS[recipe.version][group]]

    def find(self, spectra: Spectra, complete: bool = True) -> MatchedTrials:
        """Find each spectrum's trial redshifts, and measure them.

        Unless `complete`, only the first metrics are measured, and the others are left at 0.
        """
        binned = self._rebin(spectra, PLANES)
        if "narrow" in self._groups:
            set_aside_dropouts(binned)
        flags, _ = triage(spectra.flags, binned, FEWEST_USABLE_BINS)
        flat = flattened(binned, self._frame)
        pixels = (binned.flux, binned.ivar, binned.first, binned.last)
        # From version 2, no spike or narrow line can crowd out the trials of a broad line.
        signal, batch = flat.weighted_excess, flat.batch
        if "narrow" in self._groups:
            signal, batch = flat.by_width[0], flat.broad
        peaks, heights = (
            np.hstack([found[:, width, :count] for width, count in enumerate(PEAKS_PER_WIDTH)])
            for found in self._find_peaks(signal, *pixels, max(PEAKS_PER_WIDTH))
        )

        kept, lags, votes = np.full((3, len(spectra), MAX_TRIALS), -1, np.int32)
        scores = np.zeros(kept.shape, np.float32)
        kernels.screen_trials(
            batch, peaks, self._line_bins, self._templates.screen, self._frame.max_lag,
            DISTINCT_LAGS, MIN_MATCH, MIN_SHARE_OF_BEST_MATCH,
            kept, lags, scores, votes,
        )  # fmt: skip
        if "narrow" in self._groups:
            _anchor(self._features.narrow_lags(flat), kept, lags, scores, votes)
        found = lags >= self._min_lag
        rows, lags = np.nonzero(found)[0].astype(np.int32), lags[found]
        z = redshift_of(lags)
        # A trial that only narrow lines gave has no peak; it is named after the last trial line.
        ranks, lines = np.divmod(kept[found], len(self._line_bins))
        from_peak = kept[found] >= 0
        z_try = self._rebin.wave[peaks[rows, ranks]] / self._trial_waves[lines] - 1
        z_try = np.where(from_peak, z_try, z)
        lines[~from_peak] = len(self._line_bins) - 1

        metrics = np.zeros((len(rows), self._group_ends[-1]), np.float32)
        group = self.grouped(metrics)
        height = np.where(from_peak, heights[rows, ranks], np.nan)
        share = scores[found] / scores.max(axis=1)[rows].clip(MIN_MATCH)
        group["trial"].T[:] = height, z, scores[found], share, votes[found]
        at = Placed(rows, lags, found)
        self._features.match_lines(group, flat, at, peaks)
        self._features.compare_classes(group, flat, at, *np.hsplit(heights, PEAKS_PER_WIDTH[:1]))
        snr, completed = flat.pixel_snr(self._frame), np.zeros(len(rows), bool)
        trials = MatchedTrials(
            flags, snr, rows, z_try, z, lines, metrics, completed, lags, binned, flat
        )
        if complete:
            self.complete(trials, slice(None))
        return trials

    def complete(self, trials: Trials, chosen: np.ndarray | slice) -> None:
        """Measure the rest of the metrics of the chosen trials, whose indices increase."""
        assert isinstance(trials, MatchedTrials)
        binned, rows, metrics = trials.binned, trials.rows[chosen], trials.metrics[chosen]
        pixels = (binned.flux, binned.ivar, binned.first, binned.last)
        self._measure(*pixels, rows, trials.z[chosen], metrics)
        if "narrow" in self._groups:
            group = self.grouped(metrics)
            self._features.measure_shapes(group, trials.flat, rows, trials.lags[chosen])
        trials.metrics[chosen], trials.completed[chosen] = metrics, True

    def refine(self, trials: Trials, chosen: np.ndarray, absorbed: np.ndarray) -> Refined:
        """The precise redshifts of the trials with these indices, and whether each is absorbed."""
        assert isinstance(trials, MatchedTrials)
        rows, lags = trials.rows[chosen], trials.lags[chosen]
        group = self.grouped(trials.metrics[chosen])
        refined = self._refine.by_broad_lines(trials.flat.batch, rows, lags, group, absorbed)
        if "narrow" not in self._groups:
            return refined
        return self._refine.by_narrow_lines(
            trials.flat.narrow, rows, lags, group["narrow"], refined
        )

    def cautions(self, trials: Trials, chosen: np.ndarray, joins: Bands) -> np.ndarray:
        """The flags that finds get, for the trials with these indices."""
        assert isinstance(trials, MatchedTrials)
        band_sn = self.grouped(trials.metrics)["bands"][chosen, : len(BANDS)]
        has_data = trials.flat.weight[trials.rows[chosen]] > 0
        return cautions(band_sn, trials.lags[chosen], has_data, self._rebin.origin, joins)

    def grouped(self, metrics: np.ndarray) -> Groups:
        """Views of the groups of columns in (trials, metrics)."""
        ends = pairwise(self._group_ends)
        return {name: metrics[:, slice(*it)] for name, it in zip(self._groups, ends, strict=True)}


def _anchor(
    narrow: np.ndarray, kept: np.ndarray, lags: np.ndarray, scores: np.ndarray, votes: np.ndarray
) -> None:
    """Put a trial at each spectrum's `narrow` lag, if it has one; the rest are (spectra, trials).

    Broad lines can be far off centre, so the best trial nearby moves there. If there is none, the
    last trial gives way.
    """
    rows = np.flatnonzero(narrow >= 0)
    near = (lags[rows] >= 0) & (np.abs(lags[rows] - narrow[rows, None]) <= DISTINCT_LAGS)
    new = rows[~near.any(axis=1)]
    kept[new, -1], scores[new, -1], votes[new, -1] = -1, 0, 0
    lags[rows] = np.where(near, -1, lags[rows])
    lags[rows, np.where(near.any(axis=1), near.argmax(axis=1), -1)] = narrow[rows]
