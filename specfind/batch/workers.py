"""Sharing files among processes. Reading FITS holds the GIL, so threads would not do."""

import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import numpy as np

from specfind.core.errors import InputError, SpecfindError
from specfind.core.progress import Advance
from specfind.core.readers import NO_HINTS, Hints
from specfind.core.spectra import Spectra
from specfind.core.threads import even_slices
from specfind.io.inputs import InputFile
from specfind.io.provenance import inputs_table
from specfind.io.readers import OpenFile, open_files
from specfind.io.stored import batched, batches_of, loaded

MOST_FILES = 128  # in one task
TASKS_AHEAD = 3  # per process
LARGE_FILE_BYTES = 3 << 20
# A forked worker need not import and load everything again, but forking is safe only on Linux.
START_METHOD = "fork" if sys.platform == "linux" else None


# Is given batches, their INPUTS table, and whether they are all the rows of one file.
type Work[T] = Callable[[Iterable[Spectra], np.ndarray, bool], T]


@dataclass
class TaskResult[T]:
    """What the work made of each multi-object file and each run of one-object files, in order."""

    made: list[tuple[bool, T]]  # with whether it is of one multi-object file
    failures: list[tuple[Path, str]]


def plan_tasks(files: Sequence[InputFile]) -> list[list[InputFile]]:
    """Share out inputs: a large file is a task by itself, and small ones go together.

    The plan does not depend on the cores, so a run can be resumed on any number.
    """
    tasks: list[list[InputFile]] = []
    for large, group in groupby(files, key=_is_large):
        run = list(group)
        count = len(run) if large else -(-len(run) // MOST_FILES)
        tasks += [run[share] for share in even_slices(len(run), count)]
    return tasks


def run_tasks[T](
    tasks: list[list[InputFile]],
    work: Work[T],
    apply_masks: bool,
    processes: int,
    progress: Advance,
    hints: Hints = NO_HINTS,
) -> Generator[TaskResult[T]]:
    """Read each task's files and apply `work` to them, yielding in order."""
    job = _Job(work, apply_masks, hints)
    if min(processes, len(tasks)) <= 1:
        for task in tasks:
            yield job(task)
            progress(len(task))
        return
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
    from multiprocessing import get_context

    pool = ProcessPoolExecutor(processes, get_context(START_METHOD), _adopt, (job,))
    try:
        queued, waiting = deque[Future[TaskResult[T]]](), iter(tasks)
        for task in tasks:
            # Few enough that the waiting results stay small.
            for following in islice(waiting, TASKS_AHEAD * processes - len(queued)):
                queued.append(pool.submit(_run_adopted, following))
            yield queued.popleft().result()
            progress(len(task))
    except BrokenProcessPool:
        raise SpecfindError(
            f"{task[0].path}: a worker was killed at or soon after this file, perhaps for lack of "
            "memory; the same command carries on"
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


@dataclass
class _Job[T]:
    work: Work[T]
    apply_masks: bool
    hints: Hints

    def __call__(self, task: list[InputFile]) -> TaskResult[T]:
        result: TaskResult[T] = TaskResult([], [])
        opened = open_files(
            task, self.apply_masks, lambda *it: result.failures.append(it), self.hints
        )
        for single, files in groupby(opened, key=lambda file: file.single):
            for run in [list(files)] if single else ([file] for file in files):
                counts = [
                    (path, 0 if arm else len(file.spectra))
                    for file in run
                    for arm, path in enumerate(file.paths)
                ]
                try:
                    made = self.work(_batches(run), inputs_table(counts), not single)
                except InputError as error:
                    for path, _ in counts:
                        cause = str(error).removeprefix(f"{path}: ")
                        result.failures.append((path, f"{path}: {cause}"))
                else:
                    result.made.append((not single, made))
        return result


def _batches(run: list[OpenFile]) -> Iterable[Spectra]:
    if run[0].single:
        return batched([loaded(file.spectra) for file in run])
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


def _run_adopted(task: list[InputFile]) -> TaskResult[Any]:
    return _adopted[0](task)


def _is_large(file: InputFile) -> bool:
    with suppress(OSError):
        return file.path.stat().st_size >= LARGE_FILE_BYTES
    return False
