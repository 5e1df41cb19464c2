"""Training a model, and checking it on spectra that it has not seen."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from itertools import chain, islice
from typing import Any

import numpy as np
from scipy.optimize import minimize

from specfind.core.constants import QUASAR_KINDS, Kind
from specfind.core.errors import ConfigError, InputError
from specfind.core.progress import Advance, unreported
from specfind.core.statistics import folds_of
from specfind.squeze.classifier import (
    PAPER_SPLIT,
    PAPER_THRESHOLD,
    SCREENED_LOG_ODDS,
    Classifier,
    calibrated,
)
from specfind.squeze.forest import Forest
from specfind.squeze.labels import paper_classes
from specfind.squeze.model import Finder, Model
from specfind.squeze.scoring import Finds, brief_scores
from specfind.squeze.selection import best_distinct
from specfind.squeze.training import fitting
from specfind.squeze.training.examples import AUGMENT_BATCH, Examples, LabelledSpectra, TrainingSet

CALIBRATED_THRESHOLD = 0.5  # more likely right than wrong
FOLD_SHARE = 0.1  # of the varied spectra; the folds' models only have to be like the final one
BOOSTED_TREES, PAPER_TREES, BAL_TREES = 500, 1000, 100
VARIED_PER_SPECTRUM, MOST_VARIED = 150, 500_000
FOLDS = 4
SCREEN_TREES = 40
FEWEST_FOR_SCREEN, MOST_FOR_SCREEN = 20_000, 50_000  # varied spectra; it uses up a fifth of them
FEWEST_LABELLED = 20  # quasars, and as many other spectra; fewer give a useless model


@dataclass(frozen=True)
class TrainingOptions:
    """The choices of `specfind train squeze`."""

    boosted: bool  # or else random forests of the seven classes
    split_z: float | None
    trees: int
    augment: int  # how many varied spectra to make
    folds: int  # of the cross-validation that calibrates PROB; 0 for none
    extra_columns: tuple[str, ...] = ()
    seed: int = 0

    def __post_init__(self) -> None:
        if self.folds == 1:
            raise ConfigError("folds must be 0, or at least 2")

    @classmethod
    def chosen(
        cls,
        data: TrainingSet,
        extra_columns: tuple[str, ...],
        *,
        paper: bool,
        classifier: str | None,
        split: float | str | None,
        trees: int | None,
        augment: int | None,
        folds: int | None,
        seed: int,
    ) -> TrainingOptions:
        """With each None replaced by its default, or by the paper's choice."""
        # Catalogue values belong to the real spectrum, and candidates have no pixels to vary.
        can_vary = isinstance(data, LabelledSpectra) and not (paper or extra_columns)
        if augment and not can_vary:
            raise ConfigError(
                "--augment needs spectra, and cannot go with --paper or --extra-columns"
            )
        if augment is None:
            augment = min(MOST_VARIED, VARIED_PER_SPECTRUM * len(data.labels)) if can_vary else 0
        boosted = classifier == "boosted" if classifier else not paper
        if split is None and paper:
            split = PAPER_SPLIT
        return cls(
            boosted=boosted,
            split_z=split if isinstance(split, float) else None,
            trees=trees or (BOOSTED_TREES if boosted else PAPER_TREES),
            augment=augment,
            folds=(0 if paper else FOLDS) if folds is None else folds,
            extra_columns=extra_columns,
            seed=seed,
        )

    @property
    def steps(self) -> int:
        """What `train` reports to its progress bar in all."""
        return _steps(self.augment) + self.folds * _steps(int(FOLD_SHARE * self.augment))


def train(
    data: TrainingSet, options: TrainingOptions, threads: int, progress: Advance = unreported
) -> Model:
    """Fit a model to all the data, and calibrate it by cross-validation."""
    quasars = int(np.isin(data.labels["KIND"], QUASAR_KINDS).sum())
    if min(quasars, len(data.labels) - quasars) < FEWEST_LABELLED:
        raise InputError(
            f"too few labelled spectra: training needs {FEWEST_LABELLED} quasars and as many "
            f"others, not {quasars} and {len(data.labels) - quasars}"
        )
    rng = np.random.default_rng(options.seed)
    card: dict[str, Any] = {
        "spectra": {
            kind.name.lower(): int((data.labels["KIND"] == kind).sum()) for kind in Kind if kind
        },
        "options": asdict(options),
    }
    calibration = None
    if options.folds:
        calibration, card["cross_validation"] = _cross_validate(
            data, options, rng, threads, progress
        )
    model = fit_model(data, np.ones(len(data.labels), bool), options, rng, threads, progress)
    if calibration:
        classifier = replace(model.classifier, calibration=calibration)
        model = replace(model, classifier=classifier, threshold=CALIBRATED_THRESHOLD)
    return replace(model, card=card)


