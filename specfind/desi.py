"""The DESI afterburner, for a driver that calls a module's `main`."""

import os
import sys
from argparse import Namespace
from collections.abc import Sequence
from typing import Any

from specfind import cli

OPTIONS = (
    "coadd",
    "redrock",
    "output",
    "target_selection",
    "save_target",
    "templates",
    "stages",
    "config",
    "threads",
)


def main(argv: Sequence[Any] | Namespace | None = None, comm: Any = None) -> int:
    """Run `specfind desi`, and return its exit status.

    argv: its arguments as a list, or as a namespace that a driver has parsed.
    comm: an MPI communicator. Its first rank does the work, and every rank gets the status.
    """
    if isinstance(argv, Namespace):
        given = {name: getattr(argv, name, None) for name in OPTIONS}
        values = {
            it: [own] if isinstance(own, str | int | os.PathLike) else own
            for it, own in given.items()
            if own
        }
        values |= {"stages": [",".join(map(str, values["stages"]))]} if "stages" in values else {}
        argv = [word for name, own in values.items() for word in (f"--{name}", *own)]
    status = 1
    try:
        if comm is None or comm.Get_rank() == 0:
            status = cli.main(["desi", *map(str, sys.argv[1:] if argv is None else argv)])
    finally:  # whatever happens, no rank is left waiting
        status = status if comm is None else comm.bcast(status, root=0)
    return status
