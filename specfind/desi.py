"""The DESI afterburner, for a driver that calls a module's `main`."""

import sys
from collections.abc import Sequence

from specfind import cli


def main(argv: Sequence[str] | None = None) -> int:
    """Takes the arguments of `specfind desi`, and returns its exit status."""
    return cli.main(["desi", *map(str, sys.argv[1:] if argv is None else argv)])
