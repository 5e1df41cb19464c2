"""Spectra that stay in their open file until some are asked for, so that memory stays flat."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from specfind.core.errors import InputError
from specfind.core.flags import Flag
from specfind.core.spectra import (
    UNKNOWN_INSTRUMENT,
    Instrument,
    Spectra,
    SpectraList,
    batch_together,
    checked_wave,
    unmasked_span,
)
from specfind.core.threads import even_slices

READ_PIXELS = 1 << 18  # masked, calibrated and joined at a time, while they are in the cache
SEARCH_PIXELS = 1 << 22  # in one batch for the stages
ARM_REACH = 300.0  # Angstrom; no arm reaches further than this past a join
ARM_STRIDE = 16  # pixels; an arm is looked for at this spacing


class Pixels(NamedTuple):
    flux: np.ndarray  # (rows, pixels)
    ivar: np.ndarray
    flags: np.ndarray  # per row


@dataclass(frozen=True)
class StoredSpectra:
    """Indexed as `Spectra` are. `read` is given row numbers, at least one, and makes new arrays."""

    wave: np.ndarray
    ids: np.ndarray
    read: Callable[[np.ndarray], Pixels]
    instrument: Instrument = UNKNOWN_INSTRUMENT

    def __post_init__(self) -> None:
        checked_wave(self.wave)

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: int | slice | ArrayLike) -> Spectra:
        index = rows if isinstance(rows, slice) else np.atleast_1d(rows)
        numbers = np.arange(len(self))[index]
        shape = (2, len(numbers), len(self.wave))
        flags, first, last = np.empty((3, len(numbers)), np.int32)
        both: np.ndarray = np.empty(shape, np.float32)
        for block in blocks(len(numbers), len(self.wave), READ_PIXELS) if len(numbers) else ():
            pixels = self.read(numbers[block])
            if block.start == 0 and max(pixels.flux.itemsize, pixels.ivar.itemsize) > 4:
                both = np.empty(shape, np.float64)
            both[0, block], both[1, block], flags[block] = pixels
            first[block], last[block] = unmasked_span(pixels.ivar)
        ids = self.ids[numbers]
        return missing_arms_flagged(
            Spectra(self.wave, both[0], both[1], ids, flags, first, last, self.instrument)
        )


class Image:
    """An image HDU that is indexed by an array of row numbers."""

    def __init__(self, hdu: Any) -> None:
        self._hdu, self._axes = hdu, len(hdu.get_dims())
        if self._axes not in (1, 2):
            raise InputError(f"HDU {hdu.get_extnum()} must be an image with a row per spectrum")
        self.shape = (1, *hdu.get_dims())[-2:]

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        if self._axes == 1:
            return self._hdu.read()[None][rows]
        runs = np.split(rows, np.flatnonzero(rows[1:] != rows[:-1] + 1) + 1)
        parts = [self._hdu[run[0] : run[-1] + 1, :] for run in runs]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)


def blocks(rows: int, pixels: int, most_pixels: int | None = None) -> list[slice]:
    """Even shares of the rows, by default as the stages take them; one, if there are none."""
    count = max(1, min(rows, -(-rows * pixels // (most_pixels or SEARCH_PIXELS))))
    return even_slices(rows, count)


def missing_arms_flagged(spectra: Spectra) -> Spectra:
    """The spectra, with MISSING_ARM where some of the instrument's arms have data, but not all."""
    joins = np.reshape(sorted(spectra.instrument.arm_joins or ()), (-1, 2))
    edges = np.concatenate([[0], (joins + np.array([-ARM_REACH, ARM_REACH])).ravel(), [np.inf]])
    spans = spectra.wave.searchsorted(edges).reshape(-1, 2)[edges[1::2] > edges[::2]]
    live = np.array([spectra.ivar[:, start:stop:ARM_STRIDE].any(axis=1) for start, stop in spans])
    spectra.flags |= Flag.MISSING_ARM * (live.any(axis=0) & ~live.all(axis=0))
    return spectra


def stored(spectra: Spectra | StoredSpectra) -> StoredSpectra:
    """Spectra that are in memory already, behind the same interface."""
    if isinstance(spectra, StoredSpectra):
        return spectra

    def read(rows: np.ndarray) -> Pixels:
        flags = spectra.flags[rows] & ~int(Flag.MISSING_ARM)  # it may be joined with the others
        return Pixels(spectra.flux[rows], spectra.ivar[rows], flags)

    return StoredSpectra(spectra.wave, spectra.ids, read, spectra.instrument)


def loaded(spectra: Spectra | StoredSpectra) -> Spectra:
    return spectra[:] if isinstance(spectra, StoredSpectra) else spectra


def batched(parts: Sequence[Spectra | SpectraList]) -> list[Spectra]:
    """Small files' spectra, padded into as few batches as their grids allow."""
    return list(map(missing_arms_flagged, batch_together(SpectraList(parts).batches)))


def batches_of(spectra: Spectra | SpectraList | StoredSpectra) -> Iterator[Spectra]:
    """A large file's spectra, a batch at a time."""
    if isinstance(spectra, SpectraList):
        return map(missing_arms_flagged, spectra.batches)
    batches = (spectra[block] for block in blocks(len(spectra), len(spectra.wave)))
    return batches if isinstance(spectra, StoredSpectra) else map(missing_arms_flagged, batches)
