"""The default step 1: peaks at two widths, screened with a template, on a velocity grid."""

from dataclasses import dataclass

import numpy as np

from specfind._ext import templates as kernels
from specfind._ext.continuum import SUMMARY_NAMES
from specfind.core.constants import RIGHT_VELOCITY
from specfind.core.flags import Flag
from specfind.core.lines import BRIGHT_SKY_LINES
from specfind.core.spectra import Spectra
from specfind.matching.flattening import flattened
from specfind.matching.frame import fit
from specfind.matching.rebinning import BIN_VELOCITY, Rebinner, bin_of, lag_of, redshift_of
from specfind.matching.sky_mask import sky_pixels
from specfind.matching.triage import triage
from specfind.squeze.lines import metric_names
from specfind.squeze.metrics import LineMeter
from specfind.squeze.peaks import PeakFinder
from specfind.squeze.refinement import refine, velocity_error
from specfind.squeze.templates import FRAME, Templates
from specfind.squeze.trials import Recipe, Refined, Trials

FEWEST_USABLE_BINS = 128  # 35,000 km/s
PEAK_SIGMAS = (1900.0, 400.0)  # km/s
PEAKS_PER_WIDTH = (6, 2)
MIN_PEAK_SIGNIFICANCE = 1.5
MAX_TRIALS = 6  # per spectrum, after the first pass
MIN_MATCH = 1.5  # signal-to-noise
MIN_SHARE_OF_BEST_MATCH = 0.35
MAX_GALAXY_LAG = int(lag_of(1.1))
LINE_SEEN = 3.0  # signal-to-noise
SKY_LINE_REACH = 1000.0  # km/s
EDGE_REACH = 3000.0  # km/s
EDGE_SHARE = 0.25  # of the bins within that reach, without data

# Stretches of the quasar template that are matched on their own: name, start, and its line.
BANDS = (
    ("FOREST", 880.0, 1033.03),
    ("LYA", 1130.0, 1215.67),
    ("SIIV", 1345.0, 1396.76),
    ("CIV", 1465.0, 1549.06),
    ("CIII", 1740.0, 1908.73),
    ("CII", 2150.0, 2326.44),
    ("MGII", 2600.0, 2798.75),
    ("OII", 3080.0, 3728.48),
    ("HG", 4000.0, 4341.68),
    ("HB", 4600.0, 4862.68),
    ("OIII", 4935.0, 5008.24),
    ("HA", 5600.0, 6564.61),
)
BAND_EDGES = bin_of([*(start for _, start, _ in BANDS), 7400.0]) - FRAME.origin
BAND_LINE_BINS = bin_of([line for _, _, line in BANDS])

_AMOUNTS = [f"AMOUNT_{index}" for index in range(kernels.BASIS_SIZE)]
_GROUPS = {
    "trial": ["PEAK_SIGNIFICANCE", "Z_MATCH", "MATCH_SN", "MATCH_SHARE", "N_PEAKS"],
    "quasar": [f"QSO_{name}" for name in ["EVIDENCE", *_AMOUNTS]],
    "rivals": [
        "OVER_RIVAL",
        "OVER_RIVAL_SHARE",
        "OVER_GALAXY",
        "OVER_ANY_GALAXY",
        "OVER_STAR",
        "EXPLAINED",
    ],
    "galaxy": [f"GALAXY_{name}" for name in ["EVIDENCE", *_AMOUNTS]],
    "bands": [f"{band}_BAND_{name}" for name in ("SN", "AMPLITUDE") for band, _, _ in BANDS],
    "support": ["BEST_BAND_SN", "SECOND_BAND_SN", "THIRD_BAND_SN", "WORST_BAND_SN"],
    "peaks": ["TEMPLATE_AT_PEAK_1", "TEMPLATE_AT_PEAK_2"],
    "spectrum": [
        *SUMMARY_NAMES,
        *("BROAD_PEAK_1", "BROAD_PEAK_2", "BROAD_PEAK_3", "NARROW_PEAK_1", "NARROW_PEAK_2"),
        *("NARROWNESS", "BROAD_POWER_SHARE", "STAR_EVIDENCE", "STAR_EXPLAINED"),
    ],
}


