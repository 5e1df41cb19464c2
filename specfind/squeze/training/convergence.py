"""Scores against the size of the training set (section 4 of the paper)."""

from dataclasses import replace
from typing import Any

import numpy as np

from specfind.core.constants import QUASAR_KINDS
from specfind.core.errors import InputError
from specfind.core.progress import Advance, unreported
from specfind.core.statistics import folds_of
from specfind.squeze.scoring import brief_scores
from specfind.squeze.training.examples import TrainingSet
from specfind.squeze.training.trainer import TrainingOptions, finds_of, fit_model

SIZES = 6  # each half the next
FEWEST_OF_A_KIND = 8


def convergence(
    data: TrainingSet, options: TrainingOptions, threads: int, progress: Advance = unreported
) -> list[dict[str, Any]]:
    """Train on nested subsets of two thirds of the spectra, and score each on the other third."""
    rng = np.random.default_rng(options.seed)
    held = folds_of(data.labels, 3, rng) == 0
    order = rng.permutation(np.flatnonzero(~held))
    is_quasar = np.isin(data.labels["KIND"], QUASAR_KINDS)
    steps = []
    for halvings in reversed(range(SIZES)):
        chosen = np.zeros(len(held), bool)
        chosen[order[: len(order) >> halvings]] = True
        quasars, others = int((chosen & is_quasar).sum()), int((chosen & ~is_quasar).sum())
        if min(quasars, others) >= FEWEST_OF_A_KIND:
            scaled = replace(options, augment=options.augment * (quasars + others) // len(held))
            model = fit_model(data, chosen, scaled, rng, threads, unreported)
            classifier = model.classifier
            test = data.examples(held, model.finder, classifier.inputs)
            prob = classifier.probabilities(classifier.votes(test.features, test.z_try), test.rows)
            scores = brief_scores(finds_of(test, prob, model.threshold))
            steps.append({"spectra": quasars + others, "quasars": quasars, **scores})
        progress(1 << (SIZES - 1 - halvings))
    if not steps:
        raise InputError(f"training needs {FEWEST_OF_A_KIND} quasars and as many other spectra")
    return steps
