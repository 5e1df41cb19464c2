"""Trial redshifts for a source behind the galaxy, and what the network is told about each."""

from dataclasses import dataclass

import numpy as np

from specfind._ext.sources import FILTER_TAPS, LINE_FEATURES, WINDOW_FEATURES, find_sources
from specfind.core.lines import BRIGHT_SKY_LINES, O_II_DOUBLET, SOURCE_LINES
from specfind.core.spectra import Spectra
from specfind.gasnet.templates import FINE, GALAXY_LINES, Templates, line_comb
from specfind.matching.flattening import flattened
from specfind.matching.frame import fit
from specfind.matching.rebinning import Binned, Rebinner, bin_of, bin_position, lag_of, redshift_of

TRIALS = 7
NEAREST_GAP = 0.03  # in redshift; less than a candidate needs, so that neighbours are seen as such
MAX_SOURCE_REDSHIFT = 1.6
LINE_WAVES = np.array(list(SOURCE_LINES.values()))
LINE_SHARES = np.array([1.3, 0.6, 0.8, 0.7, 1, 1], np.float32)
SINGLE_SIGMA, DOUBLET_SIGMA = 1.1, 1.5  # pixels
OWN_LINE_SIGMA = 4.5
BRIGHT_SKY_PIXELS = 4
LINE_BINS = bin_of(LINE_WAVES, FINE.step)
LINE_OFFSETS = bin_position(LINE_WAVES, FINE.step) - 0.5 - LINE_BINS  # from their pixels' centres

_taps = np.arange(FILTER_TAPS) - FILTER_TAPS // 2
_half_split = np.diff(bin_position(O_II_DOUBLET, FINE.step)) / 2
PROFILES = np.array(
    [
        np.exp(-0.5 * (_taps / SINGLE_SIGMA) ** 2),
        sum(np.exp(-0.5 * ((_taps - side * _half_split) / DOUBLET_SIGMA) ** 2) for side in (-1, 1)),
    ],
    np.float32,
)
OWN_LINES = line_comb(FINE, dict.fromkeys(GALAXY_LINES, 1.5), OWN_LINE_SIGMA).clip(max=1)


@dataclass(frozen=True)
class SourceTrials:
    z: np.ndarray  # (spectra, TRIALS), NaN where there is none
    measures: dict[str, np.ndarray]  # by LINE_FEATURES, and BRIGHT_SKY; (spectra, TRIALS, lines)
    lines: np.ndarray  # (spectra, TRIALS, lines, features), for the network
    features: np.ndarray  # (spectra, TRIALS, features), for the network


class SourceSearch:
    """For one wavelength grid."""

    def __init__(self, templates: Templates, wave: np.ndarray) -> None:
        self._basis, self.rebin = templates.fine, Rebinner(wave, step=FINE.step)

    def find(
        self, spectra: Spectra, z_lens: np.ndarray, z_range: np.ndarray | None = None
    ) -> SourceTrials:
        """`z_range`, (spectra, 2), replaces the whole range behind the galaxy."""
        binned: Binned = self.rebin(spectra)
        flat, lens_lags, count = flattened(binned, FINE), FINE.whole_lags(z_lens), len(spectra)
        fits = fit(flat.batch, np.arange(count, dtype=np.int32), lens_lags, self._basis)
        if z_range is None:
            z_range = np.column_stack([z_lens + NEAREST_GAP, np.full(count, MAX_SOURCE_REDSHIFT)])
        lag_ranges = 1 + lag_of(z_range.clip(0, MAX_SOURCE_REDSHIFT), FINE.step).astype(np.int32)

        measured = WINDOW_FEATURES + len(LINE_FEATURES)
        lines = np.zeros((count, TRIALS, len(LINE_BINS), measured + 2 + len(LINE_BINS)), np.float32)
        lags = np.full((count, TRIALS), np.nan, np.float32)
        scores, noise = np.zeros((count, TRIALS), np.float32), np.ones(count, np.float32)
        find_sources(
            flat.weighted_excess, flat.weight, binned.ivar, binned.first, binned.last,
            flat.offset - lens_lags, self._basis, np.ascontiguousarray(fits[:, 1:]), OWN_LINES,
            PROFILES, LINE_BINS - binned.origin, LINE_SHARES, lag_ranges,
            lags, scores, lines, noise,
        )  # fmt: skip
        bins = np.nan_to_num(lags)[..., None] + LINE_BINS.astype(np.float32)
        distance = np.abs(bins[..., None] - bin_of(BRIGHT_SKY_LINES, FINE.step).astype(np.float32))
        measures = dict(
            zip(
                LINE_FEATURES,
                lines[..., WINDOW_FEATURES:measured].copy().transpose(3, 0, 1, 2),
                strict=True,
            )
        )
        weights = measures["SNR"].clip(0.01, 5) ** 2
        z = redshift_of(lags - (weights * LINE_OFFSETS).sum(-1) / weights.sum(-1), FINE.step)
        measures["BRIGHT_SKY"] = (distance <= BRIGHT_SKY_PIXELS).any(axis=-1)
        snr_columns = np.s_[..., WINDOW_FEATURES : WINDOW_FEATURES + 2]
        lines[snr_columns] = 2 * np.arcsinh(lines[snr_columns] / 4)
        lines[..., measured] = measures["BRIGHT_SKY"]
        lines[..., measured + 1] = (bins - bin_of(6500.0, FINE.step)) / 1500
        lines[..., measured + 2 :] = np.eye(len(LINE_BINS))

        rival = np.where(np.arange(TRIALS) == 0, scores[:, 1:2], scores[:, :1])
        per_spectrum = (z_lens, noise, np.nan_to_num(flat.pixel_snr(FINE)) / 3, fits[:, 0] / 100)
        columns = [np.nan_to_num(z), np.nan_to_num(z - z_lens[:, None]), scores / 20, rival / 20]
        columns += [np.broadcast_to(values[:, None], z.shape) for values in per_spectrum]
        return SourceTrials(z, measures, lines, np.arcsinh(np.stack(columns, -1, dtype=np.float32)))
