"""The reader contract, and what generic code learns of the surveys through it."""

from collections.abc import Iterator
from functools import cache
from typing import Any, Protocol

import numpy as np

from specfind.core.plugins import READER_GROUP, installed, is_built_in
from specfind.core.spectra import Bands, Spectra
from specfind.core.tables import ABSENT_ID, names_of


class Reader(Protocol):
    """A class registered in `specfind.readers`, made without arguments.

    docs/plugins.md lists what else it may declare: its `key`, `instrument`, `groups` and so on.
    """

    holds_one_object: bool

    def recognises(self, file: Any) -> bool:
        """Whether this open FITS file is certainly its own."""

    def read(self, file: Any, apply_masks: bool) -> Any:
        """The file's `Spectra`, in vacuum Angstrom, with identifiers and then RA and DEC."""


@cache
def installed_readers() -> dict[str, Reader]:
    """The readers that load, by name: ours first, and among them those of many small files."""
    readers = {}
    for name, entry in installed(READER_GROUP).items():
        try:
            reader = entry.load()()
            readers[not is_built_in(reader), not reader.holds_one_object, name] = reader
        except Exception:  # a broken plugin stops only itself; `specfind stages` says why
            continue
    return {rank[-1]: readers[rank] for rank in sorted(readers)}


def declared(name: str) -> Iterator[Any]:
    """Each reader's declaration of that name, if it has one."""
    return (getattr(it, name) for it in installed_readers().values() if hasattr(it, name))


def arm_joins(spectra: Spectra) -> Bands:
    """Where the spectra's arms meet, in Angstrom; where any survey's do, if that is not known."""
    if spectra.instrument.arm_joins is not None:
        return spectra.instrument.arm_joins
    return tuple({join for each in declared("instrument") for join in each.arm_joins or ()})


def slit_positions(ids: np.ndarray) -> np.ndarray:
    """An integer per spectrum of a file, one apart for neighbours on the detector; else -1."""
    return _from_own_reader("slit_positions", ids, np.full(len(ids), ABSENT_ID, np.int64))


def target_ids(ids: np.ndarray) -> np.ndarray:
    """One integer per spectrum, as redrock numbers them; by default the first identifier."""
    first = ids[names_of(ids)[0]]
    default = first if first.dtype.kind in "iu" else np.full(len(ids), ABSENT_ID)
    return _from_own_reader("target_ids", ids, default.astype(np.int64))


def _from_own_reader(name: str, ids: np.ndarray, values: np.ndarray) -> np.ndarray:
    """A reader answers None for a table, and -1 for a row, that is not of its survey."""
    for ask in declared(name):
        if (own := ask(ids)) is not None:
            np.copyto(values, own, "unsafe", own != ABSENT_ID)
    return values
