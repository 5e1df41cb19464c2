"""Reading the rest-frame stacks of galaxies that supply a lens finder's ultraviolet."""

from pathlib import Path

import numpy as np

from specfind.core.errors import InputError
from specfind.io.fits import has_fits_suffix, open_fits
from specfind.io.user_tables import read_columns, reals
from specfind.simulate.emitters import Stack

WAVE_COLUMNS, FLUX_COLUMNS = ("WAVELENGTH", "WAVE"), ("FLUX", "MEDIANSTACK")
SHORTEST = 1000.0  # Angstrom; anything bluer is never seen
LONGEST_STEP = 50.0  # Angstrom; a stack ends where its grid jumps by more


def read_stack(path: Path) -> Stack:
    """Rest-frame galaxies, each scaled to about 1: a table of one, or images WAVE and FLUX."""
    wave, fluxes = _images(path) or _table(path)
    steps = np.diff(wave)
    if wave.shape != fluxes.shape[1:] or not (
        len(steps) and wave[-1] > SHORTEST and (steps > 0).all()
    ):
        raise InputError(f"{path}: its wavelengths must be in Angstrom, and increase")
    start = np.searchsorted(wave, SHORTEST)
    kept = slice(start, start + 1 + np.append(steps[start:] > LONGEST_STEP, True).argmax())
    wave, fluxes = wave[kept], np.nan_to_num(fluxes[:, kept], posinf=0, neginf=0)
    if not (len(fluxes) and (fluxes > 0).any(axis=1).all()):
        raise InputError(f"{path}: holds a spectrum without flux")
    return wave, np.array([it / np.percentile(it[it > 0], 75) for it in fluxes])


def _images(path: Path) -> Stack | None:
    if not has_fits_suffix(path):
        return None
    with open_fits(path) as file:
        if any(it not in file.names or file.is_table(file.names[it]) for it in ("WAVE", "FLUX")):
            return None
        wave, flux = (np.asarray(file.named(it).read(), float) for it in ("WAVE", "FLUX"))
        return wave.ravel(), np.atleast_2d(flux)


def _table(path: Path) -> Stack:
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
    return wave, flux[None]
