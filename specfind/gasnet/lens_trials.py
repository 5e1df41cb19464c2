"""Trial redshifts for the foreground galaxy, and what the network is told about each."""

from dataclasses import dataclass, replace

import numpy as np

from specfind._ext.continuum import SUMMARY_NAMES
from specfind._ext.templates import scan_lags
from specfind.core.spectra import Spectra
from specfind.gasnet.templates import COARSE, GALAXY_LINES, Templates, line_comb
from specfind.matching.flattening import Flattened, flattened
from specfind.matching.frame import MEAN_AMOUNT, fit
from specfind.matching.rebinning import Binned, Rebinner, redshift_of
from specfind.matching.triage import triage

FEWEST_USABLE_BINS = 200  # 55,000 km/s
STRIDE = 2
SCANNED_LAGS = np.arange(0, COARSE.max_lag // (4 * STRIDE) * 4 * STRIDE, STRIDE, dtype=np.int32)
TRIALS_PER_SCAN = (4, 2, 2)  # old stars, young stars, emission lines
TRIALS = sum(TRIALS_PER_SCAN)
APART = 3  # steps of the scan
ABSORPTION_RANGE, EMISSION_RANGE = (3450.0, 6000.0), (3700.0, 6760.0)
# The continuum's shape, and the wings of H alpha and H beta that give away a quasar.
BANDS = (
    *((2400, 2600), (2700, 2900), (2950, 3300), (3300, 3650), (3750, 3920), (3920, 3985)),
    *((4000, 4250), (4450, 4780), (4820, 4850), (5050, 5600), (5600, 6400), (6490, 6535)),
    *((6552, 6595), (6605, 6650), (6780, 7600)),
)
BAND_COLUMNS = COARSE.column_of(BANDS).T
LINE_COLUMNS = COARSE.column_of([3728.48, 4862.68, 4960.3, 5008.24, 6564.61, 6585.3, 6718.3])


@dataclass(frozen=True)
class LensTrials:
    flags: np.ndarray  # per spectrum
    searched: np.ndarray
    snr: np.ndarray
    lags: np.ndarray  # (spectra, TRIALS)
    features: np.ndarray  # (spectra, TRIALS, features)
    flat: Flattened


class LensSearch:
    """For one wavelength grid."""

    def __init__(self, templates: Templates, wave: np.ndarray) -> None:
        self._templates, self._rebin = templates, Rebinner(wave)
        mean, change = MEAN_AMOUNT * templates.absorption[0], templates.absorption[1]
        calcium = COARSE.column_of(3934.8)
        older = change * -np.sign(change[calcium])
        emission = line_comb(COARSE, GALAXY_LINES, sigma=1.0)
        self._scans = []
        for template, span in (
            (mean + 0.4 * older, ABSORPTION_RANGE),
            (mean - 1.5 * older, ABSORPTION_RANGE),
            (emission, EMISSION_RANGE),
        ):
            start, stop = COARSE.column_of(span)
            self._scans.append(
                (np.pad(template[start:stop], (start, COARSE.size - stop)), start, stop)
            )

    def find(self, spectra: Spectra) -> LensTrials:
        binned = self._rebin(spectra)
        flags, searched = triage(spectra.flags, binned, FEWEST_USABLE_BINS)
        flat = flattened(binned, COARSE)
        clipped = without_emission(flat)
        scores = np.empty((len(self._scans), len(spectra), len(SCANNED_LAGS)), np.float32)
        for scan, out, source in zip(self._scans, scores, (clipped, clipped, flat), strict=True):
            scan_lags(source.batch, *scan, SCANNED_LAGS, out)
        lags = np.hstack([_best_lags(*pair) for pair in zip(scores, TRIALS_PER_SCAN, strict=True)])

        every = np.arange(len(spectra), dtype=np.int32)
        rows, shape = np.repeat(every, TRIALS), (len(spectra), TRIALS, -1 if len(spectra) else 7)
        absorption = fit(clipped.batch, rows, lags.ravel(), self._templates.absorption).reshape(
            shape
        )
        galaxy = fit(flat.batch, rows, lags.ravel(), self._templates.galaxy).reshape(shape)
        star = fit(clipped.batch, every, 0 * every, self._templates.star)[:, :1]
        nearby = (lags[..., None] + (0, 1)) // STRIDE
        matches = scores[:, every[:, None, None], nearby.clip(max=len(SCANNED_LAGS) - 1)].max(
            axis=-1
        )
        power = np.abs(flat.summary[:, SUMMARY_NAMES.index("POWER_1"), None]) + 20
        per_trial = [4 * redshift_of(lags), 20 / (lags + 5), *matches]
        for evidence in (absorption[..., 0], galaxy[..., 0], matches[0], matches[2]):
            best = evidence.argmax(axis=1)[:, None]
            lead = evidence - np.take_along_axis(evidence, best, axis=1)
            per_trial += [lead, (lags - np.take_along_axis(lags, best, axis=1)) / 20]
        per_trial += [4 * galaxy[..., 0] / power, absorption[..., 0] - star]
        per_spectrum = np.hstack(
            [
                flat.summary,
                4 * flat.summary[:, SUMMARY_NAMES.index("POWER_3") :][:, :2] / power,
                star,
                4 * star / power,
                binned.used_bins[:, None] / 500,
            ]
        )
        features = np.concatenate(
            [
                np.stack(per_trial, axis=-1),
                absorption,
                galaxy,
                _line_pulls(flat, lags),
                _band_levels(binned, flat.offset, lags),
                np.broadcast_to(
                    per_spectrum[:, None], (len(spectra), TRIALS, per_spectrum.shape[1])
                ),
            ],
            axis=-1,
            dtype=np.float32,
        )
        features[~np.isfinite(features)] = 0
        features[:] = np.arcsinh(features) / 2
        return LensTrials(flags, searched, flat.pixel_snr(COARSE), lags, features, flat)

    def refine(self, trials: LensTrials, lags: np.ndarray) -> np.ndarray:
        """The redshift of the best fit within two bins of each spectrum's lag."""
        every = np.arange(len(lags), dtype=np.int32)
        around = lags.clip(1, COARSE.max_lag - 1)[:, None] + np.arange(-2, 3, dtype=np.int32)
        evidence = fit(
            trials.flat.batch, np.repeat(every, 5), around.ravel(), self._templates.galaxy
        )
        return redshift_of(around[:, 0] + _vertex(evidence[:, 0].reshape(-1, 5), None))


def without_emission(flat: Flattened) -> Flattened:
    """So that a bright source's lines cannot decide the redshift of the galaxy before it."""
    ceiling = np.float32(0.12) * flat.weight + np.float32(1.5) * np.sqrt(flat.weight)
    return replace(flat, weighted_excess=np.minimum(flat.weighted_excess, ceiling))


def _vertex(scores: np.ndarray, top: np.ndarray | None) -> np.ndarray:
    """Where in each row a parabola through the highest point, or through `top`, peaks."""
    top = (scores.argmax(axis=1) if top is None else top).clip(1, scores.shape[1] - 2)
    before, here, after = np.take_along_axis(scores, top[:, None] + (-1, 0, 1), axis=1).T
    curvature = (2 * here - before - after).clip(1e-6)
    return top + np.nan_to_num((after - before) / (2 * curvature)).clip(-1, 1)


def _best_lags(scores: np.ndarray, count: int) -> np.ndarray:
    left, lags = scores.copy(), np.empty((len(scores), count), np.int32)
    for rank in range(count):
        top = left.argmax(axis=1)
        lags[:, rank] = np.round(STRIDE * _vertex(scores, top))
        around = (top[:, None] + np.arange(-APART, APART + 1)).clip(0, scores.shape[1] - 1)
        np.put_along_axis(left, around, -np.inf, axis=1)
    return lags


def _columns(rest_columns: np.ndarray, offset: int, lags: np.ndarray, width: int) -> np.ndarray:
    """Indices into a flattened (spectra, width) array, kept inside each spectrum's row."""
    columns = (rest_columns - offset + lags[..., None]).clip(0, width - 1)
    return columns + width * np.arange(len(lags))[:, None, None]


def _line_pulls(flat: Flattened, lags: np.ndarray) -> np.ndarray:
    at = _columns(LINE_COLUMNS, flat.offset, lags, flat.weight.shape[1])
    inside = LINE_COLUMNS - flat.offset + lags[..., None] >= 0
    return inside * flat.weighted_excess.take(at) / np.sqrt(flat.weight.take(at) + np.float32(1e-9))


def _band_levels(binned: Binned, offset: int, lags: np.ndarray) -> np.ndarray:
    """Each band's flux over the spectrum's; a band with little data stays near 0."""
    rows, width = binned.flux.shape
    fluxes, weights = np.zeros((2, rows, width + 1), np.float32)
    np.cumsum(binned.flux * binned.ivar, axis=1, out=fluxes[:, 1:])
    np.cumsum(binned.ivar, axis=1, out=weights[:, 1:])
    starts, stops = (_columns(ends, offset, lags, width + 1) for ends in BAND_COLUMNS)
    flux, weight = (sums.take(stops) - sums.take(starts) for sums in (fluxes, weights))
    mean = (fluxes[:, -1] / weights[:, -1].clip(1e-30))[:, None, None]
    scale = np.hypot(mean, np.float32(0.3))
    return 4 * (flux - mean * weight) * scale / (weight * scale * scale + 4)
