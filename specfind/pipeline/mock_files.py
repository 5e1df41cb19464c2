"""Mock spectra, written as a survey would write them."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from specfind.core.progress import progress_bar
from specfind.core.readers import mock_writers
from specfind.io.fits import without_fits_suffix
from specfind.io.fits_writing import write_fits
from specfind.io.outputs import OutputFile, starts_like
from specfind.simulate.plate import mock_plate

is_mock_truth = starts_like(r"SIMPLE.*EXTNAME = 'TRUTH.*SEED    =")


def simulate_plate(path: Path, fibers: int, seed: int, overwrite: bool) -> Path:
    """Write a plate, and return the path of the truth table written beside it."""
    return simulate_survey("sdss", path, fibers, seed, overwrite)[-1]


def simulate_survey(
    survey: str,
    path: Path,
    fibers: int | None,
    seed: int,
    overwrite: bool,
    quasar_z: tuple[float, float] | None = None,
) -> list[Path]:
    """Write a mock in a survey's format. Returns `path`, its companions, and last the truth."""
    reader: Any = mock_writers()[survey]
    fibers = fibers or getattr(reader, "mock_fibres", 1000)
    output = partial(OutputFile, command="simulate", overwrite=overwrite, recognises=is_mock_truth)
    output(path).checked()
    with progress_bar("simulating", fibers, "spectrum") as progress:
        simulate = partial(mock_plate, fibers, seed, quasar_z=quasar_z, progress=progress)
        files, truth = reader.mock(path.name, simulate, np.random.default_rng([seed, 1]))
    files[f"{without_fits_suffix(path.name)}-truth.fits"] = [("TRUTH", truth, {"SEED": seed})]
    outputs = [output(path.with_name(name)).checked() for name in files]
    for each, hdus in zip(outputs, files.values(), strict=True):
        write_fits(each, hdus)
    return [each.path for each in outputs]
