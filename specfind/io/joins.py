"""Matching users' tables with spectra by their identifiers, never by the order of rows."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from specfind.core.errors import InputError, UnrelatedFileError
from specfind.core.files import Sources, listed
from specfind.core.identifiers import identifier_columns, is_blank, key_codes
from specfind.core.readers import declared
from specfind.core.tables import names_of, ranges
from specfind.io.fits import FITS_SUFFIXES
from specfind.io.inputs import expand_all
from specfind.io.user_tables import Columns, HeaderTest, UserTable, integers

SCANNED_SUFFIXES = (*FITS_SUFFIXES, ".csv", ".tsv", ".ecsv", ".txt")

Key = tuple[str, ...]
Convert = Callable[[Columns, Path], np.ndarray]  # from a table's cells to a record for each row


@cache
def known_keys() -> list[Key]:
    """The sets of columns by which the readers' surveys name a spectrum in their catalogues."""
    keys = [*declared("key"), *(key for keys in declared("catalogue_keys") for key in keys)]
    return list(dict.fromkeys(map(tuple, keys)))


def known_key_in(names: Collection[str]) -> Key | None:
    """The first of the known keys that a table with these columns has."""
    return next((key for key in known_keys() if _spelled(key, names)), None)


def identified_tables(
    sources: Sources, wanted: Collection[str], has_content: HeaderTest
) -> list[UserTable]:
    """The tables of files, directories and @lists; a scan takes those with the wanted content."""

    def has_key(names: set[str]) -> bool:
        return known_key_in(names) is not None

    tests = [lambda names: has_key(names) and has_content(names), has_content, has_key]
    columns = {*wanted, *_aliases(), *(name for key in known_keys() for name in key)}
    needs = f"identifiers, such as {' or '.join(', '.join(key) for key in known_keys()[:2])}"
    tables, names = [], listed(sources)
    for path, named, _ in expand_all(names):
        try:
            if named or path.name.lower().endswith(SCANNED_SUFFIXES):
                tables.append(UserTable(path, tests if named else tests[:2], needs, columns))
        except UnrelatedFileError:
            if named:
                raise
    if not tables:
        raise InputError(f"{', '.join(names) or 'the list of tables'}: holds no such table")
    return tables


