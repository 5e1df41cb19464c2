"""Running a job over any number of files, on one machine or many."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import numpy as np

from specfind import __version__
from specfind.errors import InputError, OutputError
from specfind.io.inputs import InputFile, expand_all
from specfind.io.products import Settings, inputs_table, write_tables
from specfind.pipeline.destination import Destination, Guard, written_by
from specfind.pipeline.parts import Output, Parts, stamp
from specfind.pipeline.ranks import Ranks
from specfind.pipeline.workers import Piece, plan_tasks, run_tasks
from specfind.progress import progress_bar, unreported
from specfind.report.summary import Tally
from specfind.spectra import Spectra
from specfind.tables import common_layout, stack_tables, with_layout
from specfind.threads import thread_count


class Job(Protocol):
    """Turns a batch of spectra into tables. It is copied to each worker process."""

    content: str
    wants_masks: bool
    settings: dict[str, Settings]  # by table
    attachments: dict[str, bytes]
    problems: list[str]  # met while it was set up

    def __call__(self, spectra: Spectra) -> Output: ...

    def conclude(self, counts: dict[str, int], note: Callable[[str], None]) -> None:
        """Given the sum of its outputs' counts; may refuse the whole result."""


@dataclass(frozen=True)
class Request:
    sources: Sequence[str]
    output: str | None
    overwrite: bool
    threads: int | None
    also_read: Sequence[Path]
    mpi: bool


@dataclass
class Report:
    written: list[Path] = field(default_factory=list)
    failures: list[tuple[Path, str]] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    tally: Tally = field(default_factory=Tally)


