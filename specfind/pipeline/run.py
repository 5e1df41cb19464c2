"""The job behind `specfind run`: several stages, one after another, on each batch."""

import tomllib
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from specfind.batch.jobs import Findings
from specfind.core.columns import FLAGS, dtype_of
from specfind.core.errors import ConfigError, InputError, SpecfindError, first_line
from specfind.core.files import Sources, read_text
from specfind.core.flags import Flag
from specfind.core.plugins import STAGE_GROUP, installed, is_built_in
from specfind.core.readers import NO_HINTS, Hints
from specfind.core.spectra import Spectra, SpectraList, gathered
from specfind.core.stages import (
    Settings,
    check_kind,
    check_options,
    options_of,
    review_stage,
    run_stage,
    settings_of,
    stage,
)
from specfind.core.tables import blank_table, side_by_side, stack_tables
from specfind.core.threads import prefetched
from specfind.io.catalogue import catalogue_for
from specfind.io.products import FINDS_ONLY, RESULT, Product
from specfind.io.provenance import CAUSES_APART, with_errors
from specfind.io.truth import Truth, with_pipeline_answers
from specfind.report.stage_views import views_of
from specfind.report.summary import Tally

StageOptions = dict[str, dict[str, Any]]  # the stages in order, each with its keywords


class StagesJob:
    """Runs stages in order. One that raises on a batch gets flagged rows, and stops only itself.

    threads: for the stages that take that option.
    catalogues: tables of the columns that a stage's model takes.
    redshifts: a pipeline's tables, for the stages that take its classes and redshifts.
    only: the kind of finds, such as "quasars", whose rows alone are kept.
    hints: what the user says of files that do not say it themselves.
    """

    command, content = "run", RESULT

    def __init__(
        self,
        options: StageOptions,
        threads: int,
        catalogues: Sources = (),
        redshifts: Sources = (),
        only: str | None = None,
        hints: Hints = NO_HINTS,
    ) -> None:
        self.attachments: dict[str, bytes] = {}
        self.settings: dict[str, Settings] = {}
        self.stages: dict[str, Any] = {}
        self._problems: list[str] = []
        for name, own in options.items():
            try:
                self._add(name, own, threads, list(options))
            except SpecfindError:
                raise
            except Exception as error:
                self._problems.append(_broken(name, error))
        if not self.stages:
            raise SpecfindError(self._problems[0])
        self.wants_masks = all(self._declared("wants_masks").values())
        columns = [name for own in self._declared("catalogue_columns").values() for name in own]
        self._catalogue = catalogue_for(catalogues, columns)
        takers = [name for name, takes in self._declared("takes_redshifts").items() if takes]
        if redshifts and not takers:
            raise ConfigError("--redshifts needs a stage that takes them, such as gasnet")
        self._pipeline = Truth(redshifts) if redshifts else None
        self.also_read = [
            path for it in (self._catalogue, self._pipeline) if it for path in it.paths
        ]
        for name in takers:
            self.settings[name]["ZGIVEN"] = bool(redshifts)
        self._only, self._threads, self.hints = only, threads, hints
        self.settings = {name: own | hints.settings() for name, own in self.settings.items()}
        if only:
            check_kind(only, self._declared("decision"))
            self.settings = {name: own | {FINDS_ONLY: only} for name, own in self.settings.items()}

    def __call__(self, batches: Iterable[Spectra], inputs: np.ndarray, one_file: bool) -> Findings:
        counts, problems = Counter[str](), dict.fromkeys(self._problems)
        assumed = Counter[str]()
        batches = prefetched(batches) if one_file and self._threads > 1 else batches
        prepared = (self._prepared(batch, counts, assumed) for batch in batches)
        # One-object files are in memory already, and may each have a grid of their own.
        searched = [
            self._search(it, problems)
            for it in (prepared if one_file else [gathered(list(prepared))])
        ]
        ids, tables = stack_tables([ids for ids, _ in searched]), {}
        for name, each in self.stages.items():
            result = stack_tables([results[name] for _, results in searched])
            try:
                result = review_stage(each, ids, result) if one_file else result
            except Exception as error:
                problems[_broken(name, error)] = None
                result = _failed_rows(each, result["FLAGS"])
            tables[name.upper()] = side_by_side(ids, result)
        if problems:
            inputs = with_errors(inputs, [CAUSES_APART.join(problems)] * len(inputs))
        product = Product(RESULT, tables, self.settings, inputs)
        views = [
            it for it in views_of(product.decisions()) if self._only in (None, it.decision.plural)
        ]
        tally = Tally.of(inputs, views, tables)
        tally.assumed = assumed
        return Findings(product.only_finds(self._only) if self._only else product, tally, counts)

    def conclude(self, counts: Counter[str], note: Callable[[str], None]) -> None:
        if not (self._pipeline and counts["spectra"]):
            return
        name, own_scan = self._pipeline.name, "left to the stages' own search"
        if not counts["matched"]:
            raise InputError(f"{name}: matches none of the {counts['spectra']:,} spectra")
        if counts["unlisted"]:
            note(f"spectra that --redshifts does not list, {own_scan}: {counts['unlisted']:,}")
        if not counts["given"]:
            note(f"{name}: has no secure redshift for these spectra, so all were {own_scan}")

    def _prepared(self, spectra: Spectra, counts: Counter[str], assumed: Counter[str]) -> Spectra:
        """The batch with what the tables say of it."""
        assumed.update(dict.fromkeys(spectra.instrument.assumed, len(spectra)))
        spectra = self._catalogue.attached_to(spectra) if self._catalogue else spectra
        if self._pipeline:
            match = self._pipeline.match(spectra.ids, once=False, required=False)
            spectra = with_pipeline_answers(match.labels, spectra)
            counts.update(
                spectra=len(spectra),
                given=int(match.known.sum()),
                unlisted=match.counts["unmatched_spectra"],
                matched=self._pipeline.rows - match.counts["unmatched_truth"],
            )
        return spectra

    def _search(
        self, spectra: Spectra | SpectraList, problems: dict[str, None]
    ) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        results, sound = {}, dict[str, np.ndarray]()
        for name, each in self.stages.items():
            try:
                results[name] = sound[name] = run_stage(each, spectra, sound)
            except Exception as error:
                problems[_broken(name, error)] = None
                results[name] = _failed_rows(each, spectra.flags)
        return spectra.ids, results

    def _declared(self, name: str) -> dict[str, Any]:
        """By table, the declarations of that name."""
        return {
            own.upper(): getattr(it, name) for own, it in self.stages.items() if hasattr(it, name)
        }

    def _add(self, name: str, own: dict[str, Any], threads: int, order: list[str]) -> None:
        entry = installed(STAGE_GROUP).get(name)
        shared = {"threads": threads} if "threads" in options_of(name).parameters else {}
        made = stage(name, **{**shared, **own})
        for needed in getattr(made, "needs", ()):
            if needed not in order[: order.index(name)]:
                raise ConfigError(f"the stage '{name}' needs '{needed}' before it in --stages")
        settings = settings_of(made, own)
        if entry and entry.dist and not is_built_in(made):
            settings["PLUGIN"] = f"{entry.dist.name} {entry.dist.version}"
        self.stages[name], self.settings[name.upper()] = made, settings


def read_stage_options(path: Path) -> StageOptions:
    """Read a TOML file with a table of options for each stage."""
    try:
        options = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path}: {error}") from None
    for name, own in options.items():
        if name not in installed(STAGE_GROUP) or not isinstance(own, dict):
            known = ", ".join(f"[{stage}]" for stage in installed(STAGE_GROUP))
            raise ConfigError(f"{path}: '{name}' is not one of the tables {known}")
        try:
            check_options(name, own)
        except ConfigError as error:
            raise ConfigError(f"{path}: {error}") from None
        except Exception:  # a broken plugin is reported if it is run
            continue
    return options


def _failed_rows(made: Any, flags: np.ndarray) -> np.ndarray:
    """Rows in which nothing was measured, with the columns that the stage declares."""
    columns = getattr(made, "columns", ())
    rows = blank_table(len(flags), dtype_of({it.name: it for it in (*columns, FLAGS)}.values()))
    rows["FLAGS"] = flags | Flag.STAGE_FAILED
    return rows


def _broken(name: str, error: Exception) -> str:
    cause = f"{type(error).__name__}: {first_line(error)}"
    return (
        f"the stage '{name}' failed: {'out of memory' if isinstance(error, MemoryError) else cause}"
    )
