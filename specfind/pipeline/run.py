"""Running stages, or the search for candidates, over files."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from specfind.errors import ConfigError, InputError, OutputError
from specfind.io.catalogue import Catalogue
from specfind.io.inputs import expand_all
from specfind.io.products import RESULT, Product, Settings, inputs_table, write_product
from specfind.io.truth import Truth, with_pipeline_answers
from specfind.pipeline.destination import Destination, Guard
from specfind.pipeline.workers import Piece, plan_tasks, run_tasks
from specfind.progress import progress_bar
from specfind.report.summary import Tally
from specfind.spectra import Spectra
from specfind.stages import Stage, stage
from specfind.tables import side_by_side, stack_tables
from specfind.threads import thread_count

Tables = dict[str, np.ndarray]


class Job(Protocol):
    """Turns a batch of spectra into tables. It is copied to each worker process."""

    wants_masks: bool

    def __call__(self, spectra: Spectra) -> Tables: ...

    def product(self, tables: Tables, inputs: np.ndarray) -> Product: ...


class StagesJob:
    def __init__(
        self,
        options: dict[str, dict[str, Any]],
        catalogues: Sequence[Path],
        redshifts: Sequence[Path],
        quasars_only: bool,
        threads: int,
    ) -> None:
        """`options` names the stages, in order, each with its own keywords."""
        self._stages: dict[str, Stage] = {
            name.upper(): stage(name, threads=threads, **own) for name, own in options.items()
        }
        self._quasars_only = quasars_only
        self.wants_masks = all(each.wants_masks for each in self._stages.values())
        columns = [name for each in self._stages.values() for name in each.catalogue_columns]
        self._attach = catalogue_joiner(catalogues, columns)
        self._pipeline = Truth.read(redshifts) if redshifts else None

    def __call__(self, spectra: Spectra) -> Tables:
        spectra = self._attach(spectra)
        if self._pipeline:
            spectra = with_pipeline_answers(self._pipeline, spectra)
        return {
            name: side_by_side(spectra.ids, each.run(spectra))
            for name, each in self._stages.items()
        }

    def product(self, tables: Tables, inputs: np.ndarray) -> Product:
        settings: dict[str, Settings] = {
            name: each.settings() for name, each in self._stages.items()
        }
        if "GASNET" in settings:
            settings["GASNET"]["ZGIVEN"] = self._pipeline is not None
        product = Product(RESULT, tables, settings, inputs)
        return only_quasars(product) if self._quasars_only else product


@dataclass
class Report:
    written: list[Path] = field(default_factory=list)
    failures: int = 0
    tally: Tally = field(default_factory=Tally)


def only_quasars(product: Product) -> Product:
    if "SQUEZE" not in product.tables:
        raise ConfigError("--quasars-only needs the results of the squeze stage")
    kept = product.tables["SQUEZE"]["IS_QSO"]
    tables = {name: table[kept] for name, table in product.tables.items()}
    settings = {name: {**own, "QSOONLY": True} for name, own in product.settings.items()}
    return Product(product.content, tables, settings, product.inputs)


def catalogue_joiner(paths: Sequence[Path], columns: Sequence[str]) -> Callable[[Spectra], Spectra]:
    """What gives spectra the catalogue columns that a model needs."""
    if bool(paths) != bool(columns):
        raise ConfigError(
            f"the model needs {', '.join(columns)}; name a table of them with --catalogue"
            if columns
            else "--catalogue is not needed: the model takes no catalogue columns"
        )
    if not paths:
        return unchanged
    return Catalogue(paths, columns).attached_to


def unchanged(spectra: Spectra) -> Spectra:
    return spectra


def run_files(
    make_job: Callable[[int], Job],
    sources: Sequence[str],
    output: str | None,
    *,
    overwrite: bool,
    threads: int | None,
    also_read: Sequence[Path],
    complain: Callable[[str], None],
) -> Report:
    """`make_job` is told how many threads each process has. Bad inputs stop only themselves."""
    cores, report = thread_count(threads), Report()
    failures: list[tuple[Path, str]] = []

    def fail(path: Path, message: str) -> None:
        report.failures += 1
        failures.append((path, message))
        complain(message)

    files = expand_all(sources, fail)
    tasks = plan_tasks(files, cores)
    processes = max(1, min(cores, len(tasks)))
    job = make_job(cores // processes)
    destination, guard = Destination(output, sources), Guard(overwrite, sources, files, also_read)
    if not destination.splits:
        guard.claim(destination.shared, replaces_products=True)

    def write(path: Path, pieces: list[Piece[Tables]], failed: list[tuple[Path, str]]) -> None:
        outputs = [tables for piece in pieces for tables in piece.outputs]
        tables = {name: stack_tables([part[name] for part in outputs]) for name in outputs[0]}
        inputs = inputs_table([file for piece in pieces for file in piece.files], failed)
        try:
            if destination.splits:
                guard.claim(path, replaces_products=True)
            write_product(path, job.product(tables, inputs), overwrite)
        except OutputError as error:
            fail(path, str(error))
        else:
            report.written.append(path)
            report.tally.add(tables, inputs)

    shared: list[Piece[Tables]] = []
    with progress_bar("reading", len(files), "file") as progress:
        for outcome in run_tasks(tasks, job, job.wants_masks, processes, progress):
            for failure in outcome.failures:
                fail(*failure)
            for piece in outcome.pieces:
                if destination.splits and not piece.single:
                    write(destination.path_for(piece.files[0][0]), [piece], [])
                else:
                    shared.append(piece)
    if shared:
        write(destination.shared, shared, failures)
    if not report.written and not report.failures:
        raise InputError(f"{', '.join(sources)}: holds no spectra")
    return report
