"""Step 3: from a batch's trials to a row per spectrum."""

import numpy as np

from specfind.core.columns import dtype_of
from specfind.core.constants import RIGHT_VELOCITY, SPEED_OF_LIGHT
from specfind.core.flags import NOT_SEARCHED, Flag
from specfind.core.readers import arm_joins
from specfind.core.spectra import Spectra
from specfind.core.tables import blank_table
from specfind.squeze.columns import ALTERNATIVES, model_columns
from specfind.squeze.model import Model, Search, gather_inputs
from specfind.squeze.refinement import THICK_FOREST_REDSHIFT
from specfind.squeze.trials import Trials

LIKELY_BAL = 0.8
WORTH_A_SCAN = 0.02  # the PROB from which an absorbed quasar gets the slower refinement


def classify(
    model: Model, search: Search, spectra: Spectra, threshold: float, trials: Trials | None = None
) -> np.ndarray:
    """Search the spectra and judge their trials. Returns the SQUEZE table, a row for each.

    trials: what `search.find` gave, if the spectra have been searched already.
    """
    classifier = model.classifier
    trials = trials or search.find(spectra, complete=classifier.screen is None)

    def inputs(chosen: np.ndarray | slice) -> np.ndarray:
        names = model.finder.metric_names
        return gather_inputs(classifier.inputs, names, trials, spectra.ids)[chosen]

    def completed(chosen: np.ndarray) -> np.ndarray:
        search.complete(trials, chosen)
        return inputs(chosen)

    votes = classifier.votes(inputs(slice(None)), trials.z_try, completed)
    probabilities = classifier.probabilities(votes, trials.rows)
    ranked = best_distinct(trials.rows, trials.z, probabilities, len(spectra), 1 + ALTERNATIVES)
    found = ranked[:, 0] >= 0
    best = ranked[found, 0]
    if classifier.screen:  # a spectrum's best trial is described even if the screen stopped it
        search.complete(trials, best[~trials.completed[best]])
    bal = classifier.bal_probabilities(inputs(best), votes[best])
    absorbed = (bal > LIKELY_BAL) | (trials.z[best] > THICK_FOREST_REDSHIFT)
    absorbed &= probabilities[best] > WORTH_A_SCAN
    z, error, refinement_flags = search.refine(trials, best, absorbed)

    result = blank_table(len(spectra), dtype_of(model_columns(model.finder.recipe)))
    result["PROB"][found] = probabilities[best]
    result["IS_QSO"] = result["PROB"] > threshold
    result["Z"][found] = z
    result["ZERR"][found] = (1 + z) * error / SPEED_OF_LIGHT
    result["Z_TRY"][found] = trials.z_try[best]
    result["ASSUMED_LINE"] = "none"
    result["ASSUMED_LINE"][found] = np.array(model.finder.recipe.trial_lines)[trials.lines[best]]
    result["PROB_BAL"][found] = bal
    result["Z_ALT"] = np.append(trials.z, np.nan)[ranked[:, 1:]]
    result["PROB_ALT"] = np.append(probabilities, np.nan)[ranked[:, 1:]]
    result["SNR"] = trials.snr
    result["FLAGS"] = flags_of(trials)
    result["FLAGS"][found] |= refinement_flags
    finds = result["IS_QSO"]
    result["FLAGS"][finds] |= search.cautions(trials, ranked[finds, 0], arm_joins(spectra))
    for name in model.catalogue_columns:
        result["FLAGS"] |= Flag.NO_CATALOGUE * np.isnan(spectra.ids[name])
    result["PROB"][result["FLAGS"] & Flag.NO_CANDIDATE != 0] = 0
    return result


def flags_of(trials: Trials) -> np.ndarray:
    """Each spectrum's flags, with NO_CANDIDATE if it was searched and has no trial."""
    empty = np.bincount(trials.rows, minlength=len(trials.flags)) == 0
    return trials.flags | Flag.NO_CANDIDATE * (empty & (trials.flags & NOT_SEARCHED == 0))


def best_distinct(
    rows: np.ndarray, z: np.ndarray, scores: np.ndarray, spectra: int, count: int
) -> np.ndarray:
    """Each spectrum's best trials that differ in redshift, (spectra, count); then -1."""
    starts = np.searchsorted(rows, np.arange(spectra))
    places = np.arange(len(rows)) - starts[rows]
    left = np.full((spectra, places.max(initial=0) + 1), -np.inf)
    velocity = np.zeros(left.shape)
    left[rows, places], velocity[rows, places] = scores, SPEED_OF_LIGHT * np.log1p(z)
    ranked = np.empty((spectra, count), np.intp)
    every = np.arange(spectra)
    for rank in range(count):
        best = left.argmax(axis=1)
        ranked[:, rank] = np.where(left[every, best] > -np.inf, starts + best, -1)
        left[np.abs(velocity - velocity[every, best, None]) < RIGHT_VELOCITY] = -np.inf
    return ranked
