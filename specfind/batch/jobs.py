"""What the engine asks of a job, and what a job makes of the files that are read together."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import numpy as np

from specfind.core.readers import Hints
from specfind.core.spectra import Spectra
from specfind.core.stages import Settings
from specfind.io.products import Product
from specfind.report.summary import Tally


@dataclass
class Findings:
    """A job's rows for one multi-object file, or for a run of one-object files."""

    product: Product
    tally: Tally
    counts: Counter[str] = field(default_factory=Counter)  # for the job's `conclude`


class Job(Protocol):
    """Turns spectra into tables. It is copied to each worker process."""

    command: str
    content: str
    wants_masks: bool
    hints: Hints
    settings: dict[str, Settings]  # by table
    attachments: dict[str, bytes]
    also_read: list[Path]  # tables that decide its rows

    def __call__(self, batches: Iterable[Spectra], inputs: np.ndarray, one_file: bool) -> Findings:
        """inputs: the INPUTS table of the batches. one_file: they are all the rows of one file."""

    def conclude(self, counts: Counter[str], note: Callable[[str], None]) -> None:
        """Say what the sum of its counts shows; it may refuse the whole result."""
