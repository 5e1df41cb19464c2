"""The job behind `specfind run`: several stages, one after another, on each batch."""

import tomllib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from specfind.batch.parts import Output
from specfind.core.errors import ConfigError, InputError, SpecfindError, first_line
from specfind.core.files import read_text
from specfind.core.flags import Flag
from specfind.core.plugins import STAGE_GROUP, installed
from specfind.core.spectra import Spectra
from specfind.core.stages import Settings, check_options, options_of, run_stage, settings_of, stage
from specfind.core.tables import make_table, side_by_side
from specfind.io.catalogue import catalogue_joiner
from specfind.io.products import RESULT, Product, inputs_keeping
from specfind.io.truth import Truth, with_pipeline_answers

StageOptions = dict[str, dict[str, Any]]  # the stages in order, each with its keywords


class StagesJob:
    """A stage that raises anything but one of our errors is broken, and stops only itself."""

    content = RESULT

    def __init__(
        self,
        options: StageOptions,
        threads: int,
        catalogues: Sequence[Path] = (),
        redshifts: Sequence[Path] = (),
        quasars_only: bool = False,
    ) -> None:
        self.attachments: dict[str, bytes] = {}
        self.settings: dict[str, Settings] = {}
        self.problems: list[str] = []
        self._stages: dict[str, Any] = {}
        for name, own in options.items():
            try:
                self._add(name, own, threads, list(options))
            except SpecfindError:
                raise
            except Exception as error:
                self.problems.append(_broken(name, error))
        if not self._stages:
            raise SpecfindError(self.problems[0])
        stages = self._stages.values()
        self.wants_masks = all(getattr(each, "wants_masks", True) for each in stages)
        columns = [name for each in stages for name in getattr(each, "catalogue_columns", ())]
        self._attach = catalogue_joiner(catalogues, columns)
        self._pipeline = Truth.read(redshifts) if redshifts else None
        if "GASNET" in self.settings:
            self.settings["GASNET"]["ZGIVEN"] = self._pipeline is not None
        if quasars_only:
            self.settings = _marked(self.settings)

    def __call__(self, spectra: Spectra) -> Output:
        spectra = self._attach(spectra)
        output, results = Output({}), dict[str, np.ndarray]()
        if self._pipeline:
            match = self._pipeline.match(spectra.ids, once=False, required=False)
            spectra = with_pipeline_answers(match.labels, spectra)
            output.counts["unlisted"] = match.counts["unmatched_spectra"]
            output.counts["matched"] = self._pipeline.rows - match.counts["unmatched_truth"]
        for name, each in self._stages.items():
            try:
                result = results[name] = run_stage(each, spectra, results)
            except Exception as error:
                output.problems.append(_broken(name, error))
                result = make_table(FLAGS=spectra.flags | np.int32(Flag.STAGE_FAILED))
            output.tables[name.upper()] = side_by_side(spectra.ids, result)
        return output

    def conclude(self, counts: dict[str, int], note: Callable[[str], None]) -> None:
        if self._pipeline and (unlisted := counts.get("unlisted")):
            if not counts.get("matched"):
                raise InputError(f"{self._pipeline.name}: matches none of the {unlisted:,} spectra")
            note(f"spectra that --redshifts does not list, left to GaSNet's own scan: {unlisted:,}")

    def _add(self, name: str, own: dict[str, Any], threads: int, order: list[str]) -> None:
        entry = installed(STAGE_GROUP).get(name)
        shared = {"threads": threads} if "threads" in options_of(name).parameters else {}
        made = stage(name, **{**shared, **own})
        for needed in getattr(made, "needs", ()):
            if needed not in order[: order.index(name)]:
                raise ConfigError(f"the stage '{name}' needs '{needed}' before it in --stages")
        settings = settings_of(made, own)
        if entry and entry.dist and entry.dist.name != "specfind":
            settings["PLUGIN"] = f"{entry.dist.name} {entry.dist.version}"
        self._stages[name], self.settings[name.upper()] = made, settings


def read_stage_options(path: Path) -> StageOptions:
    """A TOML file with a table for each stage."""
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


def only_quasars(product: Product) -> Product:
    if "SQUEZE" not in product.tables:
        raise ConfigError("--quasars-only needs the results of the squeze stage")
    kept = product.tables["SQUEZE"]["IS_QSO"]
    tables = {name: table[kept] for name, table in product.tables.items()}
    return Product(
        product.content, tables, _marked(product.settings), inputs_keeping(product.inputs, kept)
    )


def _marked(settings: dict[str, Settings]) -> dict[str, Settings]:
    return {name: {**own, "QSOONLY": True} for name, own in settings.items()}


def _broken(name: str, error: Exception) -> str:
    return f"the stage '{name}' failed: {type(error).__name__}: {first_line(error)}"
