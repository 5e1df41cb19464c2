"""A user's list of wavelengths to ignore."""

import re
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from specfind.core.errors import InputError
from specfind.core.files import checksum, read_lines

MARGIN = 1.5e-4  # in log10 of the wavelength
PLAUSIBLE = (1000.0, 30_000.0)  # Angstrom


def load_sky_mask(source: str | PathLike[str] | ArrayLike | None) -> np.ndarray | None:
    """Sorted wavelengths, from a file with one on each line or from an array."""
    if source is None:
        return None
    if isinstance(source, str | PathLike):
        name, waves = str(source), np.array(_read(Path(source)))
    else:
        name, waves = "sky_mask", np.ravel(np.asarray(source, np.float64))
    if not (len(waves) and ((waves > PLAUSIBLE[0]) & (waves < PLAUSIBLE[1])).all()):
        raise InputError(f"{name}: a sky mask is a list of wavelengths in Angstrom")
    return np.unique(waves)


def sky_mask_checksum(sky_mask: np.ndarray | None) -> str:
    """A short text that identifies the mask, for a result's header."""
    return "none" if sky_mask is None else checksum(sky_mask.tobytes())


def sky_pixels(wave: np.ndarray, sky_mask: np.ndarray | None) -> np.ndarray | None:
    """Which pixels of `wave` the mask covers, (pixels,); both are in Angstrom."""
    if sky_mask is None:
        return None
    log_wave, log_sky = np.log10(wave), np.log10(sky_mask)
    before = np.searchsorted(log_sky, log_wave - MARGIN, side="left")
    return np.searchsorted(log_sky, log_wave + MARGIN, side="right") > before


def _read(path: Path) -> list[float]:
    waves: list[float] = []
    for number, line in read_lines(path):
        cell = line.partition("#")[0].strip(' \t,;"')
        if re.fullmatch(r"\d+(\.\d*)?([eE][+-]?\d+)?", cell):
            waves.append(float(cell))
        elif cell and (waves or cell[0].isdigit()):  # anything else is a title or a heading
            raise InputError(f"{path}: line {number} is not one wavelength: {line[:40]!r}")
    return waves
