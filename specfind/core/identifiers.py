"""A spectrum's identity: the columns before RA, and the name that they make."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from specfind.core.errors import InputError
from specfind.core.tables import ABSENT_ID, columns_of, make_table, names_of

BLANK = ("", str(ABSENT_ID))  # in a merged result, another survey's identifiers
MATCHES_LISTED = 3


def identifier_columns(table: np.ndarray) -> tuple[str, ...]:
    """The columns that together identify a spectrum; without RA, all integers and texts."""
    names = names_of(table)
    if "RA" in names:
        return names[: names.index("RA")]
    return tuple(name for name in names if table.dtype[name].kind in "iuUS")


def keyed(table: np.ndarray, key: Sequence[str]) -> np.ndarray:
    """The table with these columns as its identifiers: they, RA and DEC, and then the rest."""
    front = (*key, "RA", "DEC")
    if names_of(table)[: len(front)] == front:
        return table
    columns = dict.fromkeys(("RA", "DEC"), np.full(len(table), np.nan)) | columns_of(table)
    return make_table(**{name: columns[name] for name in front} | columns)


def spectrum_codes(table: np.ndarray) -> np.ndarray:
    """A small integer per row, equal for rows of one spectrum. Nameless rows all differ."""
    columns = [table[name] for name in identifier_columns(table)]
    nameless = np.logical_and.reduce([np.ones(len(table), bool), *map(is_blank, columns)])
    if nameless.any() or not columns:
        columns.append(np.cumsum(nameless) * nameless)
    return key_codes(columns)[0]


def key_codes(*tables: list[np.ndarray]) -> list[np.ndarray]:
    """For each table's key columns, a small integer per row that is equal where the keys are."""
    codes = np.zeros(sum(len(table[0]) for table in tables), np.int64)
    for parts in zip(*tables, strict=True):
        values, inverse = np.unique(np.concatenate(parts), return_inverse=True)
        if int(codes.max(initial=0) + 1) * len(values) >= 2**62:
            codes = np.unique(codes, return_inverse=True)[1]
        codes = codes * len(values) + inverse
    codes = np.unique(codes, return_inverse=True)[1]
    return np.split(codes, np.cumsum([len(table[0]) for table in tables[:-1]]))


def is_blank(identifiers: np.ndarray) -> np.ndarray:
    """Where a column of identifiers has none, as in the rows of another survey."""
    return identifiers == {"U": "", "S": b""}.get(identifiers.dtype.kind, ABSENT_ID)


def identifiers_of(row: np.ndarray) -> dict[str, str]:
    """A row's identifiers as text, in which a 64-bit integer stays exact."""
    cells = {name: str(row[name]).strip() for name in identifier_columns(row)}
    return {name: cell for name, cell in cells.items() if cell not in BLANK}


def name_of(identifiers: Mapping[str, str], columns: Sequence[str]) -> str:
    return _joined([identifiers.get(name, "") for name in columns])


def row_names(table: np.ndarray, columns: Sequence[str] = ()) -> list[str]:
    """Names such as 7102-56666-82; by another table's identifier `columns`, to compare with it."""
    present = [name for name in columns or identifier_columns(table) if name in names_of(table)]
    cells = [np.strings.strip(table[name].astype(str)).tolist() for name in present]
    return [_joined(row) for row in zip([""] * len(table), *cells, strict=True)]


def rows_called(table: np.ndarray, wanted: Sequence[str], where: str) -> list[np.ndarray]:
    """For each full name or lone identifier, the rows of that one object."""
    names = np.array(row_names(table), str)
    spellings = [names, *(table[name].astype(str) for name in identifier_columns(table))]
    found = []
    for text in wanted:
        unpadded = re.sub(r"\b0+(?=\d)", "", text)  # as in spec-7102-56666-0082.fits
        tries = (np.flatnonzero(each == it) for it in (text, unpadded) for each in spellings)
        rows = next((rows for rows in tries if len(rows)), None)
        if rows is None:
            example = f"; its names are like {names[0]}" if len(names) else ""
            raise InputError(f"{where}: has no spectrum {text}{example}")
        if len(distinct := list(dict.fromkeys(names[rows].tolist()))) > 1:
            raise InputError(
                f"{where}: {text} fits {len(distinct):,} spectra; give a full name, "
                f"such as {', '.join(distinct[:MATCHES_LISTED])}"
            )
        found.append(rows)
    return found


def _joined(cells: Sequence[str]) -> str:
    return "-".join(cell for cell in cells if cell not in BLANK)
