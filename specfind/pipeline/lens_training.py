"""From files to a trained lens finder."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

import numpy as np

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
from specfind.io.user_tables import read_columns, reals
from specfind.pipeline.labelled_spectra import read_all, with_labels
from specfind.simulate.lenses import Stack

WAVE_COLUMNS, FLUX_COLUMNS = ("WAVELENGTH", "WAVE"), ("FLUX", "MEDIANSTACK")
LONGEST_STEP = 50.0  # Angstrom; a stack ends where its grid jumps by more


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
    """Work in progress is kept in OUTPUT.checkpoint/ until the model is written."""
    stacks = [_read_stack(path) for path in stack_files]
    batches = read_all(input_files(sources, note), True, cores)
    batches, match = with_labels(batches, truth)
    for line in match.notes():
        note(line)
    labels = match.labels[match.known]
    arrays = [labels, *(batch.flux for batch in batches), *(flux for _, flux in stacks)]
    fingerprint = f"{__version__} {asdict(options)} {[checksum(it.tobytes()) for it in arrays]}\n"
    directory = output.path.with_name(f"{output.path.name}.checkpoint")
    with closing(Checkpoint(directory, fingerprint, note)) as checkpoint:
        if checkpoint.resumed:
            note(f"resuming from {directory}")
        try:
            trainer = Trainer(batches, labels, stacks, options, checkpoint)
        except InputError as error:
            raise InputError(f"{truth.name}: {error}") from None
        with progress_bar("training", options.steps, "step") as progress:
            model = trainer.train(cores, progress)
        output.write(model_bytes(model))
        checkpoint.remove()
    return model


def _read_stack(path: Path) -> Stack:
    columns = read_columns(
        path,
        {*WAVE_COLUMNS, *FLUX_COLUMNS},
        lambda names: not (names.isdisjoint(WAVE_COLUMNS) or names.isdisjoint(FLUX_COLUMNS)),
        "the columns WAVELENGTH and FLUX",
    )
    wave, flux = (
        reals(columns, next(name for name in names if name in columns), path).ravel()
        for names in (WAVE_COLUMNS, FLUX_COLUMNS)
    )
    steps = np.diff(wave)
    if len(wave) != len(flux) or not (len(steps) and wave[0] > 500 and (steps > 0).all()):
        raise InputError(f"{path}: its wavelengths must be in Angstrom, and increase")
    end = 1 + np.append(steps > LONGEST_STEP, True).argmax()
    return wave[:end], np.nan_to_num(flux[:end], posinf=0, neginf=0)
