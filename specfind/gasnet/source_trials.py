"""Trial redshifts for a second object, and what the network is told about each of its lines."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from specfind._ext.sources import FILTER_REACH, LINE_FEATURES, WINDOW_FEATURES, find_sources
from specfind.core import sky
from specfind.core.lines import BRIGHT_SKY_LINES, MINOR_GALAXY_LINES, O_II_DOUBLET, SOURCE_LINES
from specfind.core.spectra import Spectra
from specfind.gasnet.recipe import Features, Recipe, squeezed
from specfind.gasnet.residuals import GalaxyFit
from specfind.gasnet.templates import FINE, GALAXY_LINES, MAX_REDSHIFT, Templates, line_comb
from specfind.matching.rebinning import (
    Rebinner,
    bin_of,
    bin_position,
    bin_wave,
    lag_of,
    optical_bins,
    redshift_of,
)

NEAREST_GAP = 0.03  # in redshift; less than a candidate needs, so that neighbours are seen as such
LINE_WAVES = np.array(list(SOURCE_LINES.values()))
LINE_SHARES = np.array([1.3, 0.6, 0.8, 0.7, 1, 1], np.float32)  # as each is likely to be seen
SINGLE_SIGMA, DOUBLET_SIGMA = 1.1, 1.5  # pixels
OWN_LINE_SIGMA, MINOR_LINE_SIGMA = 4.5, 2.5
BRIGHT_SKY_PIXELS = 4
SKY_SIGMAS = (0.8, 3.0)  # pixels: an airglow line itself, and its wings at a low resolution
SKY_STEPS = 4  # in a pixel, since a residual is known by lying exactly on its line
FAINT_AIRGLOW = 5.0  # on the scale of core.sky; about the sky between the lines
MIDDLE_WAVE, HALF_RANGE = 6500.0, 1500  # Angstrom and pixels, which bring places near -1 to 1
LINE_BINS = bin_of(LINE_WAVES, FINE.step)
LINE_OFFSETS = bin_position(LINE_WAVES, FINE.step) - 0.5 - LINE_BINS  # from their pixels' centres

_taps = np.arange(FILTER_REACH + 1)  # from the centre outwards
HALF_SPLIT = float(np.diff(bin_position(O_II_DOUBLET, FINE.step))[0] / 2)  # pixels
PROFILES = np.array(
    [
        np.exp(-0.5 * (_taps / SINGLE_SIGMA) ** 2),
        sum(np.exp(-0.5 * ((_taps - side * HALF_SPLIT) / DOUBLET_SIGMA) ** 2) for side in (-1, 1)),
    ],
    np.float32,
)
OWN_LINES = line_comb(FINE, dict.fromkeys(GALAXY_LINES, 1.5), OWN_LINE_SIGMA).clip(max=1)
MINOR_LINES = line_comb(FINE, dict.fromkeys(MINOR_GALAXY_LINES, 1.5), MINOR_LINE_SIGMA).clip(max=1)

_KERNELS_OWN = (*WINDOW_FEATURES, *LINE_FEATURES)
_SKY_MAPS = ("AIRGLOW", "AIRGLOW_NEARBY", "TELLURIC")
ALL_LINE_FEATURES = (
    *(*_KERNELS_OWN, "BRIGHT_SKY", "PLACE", *(f"IS_{name}" for name in SOURCE_LINES)),
    *(*_SKY_MAPS, "MINOR_LINE", "REST_PLACE"),
)
TRIAL_FEATURES = (
    *("REDSHIFT", "GAP", "SCORE", "RIVAL_SCORE"),
    *("GALAXY_REDSHIFT", "NOISE", "CONTINUUM_SN", "FINE_EVIDENCE"),
)
_AT = {name: place for place, name in enumerate(ALL_LINE_FEATURES)}


@dataclass(frozen=True)
class SourceTrials:
    """A batch's trial redshifts for a source."""

    z: np.ndarray  # (spectra, trials), NaN where there is none
    features: Features  # TRIAL_FEATURES
    lines: np.ndarray  # (spectra, trials, lines, ALL_LINE_FEATURES)
    snr: np.ndarray  # (spectra, trials, lines)
    noise: np.ndarray  # (spectra,), the real scatter over the one that ivar gives
    galaxy: GalaxyFit

    def lines_of(self, trial: np.ndarray) -> Features:
        """The line features of one trial of each spectrum, each of shape (spectra, lines)."""
        chosen = np.arange(len(trial)), trial
        lines, first = self.lines[chosen], len(WINDOW_FEATURES)
        found = {name: lines[..., _AT[name]] for name in ALL_LINE_FEATURES[first:]}
        return found | {"SNR": self.snr[chosen]}

    def named_lines(self, names: tuple[str, ...]) -> np.ndarray:
        """`lines`, with only these features."""
        if names == ALL_LINE_FEATURES:
            return self.lines
        return self.lines.take([_AT[name] for name in names], axis=-1)


