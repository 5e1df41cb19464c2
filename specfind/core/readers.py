"""The reader contract, and what generic code learns of the surveys through it."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple, Protocol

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


class Hints(NamedTuple):
    """What the user says of files that do not say it themselves.

    air: their wavelengths are in air.
    wave_unit: the unit of their wavelengths, as astropy spells it.
    columns: the names of a table's columns, in order.
    """

    air: bool = False
    wave_unit: str | None = None
    columns: tuple[str, ...] = ()

    def settings(self) -> dict[str, Any]:
        """Those that were given, as FITS keywords."""
        texts = (ascii(it)[1:-1] for it in (self.wave_unit or "", ",".join(self.columns)))
        return {key: it for key, it in zip(HINT_KEYWORDS, (self.air, *texts), strict=True) if it}

    @classmethod
    def recorded_in(cls, settings: Mapping[str, Any]) -> Hints:
        air, unit, columns = map(settings.get, HINT_KEYWORDS)
        return cls(air is True, unit, tuple(columns.split(",")) if columns else ())


HINT_KEYWORDS = ("AIR", "WAVEUNIT", "COLUMNS")
NO_HINTS = Hints()


class CatalogueLayout(NamedTuple):
    """The columns in which one of a survey's catalogues gives classes and redshifts.

    A row of a user's table is read by the first layout that applies to it and gives it a class.

    classes: the column of classes.
    redshifts: the names that the redshift may have; the first that is there counts.
    warnings: likewise, of a pipeline's warning bits; a label is secure with none but bit 4.
    quality, secure: likewise, of a grade; a label is secure from this grade up.
    class_names: spellings beside the usual ones, each with the usual name, or "" for none.
    applies: which rows it speaks for, given those of the columns `needs` that the table has.
    rank: layouts are tried in this order; a person's verdict is 0 and a pipeline's 3.
    """

    classes: str
    redshifts: tuple[str, ...]
    warnings: tuple[str, ...] = ()
    quality: tuple[str, ...] = ()
    secure: float = 3
    class_names: Mapping[str, str] = {}
    needs: tuple[str, ...] = ()
    applies: Callable[[Mapping[str, np.ndarray]], np.ndarray | bool] = lambda cells: True
    rank: int = 3


@cache
def installed_readers() -> dict[str, Reader]:
    """The readers that load, by name, in the order in which they are asked.

    Our surveys come first, those of many small files before the others; then plugins; and last
    the readers that take any file of a plain kind.
    """
    readers = {}
    for name, entry in installed(READER_GROUP).items():
        try:
            reader = entry.load()()
            is_fallback = getattr(reader, "is_fallback", 0)
            readers[is_fallback, not is_built_in(reader), not reader.holds_one_object, name] = (
                reader
            )
        except Exception:  # a broken plugin stops only itself; `specfind stages` says why
            continue
    return {rank[-1]: readers[rank] for rank in sorted(readers)}


def declared(name: str) -> Iterator[Any]:
    """Each reader's declaration of that name, if it has one."""
    return (getattr(it, name) for it in installed_readers().values() if hasattr(it, name))


def all_declared(name: str) -> list[Any]:
    """The entries of all the readers' sequences of that name, each once."""
    entries = {id(entry): entry for sequence in declared(name) for entry in sequence}
    return list(entries.values())


def mock_writers() -> dict[str, Reader]:
    """The readers that can write mocks, by the name of their `survey`, or else by their own."""
    writers = {name: it for name, it in installed_readers().items() if hasattr(it, "mock")}
    return {getattr(it, "survey", name): it for name, it in writers.items()}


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