class Run:
    """Bad inputs stop only themselves. `make_job` is told how many threads each process has."""

    def __init__(
        self, request: Request, make_job: Callable[[int], Job], note: Callable[[str], None]
    ) -> None:
        self._request, self._make_job, self._note = request, make_job, note
        self._report = Report()
        self._shared: list[str] = []  # the parts that go into the one shared file
        self._counts: Counter[str] = Counter()

    def __call__(self) -> Report | None:
        """Under MPI, only the first rank has a report."""
        request, ranks = self._request, Ranks(self._request.mpi)
        cores = thread_count(request.threads or (1 if request.mpi else None))
        tasks = ranks.from_leader(self._plan)
        processes = 1 if request.mpi else max(1, min(cores, len(tasks)))
        ranks.together(lambda: self._set_up(cores // processes, len(tasks) > 1 or request.mpi))
        names, undone = ranks.from_leader(lambda: self._survey(tasks))
        if request.mpi:
            mine = undone[ranks.rank :: ranks.size]
            ranks.together(lambda: list(self._work(tasks, names, mine, 1, ranks.rank == 0)))
            if ranks.rank:
                return None
            undone = []
        finished, pending = self._work(tasks, names, undone, processes, True), set(undone)
        for place, name in enumerate(names):
            if place in pending:
                next(finished)
            self._collect(name)
        for _ in finished:  # lets it close its workers
            pass
        return self._finish()

    def _plan(self) -> list[list[InputFile]]:
        request = self._request
        files = expand_all(request.sources, self._fail)
        self._guard = Guard(request.overwrite, request.sources, files, request.also_read)
        return plan_tasks(files)

    def _set_up(self, threads: int, on_disk: bool) -> None:
        self._job = self._make_job(threads)
        self._destination = Destination(self._request.output, self._request.sources)
        if hasattr(self, "_guard") and not self._destination.splits:
            self._guard.claim(self._destination.shared, replaces_products=True)
        tables = [stamp(path) for path in self._request.also_read]
        settings = ascii((__version__, self._job.settings, tables))
        self._parts = Parts(self._destination.parts if on_disk else None, settings)

    def _survey(self, tasks: list[list[InputFile]]) -> tuple[list[str], list[int]]:
        for problem in self._job.problems:
            self._problem(problem)
        names = [self._parts.name_of(task) for task in tasks]
        undone = [place for place, name in enumerate(names) if not self._parts.is_done(name)]
        self._resumed = len(undone) < len(tasks)
        if self._resumed:
            left = sum(len(tasks[place]) for place in undone)
            self._note(f"resuming: {sum(map(len, tasks)) - left:,} inputs are done, {left:,} to go")
        return names, undone

    def _work(
        self,
        tasks: list[list[InputFile]],
        names: list[str],
        places: list[int],
        processes: int,
        show: bool,
    ) -> Iterator[None]:
        chosen, job = [tasks[place] for place in places], self._job
        with progress_bar("searching", sum(map(len, chosen)), "file") as progress:
            outcomes = run_tasks(
                chosen, job, job.wants_masks, processes, progress if show else unreported
            )
            for outcome, place in zip(outcomes, places, strict=True):
                self._parts.save(names[place], outcome)
                yield

    def _collect(self, name: str) -> None:
        outcome = self._parts.load(name, only=None if self._destination.splits else "")
        for failure in outcome.failures:
            self._fail(*failure)
        for piece in outcome.pieces:
            for output in piece.outputs:
                self._counts += output.counts
                for problem in output.problems:
                    self._problem(problem)
            if self._has_own_file(piece):
                path = self._destination.path_for(piece.files[0][0])
                self._write(path, lambda only, piece=piece: [piece], [], name)  # type: ignore[misc]
        if not all(map(self._has_own_file, outcome.pieces)):
            self._shared.append(name)

    def _has_own_file(self, piece: Piece[Output]) -> bool:
        return self._destination.splits and not piece.single

    def _finish(self) -> Report:
        def pieces(only: str | None) -> Iterator[Piece[Output]]:
            for name in self._shared:
                loaded = self._parts.load(name, only).pieces
                yield from (piece for piece in loaded if not self._has_own_file(piece))

        report = self._report
        try:
            self._job.conclude(self._counts, self._note)
        except InputError:
            self._parts.remove()
            raise
        # If the result cannot be written, the parts stay for another try.
        if not self._shared or self._write(self._destination.shared, pieces, report.failures, ""):
            self._parts.remove()
        if not report.written and not report.failures:
            raise InputError(f"{', '.join(self._request.sources)}: holds no spectra")
        return report

    def _write(
        self,
        path: Path,
        pieces: Callable[[str | None], "Sequence[Piece[Output]] | Iterator[Piece[Output]]"],
        failures: list[tuple[Path, str]],
        part: str,
    ) -> bool:
        """`pieces` is called several times, so that no more than one need be in memory."""
        job, files, tally = self._job, [], Tally()
        layouts: dict[str, dict[np.dtype, None]] = {name: {} for name in job.settings}
        for piece in pieces(None):
            files += piece.files
            tally.add([output.tables for output in piece.outputs], piece.files)
            for output in piece.outputs:
                for name, table in output.tables.items():
                    layouts[name][table.dtype] = None

        def chunks(name: str) -> Iterator[np.ndarray]:
            layout = common_layout(list(layouts[name]))
            for piece in pieces(name):
                yield with_layout(stack_tables([it.tables[name] for it in piece.outputs]), layout)

        try:
            if not (part and self._resumed and written_by(path) == part):
                if self._destination.splits:
                    self._guard.claim(path, replaces_products=True)
                write_tables(
                    path, job.content, {name: chunks(name) for name in layouts}, job.settings,
                    inputs_table(files, failures), job.attachments, self._request.overwrite, part,
                )  # fmt: skip
            self._guard.note_written(path)
        except OutputError as error:
            self._fail(path, str(error))
            return False
        self._report.written.append(path)
        self._report.tally.absorb(tally)
        return True

    def _fail(self, path: Path, message: str) -> None:
        self._report.failures.append((path, message))
        self._note(f"error: {message}")

    def _problem(self, message: str) -> None:
        if message not in self._report.problems:
            self._report.problems.append(message)
            self._note(f"error: {message}")
