"""The job behind `specfind candidates`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from specfind.errors import ConfigError
from specfind.files import checksum
from specfind.io.products import CANDIDATES, Product
from specfind.io.truth import Truth
from specfind.pipeline.line_table import chosen_recipe
from specfind.pipeline.run import Tables, catalogue_joiner
from specfind.spectra import Spectra
from specfind.squeze.candidates import candidates_of, with_truth
from specfind.squeze.model_file import finder_bytes
from specfind.squeze.stage import SquezeStage

TABLE = "CANDIDATES"
SEARCH = "SEARCH"  # the attachment that lets a model be trained from the file


class CandidatesJob:
    def __init__(
        self,
        stage: SquezeStage,
        line_table: Path | None,
        trial_lines: Sequence[str] | None,
        catalogues: Sequence[Path],
        truth: Truth | None,
        note: Callable[[str], None],
    ) -> None:
        self._stage, self._truth, self.wants_masks = stage, truth, stage.wants_masks
        finder = stage.model.finder
        self._finder = replace(finder, recipe=chosen_recipe(finder.recipe, line_table, trial_lines))
        # A model can judge only the metrics that it was trained on.
        judges = self._finder.recipe.lines == finder.recipe.lines
        if catalogues and not judges:
            raise ConfigError("--catalogue has no use with --lines, which runs no classifier")
        self._classifier = stage.model.classifier if judges else None
        self._attach = catalogue_joiner(catalogues, stage.catalogue_columns if judges else [])
        self._note = note

    def __call__(self, spectra: Spectra) -> Tables:
        mask, threads = self._stage.sky_mask, self._stage.threads
        return {
            TABLE: candidates_of(
                self._attach(spectra), self._finder, self._classifier, mask, threads
            )
        }

    def product(self, tables: Tables, inputs: np.ndarray) -> Product:
        table, search = tables[TABLE], finder_bytes(self._finder)
        if self._truth is not None:
            match = self._truth.match(table, once=False)
            for line in match.notes():
                self._note(line)
            table = with_truth(table, match.labels["KIND"], match.labels["Z"], self._finder.recipe)
        settings = self._stage.settings() | {"SEARCH": checksum(search), "TRUTH": bool(self._truth)}
        del settings["THRESH"]
        return Product(CANDIDATES, {TABLE: table}, {TABLE: settings}, inputs, {SEARCH: search})
