"""The job behind `specfind candidates`."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from specfind.batch.jobs import Findings
from specfind.core.errors import ConfigError, InputError
from specfind.core.files import Sources, checksum
from specfind.core.readers import NO_HINTS
from specfind.core.spectra import Spectra
from specfind.core.stages import Settings
from specfind.core.tables import stack_tables
from specfind.io.catalogue import catalogue_for
from specfind.io.products import CANDIDATES, Product
from specfind.io.truth import Truth, match_notes
from specfind.report.summary import Tally
from specfind.squeze.candidates import candidates_of, with_truth
from specfind.squeze.line_table import chosen_recipe
from specfind.squeze.model_file import finder_bytes
from specfind.squeze.stage import SquezeStage

TABLE = "CANDIDATES"
SEARCH = "SEARCH"  # the attachment that lets a model be trained from the file


class CandidatesJob:
    """Measures every trial redshift of SQUEzE, and labels it if there is a truth table."""

    command, content = "candidates", CANDIDATES
    hints = NO_HINTS

    def __init__(
        self,
        stage: SquezeStage,
        line_table: Path | None,
        trial_lines: Sequence[str] | None,
        catalogues: Sources,
        truth: Truth | None,
    ) -> None:
        self._stage, self._truth, self.wants_masks = stage, truth, stage.wants_masks
        finder = stage.model.finder
        self._finder = replace(finder, recipe=chosen_recipe(finder.recipe, line_table, trial_lines))
        # A model can judge only the metrics that it was trained on.
        judges = self._finder.recipe.lines == finder.recipe.lines
        if catalogues and not judges:
            raise ConfigError("--catalogue has no use with --lines, which runs no classifier")
        self._classifier = stage.model.classifier if judges else None
        self._catalogue = catalogue_for(catalogues, stage.catalogue_columns if judges else [])
        search = finder_bytes(self._finder)
        settings = stage.settings() | {"SEARCH": checksum(search), "TRUTH": bool(truth)}
        del settings["THRESH"]
        self.settings: dict[str, Settings] = {TABLE: settings}
        self.attachments = {SEARCH: search}
        self.also_read = [path for it in (self._catalogue, truth) if it for path in it.paths]

    def __call__(self, batches: Iterable[Spectra], inputs: np.ndarray, one_file: bool) -> Findings:
        search = self._finder, self._classifier, self._stage.sky_mask, self._stage.threads
        batches = map(self._catalogue.attached_to, batches) if self._catalogue else batches
        batches = map(Spectra.with_sound_noise, batches) if self.wants_masks else batches
        table, counts = stack_tables([candidates_of(it, *search) for it in batches]), Counter[str]()
        if self._truth:
            match = self._truth.match(table, once=False, required=False)
            table = with_truth(table, match.labels["KIND"], match.labels["Z"], self._finder.recipe)
            counts.update(match.counts)
            counts["matched_truth"] = self._truth.rows - counts.pop("unmatched_truth")
        tally = Tally.of(inputs, [], {})
        tally.finds["trial redshift"] = int(np.isfinite(table["Z_TRY"]).sum())
        return Findings(Product(CANDIDATES, {TABLE: table}, self.settings, inputs), tally, counts)

    def conclude(self, counts: Counter[str], note: Callable[[str], None]) -> None:
        if self._truth and counts:
            matched = counts.pop("matched_truth", 0)
            if not matched:
                raise InputError(f"{self._truth.name}: matches none of the spectra")
            for line in match_notes(
                {**counts, "unmatched_truth": max(self._truth.rows - matched, 0)}
            ):
                note(line)
