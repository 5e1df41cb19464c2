"""The names by which people and grade files refer to the rows of a result."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from specfind.core.errors import InputError
from specfind.core.tables import ABSENT_ID, names_of

BLANK = ("", str(ABSENT_ID))  # in a merged result, another survey's identifiers
MATCHES_LISTED = 3


def identifier_columns(table: np.ndarray) -> tuple[str, ...]:
    names = names_of(table)
    return names[: names.index("RA") if "RA" in names else 1]


def identifiers_of(row: np.ndarray) -> dict[str, str]:
    """As text, in which a 64-bit integer stays exact."""
    cells = {name: str(row[name]).strip() for name in identifier_columns(row)}
    return {name: cell for name, cell in cells.items() if cell not in BLANK}


def name_of(identifiers: Mapping[str, str], columns: Sequence[str]) -> str:
    return _joined([identifiers.get(name, "") for name in columns])


def row_names(table: np.ndarray, columns: Sequence[str] = ()) -> list[str]:
    """Such as 7102-56666-82. `columns` are another table's identifiers, to compare with it."""
    present = [name for name in columns or identifier_columns(table) if name in names_of(table)]
    cells = [np.strings.strip(table[name].astype(str)).tolist() for name in present]
    return [_joined(row) for row in zip(*cells, strict=True)]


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