def fit_model(
    data: TrainingSet,
    chosen: np.ndarray,
    options: TrainingOptions,
    rng: np.random.Generator,
    threads: int,
    progress: Advance,
) -> Model:
    """An uncalibrated model, from the chosen spectra alone."""
    if len(np.unique(np.isin(data.labels["KIND"][chosen], QUASAR_KINDS))) < 2:
        raise InputError("too few quasars, or too few other spectra, to hold some out")
    finder = data.finder(chosen, rng)
    inputs = (*finder.metric_names, *options.extra_columns)
    examples, screen = data.examples(chosen, finder, inputs), None
    if options.augment and isinstance(data, LabelledSpectra):
        varied = data.varied_examples(chosen, finder, options.augment, rng, progress)
        parts: Iterable[Examples] = chain([examples], varied)
        if options.boosted and options.augment >= FEWEST_FOR_SCREEN:
            batches = min(options.augment // 5, MOST_FOR_SCREEN) // AUGMENT_BATCH
            screen = _grow_screen(list(islice(varied, batches)), finder, options.seed, threads)
            # The trees never meet a trial that the screen stops, so they need not learn from one.
            parts = (it[screen(it.features)[:, 0] > SCREENED_LOG_ODDS] for it in parts)
        examples = Examples.joined(list(parts))
    classifier = _grow(examples, inputs, options, data.recipe.paper, threads)
    classifier = replace(classifier, screen=screen)
    progress(_steps(options.augment) - options.augment)
    return Model(finder, classifier, CALIBRATED_THRESHOLD if options.boosted else PAPER_THRESHOLD)


def finds_of(examples: Examples, probabilities: np.ndarray, threshold: float) -> Finds:
    """Each spectrum's best trial, given a probability for every trial, beside its label."""
    best = best_distinct(examples.rows, examples.z, probabilities, len(examples.labels), 1)[:, 0]
    prob, z = np.append(probabilities, 0)[best], np.append(examples.z, np.nan)[best]
    return Finds(prob > threshold, prob, z, examples.labels["KIND"], examples.labels["Z"])


def _steps(augment: int) -> int:
    """Growing the trees takes about twice as long as making the spectra."""
    return 3 * augment + 1


def _grow_screen(parts: list[Examples], finder: Finder, seed: int, threads: int) -> Forest:
    columns = np.array([finder.metric_names.index(name) for name in finder.first_metric_names])
    examples = Examples.joined([replace(it, features=it.features[:, columns]) for it in parts])
    right = examples.right()
    grown = fitting.grow_boosted(examples.features, right, SCREEN_TREES, seed, threads)
    return fitting.boosted_forest(grown, columns)


def _grow(
    examples: Examples, inputs: tuple[str, ...], options: TrainingOptions, paper: bool, threads: int
) -> Classifier:
    kind, z_true = examples.truth
    right = examples.right(paper)

    def forest(side: np.ndarray | slice, name: str) -> Forest:
        if len(np.unique(right[side])) < 2:
            raise InputError(f"the trial redshifts{name} must include both right and wrong ones")
        features = examples.features[side]
        if options.boosted:
            return fitting.boosted_forest(
                fitting.grow_boosted(features, right[side], options.trees, options.seed, threads)
            )
        classes = paper_classes(examples.z, kind, z_true, paper)[side]
        return fitting.random_forest(
            fitting.grow_random(features, classes, options.trees, options.seed, threads)
        )

    forests: tuple[Forest, ...]
    if options.split_z is None:
        forests = (forest(slice(None), ""),)
    else:
        high = examples.z_try >= options.split_z
        forests = (
            forest(~high, f" below {options.split_z}"),
            forest(high, f" from {options.split_z}"),
        )
    bal, is_bal = None, kind[right] == Kind.BAL_QUASAR
    if options.boosted and len(np.unique(is_bal)) == 2:
        trees = min(BAL_TREES, options.trees)
        grown = fitting.grow_boosted(examples.features[right], is_bal, trees, options.seed, threads)
        bal = fitting.boosted_forest(grown)
    return Classifier(inputs, forests, options.split_z, bal, exclusive=not paper)


def _cross_validate(
    data: TrainingSet,
    options: TrainingOptions,
    rng: np.random.Generator,
    threads: int,
    progress: Advance,
) -> tuple[tuple[float, float], dict[str, Any]]:
    """The calibration of the log-odds, and the scores of the held-out spectra under it."""
    smaller = replace(options, augment=int(FOLD_SHARE * options.augment))
    folds = folds_of(data.labels, options.folds, rng)
    real: list[Examples] = []
    varied: list[Examples] = []
    for fold in range(options.folds):
        held = folds == fold
        model = fit_model(data, ~held, smaller, rng, threads, progress)
        real.append(_scored(model, data.examples(held, model.finder, model.classifier.inputs)))
        if options.augment and isinstance(data, LabelledSpectra):
            # Labelled spectra are mostly easy, so as many varied ones supply the doubtful cases.
            parts = data.varied_examples(held, model.finder, int(held.sum()), rng, unreported)
            varied += [_scored(model, part) for part in parts]
    exclusive = not data.recipe.paper
    calibration = _calibration(Examples.joined(real + varied), exclusive)
    scores = {
        name: brief_scores(_calibrated_finds(Examples.joined(parts), exclusive, *calibration))
        for name, parts in (("labelled", real), ("varied", varied))
        if parts
    }
    return calibration, scores


def _scored(model: Model, examples: Examples) -> Examples:
    """With each trial's log-odds in place of its features."""
    votes = model.classifier.votes(examples.features, examples.z_try)
    return replace(examples, features=model.classifier.log_odds(votes))


def _calibrated_finds(scored: Examples, exclusive: bool, slope: float, intercept: float) -> Finds:
    probabilities = calibrated(
        scored.features, scored.rows if exclusive else None, slope, intercept
    )
    return finds_of(scored, probabilities, CALIBRATED_THRESHOLD)


def _calibration(scored: Examples, exclusive: bool) -> tuple[float, float]:
    def cost(terms: np.ndarray) -> float:
        finds = _calibrated_finds(scored, exclusive, *terms)
        likelihood = np.where(finds.right, finds.prob, 1 - finds.prob).clip(1e-6)
        # The prior keeps a small set with no mistakes from making every answer certain.
        return -np.log(likelihood).sum() + 4 * (terms[0] - 1) ** 2 + terms[1] ** 2

    fit = minimize(cost, [1.0, 0.0], method="Powell", bounds=[(0.2, 5), (-6, 6)])
    return float(fit.x[0]), float(fit.x[1])
