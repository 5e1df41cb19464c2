"""From files to a trained lens finder."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import asdict
from itertools import chain
from pathlib import Path

from specfind import __version__
from specfind.core.errors import InputError
from specfind.core.files import checksum
from specfind.core.progress import progress_bar
from specfind.gasnet.model import Model, model_bytes
from specfind.gasnet.training.trainer import Trainer, TrainingOptions
from specfind.io.checkpoint import Checkpoint
from specfind.io.outputs import OutputFile
from specfind.io.readers import input_files
from specfind.io.truth import Truth
from specfind.pipeline.labelled_spectra import drained, read_all, with_labels
from specfind.pipeline.stacks import read_stack


def train_lens_finder(
    sources: Sequence[str],
    truth: Truth,
    stack_files: Sequence[Path],
    options: TrainingOptions,
    output: OutputFile,
    *,
    cores: int,
    note: Callable[[str], None],
) -> Model:
    """Train and write a model. Until then, the work in progress is kept in OUTPUT.checkpoint/."""
    stacks = [read_stack(path) for path in stack_files]
    batches = read_all(input_files(sources, note), True, cores)
    batches, match = with_labels(batches, truth)
    for line in match.notes():
        note(line)
    labels = match.labels[match.known]
    arrays = chain([labels], (batch.flux for batch in batches), (flux for _, flux in stacks))
    fingerprint = f"{__version__} {asdict(options)} {[checksum(it.tobytes()) for it in arrays]}\n"
    directory = output.path.with_name(f"{output.path.name}.checkpoint")
    with closing(Checkpoint(directory, fingerprint, note)) as checkpoint:
        if checkpoint.resumed:
            note(f"resuming from {directory}")
        try:
            trainer = Trainer(drained(batches), labels, stacks, options, checkpoint)
        except InputError as error:
            raise InputError(f"{truth.name}: {error}") from None
        with progress_bar("training", options.steps, "step") as progress:
            model = trainer.train(cores, progress)
        output.write(model_bytes(model))
        checkpoint.remove()
    return model