@dataclass
class MatchedTrials(Trials):
    lags: np.ndarray
    band_sn: np.ndarray
    batch: kernels.Batch
    weight: np.ndarray


class TemplateSearch:
    """The search for one wavelength grid."""

    def __init__(
        self, recipe: Recipe, templates: Templates, wave: np.ndarray, sky_mask: np.ndarray | None
    ) -> None:
        self._recipe, self._templates = recipe, templates
        self._rebin = Rebinner(wave, sky_pixels(wave, sky_mask), guard=True)
        sigmas = [sigma / BIN_VELOCITY for sigma in PEAK_SIGMAS]
        self._find_peaks = PeakFinder(sigmas, MIN_PEAK_SIGNIFICANCE, weighted=True)
        self._measure = LineMeter(self._rebin.wave, recipe.lines, weighted=True)
        self._offset = self._rebin.origin - FRAME.origin
        self._trial_waves = recipe.trial_waves
        self._line_bins = bin_of(self._trial_waves) - FRAME.origin
        self._group_ends = 3 * len(recipe.lines) + np.cumsum([0, *map(len, _GROUPS.values())])

    @staticmethod
    def metric_names(recipe: Recipe) -> list[str]:
        return metric_names(recipe.lines) + [name for group in _GROUPS.values() for name in group]

    def find(self, spectra: Spectra) -> MatchedTrials:
        binned = self._rebin(spectra)
        flags, _ = triage(spectra.flags, binned, FEWEST_USABLE_BINS)
        flat = flattened(binned, FRAME)
        pixels = (binned.flux, binned.ivar, binned.first, binned.last)
        batch = flat.batch
        peaks, heights = (
            np.hstack([found[:, width, :count] for width, count in enumerate(PEAKS_PER_WIDTH)])
            for found in self._find_peaks(flat.weighted_excess, *pixels, max(PEAKS_PER_WIDTH))
        )

        kept, lags, votes = np.full((3, len(spectra), MAX_TRIALS), -1, np.int32)
        scores = np.zeros(kept.shape, np.float32)
        kernels.screen_trials(
            batch, peaks, self._line_bins, self._templates.screen, FRAME.max_lag,
            int(RIGHT_VELOCITY / BIN_VELOCITY), MIN_MATCH, MIN_SHARE_OF_BEST_MATCH,
            kept, lags, scores, votes,
        )  # fmt: skip
        found = kept >= 0
        rows = np.nonzero(found)[0].astype(np.int32)
        ranks, lines = np.divmod(kept[found], len(self._line_bins))
        lags = lags[found]
        z = redshift_of(lags)
        z_try = self._rebin.wave[peaks[rows, ranks]] / self._trial_waves[lines] - 1

        metrics = np.empty((len(rows), self._group_ends[-1]), np.float32)
        group = dict(zip(_GROUPS, np.hsplit(metrics, self._group_ends)[1:], strict=False))
        self._measure(*pixels, rows, z, metrics)
        share = scores[found] / scores.max(axis=1)[rows]
        group["trial"].T[:] = heights[rows, ranks], z, scores[found], share, votes[found]
        self._match_lines(group, batch, rows, lags, peaks)
        self._compare_classes(group, batch, rows, lags, found, flat.summary, heights)
        band_sn = group["bands"][:, : len(BANDS)]
        snr = flat.pixel_snr(FRAME)
        return MatchedTrials(
            flags, snr, rows, z_try, z, lines, metrics, lags, band_sn, batch, flat.weight
        )

    def refine(self, trials: Trials, chosen: np.ndarray) -> Refined:
        """The redshifts of the chosen trials, from a match with the sharp composite."""
        assert isinstance(trials, MatchedTrials)
        rows, composite = trials.rows[chosen], self._templates.composite
        z, noise_error, snr = refine(trials.batch, rows, trials.lags[chosen], composite)
        error = velocity_error(self._templates.error_terms, noise_error, snr)
        return Refined(z, error, Flag.UNREFINED * np.isnan(error))

    def _match_lines(
        self,
        group: dict[str, np.ndarray],
        batch: kernels.Batch,
        rows: np.ndarray,
        lags: np.ndarray,
        peaks: np.ndarray,
    ) -> None:
        """Whether each line is there, and whether the strongest peaks are lines."""
        mean = self._templates.quasar[0]
        kernels.measure_bands(batch, rows, lags, mean, BAND_EDGES, group["bands"])
        band_sn = group["bands"][:, : len(BANDS)]
        ordered = np.sort(np.where(np.isnan(band_sn), 0, band_sn), axis=1)
        group["support"][:] = ordered[:, [-1, -2, -3, 0]]
        strongest = peaks[rows, :2]
        at_peaks = self._templates.screen[strongest + (self._offset - lags)[:, None]]
        group["peaks"][:] = np.where(strongest >= 0, at_peaks, np.nan)

    def _compare_classes(
        self,
        group: dict[str, np.ndarray],
        batch: kernels.Batch,
        rows: np.ndarray,
        lags: np.ndarray,
        found: np.ndarray,
        summary: np.ndarray,
        heights: np.ndarray,
    ) -> None:
        """A quasar at each trial redshift, against the other trials, a galaxy and a star."""
        group["quasar"][:] = fit(batch, rows, lags, self._templates.quasar)
        near = lags <= MAX_GALAXY_LAG
        group["galaxy"][:] = np.nan
        group["galaxy"][near] = fit(batch, rows[near], lags[near], self._templates.galaxy)
        every_row = np.arange(len(found), dtype=np.int32)
        star = fit(batch, every_row, 0 * every_row, self._templates.star)[:, 0]

        # Shares are softened by 20, about what noise alone can give.
        power = np.abs(summary[:, SUMMARY_NAMES.index("POWER_1")]) + 20
        broad_share = summary[:, SUMMARY_NAMES.index("POWER_3")] / power
        narrow = heights[:, PEAKS_PER_WIDTH[0] :]
        spectrum = (summary, heights[:, :3], narrow, narrow[:, 0] / heights[:, 0], broad_share)
        group["spectrum"][:] = np.column_stack([*spectrum, star, star / power])[rows]

        evidence = group["quasar"][:, 0]
        ordered, as_galaxy = np.zeros((2, *found.shape), np.float32)
        ordered[found], as_galaxy[found] = evidence, np.where(near, group["galaxy"][:, 0], 0)
        ordered.sort(axis=1)
        best, second = ordered[rows, -1], ordered[rows, -2]
        lead = evidence - np.where(evidence == best, second, best)
        scale = np.abs(best) + 20
        group["rivals"].T[:] = (
            lead,
            lead / scale,
            (evidence - group["galaxy"][:, 0]) / scale,
            (evidence - as_galaxy.max(axis=1)[rows]) / scale,
            (evidence - star[rows]) / scale,
            evidence / power[rows],
        )

    def cautions(self, trials: Trials, chosen: np.ndarray) -> np.ndarray:
        """Flags for a find that would not stand without its strongest line."""
        assert isinstance(trials, MatchedTrials)
        band_sn = np.nan_to_num(trials.band_sn[chosen], nan=-np.inf)
        lines_seen = (band_sn >= LINE_SEEN).sum(axis=1)
        main_bin = BAND_LINE_BINS[band_sn.argmax(axis=1)] + trials.lags[chosen]
        sky_distance = np.abs(main_bin[:, None] - bin_of(BRIGHT_SKY_LINES)).min(axis=1)
        reach = int(EDGE_REACH / BIN_VELOCITY)
        around = main_bin[:, None] - self._rebin.origin + np.arange(-reach, reach + 1)
        # Columns -1 and beyond are all the empty last one.
        weight = trials.weight[
            trials.rows[chosen, None], around.clip(-1, len(self._rebin.wave) - 1)
        ]
        at_edge = (weight == 0).mean(axis=1) > EDGE_SHARE
        on_sky = sky_distance * BIN_VELOCITY <= SKY_LINE_REACH
        return Flag.ONE_LINE * (lines_seen < 2) | (lines_seen < 3) * (
            Flag.SKY_LINE * on_sky | Flag.EDGE * at_edge
        )