class SourceSearch:
    """Finds a source's trial redshifts, on one grid. The arguments are those of GalaxySearch."""

    def __init__(
        self,
        templates: Templates,
        recipe: Recipe,
        wave: np.ndarray,
        ignored: np.ndarray | None = None,
    ) -> None:
        self._basis, self._highest = templates.fine, min(recipe.max_source_redshift, MAX_REDSHIFT)
        self._in_front = (
            np.arange(recipe.source_trials + recipe.front_trials) >= recipe.source_trials
        )
        self.rebin = Rebinner(wave, ignored, FINE.step, guard=True)

    def find(
        self, spectra: Spectra, z_lens: np.ndarray, z_range: np.ndarray | None = None
    ) -> SourceTrials:
        """Search around galaxies at `z_lens`, (spectra,), or within `z_range`, (spectra, 2).

        The trials behind the galaxy come first, best first, and then those in front of it.
        """
        galaxy = GalaxyFit.of(self.rebin(spectra, spare_planes=2), self._basis, z_lens)
        binned, flat, count = galaxy.binned, galaxy.flat, len(spectra)
        if z_range is None:
            z_range = np.column_stack([z_lens + NEAREST_GAP, np.full(count, self._highest)])
        front = np.column_stack([np.zeros(count), z_lens - NEAREST_GAP])
        z_ranges = np.where(self._in_front[:, None], front[:, None], z_range[:, None])
        lag_ranges = 1 + lag_of(z_ranges.clip(0, self._highest), FINE.step).astype(np.int32)

        shape = z_ranges.shape[:2]
        lines = np.zeros((*shape, len(LINE_BINS), len(ALL_LINE_FEATURES)), np.float32)
        lags = np.full(shape, np.nan, np.float32)
        scores, noise = np.zeros(shape, np.float32), np.ones(count, np.float32)
        find_sources(
            flat.weighted_excess, flat.weight, binned.ivar, binned.first, binned.last,
            galaxy.starts, self._basis, galaxy.coefficients, OWN_LINES,
            PROFILES, LINE_BINS - binned.origin, LINE_SHARES, lag_ranges,
            lags, scores, lines, noise,
        )  # fmt: skip
        snr = lines[..., _AT["SNR"]].copy()
        weights = snr.clip(0.01, 5) ** 2
        z = redshift_of(lags - (weights * LINE_OFFSETS).sum(-1) / weights.sum(-1), FINE.step)
        _complete(lines, np.nan_to_num(lags), FINE.whole_lags(z_lens))

        rival = np.where(np.arange(shape[1]) == 0, scores[:, 1:2], scores[:, :1])
        per_spectrum = (z_lens, noise, flat.pixel_snr(FINE) / 3, galaxy.evidence / 100)
        columns = (z, z - z_lens[:, None], scores / 20, rival / 20)
        columns += tuple(values[:, None] for values in per_spectrum)
        features = dict(zip(TRIAL_FEATURES, columns, strict=True))
        return SourceTrials(z, features, lines, snr, noise, galaxy)


def _complete(lines: np.ndarray, lags: np.ndarray, galaxy_lags: np.ndarray) -> None:
    """Add what depends only on where each line lies, and squeeze the signal-to-noise."""
    for name in ("SNR", "OTHER_SNR"):
        lines[..., _AT[name]] = 2 * squeezed(lines[..., _AT[name]] / 4)
    bins = lags[..., None] + LINE_BINS.astype(np.float32)
    bright_sky = np.zeros(bins.shape, bool)
    for line in bin_of(BRIGHT_SKY_LINES, FINE.step).tolist():
        bright_sky |= np.abs(bins - line) <= BRIGHT_SKY_PIXELS
    lines[..., _AT["BRIGHT_SKY"]] = bright_sky
    middle = int(bin_of(MIDDLE_WAVE, FINE.step))
    lines[..., _AT["PLACE"]] = (bins - middle) / HALF_RANGE
    for line, name in enumerate(SOURCE_LINES):
        lines[:, :, line, _AT[f"IS_{name}"]] = 1
    steps = (SKY_STEPS * (bins - optical_bins(FINE.step)[0] + LINE_OFFSETS + 0.5)).astype(np.int32)
    for name, values in zip(_SKY_MAPS, _sky_maps(), strict=True):
        lines[..., _AT[name]] = values.take(steps, mode="clip")
    rest = np.rint(bins).astype(np.int32) - galaxy_lags[:, None, None]
    lines[..., _AT["MINOR_LINE"]] = MINOR_LINES.take(rest - FINE.origin, mode="clip")
    lines[..., _AT["REST_PLACE"]] = (rest - middle) / HALF_RANGE


@cache
def _sky_maps() -> np.ndarray:
    """_SKY_MAPS in SKY_STEPS to a pixel; the airglow as half the log of the sky over a dark one."""
    step, (waves, strengths) = FINE.step / SKY_STEPS, sky.sky_lines()
    bins = np.arange(*np.multiply(SKY_STEPS, optical_bins(FINE.step)))
    spikes = np.bincount(bin_of(waves, step) - bins[0], strengths, len(bins))
    taps = np.arange(-9 * SKY_STEPS, 9 * SKY_STEPS + 1) / SKY_STEPS
    glow = [np.convolve(spikes, np.exp(-0.5 * (taps / it) ** 2), "same") for it in SKY_SIGMAS]
    depth = sky.band_depth(bin_wave(bins, step), sky.OXYGEN_BANDS + sky.WATER_BANDS)
    return np.array([*np.log1p(np.divide(glow, FAINT_AIRGLOW)) / 2, np.sqrt(depth)], np.float32)
