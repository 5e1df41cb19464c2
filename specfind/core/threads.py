"""The one place that decides how many cores to use, and shares rows among threads."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from specfind.core.errors import ConfigError

# Large enough to hide Python's share of the work, small enough to stay in the cache.
CHUNK_ROWS = 512
FEWEST_ROWS_PER_THREAD = 32
CGROUPS = Path("/sys/fs/cgroup")
QUOTA_FILES = (("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"))  # versions 2 and 1


def thread_count(requested: int | None = None) -> int:
    """The count asked for; by default our cores, within any quota and OMP_NUM_THREADS."""
    if requested is not None:
        if requested < 1:
            raise ConfigError(f"threads must be at least 1, not {requested}")
        return requested
    limit = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    limits = os.process_cpu_count() or 1, _quota(), int(limit) if limit.isdecimal() else 0
    return min(filter(None, limits))


def _quota() -> int:
    """The cores' worth of time that a container allows, rounded up; 0 if there is no limit."""
    for files in QUOTA_FILES:
        with suppress(OSError, ValueError):  # "max" is no number
            time, period = map(int, " ".join((CGROUPS / it).read_text() for it in files).split())
            return max(-(-time // period), 0)
    return 0


def prefetched[T](items: Iterable[T]) -> Iterator[T]:
    """The items, each of which is made in a thread while the one before it is used."""
    source = iter(items)
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, source, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, source, None)
            yield item


def even_slices(length: int, count: int) -> list[slice]:
    return [slice(length * at // count, length * (at + 1) // count) for at in range(count)]


def map_chunks[T](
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
