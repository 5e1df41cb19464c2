"""Finished tasks, kept on disk: so memory stays flat, and a killed run loses nothing."""

import json
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np

from specfind.batch.jobs import Findings, Job
from specfind.batch.workers import TaskResult
from specfind.core.files import checksum
from specfind.io.checkpoint import Checkpoint
from specfind.io.products import Product
from specfind.report.summary import Tally


class Parts:
    """The results of a job's tasks, by name. Without a checkpoint they stay in memory."""

    def __init__(self, job: Job, checkpoint: Checkpoint | None) -> None:
        self._job, self._checkpoint = job, checkpoint
        self._kept: dict[str, TaskResult[Findings]] = {}

    def is_done(self, name: str) -> bool:
        """Whether a part is there, whole and free of failures, whose cause may have passed."""
        if not (self._checkpoint and self._checkpoint.has(name)):
            return False
        result = self.load(name, only="")
        errors = ((found.product.inputs["ERROR"] != "").any() for _, found in result.made)
        return not (result.failures or any(errors))

    def save(self, name: str, result: TaskResult[Findings]) -> None:
        if self._checkpoint is None:
            self._kept[name] = result
            return
        arrays, index = [], []
        for one_file, found in result.made:
            arrays += [found.product.inputs, *found.product.tables.values()]
            index.append([one_file, vars(found.tally), found.counts])
        text = json.dumps([index, result.failures], default=str)
        self._checkpoint.save(name, [np.frombuffer(text.encode(), np.uint8), *arrays])

    def load(self, name: str, only: str | None = None) -> TaskResult[Findings]:
        """A part; with `only`, no other table need be in it."""
        if self._checkpoint is None:
            return self._kept[name]
        job, names = self._job, list(self._job.settings)
        index, failures = json.loads(self._checkpoint.load(name, [0])[0].tobytes())
        wanted = [table for table in names if only in (None, table)]
        result: TaskResult[Findings] = TaskResult([], [(Path(it), why) for it, why in failures])
        for number, (one_file, tally, counts) in enumerate(index):
            start = 1 + number * (1 + len(names))
            places = [start, *(start + 1 + names.index(table) for table in wanted)]
            inputs, *tables = self._checkpoint.load(name, places)
            product = Product(job.content, dict(zip(wanted, tables, strict=True)), {}, inputs)
            result.made.append((one_file, Findings(product, Tally(**tally), Counter(counts))))
        return result

    def remove(self) -> None:
        if self._checkpoint:
            self._checkpoint.remove()


def state_of(settings: str, paths: Iterable[Path]) -> str:
    """A checksum that changes with the settings, and with the names, sizes and times of files."""
    here, states = Path.cwd(), []
    for path in paths:
        states.append(str(here / path))
        with suppress(OSError):
            state = path.stat()
            states.append(f"{state.st_size} {state.st_mtime_ns}")
    return checksum(ascii((settings, states)).encode())
