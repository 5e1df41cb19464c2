"""The three predictions, and the paper's selection of candidates from them."""

import numpy as np

from specfind.core.constants import LENS_GAP
from specfind.core.flags import Flag
from specfind.core.readers import arm_joins
from specfind.core.spectra import Bands, Spectra
from specfind.core.tables import blank_table, names_of
from specfind.gasnet.columns import RESULT
from specfind.gasnet.lens_trials import LensSearch
from specfind.gasnet.model import Model
from specfind.gasnet.source_trials import LINE_WAVES, SourceSearch, SourceTrials
from specfind.gasnet.templates import FINE, MAX_LENS_REDSHIFT
from specfind.matching.rebinning import Binned, bin_of

THRESHOLD = 0.95
MIN_LINE_SNR = 1.0
GALAXY_THRESHOLD = 0.2
SAME_LAG = 2  # bins within which two trials for the galaxy agree
LINE_SEEN = 3.0  # signal-to-noise
SKY_DIP = 0.15  # the fall in 1 / sigma at a line that marks a sky line
PAPER_START, PAPER_PIXELS = 3700.0, 3956
PAPER_REACH = 0.02  # in dz / (1 + z), how far from L2's answer its lines are looked for


class LensFinder:
    """A model, on one wavelength grid."""

    def __init__(self, model: Model, wave: np.ndarray, threshold: float = THRESHOLD) -> None:
        self._model, self._threshold = model, threshold
        self._lenses = LensSearch(model.templates, wave)
        self._sources = SourceSearch(model.templates, wave)

    def __call__(self, spectra: Spectra) -> np.ndarray:
        result = blank_table(len(spectra), RESULT)
        result["N_LINES"] = 0
        searched = self._find_galaxies(spectra, result)
        galaxy = searched & (result["P_GALAXY"] > GALAXY_THRESHOLD)
        result["FLAGS"] |= Flag.NOT_GALAXY * (searched & ~galaxy)
        result["P_LENS"][searched] = 0
        rows = np.flatnonzero(galaxy)
        found = result[rows]
        self._find_sources(spectra if galaxy.all() else spectra[rows], found)
        result[rows] = found
        return result

    def _find_galaxies(self, spectra: Spectra, result: np.ndarray) -> np.ndarray:
        trials = self._lenses.find(spectra)
        shares = choice_probabilities(self._model.networks["galaxy"](trials.features))
        agree = np.abs(trials.lags[:, :, None] - trials.lags[:, None]) <= SAME_LAG
        best = np.arange(len(spectra)), shares.argmax(axis=1)
        probability = (agree[best] * shares).sum(axis=1).clip(max=1)
        z = self._lenses.refine(trials, trials.lags[best])
        if self._model.architecture == "paper":
            z = self._model.networks["l3"](paper_input(self._sources.rebin(spectra)))[:, 0]
        given, z_given, is_galaxy = _given(spectra.ids)
        result["Z_LENS"] = np.where(trials.searched, np.where(given, z_given, z), np.nan)
        result["P_GALAXY"] = np.where(
            trials.searched, np.where(given, is_galaxy, probability), np.nan
        )
        result["SNR"], result["FLAGS"] = trials.snr, trials.flags
        return trials.searched

    def _find_sources(self, spectra: Spectra, result: np.ndarray) -> None:
        networks, z_lens = self._model.networks, np.nan_to_num(result["Z_LENS"])
        if self._model.architecture == "paper":
            flux = paper_input(self._sources.rebin(spectra))
            probability, z = (np.nan_to_num(networks[name](flux)) for name in ("l1", "l2"))
            reach = PAPER_REACH * (1 + z) * (-1, 1)
            trials = self._sources.find(spectra, z_lens.clip(0, MAX_LENS_REDSHIFT), z + reach)
            best, probability = np.zeros(len(spectra), int), probability[:, 0]
        else:
            trials = self._sources.find(spectra, z_lens)
            log_odds = networks["source"](trials.features, trials.lines) + self._model.bias
            shares = choice_probabilities(np.where(np.isnan(trials.z), -np.inf, log_odds))
            best, probability = shares.argmax(axis=1), shares.max(axis=1)
        result["P_LENS"] = probability
        self._describe(trials, best, result, arm_joins(spectra))

    def _describe(
        self, trials: SourceTrials, best: np.ndarray, result: np.ndarray, joins: Bands
    ) -> None:
        chosen = np.arange(len(best)), best
        line = {name: values[chosen] for name, values in trials.measures.items()}
        z = result["Z_SOURCE"] = trials.z[chosen]
        covered = (line["COVERED"] > 0) & (line["SKY"] < 1)
        snr, wave = np.where(covered, line["SNR"], 0), (1 + z[:, None]) * LINE_WAVES
        result["LINE_WAVE"], result["LINE_SNR"] = wave, np.where(covered, snr, np.nan)
        result["SNR_LINES"] = np.where(
            np.isnan(z), np.nan, snr.sum(axis=1) / covered.sum(axis=1).clip(1)
        )
        seen = snr >= LINE_SEEN
        result["N_LINES"] = seen.sum(axis=1)
        likely = result["P_LENS"] > self._threshold
        result["IS_CANDIDATE"] = (
            likely & (z > result["Z_LENS"] + LENS_GAP) & (result["SNR_LINES"] > MIN_LINE_SNR)
        )
        at_join = np.any([(wave > low) & (wave < high) for low, high in joins], axis=0)
        relied_on = seen | (snr == snr.max(axis=1, keepdims=True))
        cautions = Flag.ONE_LINE * (result["N_LINES"] < 2)
        for flag, doubtful in (
            (Flag.SKY_LINE, line["BRIGHT_SKY"] | (line["SKY"] > SKY_DIP)),
            (Flag.GALAXY_LINE, line["OWN_LINE"] > 0.5),
            (Flag.EDGE, (line["COVERED"] < 0.8) | at_join),
        ):
            cautions |= flag * (doubtful & relied_on).any(axis=1)
        result["FLAGS"] |= np.where(np.isnan(z), Flag.NO_CANDIDATE, cautions * likely)


def choice_probabilities(log_odds: np.ndarray) -> np.ndarray:
    """Each trial's, when at most one of a row is right."""
    odds = np.exp(log_odds.astype(np.float64).clip(max=80))
    return odds / (1 + odds.sum(axis=1, keepdims=True))


def paper_input(binned: Binned) -> np.ndarray:
    """Raw flux on the paper's grid, in the caller's unit; 0 where there is no data."""
    flux = binned.on_bins(bin_of(PAPER_START, FINE.step) + np.arange(PAPER_PIXELS))[0]
    flux = flux * binned.noise[:, None]
    return np.ascontiguousarray(flux.clip(-1e4, 1e4), np.float32)


def _given(ids: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where a pipeline's own answer is among the identifiers: its redshift, and if a galaxy's."""
    z = ids["Z_GIVEN"] if "Z_GIVEN" in names_of(ids) else np.full(len(ids), np.nan)
    is_galaxy = (z > -0.01) & (z <= MAX_LENS_REDSHIFT)
    if "CLASS_GIVEN" in names_of(ids):
        is_galaxy &= np.strings.upper(np.strings.strip(ids["CLASS_GIVEN"].astype(str))) == "GALAXY"
    return np.isfinite(z), z, is_galaxy
