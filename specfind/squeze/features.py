"""The metrics that the default search gives each trial, beyond those of the line table.

A model names the metrics that it uses, so a name never changes its meaning. Each version of the
search adds groups of them.
"""

from typing import NamedTuple

import numpy as np

from specfind._ext import templates as kernels
from specfind._ext.continuum import SUMMARY_NAMES
from specfind.core import lines
from specfind.matching.flattening import Flattened
from specfind.matching.frame import RestFrame, fit
from specfind.matching.rebinning import BIN_VELOCITY, lag_of
from specfind.squeze.templates import Templates

# Stretches of the quasar template that are matched on their own: name, start, and its line.
BANDS = (
    ("FOREST", 880.0, lines.LY_BETA),
    ("LYA", 1130.0, lines.LY_ALPHA),
    ("SIIV", 1345.0, lines.SI_IV),
    ("CIV", 1465.0, lines.C_IV),
    ("CIII", 1740.0, lines.C_III),
    ("CII", 2150.0, lines.C_II),
    ("MGII", 2600.0, lines.MG_II),
    ("OII", 3080.0, lines.O_II),
    ("HG", 4000.0, lines.H_GAMMA),
    ("HB", 4600.0, lines.H_BETA),
    ("OIII", 4935.0, lines.O_III),
    ("HA", 5600.0, lines.H_ALPHA),
)
BANDS_END = 7400.0
BROAD_LINES = {
    "LYA": lines.LY_ALPHA,
    "SIIV": lines.SI_IV,
    "CIV": lines.C_IV,
    "CIII": lines.C_III,
    "MGII": lines.MG_II,
    "HB": lines.H_BETA,
    "HA": lines.H_ALPHA,
}
# The ends of a line's side, foot and wing, in km/s; the core between the wings is five bins.
PROFILE_EDGES = (12_000, 6500, 3000, 550)
# Name, wavelength, and weight in the score of a comb: about the root of its typical strength.
NARROW_LINES = (
    ("NEV", lines.NE_V, 0.3),
    ("OII", lines.O_II, 1.0),
    ("NEIII", lines.NE_III, 0.3),
    ("HG", lines.H_GAMMA, 0.3),
    ("HB", lines.H_BETA, 0.5),
    ("OIIIA", lines.O_III_WEAK, 0.5),
    ("OIIIB", lines.O_III, 1.0),
    ("HA", lines.H_ALPHA, 0.9),
    ("NII", lines.N_II, 0.5),
    ("SIIA", lines.S_II_DOUBLET[0], 0.4),
    ("SIIB", lines.S_II_DOUBLET[1], 0.3),
)
LAST_GALAXY_LAG = int(lag_of(1.1))  # for the galaxy basis; beyond, few stellar features show
LAST_EMITTER_LAG = int(lag_of(1.75))  # [O II] leaves the optical
# Narrow lines are seen if their comb scores this much, with this much from all but the best line.
NARROW_SCORE, NARROW_SUPPORT = 7.0, 2.5
NOISE_EVIDENCE = 20  # about what noise alone can give; it softens every share

