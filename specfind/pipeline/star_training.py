"""From files to a trained model of stars."""

from collections.abc import Callable, Sequence

import numpy as np

from specfind.core.errors import InputError
from specfind.core.stages import stage
from specfind.gasnet.stars import star_model_bytes
from specfind.gasnet.training.stars import train_stars
from specfind.io.outputs import OutputFile
from specfind.io.readers import input_files
from specfind.io.truth import Truth
from specfind.pipeline.labelled_spectra import read_all, with_labels


def train_star_model(
    sources: Sequence[str],
    truth: Truth,
    output: OutputFile,
    seed: int,
    cores: int,
    note: Callable[[str], None],
) -> int:
    """Train and write a model. Returns how many labelled spectra it saw."""
    batches, match = with_labels(read_all(input_files(sources, note), True, cores), truth)
    for line in match.notes():
        note(line)
    # Some stars are labelled as distant galaxies, and the galaxy search finds those at rest.
    labels, search = match.labels[match.known], stage("gasnet", threads=cores)
    found = np.concatenate([search.run(batch) for batch in batches])
    labels["Z"] = np.fmin(labels["Z"], np.where(found["P_GALAXY"] > 0.5, found["Z_LENS"], np.nan))
    try:
        model = train_stars(batches, labels, seed)
    except InputError as error:
        raise InputError(f"{truth.name}: {error}") from None
    output.write(star_model_bytes(model))
    return len(labels)
