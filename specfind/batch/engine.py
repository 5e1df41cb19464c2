"""Running a job over any number of files, on one machine or many."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from specfind import __version__
from specfind.batch.destination import Destination, Guard
from specfind.batch.parts import Job, Parts, stamp
from specfind.batch.publishing import Publisher, Report
from specfind.batch.ranks import Ranks
from specfind.batch.workers import plan_tasks, run_tasks
from specfind.core.errors import InputError
from specfind.core.progress import progress_bar
from specfind.core.threads import thread_count
from specfind.io.inputs import InputFile, expand_all

NamedTask = tuple[str, list[InputFile]]  # the name is that of its part


@dataclass(frozen=True)
class Request:
    sources: Sequence[str]
    output: str | None
    overwrite: bool
    threads: int | None
    also_read: Sequence[Path]
    mpi: bool


def run_files(
    request: Request, make_job: Callable[[int], Job], note: Callable[[str], None]
) -> Report | None:
    """Bad inputs stop only themselves. Under MPI, only the first rank has a report.

    `make_job` is told how many threads each process has.
    """
    ranks, report = Ranks(request.mpi), Report(note)
    cores = thread_count(request.threads or (1 if request.mpi else None))
    tasks = ranks.from_leader(lambda: plan_tasks(expand_all(request.sources, report.fail)))
    processes = 1 if request.mpi else max(1, min(cores, len(tasks)))
    job = ranks.together(lambda: make_job(cores // processes))
    destination = ranks.from_leader(lambda: Destination(request.output, request.sources))
    guard = Guard(
        request.overwrite, request.sources, [it for task in tasks for it in task], request.also_read
    )
    if not destination.splits:
        ranks.from_leader(lambda: guard.claim(destination.shared, replaces_products=True))

    settings = ascii((__version__, job.settings, [stamp(path) for path in request.also_read]))
    directory = destination.parts if len(tasks) > 1 or request.mpi else None
    parts = ranks.from_leader(lambda: Parts(directory, settings))
    named = ranks.from_leader(lambda: [(parts.name_of(task), task) for task in tasks])
    done = ranks.from_leader(lambda: [parts.is_done(name) for name, _ in named])
    undone = [task for task, is_done in zip(named, done, strict=True) if not is_done]
    if ranks.rank == 0:
        report.add_problems(job.problems)
        if any(done):
            left = sum(len(files) for _, files in undone)
            note(f"resuming: {sum(map(len, tasks)) - left:,} inputs are done, {left:,} to go")
    if request.mpi:
        ranks.together(lambda: list(_work(undone[ranks.rank :: ranks.size], job, parts, 1)))
        if ranks.rank:
            return None

    resumed = any(done) or (destination.splits and destination.failed_list.exists())
    publisher = Publisher(job, parts, destination, guard, report, resumed)
    finished = _work([] if request.mpi else undone, job, parts, processes)
    for (name, _), is_done in zip(named, done, strict=True):
        if not is_done:
            next(finished, None)
        publisher.take(name)
    next(finished, None)  # lets it close its workers and its bar
    publisher.finish()
    if not report.written and not report.failures:
        raise InputError(f"{', '.join(request.sources)}: holds no spectra")
    return report


def _work(tasks: list[NamedTask], job: Job, parts: Parts, processes: int) -> Iterator[None]:
    """Yields as each task's part is saved, in order."""
    files = [task for _, task in tasks]
    with progress_bar("searching", sum(map(len, files)), "file") as progress:
        outcomes = run_tasks(files, job, job.wants_masks, processes, progress)
        for outcome, (name, _) in zip(outcomes, tasks, strict=True):
            parts.save(name, outcome)
            yield
