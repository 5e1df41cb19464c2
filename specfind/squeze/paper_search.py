"""Step 1 exactly as upstream SQUEzE defines it: each spectrum on its own pixels, unweighted."""

import numpy as np

from specfind.core.constants import SDSS_STEP
from specfind.core.flags import Flag
from specfind.core.spectra import Bands, Spectra
from specfind.matching.sky_mask import sky_pixels
from specfind.matching.triage import triage_counts
from specfind.squeze.lines import metric_names
from specfind.squeze.metrics import LineMeter
from specfind.squeze.peaks import PeakFinder, full_width
from specfind.squeze.trials import Recipe, Refined, Trials

FEWEST_USABLE_PIXELS = 64


class PaperSearch:
    """The search for one wavelength grid."""

    def __init__(self, recipe: Recipe, wave: np.ndarray, sky_mask: np.ndarray | None) -> None:
        self._recipe = recipe
        self._wave = wave.astype(np.float32).astype(np.float64)
        self._sky = sky_pixels(self._wave, sky_mask)
        steps = np.round(np.gradient(np.log10(wave)) / SDSS_STEP * 32).clip(1) / 32
        self._snr_scale = (steps**-0.5).astype(np.float32)
        self._find_peaks = PeakFinder([recipe.paper_width], recipe.paper_significance, False)
        self._measure = LineMeter(self._wave, recipe.lines, weighted=False)

    @staticmethod
    def metric_names(recipe: Recipe) -> list[str]:
        """The names of the columns of `Trials.metrics`."""
        return [*metric_names(recipe.lines), "PEAK_SIGNIFICANCE"]

    def find(self, spectra: Spectra, complete: bool = True) -> Trials:
        """Find each spectrum's trial redshifts, and measure them, always completely."""
        flux, ivar, flags, searched = self._cleaned(spectra)
        first, last = spectra.first, np.where(searched, spectra.last, spectra.first - 1)
        most_peaks = int(len(self._wave) / self._recipe.paper_width) + 1
        pixels, significances = self._find_peaks(flux, flux, ivar, first, last, most_peaks)
        rows, _, ranks = np.nonzero(pixels >= 0)
        by_wavelength = np.lexsort((pixels[rows, 0, ranks], rows))
        rows, ranks = rows[by_wavelength], ranks[by_wavelength]

        z_try = self._wave[pixels[rows, 0, ranks], None] / self._recipe.trial_waves - 1
        peaks, lines = np.nonzero(z_try >= 0)
        z_try, rows, ranks = z_try[peaks, lines], rows[peaks].astype(np.int32), ranks[peaks]
        metrics = np.empty((len(rows), len(self.metric_names(self._recipe))), np.float32)
        self._measure(flux, ivar, first, last, rows, z_try, metrics)
        metrics[:, -1] = significances[rows, 0, ranks]
        snr, completed = self._snr(flux, ivar, searched), np.ones(len(rows), bool)
        return Trials(flags, snr, rows, z_try, z_try, lines, metrics, completed)

    def complete(self, trials: Trials, chosen: np.ndarray | slice) -> None:
        """Nothing is left to measure."""

    def refine(self, trials: Trials, chosen: np.ndarray, absorbed: np.ndarray) -> Refined:
        """The paper stops at the trial redshift."""
        unknown = np.full(len(chosen), np.nan)
        return Refined(trials.z[chosen], unknown, np.full(len(chosen), Flag.UNREFINED))

    def cautions(self, trials: Trials, chosen: np.ndarray, joins: Bands) -> np.ndarray:
        """The paper has none."""
        return np.zeros(len(chosen), np.int32)

    def _snr(self, flux: np.ndarray, ivar: np.ndarray, searched: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore", invalid="ignore"):
            # Unlike sum, cumsum adds in order, so that padding changes no bit.
            sums = np.cumsum(flux * np.sqrt(ivar) * self._snr_scale, axis=1)[:, -1]
        return np.where(searched, sums / np.count_nonzero(ivar, axis=1).clip(1), np.nan)

    def _cleaned(self, spectra: Spectra) -> tuple[np.ndarray, ...]:
        with np.errstate(over="ignore"):
            flux, ivar = spectra.flux.astype(np.float32), spectra.ivar.astype(np.float32)
        pixel = np.arange(len(self._wave), dtype=np.int32)
        ivar[(pixel < spectra.first[:, None]) | (pixel > spectra.last[:, None])] = 0
        finite = np.isfinite(flux)
        corrupt = (ivar != 0) & ~(finite & (ivar > 0) & (ivar < np.inf))
        flux[~finite] = 0
        ivar[corrupt if self._sky is None else corrupt | self._sky] = 0
        usable = np.count_nonzero(ivar, axis=1)
        too_short = spectra.last - spectra.first < 2 * full_width(self._recipe.paper_width) - 1
        usable = np.where(too_short, usable.clip(max=1), usable)
        return (
            flux,
            ivar,
            *triage_counts(spectra.flags, usable, FEWEST_USABLE_PIXELS, corrupt.any(axis=1)),
        )
