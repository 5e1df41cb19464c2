"""Turning finished parts into result files."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from specfind.batch.destination import Destination, Guard, written_by
from specfind.batch.parts import Job, Output, Parts
from specfind.batch.workers import Piece
from specfind.core.errors import InputError, OutputError
from specfind.core.files import write_whole
from specfind.core.tables import common_layout, names_of, stack_tables, with_layout
from specfind.io.products import inputs_keeping, inputs_table, write_tables
from specfind.report.summary import Tally

# Called several times, with the one table that is needed or None, so that few are ever in memory.
Pieces = Callable[[str | None], Iterable[Piece[Output]]]


@dataclass
class Report:
    note: Callable[[str], None]
    written: list[Path] = field(default_factory=list)
    failures: list[tuple[Path, str]] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    tally: Tally = field(default_factory=Tally)

    def fail(self, path: Path, message: str) -> None:
        self.failures.append((path, message))
        self.note(f"error: {message}")

    def add_problems(self, messages: list[str]) -> None:
        """Each is told once, though a broken stage fails on every batch."""
        for message in messages:
            if message not in self.problems:
                self.problems.append(message)
                self.note(f"error: {message}")


@dataclass
class Publisher:
    job: Job
    parts: Parts
    destination: Destination
    guard: Guard
    report: Report
    resumed: bool
    _shared: list[str] = field(default_factory=list)  # the parts of the one shared file
    _counts: Counter[str] = field(default_factory=Counter)

    def take(self, name: str) -> None:
        """Report a part's troubles, and write those of its pieces that get a file each."""
        outcome = self.parts.load(name, only=None if self.destination.splits else "")
        for failure in outcome.failures:
            self.report.fail(*failure)
        for piece in outcome.pieces:
            for output in piece.outputs:
                self._counts += output.counts
                self.report.add_problems(output.problems)
            if self._has_own_file(piece):
                self._write(
                    self.destination.path_for(piece.files[0][0]), partial(_just, piece), [], name
                )
        if not all(map(self._has_own_file, outcome.pieces)):
            self._shared.append(name)

    def finish(self) -> None:
        def pieces(only: str | None) -> Iterator[Piece[Output]]:
            for name in self._shared:
                loaded = self.parts.load(name, only).pieces
                yield from (piece for piece in loaded if not self._has_own_file(piece))

        try:
            self.job.conclude(self._counts, self.report.note)
        except InputError:
            self.parts.remove()
            raise
        # If the result cannot be written, the parts stay for another try.
        if not self._shared or self._write(self.destination.shared, pieces, self.report.failures):
            self.parts.remove()
        if self.destination.splits:
            self._list_failures()

    def _list_failures(self) -> None:
        """As an @list, since an input that fails has no result of its own to say so."""
        path = self.destination.failed_list
        if self.report.failures and self.report.written:
            lines = (b"%b\n" % os.fsencode(source.absolute()) for source, _ in self.report.failures)
            write_whole(path, b"".join(lines), overwrite=True)
        elif not self.report.failures:
            path.unlink(missing_ok=True)

    def _has_own_file(self, piece: Piece[Output]) -> bool:
        return self.destination.splits and not piece.single

    def _write(
        self, path: Path, pieces: Pieces, failures: list[tuple[Path, str]], part: str = ""
    ) -> bool:
        job, files, tally = self.job, [], Tally()
        layouts: dict[str, dict[np.dtype, None]] = {name: {} for name in job.settings}
        only_quasars, is_quasar = job.settings.get("SQUEZE", {}).get("QSOONLY"), []
        for piece in pieces(None):
            if only_quasars:
                found = stack_tables([it.tables["SQUEZE"] for it in piece.outputs])
                is_quasar.append(
                    found["IS_QSO"].copy()
                    if "IS_QSO" in names_of(found)
                    else np.ones(len(found), bool)
                )
            files += piece.files
            tally.add([output.tables for output in piece.outputs], piece.files)
            for output in piece.outputs:
                for name, table in output.tables.items():
                    layouts[name][table.dtype] = None

        def chunks(name: str) -> Iterator[np.ndarray]:
            layout = common_layout(list(layouts[name]))
            for place, piece in enumerate(pieces(name)):
                table = with_layout(stack_tables([it.tables[name] for it in piece.outputs]), layout)
                yield table[is_quasar[place]] if only_quasars else table

        inputs = inputs_table(files, failures)
        inputs = inputs_keeping(inputs, np.concatenate(is_quasar)) if only_quasars else inputs
        try:
            if not (part and self.resumed and written_by(path) == part):
                if self.destination.splits:
                    self.guard.claim(path, replaces_products=True)
                write_tables(
                    path, job.content, {name: chunks(name) for name in layouts}, job.settings,
                    inputs, job.attachments, self.guard.overwrite, part,
                )  # fmt: skip
            self.guard.note_written(path)
        except OutputError as error:
            self.report.fail(
                files[0][0] if part else path, f"{files[0][0]}: {error}" if part else str(error)
            )
            return False
        self.report.written.append(path)
        self.report.tally.absorb(tally)
        return True


def _just(piece: Piece[Output], only: str | None) -> list[Piece[Output]]:
    return [piece]
