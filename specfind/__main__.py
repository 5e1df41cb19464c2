"""The `specfind` process. Whatever is set for the whole process is set here, and only here."""

import gc
import os
import sys

from specfind.cli import main


def console() -> None:
    if sys.argv[1:2] not in (["train"], ["convergence"]):
        # Nothing else uses BLAS, whose idle threads would spin on the cores at start-up.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(50_000)  # imports make many objects, and no garbage
    status = main()
    gc.freeze()  # spares the exit a last collection
    sys.exit(status)


if __name__ == "__main__":
    console()
