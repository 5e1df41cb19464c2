"""Reading a training set of spectra into memory."""

import numpy as np

from specfind.batch.workers import plan_tasks, run_tasks
from specfind.core.errors import InputError
from specfind.core.progress import progress_bar
from specfind.core.spectra import Spectra, unchanged
from specfind.core.tables import stack_tables
from specfind.io.inputs import InputFile
from specfind.io.truth import Match, Truth

MAX_SPECTRA = 200_000


def read_all(inputs: list[InputFile], apply_masks: bool, cores: int) -> list[Spectra]:
    tasks, batches, count = plan_tasks(inputs), [], 0
    with progress_bar("reading", len(inputs), "file") as progress:
        for outcome in run_tasks(tasks, unchanged, apply_masks, min(cores, len(tasks)), progress):
            if outcome.failures:  # a model must not quietly come from part of its data
                raise InputError(outcome.failures[0][1])
            read = [batch for piece in outcome.pieces for batch in piece.outputs]
            batches += read
            count += sum(map(len, read))
            if count > MAX_SPECTRA:
                raise InputError(
                    f"{outcome.pieces[-1].files[-1][0]}: passes the {MAX_SPECTRA:,} spectra that "
                    "training holds; squeze can train on more through `specfind candidates`"
                )
    if not batches:
        raise InputError(f"{inputs[0].path.parent if inputs else 'the input'}: holds no spectra")
    return batches


def with_labels(batches: list[Spectra], truth: Truth) -> tuple[list[Spectra], Match]:
    """Only the spectra that the truth labels; the match is of them all."""
    match = truth.match(stack_tables([batch.ids for batch in batches]))
    truth.require_labels(match)
    known = np.split(match.known, np.cumsum([len(batch) for batch in batches[:-1]]))
    batches = [batch[rows] for batch, rows in zip(batches, known, strict=True) if rows.any()]
    for batch in batches:
        batch.flags[:] = 0  # sky fibres are examples of noise
    return batches, match
