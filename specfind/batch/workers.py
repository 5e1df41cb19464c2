"""Sharing files among processes. Reading FITS holds the GIL, so threads would not do."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby, islice, pairwise
from pathlib import Path
from typing import Any, Generic, TypeVar

from specfind.batch.read_ahead import read_ahead
from specfind.core.errors import InputError, SpecfindError
from specfind.core.progress import Advance
from specfind.core.spectra import Spectra, batch_together
from specfind.core.threads import even_slices
from specfind.io.inputs import InputFile
from specfind.io.readers import OpenFile, open_files
from specfind.io.stored import batches_of, loaded
from specfind.surveys.weave.pairing import paired

MOST_FILES = 128  # in one task
TASKS_AHEAD = 3  # per process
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


def plan_tasks(files: Sequence[InputFile]) -> list[list[InputFile]]:
    """A large file is a task by itself; small ones go together, to be batched.

    The plan does not depend on the cores, so a run can be resumed on any number.
    """
    tasks: list[list[InputFile]] = []
    for large, group in groupby(paired(files), key=_is_large):
        run = list(group)
        count = len(run) if large else -(-len(run) // MOST_FILES)
        tasks += [run[share] for share in even_slices(len(run), count)]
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
    if min(processes, len(tasks)) <= 1:
        for task, following in pairwise([*tasks, []]):
            _fetch(following)
            yield job(task)
            progress(len(task))
        return
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    pool = ProcessPoolExecutor(processes, initializer=_adopt, initargs=(job,))
    try:
        queued, waiting = deque[Future[Outcome[T]]](), iter(tasks)
        for task in tasks:
            # Few enough that the files fetched ahead, and the outcomes, stay small.
            for following in islice(waiting, TASKS_AHEAD * processes - len(queued)):
                queued.append(pool.submit(_run_adopted, following))
                _fetch(following)
            yield queued.popleft().result()
            progress(len(task))
    except BrokenProcessPool:
        raise SpecfindError(
            f"{task[0].path}: a worker was killed at or soon after this file, perhaps for lack of "
            "memory; the same command carries on"
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


def _fetch(task: list[InputFile]) -> None:
    for file in task:
        for path in filter(None, (file.path, file.partner)):
            read_ahead(path)


@dataclass
class _Job(Generic[T]):
    work: Callable[[Spectra], T]
    apply_masks: bool

    def __call__(self, task: list[InputFile]) -> Outcome[T]:
        outcome: Outcome[T] = Outcome([], [])
        opened = open_files(task, self.apply_masks, lambda *it: outcome.failures.append(it))
        for single, files in groupby(opened, key=lambda file: file.single):
            for run in [list(files)] if single else ([file] for file in files):
                counts = [(file.path, len(file.spectra)) for file in run]
                counts += [(file.partner, 0) for file in run if file.partner]
                try:
                    outputs = list(map(self.work, _batches(run)))
                except InputError as error:
                    for path, _ in counts:
                        cause = str(error).removeprefix(f"{path}: ")
                        outcome.failures.append((path, f"{path}: {cause}"))
                else:
                    outcome.pieces.append(Piece(counts, single, outputs))
        return outcome


def _batches(run: list[OpenFile]) -> Iterable[Spectra]:
    if run[0].single:
        return batch_together([loaded(file.spectra) for file in run])
    return batches_of(run[0].spectra)


_adopted: list[_Job] = []  # in a worker, its job; sent once, because it holds the models


def _adopt(job: _Job) -> None:
    import multiprocessing
    import os
    import signal
    import threading

    def die_with(parent: Any) -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=die_with, args=[multiprocessing.parent_process()], daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what an interrupt ends
    _adopted.append(job)


def _run_adopted(task: list[InputFile]) -> Outcome[Any]:
    return _adopted[0](task)


def _is_large(file: InputFile) -> bool:
    with suppress(OSError):
        return file.path.stat().st_size >= LARGE_FILE_BYTES
    return False
