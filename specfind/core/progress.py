"""A progress bar on a terminal, and silence in a log."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Advance = Callable[[int], object]


def unreported(done: int) -> None:
    """For callers that want no bar."""


@contextmanager
def progress_bar(label: str, total: int, unit: str) -> Iterator[Advance]:
    if not sys.stderr.isatty():
        yield unreported
        return
    from tqdm import tqdm  # here, so that a pipeline's jobs never pay for the import

    tqdm.monitor_interval = 0  # its thread would be running when workers are forked
    with tqdm(desc=label, total=total, unit=unit, leave=False, delay=0.3) as bar:
        yield bar.update
