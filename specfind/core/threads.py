"""The one place that decides how many cores to use, and shares rows among threads."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from specfind.core.errors import ConfigError

# Large enough to hide Python's share of the work, small enough to stay in the cache.
CHUNK_ROWS = 512
FEWEST_ROWS_PER_THREAD = 32

T = TypeVar("T")


def thread_count(requested: int | None = None) -> int:
    """The count asked for; by default the cores we may run on, or OMP_NUM_THREADS if lower."""
    if requested is not None:
        if requested < 1:
            raise ConfigError(f"threads must be at least 1, not {requested}")
        return requested
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limit = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return min(cores or 1, int(limit)) if limit.isdecimal() and int(limit) else cores or 1


def even_slices(length: int, count: int) -> list[slice]:
    return [slice(length * at // count, length * (at + 1) // count) for at in range(count)]


def map_chunks(
    work: Callable[[slice], T], rows: int, threads: int, most: int = CHUNK_ROWS
) -> list[T]:
    """Call `work` on even slices of the rows, in order. Kernels release the GIL."""
    threads = max(1, min(threads, rows // FEWEST_ROWS_PER_THREAD))
    count = threads * max(1, -(-rows // (most * threads)))
    chunks = even_slices(rows, count)
    if threads == 1:
        return [work(chunk) for chunk in chunks]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, chunks))