_COEFFICIENTS = [f"AMOUNT_{index}" for index in range(kernels.BASIS_SIZE)]  # as format 1 has them
_RANKS = ("BEST", "SECOND", "THIRD", "WORST")
FIRST_GROUPS = {
    "trial": ["PEAK_SIGNIFICANCE", "Z_MATCH", "MATCH_SN", "MATCH_SHARE", "N_PEAKS"],
    "quasar": [f"QSO_{name}" for name in ["EVIDENCE", *_COEFFICIENTS]],
    "rivals": [
        *("OVER_RIVAL", "OVER_RIVAL_SHARE", "OVER_GALAXY", "OVER_ANY_GALAXY", "OVER_STAR"),
        "EXPLAINED",
    ],
    "galaxy": [f"GALAXY_{name}" for name in ["EVIDENCE", *_COEFFICIENTS]],
    "bands": [f"{band}_BAND_{name}" for name in ("SN", "AMPLITUDE") for band, _, _ in BANDS],
    "support": [f"{rank}_BAND_SN" for rank in _RANKS],
    "peaks": ["TEMPLATE_AT_PEAK_1", "TEMPLATE_AT_PEAK_2"],
    "spectrum": [
        *SUMMARY_NAMES,
        *("BROAD_PEAK_1", "BROAD_PEAK_2", "BROAD_PEAK_3", "NARROW_PEAK_1", "NARROW_PEAK_2"),
        *("NARROWNESS", "BROAD_POWER_SHARE", "STAR_EVIDENCE", "STAR_EXPLAINED"),
    ],
}
_SHAPE_GROUPS = {
    "broad_bands": [f"{band}_BROAD_{name}" for name in ("SN", "AMPLITUDE") for band, _, _ in BANDS],
    "broad_support": [f"{rank}_BROAD_SN" for rank in _RANKS],
    "profiles": [f"{line}_{name}" for line in BROAD_LINES for name in kernels.PROFILE_NAMES],
    "profile_support": [f"{rank}_TWO_SIDED_SN" for rank in _RANKS],
    "narrow": [*kernels.NARROW_NAMES, *(f"{name}_NARROW_SN" for name, _, _ in NARROW_LINES)],
    "residuals": list(kernels.RESIDUAL_NAMES),
    "extent": ["BROAD_SHARE", "COVERAGE"],
}
# Version 2 makes its first pass on the spectrum's broad part, so that pass's scores have new names.
_BROAD_TRIAL = ["PEAK_SIGNIFICANCE", "Z_MATCH", "BROAD_MATCH_SN", "BROAD_MATCH_SHARE", "N_PEAKS"]
GROUPS = {1: FIRST_GROUPS, 2: FIRST_GROUPS | {"trial": _BROAD_TRIAL} | _SHAPE_GROUPS}

Groups = dict[str, np.ndarray]  # views of the metrics, each (trials, its names)


