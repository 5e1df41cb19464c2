"""Running a job over any number of files, on one machine or many."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from typing import NamedTuple

from specfind.batch.destination import Destination
from specfind.batch.jobs import Job
from specfind.batch.parts import Parts, state_of
from specfind.batch.publishing import Publisher, Report
from specfind.batch.ranks import Ranks
from specfind.batch.workers import plan_tasks, run_tasks
from specfind.core.errors import InputError
from specfind.core.progress import progress_bar
from specfind.core.threads import thread_count
from specfind.io.checkpoint import Checkpoint
from specfind.io.inputs import InputFile
from specfind.io.readers import input_files

NamedTask = tuple[str, list[InputFile]]  # the name is that of its part


class Request(NamedTuple):
    sources: Sequence[str]
    output: str | None
    overwrite: bool
    threads: int | None
    mpi: bool


def run_files(
    request: Request, make_job: Callable[[int], Job], note: Callable[[str], None]
) -> Report | None:
    """Run a job on every input, and write its results. Bad inputs stop only themselves.

    make_job: is told how many threads each process has.
    Under MPI, only the first rank has a report.
    """
    ranks, report = Ranks(request.mpi), Report(note)
    cores = thread_count(request.threads or (1 if request.mpi else None))
    files = ranks.from_leader(lambda: input_files(request.sources, note, report.fail))
    task_count = 0 if request.mpi else len(plan_tasks(files))
    processes = max(1, min(cores, task_count))
    job = ranks.together(lambda: make_job(cores // processes))
    place = request.output, request.sources, files, job, request.overwrite
    destination = ranks.from_leader(lambda: Destination(*place))

    def open_parts() -> Checkpoint | None:
        is_worth_it = request.mpi or task_count > 1
        return Checkpoint(destination.parts, "parts", note, not ranks.rank) if is_worth_it else None

    checkpoint = ranks.together(open_parts)
    parts = Parts(job, checkpoint)

    def plan() -> tuple[list[NamedTask], list[bool]]:
        tasks = plan_tasks(destination.undone())
        paths = ([path for file in task for path in file.paths] for task in tasks)
        names = [state_of(destination.settings, own) for own in paths]
        done = list(map(parts.is_done, names))
        left = sum(len(task) for task, is_done in zip(tasks, done, strict=True) if not is_done)
        if left < len(files):
            note(f"resuming: {len(files) - left:,} inputs are done")
        return list(zip(names, tasks, strict=True)), done

    try:
        named, done = ranks.from_leader(plan)
        undone = [task for task, is_done in zip(named, done, strict=True) if not is_done]
        if request.mpi:
            ranks.together(lambda: list(_work(undone[ranks.rank :: ranks.size], job, parts, 1)))
            if ranks.rank:
                return None
        publisher = Publisher(job, parts, destination, report)
        with closing(_work([] if request.mpi else undone, job, parts, processes)) as finished:
            for (name, _), is_done in zip(named, done, strict=True):
                if not is_done:
                    next(finished, None)
                publisher.take(name)
        publisher.finish()
    finally:
        if checkpoint:
            checkpoint.close()
    report.kept = destination.kept
    if not (report.written or report.kept or report.failures):
        raise InputError(f"{', '.join(request.sources)}: holds no spectra")
    return report


def _work(tasks: list[NamedTask], job: Job, parts: Parts, processes: int) -> Generator[None]:
    """Yields as each task's part is saved, in order."""
    files = [task for _, task in tasks]
    with (
        progress_bar("searching", sum(map(len, files)), "file") as progress,
        closing(run_tasks(files, job, job.wants_masks, processes, progress, job.hints)) as results,
    ):
        for result, (name, _) in zip(results, tasks, strict=True):
            parts.save(name, result)
            yield