class Lookup:
    """Tables, ready to be joined with one batch of spectra after another.

    Of a large table it holds one key column, and reads a row when a spectrum needs it.

    wanted: the columns that `convert` turns into a record for each row.
    """

    def __init__(
        self, tables: Sequence[UserTable], wanted: Collection[str], convert: Convert
    ) -> None:
        self._tables, self._wanted, self._convert = tables, wanted, convert
        self._starts = np.cumsum([0, *(table.rows for table in tables)])
        self.rows = int(self._starts[-1])
        # Now, so that a table's faults stop a run before it starts.
        self._records = [
            convert(it.read(wanted, np.arange(1) if it.is_large else None), it.path)
            for it in tables
        ]
        if len({records.dtype for records in self._records}) > 1:
            raise InputError(f"{tables[0].path}: its columns differ in length from another table's")
        self.dtype = self._records[0].dtype
        self._layouts: dict[tuple[str, ...], list[int]] = defaultdict(list)
        for place, table in enumerate(tables):
            self._layouts[tuple(table.names)].append(place)
        self._indexes: dict[tuple[int, str, bool], tuple[np.ndarray, np.ndarray]] = {}
        self._keys: dict[tuple[int, str, bool], np.ndarray] = {}
        for names, places in self._layouts.items():  # once, and not in every worker
            if tables[places[0]].is_large and (key := known_key_in(names)):
                with suppress(InputError):  # the key is text
                    self._index(places, (_spelled(key, names) or key)[0], False)

    def join(self, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Every row of the tables with every spectrum that has its key.

        Returns for each pair the row's number among all the tables', the spectrum's, and the
        row's record; in the order of the rows.
        """
        pairs = []
        for names, places in self._layouts.items():
            if key := _key_between(ids, names):
                pairs.append(
                    self._pairs(places, _spelled(key, names) or key, [ids[it] for it in key])
                )
        if not pairs:
            raise InputError(
                f"{self._tables[0].path}: matches nothing, because it lacks the spectra's "
                f"identifiers ({', '.join(identifier_columns(ids)) or 'they have none'})"
            )
        rows, spectra = map(np.concatenate, zip(*pairs, strict=True))
        order = np.argsort(rows, kind="stable")
        return rows[order], spectra[order], self._gathered(rows[order], self._read_records)

    def _pairs(
        self, places: list[int], key: Key, values: list[np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        values = [it.astype(str) if it.dtype.kind == "S" else it for it in values]
        as_text = [it.dtype.kind == "U" for it in values]
        order, leading = self._index(places, key[0], as_text[0])
        present = np.unique(values[0])
        present = present[~is_blank(present)]
        starts, stops = leading.searchsorted(present), leading.searchsorted(present, "right")
        near = np.sort(order[ranges(starts, stops - starts)[1]]).astype(np.int64)
        if not len(near):
            return near, near
        cells = [
            self._gathered(near, partial(self._read_key, name, text))
            for name, text in zip(key, as_text, strict=True)
        ]
        theirs, ours = key_codes(cells, values)
        counts = np.bincount(ours, minlength=len(theirs) + len(ours))
        rows, spectra = ranges((np.cumsum(counts) - counts)[theirs], counts[theirs])
        return near[rows], np.argsort(ours, kind="stable")[spectra]

    def _index(self, places: list[int], name: str, as_text: bool) -> tuple[np.ndarray, np.ndarray]:
        """The rows of these tables in the order of a key column, and that column so sorted."""
        if (entry := (places[0], name, as_text)) not in self._indexes:
            values = np.concatenate([self._read_key(name, as_text, at, None) for at in places])
            order = np.argsort(values).astype(np.min_scalar_type(self.rows))
            values = values[order]
            numbers = [np.arange(*self._starts[at : at + 2], dtype=order.dtype) for at in places]
            wide = values.astype(np.int64) if not as_text else values  # as searchsorted needs them
            self._indexes[entry] = np.concatenate(numbers)[order], wide
        return self._indexes[entry]

    def _gathered(self, rows: np.ndarray, read: Callable[[int, np.ndarray], np.ndarray]) -> Any:
        """What `read` gives for these sorted rows, table by table."""
        cuts = rows.searchsorted(self._starts)
        places = np.flatnonzero(np.diff(cuts)).tolist() or [0]
        return np.concatenate(
            [read(at, rows[cuts[at] : cuts[at + 1]] - self._starts[at]) for at in places]
        )

    def _read_records(self, place: int, rows: np.ndarray) -> np.ndarray:
        table = self._tables[place]
        if table.is_large and len(rows):
            return self._convert(table.read(self._wanted, rows), table.path)
        return self._records[place].take(rows)

    def _read_key(self, name: str, as_text: bool, place: int, rows: Any) -> np.ndarray:
        table = self._tables[place]

        def converted(cells: Columns) -> np.ndarray:
            return cells[name].astype(str) if as_text else integers(cells, name, table.path)

        if table.is_large:
            return converted(table.read([name], rows))
        if (entry := (place, name, as_text)) not in self._keys:
            self._keys[entry] = converted(table.read([name]))
        return self._keys[entry][slice(None) if rows is None else rows]


def _key_between(ids: np.ndarray, names: Collection[str]) -> Key | None:
    """The spectra's whole identity if all have it; otherwise a key that their survey declares."""
    own = identifier_columns(ids)
    is_whole = not any(is_blank(ids[name]).any() for name in own)
    keys = [own, *known_keys()] if is_whole else [*known_keys(), own]
    return next(
        (key for key in keys if key and set(key) <= set(names_of(ids)) and _spelled(key, names)),
        None,
    )


def _spelled(key: Key, names: Collection[str]) -> Key | None:
    """The key's columns as a table names them, if it has them all."""
    spellings = {name: alias for alias, name in _aliases().items() if alias in names}
    found = [it.upper() if it.upper() in names else spellings.get(it, "") for it in key]
    return tuple(found) if all(found) else None


@cache
def _aliases() -> dict[str, str]:
    return {alias: name for aliases in declared("key_aliases") for alias, name in aliases.items()}
