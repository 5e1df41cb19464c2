"""The job behind `specfind candidates`."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from specfind.batch.parts import Output
from specfind.core.errors import ConfigError, InputError
from specfind.core.files import checksum
from specfind.core.spectra import Spectra
from specfind.core.stages import Settings
from specfind.io.catalogue import catalogue_joiner
from specfind.io.products import CANDIDATES
from specfind.io.truth import Truth, match_notes
from specfind.squeze.candidates import candidates_of, with_truth
from specfind.squeze.line_table import chosen_recipe
from specfind.squeze.model_file import finder_bytes
from specfind.squeze.stage import SquezeStage

TABLE = "CANDIDATES"
SEARCH = "SEARCH"  # the attachment that lets a model be trained from the file


class CandidatesJob:
    content = CANDIDATES

    def __init__(
        self,
        stage: SquezeStage,
        line_table: Path | None,
        trial_lines: Sequence[str] | None,
        catalogues: Sequence[Path],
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
        self._attach = catalogue_joiner(catalogues, stage.catalogue_columns if judges else [])
        search = finder_bytes(self._finder)
        settings = stage.settings() | {"SEARCH": checksum(search), "TRUTH": bool(truth)}
        del settings["THRESH"]
        self.settings: dict[str, Settings] = {TABLE: settings}
        self.attachments = {SEARCH: search}
        self.problems: list[str] = []

    def __call__(self, spectra: Spectra) -> Output:
        mask, threads = self._stage.sky_mask, self._stage.threads
        table = candidates_of(self._attach(spectra), self._finder, self._classifier, mask, threads)
        if self._truth is None:
            return Output({TABLE: table})
        match = self._truth.match(table, once=False, required=False)
        table = with_truth(table, match.labels["KIND"], match.labels["Z"], self._finder.recipe)
        counts = Counter(match.counts)
        counts["matched_truth"] = self._truth.rows - counts.pop("unmatched_truth")
        return Output({TABLE: table}, counts=counts)

    def conclude(self, counts: dict[str, int], note: Callable[[str], None]) -> None:
        if self._truth and counts:
            matched = counts.pop("matched_truth", 0)
            if not matched:
                raise InputError(f"{self._truth.name}: matches none of the spectra")
            for line in match_notes(
                {**counts, "unmatched_truth": max(self._truth.rows - matched, 0)}
            ):
                note(line)
