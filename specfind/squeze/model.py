"""A trained SQUEzE model."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from specfind.core.errors import InputError, ModelError
from specfind.core.tables import names_of
from specfind.squeze.classifier import Classifier
from specfind.squeze.paper_search import PaperSearch
from specfind.squeze.template_search import TemplateSearch
from specfind.squeze.templates import Templates
from specfind.squeze.trials import Recipe, Trials

Search = PaperSearch | TemplateSearch


@dataclass(frozen=True)
class Finder:
    """All that step 1 needs."""

    recipe: Recipe
    templates: Templates | None = None

    def __post_init__(self) -> None:
        if self.recipe.paper != (self.templates is None):
            raise ModelError("its templates do not fit its settings")
        if self.templates is not None:
            self.templates.check(self.recipe.version)

    @cached_property
    def metric_names(self) -> list[str]:
        """The names of the metrics that its search gives each trial."""
        return (PaperSearch if self.recipe.paper else TemplateSearch).metric_names(self.recipe)

    @cached_property
    def first_metric_names(self) -> list[str]:
        """The metrics that a screen may read: those that are measured before the others."""
        if self.recipe.paper:
            return self.metric_names
        return TemplateSearch.first_metric_names(self.recipe)

    def on_grid(self, wave: np.ndarray, sky_mask: np.ndarray | None = None) -> Search:
        """The search for spectra on `wave`, less the wavelengths of `sky_mask`; in Angstrom."""
        if self.templates is None:
            return PaperSearch(self.recipe, wave, sky_mask)
        return TemplateSearch(self.recipe, self.templates, wave, sky_mask)


@dataclass(frozen=True)
class Model:
    """A search, the classifier of its trials, and the PROB above which a find is a quasar."""

    finder: Finder
    classifier: Classifier
    threshold: float
    card: dict[str, Any] = field(default_factory=dict)  # how it was made
    checksum: str = ""  # of the file that it was read from

    def __post_init__(self) -> None:
        if not 0 <= self.threshold <= 1:
            raise ModelError(f"its threshold, {self.threshold}, is not from 0 to 1")
        screen, inputs = self.classifier.screen, self.classifier.inputs
        if screen and not {inputs[at] for at in screen.used} <= {*self.finder.first_metric_names}:
            raise ModelError("its screen reads metrics that are not yet measured")

    @cached_property
    def catalogue_columns(self) -> list[str]:
        """Inputs that come with the spectra's identifiers, not from their pixels."""
        metrics = {*self.finder.metric_names, "Z_TRY"}
        return [name for name in self.classifier.inputs if name not in metrics]


def gather_inputs(
    inputs: tuple[str, ...], metric_names: list[str], trials: Trials, ids: np.ndarray
) -> np.ndarray:
    """The classifier's inputs, in its order."""
    if list(inputs) == metric_names:
        return trials.metrics
    features = np.empty((len(trials.rows), len(inputs)), np.float32)
    for column, name in enumerate(inputs):
        if name in metric_names:
            features[:, column] = trials.metrics[:, metric_names.index(name)]
        elif name == "Z_TRY":
            features[:, column] = trials.z_try
        elif name in names_of(ids):
            features[:, column] = ids[name][trials.rows]
        else:
            raise InputError(f"the model needs the column {name} among the spectra's ids")
    return features