class Placed(NamedTuple):
    """Where a batch's trials lie."""

    rows: np.ndarray  # (trials,), each one's spectrum
    lags: np.ndarray  # (trials,)
    found: np.ndarray  # (spectra, most trials), true for each trial in turn

    def lead(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each trial's score less the best of its spectrum's others, and the best of them all."""
        ordered = np.zeros(self.found.shape, np.float32)
        ordered[self.found] = scores
        ordered.sort(axis=1)
        best, second = ordered[self.rows, -1], ordered[self.rows, -2]
        return scores - np.where(scores == best, second, best), best


class FeatureMeter:
    """Fills in the groups of metrics, for one model's templates."""

    def __init__(self, templates: Templates, frame: RestFrame) -> None:
        self._templates = templates
        self._band_edges = frame.column_of([*(start for _, start, _ in BANDS), BANDS_END])
        self._broad_bins = frame.column_of(list(BROAD_LINES.values()))
        self._narrow_bins = frame.column_of([wave for _, wave, _ in NARROW_LINES])
        self._narrow_weights = np.array([weight for *_, weight in NARROW_LINES], np.float32)
        reach = np.round(np.array(PROFILE_EDGES) / BIN_VELOCITY).astype(np.int32)
        self._profile_edges = np.concatenate([-reach, reach[::-1] + 1])

    def narrow_lags(self, flat: Flattened) -> np.ndarray:
        """The lag of each spectrum's narrow lines, (spectra,), or -1 if none are seen."""
        rows = np.flatnonzero(flat.last >= flat.first).astype(np.int32)
        comb = np.empty((len(rows), len(GROUPS[2]["narrow"])), np.float32)
        self._scan_comb(flat, rows, 0 * rows, comb)
        seen, offset = narrow_lines_seen(comb, "EMITTER")
        lags = np.full(len(flat.first), -1, np.int32)
        lags[rows[seen]] = offset[seen]
        return lags

    def match_lines(self, group: Groups, flat: Flattened, at: Placed, peaks: np.ndarray) -> None:
        """Whether each line is there, and whether the strongest `peaks` (bins) are lines."""
        self._match_bands(flat.batch, at.rows, at.lags, group["bands"], group["support"])
        strongest = peaks[at.rows, :2]
        at_peaks = self._templates.screen[strongest + (flat.offset - at.lags)[:, None]]
        group["peaks"][:] = np.where(strongest >= 0, at_peaks, np.nan)

    def compare_classes(
        self, group: Groups, flat: Flattened, at: Placed, broad: np.ndarray, narrow: np.ndarray
    ) -> None:
        """A quasar at each trial, against the others, a galaxy and a star, given peaks' heights."""
        batch, summary, (rows, lags, found) = flat.batch, flat.summary, at
        group["quasar"][:] = fit(batch, rows, lags, self._templates.quasar)
        near = lags <= LAST_GALAXY_LAG
        group["galaxy"][:] = np.nan
        group["galaxy"][near] = fit(batch, rows[near], lags[near], self._templates.galaxy)
        every_row = np.arange(len(found), dtype=np.int32)
        star = fit(batch, every_row, 0 * every_row, self._templates.star)[:, 0]

        power = np.abs(summary[:, SUMMARY_NAMES.index("POWER_1")]) + NOISE_EVIDENCE
        broad_share = summary[:, SUMMARY_NAMES.index("POWER_3")] / power
        spectrum = (summary, broad[:, :3], narrow, narrow[:, 0] / broad[:, 0], broad_share)
        group["spectrum"][:] = np.column_stack([*spectrum, star, star / power])[rows]

        evidence, as_galaxy = group["quasar"][:, 0], np.zeros(found.shape, np.float32)
        as_galaxy[found] = np.where(near, group["galaxy"][:, 0], 0)
        lead, best = at.lead(evidence)
        scale = np.abs(best) + NOISE_EVIDENCE
        group["rivals"].T[:] = (
            lead,
            lead / scale,
            (evidence - group["galaxy"][:, 0]) / scale,
            (evidence - as_galaxy.max(axis=1)[rows]) / scale,
            (evidence - star[rows]) / scale,
            evidence / power[rows],
        )

    def measure_shapes(
        self, group: Groups, flat: Flattened, rows: np.ndarray, lags: np.ndarray
    ) -> None:
        """Whether the lines are broad, and what else is there. It reads the first groups."""
        broad = flat.broad
        self._match_bands(broad, rows, lags, group["broad_bands"], group["broad_support"])
        profiles = group["profiles"]
        kernels.measure_profiles(broad, rows, lags, self._broad_bins, self._profile_edges, profiles)
        group["profile_support"][:] = _ranked(profiles[:, :: len(kernels.PROFILE_NAMES)])
        self._scan_comb(flat, rows, lags, group["narrow"])
        residuals, coefficients = group["residuals"], group["quasar"][:, 1:]
        kernels.measure_residuals(
            broad, rows, lags, self._templates.quasar, coefficients, residuals
        )
        group["extent"].T[:] = (
            group["broad_support"][:, 0] / (np.abs(group["support"][:, 0]) + 1),
            (flat.last - flat.first)[rows],
        )

    def _scan_comb(
        self, flat: Flattened, rows: np.ndarray, lags: np.ndarray, out: np.ndarray
    ) -> None:
        comb = self._narrow_bins, self._narrow_weights
        kernels.measure_narrow_lines(flat.narrow, rows, lags, *comb, LAST_EMITTER_LAG, out)

    def _match_bands(
        self,
        batch: kernels.Batch,
        rows: np.ndarray,
        lags: np.ndarray,
        bands: np.ndarray,
        support: np.ndarray,
    ) -> None:
        mean = self._templates.quasar[0]
        kernels.measure_bands(batch, rows, lags, mean, self._band_edges, bands)
        support[:] = _ranked(bands[:, : len(BANDS)])


def narrow_lines_seen(comb: np.ndarray, prefix: str) -> tuple[np.ndarray, np.ndarray]:
    """Whether each row of the narrow metrics shows such lines, and their offset in lags.

    prefix: EMITTER for the best lag of all, or NARROW for the best one near the trial.
    """
    score, support, offset = (
        comb[:, kernels.NARROW_NAMES.index(f"{prefix}_{name}")]
        for name in ("SCORE", "SUPPORT", "OFFSET")
    )
    return (score >= NARROW_SCORE) & (support >= NARROW_SUPPORT), offset


def _ranked(snr: np.ndarray) -> np.ndarray:
    """The best three of each row and the worst, where a line out of sight counts as 0."""
    return np.sort(np.where(np.isnan(snr), 0, snr), axis=1)[:, [-1, -2, -3, 0]]
