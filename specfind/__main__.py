"""The `specfind` process. Whatever is set for the whole process is set here, and only here."""

import atexit
import gc
import os
import sys
from contextlib import suppress

from specfind.cli import main


def console() -> None:
    if sys.argv[1:2] not in (["train"], ["convergence"]):
        # Nothing else uses BLAS, whose idle threads would spin on the cores at start-up.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(300_000)  # imports make many objects, and no garbage
    statuses: list[int] = []
    atexit.register(_leave_at_once, statuses)  # the first to be registered is the last to run
    statuses.append(main())
    sys.exit(statuses[0])


def _leave_at_once(statuses: list[int]) -> None:
    """Skip the unloading of modules, a tenth of a short run; but MPI has to be shut down."""
    if statuses and "mpi4py" not in sys.modules:
        with suppress(OSError):
            sys.stdout.flush()
            sys.stderr.flush()
        os._exit(statuses[0])


if __name__ == "__main__":
    console()
