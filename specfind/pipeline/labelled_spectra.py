"""Reading a training set of spectra into memory."""

from collections.abc import Iterable, Iterator

import numpy as np

from specfind.batch.workers import plan_tasks, run_tasks
from specfind.core.errors import InputError
from specfind.core.progress import progress_bar
from specfind.core.spectra import Spectra
from specfind.core.tables import stack_tables
from specfind.io.inputs import InputFile
from specfind.io.truth import Match, Truth

MAX_SPECTRA = 200_000


def read_all(inputs: list[InputFile], apply_masks: bool, cores: int) -> list[Spectra]:
    """Read inputs, as `input_files` gives them, into batches. One that fails stops it all."""
    tasks, batches, count = plan_tasks(inputs), [], 0
    with progress_bar("reading", len(inputs), "file") as progress:
        for result in run_tasks(tasks, _as_list, apply_masks, min(cores, len(tasks)), progress):
            if result.failures:  # a model must not quietly come from part of its data
                raise InputError(result.failures[0][1])
            read = [batch for _, own in result.made for batch in own]
            batches += read
            count += sum(map(len, read))
            if count > MAX_SPECTRA:
                raise InputError(
                    f"{inputs[0].path.parent}: holds over the {MAX_SPECTRA:,} spectra that "
                    "training holds; squeze can train on more through `specfind candidates`"
                )
    if not batches:
        raise InputError(f"{inputs[0].path.parent if inputs else 'the input'}: holds no spectra")
    return batches


def with_labels(batches: list[Spectra], truth: Truth) -> tuple[list[Spectra], Match]:
    """Only the spectra that the truth labels; the match is of them all. Empties `batches`."""
    match = truth.match(stack_tables([batch.ids for batch in batches]))
    truth.require_labels(match)
    known = np.split(match.known, np.cumsum([len(batch) for batch in batches[:-1]]))
    pairs = zip(drained(batches), known, strict=True)
    batches = [batch if rows.all() else batch[rows] for batch, rows in pairs if rows.any()]
    for batch in batches:
        batch.flags[:] = 0  # sky fibres are examples of noise
    return batches, match


def drained(batches: list[Spectra]) -> Iterator[Spectra]:
    """Take the batches out of the list one by one, so that each can be freed after its use."""
    while batches:
        yield batches.pop(0)


def _as_list(batches: Iterable[Spectra], inputs: np.ndarray, one_file: bool) -> list[Spectra]:
    return list(batches)
