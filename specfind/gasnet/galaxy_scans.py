"""The sparse templates that are slid along a spectrum, or matched piece by piece."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from specfind._ext.galaxies import best_lags, match_pieces, scan_templates, scores_at
from specfind.core.lines import CA_K
from specfind.gasnet.templates import COARSE, GALAXY_LINES, Templates, line_comb
from specfind.matching.flattening import Flattened
from specfind.matching.frame import MEAN_COEFFICIENT

STELLAR_SCANS, LINE_SCANS = ("OLD", "YOUNG", "SHARP"), ("EMISSION", "EMITTER")
SCANS = STELLAR_SCANS + LINE_SCANS
# Rest-frame Angstrom. The narrower a scan, the quicker it is.
STELLAR_RANGE, SHARP_RANGE, EMISSION_RANGE = (3450, 6000), (2550, 6000), (3700, 6760)
EMITTER_RANGE = (2320, 6760)  # from the Fe II lines
OLD_AGE, YOUNG_AGE = 0.4, -1.5  # in sigmas of the first component, which follows the age
SHARP_SMOOTHING = 15  # bins; the wider structure that is taken off is what faults can mimic
SHARP_TAPS, EMITTER_TAPS = 160, 96  # the strongest bins, which hold nearly all of the power
COMB_FLOOR = 1e-4


class Matches(NamedTuple):
    """The signal-to-noise of one template, (spectra, steps), at lags `stride` apart."""

    scores: np.ndarray
    stride: int

    def best(self, count: int) -> np.ndarray:
        """The lags of so many distinct peaks, (spectra, count), highest first."""
        lags = np.empty((len(self.scores), count), np.int32)
        best_lags(self.scores, self.stride, lags)
        return lags

    def at(self, lags: np.ndarray) -> np.ndarray:
        """The higher of the scores on either side of each lag, (spectra, trials)."""
        found = np.empty(lags.shape, np.float32)
        scores_at(self.scores, self.stride, lags, found)
        return found


class Scan(NamedTuple):
    """One or two named templates where they are not zero, and the lags between their scores."""

    names: tuple[str, ...]
    columns: np.ndarray
    values: np.ndarray  # (columns, names)
    stride: int

    def __call__(self, flat: Flattened, max_lag: int) -> dict[str, Matches]:
        """Match from a lag of 0 to just short of `max_lag`."""
        shape = len(self.names), len(flat.weight), max_lag // 8 * 8 // self.stride
        scores, columns = np.empty(shape, np.float32), self.columns - flat.offset
        scan_templates(flat.weighted_excess, flat.weight, columns, self.values, self.stride, scores)
        return {name: Matches(it, self.stride) for name, it in zip(self.names, scores, strict=True)}


class Pieces(NamedTuple):
    """Several sparse templates, one after another."""

    columns: np.ndarray
    values: np.ndarray
    ends: np.ndarray

    @classmethod
    def of(cls, templates: Sequence[np.ndarray]) -> Pieces:
        """From templates on the coarse frame."""
        piece, columns = np.nonzero(templates)
        ends = np.searchsorted(piece, np.arange(len(templates)), "right")
        values = np.asarray(templates, np.float32)[piece, columns]
        return cls(columns.astype(np.int32), values, ends.astype(np.int32))

    def __call__(self, flat: Flattened, lags: np.ndarray) -> np.ndarray:
        """Each match's S/N, and that of the template itself: (2, pieces, spectra, trials)."""
        found = np.empty((2, len(self.ends), *lags.shape), np.float32)
        columns = self.columns - flat.offset
        match_pieces(
            flat.weighted_excess, flat.weight, lags, columns, self.values, self.ends, *found
        )
        return found


def scans_of(templates: Templates) -> list[Scan]:
    """The templates of SCANS, derived from a model's bases."""
    mean, change = MEAN_COEFFICIENT * templates.absorption[0], templates.absorption[1]
    older = change * -np.sign(change[COARSE.column_of(CA_K)])
    window = np.hanning(2 * SHARP_SMOOTHING + 1)
    sharp = mean - np.convolve(mean, window / window.sum(), "same")
    return [
        _scan({"OLD": mean + OLD_AGE * older, "YOUNG": mean + YOUNG_AGE * older}, STELLAR_RANGE),
        _scan({"SHARP": sharp}, SHARP_RANGE, SHARP_TAPS),
        _scan({"EMISSION": _COMB * (_COMB > COMB_FLOOR)}, EMISSION_RANGE),
        _scan({"EMITTER": templates.emitter[0]}, EMITTER_RANGE, EMITTER_TAPS, stride=1),
    ]


def _scan(
    named: dict[str, np.ndarray], span: tuple[int, int], taps: int | None = None, stride: int = 2
) -> Scan:
    start, stop = COARSE.column_of(span)
    values = np.column_stack(list(named.values())).astype(np.float32)
    columns = start + np.flatnonzero(values[start:stop].any(axis=1))
    if taps:
        columns = np.sort(columns[np.argsort(-np.abs(values[columns, 0]), kind="stable")[:taps]])
    return Scan(tuple(named), columns.astype(np.int32), values[columns], stride)


_COMB = line_comb(COARSE, GALAXY_LINES, sigma=1.0)
