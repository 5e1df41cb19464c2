"""MPI ranks, or one process that stands for them."""

import os
from collections.abc import Callable
from typing import Any

from specfind.core.errors import ConfigError, ReportedError, SpecfindError, first_line

LAUNCHED_TASKS = ("SLURM_STEP_NUM_TASKS", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE")


class Ranks:
    """An error on any rank is raised on all, so that none is left waiting."""

    def __init__(self, mpi: bool) -> None:
        self._world: Any = None
        self.rank, self.size = 0, 1
        if mpi:
            try:
                from mpi4py import MPI
            except (ImportError, RuntimeError) as error:
                raise ConfigError(
                    f"--mpi needs mpi4py and MPI: pip install '.[mpi]' ({first_line(error)})"
                ) from None
            self._world = MPI.COMM_WORLD
            self.rank, self.size = self._world.Get_rank(), self._world.Get_size()
            for name in LAUNCHED_TASKS if self.size == 1 else ():
                if (tasks := os.environ.get(name, "")).isdecimal() and int(tasks) > 1:
                    raise ConfigError(
                        f"--mpi: {name} is {tasks}, but MPI sees one rank, so each task would do "
                        "the whole job; launch with the MPI that mpi4py was built for"
                    )

    def together[T](self, work: Callable[[], T]) -> T:
        """Do the work on every rank."""
        if self._world is None:
            return work()
        value: Any = None
        failure = None
        try:
            value = work()
        except SpecfindError as error:
            failure = error
        except Exception as error:
            failure = SpecfindError(
                f"rank {self.rank}: {type(error).__name__}: {first_line(error)}"
            )
        if first := next(filter(None, self._world.allgather(failure)), None):
            raise ReportedError(first) if self.rank else first
        return value

    def from_leader[T](self, work: Callable[[], T]) -> T:
        """Do the work on the first rank, and give every rank its value."""
        value: Any = self.together(lambda: None if self.rank else work())
        return self._world.bcast(value) if self._world else value
