"""Tables as users have them: FITS, ECSV, or text with any common separator."""

import csv
import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import numpy as np

from specfind.core.errors import InputError, first_line
from specfind.core.files import read_text
from specfind.core.tables import ABSENT_ID, columns_of, native_table
from specfind.io.fits import FITS_MAGIC, GZIP_MAGIC, has_fits_suffix, open_fits

SEPARATORS = ",;\t|"
TITLE_LINES = 200  # the most that may stand above the header
BLANKS = ("", "NAN", "NA", "N/A", "#N/A", "NULL", "NONE", "-", "--")
LARGEST_EXACT_FLOAT = 2**53

Columns = dict[str, np.ndarray]


def read_columns(
    path: Path, wanted: Collection[str], is_header: Callable[[set[str]], bool], needs: str
) -> Columns:
    """The wanted columns of the first table whose names pass `is_header`, named in upper case.

    Cells of a text file stay text; `integers` and `reals` convert either kind.
    """
    try:
        with path.open("rb") as stream:
            is_fits = stream.read(len(FITS_MAGIC)).startswith((FITS_MAGIC, GZIP_MAGIC))
    except OSError as error:
        raise InputError(f"{path}: {first_line(error)}") from None
    read = _fits_columns if is_fits or has_fits_suffix(path) else _text_columns
    columns = read(path, wanted, is_header)
    if columns is None:
        raise InputError(f"{path}: found no table with {needs}")
    return columns


def reals(columns: Columns, name: str, path: Path) -> np.ndarray:
    """NaN where a cell is blank."""
    values = columns[name]
    if values.dtype.kind != "U":
        return values.astype(np.float64)
    cells = values.tolist()
    return np.array([_real(cell, name, path) for cell in cells], np.float64)


def integers(columns: Columns, name: str, path: Path) -> np.ndarray:
    """Exact to 64 bits; ABSENT_ID where a cell is blank."""
    values = columns[name]
    if values.dtype.kind in "iub":
        return values.astype(np.int64)
    cells = values.tolist()
    return np.array([_integer(str(cell), name, path) for cell in cells], np.int64)


def _real(cell: str, name: str, path: Path) -> float:
    if cell.upper() in BLANKS:
        return np.nan
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        raise InputError(f"{path}: {name} holds {cell[:40]!r}, which is not a number") from None


def _integer(cell: str, name: str, path: Path) -> int:
    if cell.upper() in BLANKS:
        return ABSENT_ID
    whole = re.fullmatch(r"([+-]?\d{1,19})([.,]00?)?", cell)
    if not whole or abs(int(whole[1])) >= (LARGEST_EXACT_FLOAT if whole[2] else 2**63):
        raise InputError(f"{path}: {name} holds {cell[:40]!r}; write it as a plain, exact integer")
    return int(whole[1])


def _fits_columns(
    path: Path, wanted: Collection[str], is_header: Callable[[set[str]], bool]
) -> Columns | None:
    with open_fits(path) as file:
        number = 1
        while file.hdu(number) is not None:
            names = file.columns(number)
            if is_header(set(names)):
                present = [name for name in names if name in wanted]
                return columns_of(native_table(file.hdu(number).read(columns=present, upper=True)))
            number += 1
    return None


def _text_columns(
    path: Path, wanted: Collection[str], is_header: Callable[[set[str]], bool]
) -> Columns | None:
    """ECSV is read the same way: its description is all comments, and its cells are text."""
    lines = read_text(path).splitlines()
    for start, line in enumerate(lines):
        if start > TITLE_LINES and not line.startswith("#"):
            break
        separator = max(SEPARATORS, key=line.count)
        separator = separator if separator in line else " "
        try:
            names = [_name(cell) for cell in next(_cells([line.lstrip("#")], separator))]
            if is_header(set(names)):
                return _body(path, lines, start, separator, names, wanted)
        except csv.Error as error:
            raise InputError(f"{path}: {first_line(error)}") from None
    return None


def _cells(lines: list[str], separator: str) -> Any:
    return csv.reader(
        (line.strip(" ") for line in lines), delimiter=separator, skipinitialspace=True
    )


def _name(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", cell.strip()).upper()


def _body(
    path: Path,
    lines: list[str],
    start: int,
    separator: str,
    names: list[str],
    wanted: Collection[str],
) -> Columns:
    places = {name: place for place, name in enumerate(names) if name in wanted}
    if repeated := [name for name in places if names.count(name) > 1]:
        raise InputError(f"{path}: two columns are named {repeated[0]}")
    body = ["" if line.lstrip().startswith("#") else line for line in lines[start + 1 :]]
    rows, width, reader = [], max(places.values()) + 1, _cells(body, separator)
    for cells in reader:
        if not "".join(cells).strip() or _name(cells[0]) == names[0] != "":  # or the header again
            continue
        # Between spaces, a missing cell would move those after it into the wrong columns.
        if len(cells) < (len(names) if separator == " " else width) or any(cells[len(names) :]):
            raise InputError(
                f"{path}: line {start + 1 + reader.line_num} has {len(cells)} cells, "
                f"but the header has {len(names)}"
            )
        rows.append([cells[place].strip()[:64] for place in places.values()])
    table = np.array(rows, str).reshape(-1, len(places))
    return dict(zip(places, table.T, strict=True))
