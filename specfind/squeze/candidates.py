"""The CANDIDATES table: every trial redshift with its metrics, in upstream's layout."""

import numpy as np

from specfind.core.constants import QUASAR_KINDS, Kind
from specfind.core.readers import target_ids
from specfind.core.spectra import Spectra
from specfind.core.tables import blank_table, make_table, side_by_side
from specfind.core.threads import map_chunks
from specfind.squeze.classifier import CLASSES, Classifier
from specfind.squeze.labels import right_find, right_redshift
from specfind.squeze.model import Finder, gather_inputs
from specfind.squeze.selection import best_distinct, flags_of
from specfind.squeze.trials import Recipe, Trials


def candidates_of(
    spectra: Spectra,
    finder: Finder,
    classifier: Classifier | None,
    sky_mask: np.ndarray | None,
    threads: int,
) -> np.ndarray:
    """Make the table of every trial, in input order, with scores if there is a classifier.

    A spectrum without a trial gets one row, whose ASSUMED_LINE is `none`.
    """
    search = finder.on_grid(spectra.wave, sky_mask)

    def work(rows: slice) -> np.ndarray:
        return trial_table(search.find(spectra[rows]), spectra.ids[rows], finder, classifier)

    return np.concatenate(map_chunks(work, len(spectra), threads))


def trial_table(
    trials: Trials, ids: np.ndarray, finder: Finder, classifier: Classifier | None
) -> np.ndarray:
    """The CANDIDATES table of a batch's trials, given the batch's identifiers."""
    measured = make_table(**_measured(trials, finder), **_judged(trials, finder, classifier, ids))
    counts = np.bincount(trials.rows, minlength=len(ids))
    owners = np.repeat(np.arange(len(ids)), counts.clip(1))
    table = blank_table(len(owners), measured.dtype)
    table["ASSUMED_LINE"] = "none"
    table[counts[owners] > 0] = measured
    front = side_by_side(ids, make_table(SPECID=target_ids(ids)))[owners]
    return side_by_side(front, table, make_table(FLAGS=flags_of(trials)[owners].astype("i4")))


def with_truth(
    table: np.ndarray, kind: np.ndarray, z_true: np.ndarray, recipe: Recipe
) -> np.ndarray:
    """Add upstream's truth columns, given a label for each row."""
    z = table["Z_TRY"]
    waves = dict(zip(recipe.trial_lines, recipe.trial_waves, strict=True))
    peak = (1 + z) * np.array([waves.get(name, np.nan) for name in table["ASSUMED_LINE"]])
    is_line = np.zeros(len(table), bool)
    for line in recipe.lines:
        is_line |= right_redshift(peak / line.wave - 1, kind, z_true, recipe.paper)
    truth = make_table(
        CLASS_PERSON=np.where(kind == Kind.SKY, Kind.UNKNOWN, kind).astype(np.int64),
        Z_TRUE=z_true,
        DELTA_Z=z - z_true,
        CORRECT_REDSHIFT=right_redshift(z, kind, z_true, recipe.paper),
        IS_CORRECT=right_find(z, kind, z_true, recipe.paper),
        IS_LINE=is_line & np.isin(kind, QUASAR_KINDS),
    )
    return side_by_side(table, truth)


def _measured(trials: Trials, finder: Finder) -> dict[str, np.ndarray]:
    columns = dict(zip(finder.metric_names, trials.metrics.T.astype(np.float64), strict=True))
    significance = columns.pop("PEAK_SIGNIFICANCE")
    names = np.array([*finder.recipe.trial_lines, "none"])[trials.lines]
    return {
        **columns,
        "Z_TRY": trials.z_try,
        "PEAK_SIGNIFICANCE": significance,
        "ASSUMED_LINE": names,
    }


def _judged(
    trials: Trials, finder: Finder, classifier: Classifier | None, ids: np.ndarray
) -> dict[str, np.ndarray]:
    if classifier is None:
        return {}
    features = gather_inputs(classifier.inputs, finder.metric_names, trials, ids)
    votes = classifier.votes(features, trials.z_try)
    probabilities = classifier.probabilities(votes, trials.rows)
    best = best_distinct(trials.rows, trials.z, probabilities, len(ids), 1)
    columns = {}
    if not classifier.boosted:
        columns = {f"PROB_CLASS{code}": votes[:, index] for index, code in enumerate(CLASSES)}
        columns["CLASS_PREDICTED"] = np.array(CLASSES)[votes.argmax(axis=1)]
    return {**columns, "PROB": probabilities, "DUPLICATED": ~np.isin(np.arange(len(votes)), best)}
