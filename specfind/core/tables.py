"""Structured arrays as tables, without the import time of a table library."""

from collections.abc import Sequence

import numpy as np

from specfind.core.errors import InputError

ABSENT_ID = -1
CACHED_ROWS = 4096  # filled at a time, so that each column finds them in the cache


def make_table(**columns: np.ndarray) -> np.ndarray:
    """A structured array of these columns, in this machine's byte order."""
    dtype = [
        (name, values.dtype.newbyteorder("="), values.shape[1:]) for name, values in columns.items()
    ]
    table = np.empty(len(next(iter(columns.values()))), dtype)
    for start in range(0, len(table), CACHED_ROWS):
        for name, values in columns.items():
            table[name][start : start + CACHED_ROWS] = values[start : start + CACHED_ROWS]
    return table


def names_of(table: np.ndarray) -> tuple[str, ...]:
    return table.dtype.names or ()


def columns_of(table: np.ndarray) -> dict[str, np.ndarray]:
    return {name: table[name] for name in names_of(table)}


def side_by_side(*tables: np.ndarray) -> np.ndarray:
    return make_table(**{name: table[name] for table in tables for name in names_of(table)})


def blank_table(count: int, dtype: np.dtype) -> np.ndarray:
    """A table in which nothing has been measured."""
    table = np.zeros(count, dtype)
    for name, values in columns_of(table).items():
        if values.dtype.kind in "fi" and name != "FLAGS":
            values[...] = np.nan if values.dtype.kind == "f" else ABSENT_ID
    return table


def stack_tables(tables: Sequence[np.ndarray]) -> np.ndarray:
    """One table under another. Surveys differ in their identifiers: absent ones are left blank."""
    layouts = list(dict.fromkeys(table.dtype for table in tables))
    if len(layouts) == 1:
        return np.concatenate(tables)
    stacked = blank_table(sum(map(len, tables)), common_layout(layouts))
    for table, stop in zip(tables, np.cumsum([len(table) for table in tables]), strict=True):
        for name, values in columns_of(table).items():
            stacked[name][stop - len(table) : stop] = values
    return stacked


def with_layout(table: np.ndarray, layout: np.dtype) -> np.ndarray:
    """The table in a layout that has at least its columns; the others are blank."""
    return table if table.dtype == layout else stack_tables([np.empty(0, layout), table])


def native_table(table: np.ndarray) -> np.ndarray:
    """In this machine's byte order, and without the padding of FITS strings."""
    return make_table(
        **{
            name: np.strings.strip(values) if values.dtype.kind == "U" else values
            for name, values in columns_of(table).items()
        }
    )


def ranges(starts: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every number of these ranges, after the range that it is in."""
    owners = np.repeat(np.arange(len(starts)), counts)
    return owners, (starts - (np.cumsum(counts) - counts))[owners] + np.arange(len(owners))


def common_layout(layouts: list[np.dtype]) -> np.dtype:
    """The type of a table that can hold the rows of tables of all these types."""
    names: list[str] = []
    types: dict[str, np.dtype] = {}
    for layout in layouts:
        place = len(names)
        for name in reversed(layout.names or ()):  # a new column goes before its right neighbour
            if name not in types:
                names.insert(place, name)
            place = names.index(name)
            try:
                types[name] = np.promote_types(types.get(name, layout[name]), layout[name])
            except TypeError:
                raise InputError(f"the tables disagree on the shape of column {name}") from None
    # What identifies a spectrum in one survey stays before RA, even if another has it later.
    keys = {
        name for it in layouts if "RA" in (own := it.names or ()) for name in own[: own.index("RA")]
    }
    names.sort(key=lambda name: name not in keys)
    return np.dtype([(name, types[name]) for name in names])
