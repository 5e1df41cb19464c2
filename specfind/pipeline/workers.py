"""Sharing files among processes. Reading FITS holds the GIL, so threads would not do."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any, Generic, TypeVar

from specfind.errors import InputError, SpecfindError
from specfind.io.inputs import InputFile
from specfind.io.readers import read_files
from specfind.progress import Advance
from specfind.spectra import Spectra, batch_together

MOST_FILES = 256  # in one task
FEWEST_FILES = 32  # of small ones, that repay the start of a process
LARGE_FILE_BYTES = 3 << 20

T = TypeVar("T")


@dataclass
class Piece(Generic[T]):
    """The outcome of one multi-object file, or of a run of one-object files."""

    files: list[tuple[Path, int]]  # each with its count of spectra
    single: bool
    outputs: list[T]  # one per batch


@dataclass
class Outcome(Generic[T]):
    pieces: list[Piece[T]]
    failures: list[tuple[Path, str]]


def plan_tasks(files: Sequence[InputFile], cores: int) -> list[list[InputFile]]:
    """A large file is a task by itself; small ones go together, to be batched."""
    tasks: list[list[InputFile]] = []
    for large, group in groupby(files, key=_is_large):
        run = list(group)
        rounds = -(-len(run) // (MOST_FILES * cores))
        size = 1 if large else max(FEWEST_FILES, -(-len(run) // (rounds * cores)))
        tasks += [run[start : start + size] for start in range(0, len(run), size)]
    return tasks


def run_tasks(
    tasks: list[list[InputFile]],
    work: Callable[[Spectra], T],
    apply_masks: bool,
    processes: int,
    progress: Advance,
) -> Iterator[Outcome[T]]:
    """Read each task's files and apply `work` to them, yielding in order."""
    job = _Job(work, apply_masks)
    if processes <= 1:
        for task in tasks:
            yield job(task)
            progress(len(task))
        return
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    pool = ProcessPoolExecutor(processes, initializer=_adopt, initargs=(job,))
    try:
        outcomes = pool.map(_run_adopted, tasks)
        for task in tasks:
            try:
                yield next(outcomes)
            except BrokenProcessPool:
                raise SpecfindError(
                    f"{task[0].path}: a worker was killed at or after this file; out of memory?"
                ) from None
            progress(len(task))
    finally:
        pool.shutdown(cancel_futures=True)


@dataclass
class _Job(Generic[T]):
    work: Callable[[Spectra], T]
    apply_masks: bool

    def __call__(self, task: list[InputFile]) -> Outcome[T]:
        reading = read_files(task, self.apply_masks)
        outcome: Outcome[T] = Outcome([], reading.failures)
        for single, group in groupby(reading.files, key=lambda file: file.single):
            files = list(group)
            for run in [files] if single else [[file] for file in files]:
                try:
                    batches = batch_together([file.spectra for file in run])
                    outputs = [self.work(batch) for batch in batches]
                except InputError as error:
                    outcome.failures += [(file.path, f"{file.path}: {error}") for file in run]
                else:
                    counts = [(file.path, len(file.spectra)) for file in run]
                    outcome.pieces.append(Piece(counts, single, outputs))
        return outcome


_adopted: list[_Job] = []  # in a worker, its job; sent once, because it holds the models


def _adopt(job: _Job) -> None:
    import signal

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what an interrupt ends
    _adopted.append(job)


def _run_adopted(task: list[InputFile]) -> Outcome[Any]:
    return _adopted[0](task)


def _is_large(file: InputFile) -> bool:
    with suppress(OSError):
        return file.path.stat().st_size >= LARGE_FILE_BYTES
    return False
