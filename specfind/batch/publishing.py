"""Turning finished parts into result files."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from specfind.batch.destination import Destination
from specfind.batch.jobs import Findings, Job
from specfind.batch.parts import Parts
from specfind.core.errors import InputError, NameTakenError, OutputError
from specfind.core.stages import Settings
from specfind.core.tables import common_layout, stack_tables, with_layout
from specfind.io.fits_writing import write_fits
from specfind.io.outputs import OutputFile
from specfind.io.products import Product, product_hdus
from specfind.io.provenance import (
    CAUSES_APART,
    failures_of,
    inputs_table,
    recorded_paths,
    update_failed_lists,
)
from specfind.report.summary import Tally

# Called several times, with the one table that is needed or None, so that few are ever in memory.
Loader = Callable[[str | None], Iterable[Findings]]


@dataclass
class Report:
    """What a run did."""

    note: Callable[[str], None]
    written: list[Path] = field(default_factory=list)
    kept: list[Path] = field(default_factory=list)  # results of an earlier run
    failures: dict[Path, str] = field(default_factory=dict)
    failed_list: Path | None = None
    tally: Tally = field(default_factory=Tally)
    _told: set[str] = field(default_factory=set)

    def fail(self, path: Path, message: str) -> None:
        """Record a failed input. Each cause is told once, though a broken stage fails on all."""
        self.failures[path] = message
        for cause in message.split(CAUSES_APART):
            if cause not in self._told:
                self._told.add(cause)
                self.note(f"error: {cause}")


@dataclass
class Publisher:
    job: Job
    parts: Parts
    destination: Destination
    report: Report
    _shared: list[str] = field(default_factory=list)  # the parts of the one shared file
    _counts: Counter[str] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        self._unread = list(self.report.failures.items())
        self._all_written = True

    def take(self, name: str) -> None:
        """Report a part's failures, and write those of its findings that get a file each."""
        splits = self.destination.splits
        result = self.parts.load(name, only=None if splits else "")
        self._unread += result.failures
        for failure in result.failures:
            self.report.fail(*failure)
        for one_file, found in result.made:
            self._counts.update(found.counts)
            for failure in failures_of(found.product.inputs):
                self.report.fail(*failure)
            if splits and one_file:
                self._write(lambda only, found=found: [found], own_file=True)  # type: ignore[misc]
        if not all(splits and one_file for one_file, _ in result.made):
            self._shared.append(name)

    def finish(self) -> None:
        """Write the shared file and the list of failures."""

        def load(only: str | None) -> Iterator[Findings]:
            for name in self._shared:
                made = self.parts.load(name, only).made
                yield from (it for own, it in made if not (own and self.destination.splits))

        report, destination = self.report, self.destination
        try:
            self.job.conclude(self._counts, report.note)
        except InputError:
            self.parts.remove()
            raise
        if self._shared:
            self._write(load, own_file=False)
        if destination.splits:
            for old, new in destination.set_aside_stale([path for path, _ in self._unread]):
                report.note(f"{old} is of an input that now fails, so it is now {new.name}")
            report.failed_list = update_failed_lists(
                destination.directory, list(report.failures), destination.covers
            )
        if self._all_written:  # otherwise they stay for another try
            self.parts.remove()

    def _write(self, load: Loader, own_file: bool) -> None:
        job, tally, inputs = self.job, Tally(), []
        layouts: dict[str, dict[np.dtype, None]] = {name: {} for name in job.settings}
        for found in load(None):
            inputs.append(found.product.inputs)
            tally.absorb(found.tally)
            for name, table in found.product.tables.items():
                layouts[name][table.dtype] = None
        empty = {name: np.empty(0, common_layout(list(its))) for name, its in layouts.items()}
        read = stack_tables(inputs)
        every = stack_tables([read, inputs_table([], [] if own_file else self._unread)])
        product = Product(job.content, empty, job.settings, every, job.attachments)

        def chunks(name: str) -> Iterator[np.ndarray]:
            return (with_layout(it.product.tables[name], empty[name].dtype) for it in load(name))

        def write(output: OutputFile, keywords: Settings) -> None:
            write_fits(output, product_hdus(product, keywords, {it: chunks(it) for it in empty}))

        try:
            self.report.written.append(self.destination.write(every, own_file, write))
            self.report.tally.absorb(tally)
        except OutputError as error:
            self._all_written &= isinstance(error, NameTakenError) and self.destination.splits
            for path in recorded_paths(read):
                self.report.fail(path, str(error))
