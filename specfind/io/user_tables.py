"""Tables as users have them: FITS, ECSV, or text with any common separator."""

import csv
import re
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack, suppress
from itertools import count, takewhile
from pathlib import Path
from typing import Any
from weakref import finalize

import numpy as np

from specfind.core.errors import InputError, UnrelatedFileError, first_line
from specfind.core.files import open_file, read_text
from specfind.core.tables import ABSENT_ID, columns_of, native_table
from specfind.io.fits import FITS_MAGIC, FitsFile, errors_naming, has_fits_suffix
from specfind.io.unzipping import first_bytes

SEPARATORS = ",;\t|"
ECSV_START = "# %ECSV"
TITLE_LINES = 200  # the most that may stand above the header
BLANKS = ("", "NAN", "NA", "N/A", "#N/A", "NULL", "NONE", "-", "--", "INDEF")
TRUTHS = {"TRUE": "1", "FALSE": "0"}  # as a spectrum's mask may be written
LARGEST_EXACT_FLOAT = 2**53
NUMBER = re.compile(r"[-+\u2212]?((\d+[.,]?\d*|[.,]\d+)([ED][-+\u2212]?\d+)?|INF)", re.I)
AS_PYTHON_SPELLS = str.maketrans(",Dd\u2212", ".ee-")
LARGE_BYTES = 256 << 20  # a FITS table over this stays in its file
MAX_ROWS = 200_000_000

Columns = dict[str, np.ndarray]
HeaderTest = Callable[[set[str]], bool]


class UserTable:
    """The first table of a file whose names, in upper case, pass one of some tests in turn.

    needs: what the tests ask for, in words.
    wanted: columns that will be read, which saves opening a small file again.
    """

    def __init__(
        self, path: Path, tests: Sequence[HeaderTest], needs: str, wanted: Collection[str] = ()
    ) -> None:
        self.path, self._tests = path, tests
        self._held: Columns = {}
        self._file: Any = None  # of a large table
        self.names: list[str] = []
        self.is_large = False
        self._load(wanted)
        if not self.names:
            raise UnrelatedFileError(f"{path}: found no table with {needs}")

    def read(self, wanted: Collection[str], rows: np.ndarray | None = None) -> Columns:
        """Those of the wanted columns that it has, in all rows or in these increasing ones.

        Cells of a text file stay text; `integers` and `reals` convert either kind.
        """
        present = [name for name in self.names if name in wanted]
        if self.is_large:
            with errors_naming(self.path):
                self._file = self._file or FitsFile(self.path, ExitStack())
                stored = self._file.raw(self._number).columns(tuple(present), rows)
            return {name: _decoded(values) for name, values in stored.items()}
        if missing := [name for name in present if name not in self._held]:
            self._load(missing)
        return {name: self._held[name][slice(None) if rows is None else rows] for name in present}

    def __getstate__(self) -> dict[str, Any]:
        """A worker that is not forked opens the file again."""
        return vars(self) | {"_file": None, "_tests": [set(self.names).__eq__]}

    def _load(self, wanted: Collection[str]) -> None:
        with errors_naming(self.path):
            open_file(self.path).close()  # a pipe is refused, since the file is read twice
        if first_bytes(self.path, len(FITS_MAGIC)) == FITS_MAGIC or has_fits_suffix(self.path):
            with errors_naming(self.path), ExitStack() as stack:
                self._load_fits(FitsFile(self.path, stack), wanted, stack)
        elif (text := read_text(self.path)).startswith(ECSV_START):
            with errors_naming(self.path):
                self._load_ecsv(text)
        else:
            self._load_text(text.splitlines(), wanted)

    def _load_fits(self, file: FitsFile, wanted: Collection[str], stack: ExitStack) -> None:
        for test in self._tests:
            for number in takewhile(file.raw, count(1)):
                hdu: Any = file.raw(number)
                if "TFIELDS" not in hdu.cards or not test(set(names := hdu.column_names())):
                    continue
                self.names, self._number, self.rows = names, number, hdu.shape[0]
                if self.rows > MAX_ROWS:
                    raise InputError(f"its table is over the limit of {MAX_ROWS:,} rows")
                if hdu.end - hdu.data_start > LARGE_BYTES and hdu.cards["XTENSION"] == "BINTABLE":
                    self.is_large, self._file = True, file
                    finalize(self, stack.pop_all().close)
                elif present := [name for name in names if name in wanted]:
                    table = file.hdu(number).read(columns=present, upper=True)
                    self._held |= columns_of(native_table(table))
                return

    def _load_ecsv(self, text: str) -> None:
        table = ecsv_table(text)
        for column in table.itercols():
            blank: Any = {"f": np.nan, "U": ""}.get(column.dtype.kind, ABSENT_ID)
            self._held[_name(column.name)] = np.asarray(np.ma.filled(column, blank))
        if any(test(set(self._held)) for test in self._tests):
            self.names, self.rows = list(self._held), len(table)

    def _load_text(self, lines: list[str], wanted: Collection[str]) -> None:
        try:
            for test in self._tests:
                if found := _header(lines, test):
                    self.names = found[-1]
                    self._held |= _body(self.path, lines, *found, wanted)
                    self.rows = len(next(iter(self._held.values())))
                    return
        except csv.Error as error:
            raise InputError(f"{self.path}: {first_line(error)}") from None


def read_columns(path: Path, wanted: Collection[str], is_header: HeaderTest, needs: str) -> Columns:
    """The wanted columns of the first table whose names pass `is_header`, named in upper case."""
    return UserTable(path, [is_header], needs, wanted).read(wanted)


def ecsv_table(text: str) -> Any:
    """The astropy table of an ECSV file's text."""
    from astropy.table import Table

    return Table.read(text, format="ascii.ecsv")


def cells_of(line: str, separator: str) -> list[str]:
    """One line's cells; with a space as the separator, any run of white space is one."""
    return [cell.strip() for cell in next(_cells([line], separator), [])]


def is_number(cell: str) -> bool:
    """Whether a cell holds a number, or a blank that stands for one."""
    return cell.upper() in BLANKS or bool(NUMBER.fullmatch(cell))


def number_or_nan(cell: str) -> float:
    """A cell's number, if it holds one."""
    return float(cell.translate(AS_PYTHON_SPELLS)) if NUMBER.fullmatch(cell) else np.nan


def numbers_in(
    path: Path,
    lines: list[str],
    start: int,
    separator: str,
    names: list[str],
    places: Sequence[int],
) -> np.ndarray:
    """Some columns of the text table whose first row is at `start`, (columns, rows)."""
    with suppress(ValueError):  # a clean table is read ten times as fast
        table = np.loadtxt(lines[start:], delimiter=separator.strip(" ") or None, ndmin=2)
        return table.T[list(places)]
    own = [f"{_name(name)} (column {place + 1})".strip() for place, name in enumerate(names)]
    cells = _body(
        path, lines, start - 1, separator, own, [own[at] for at in places], _name(names[0])
    )
    for name, column in cells.items():
        cells[name] = np.array([TRUTHS.get(it.upper(), it) for it in column.tolist()], str)
    return np.array([reals(cells, own[at], path) for at in places])


def reals(columns: Columns, name: str, path: Path) -> np.ndarray:
    """A column as floats; NaN where a cell is blank."""
    values = columns[name]
    if values.dtype.kind != "U":
        return values.astype(np.float64)
    cells = values.tolist()
    return np.array([_real(cell, name, path) for cell in cells], np.float64)


def integers(columns: Columns, name: str, path: Path) -> np.ndarray:
    """A column as integers, exact to 64 bits; ABSENT_ID where a cell is blank."""
    values = columns[name]
    if values.dtype.kind in "iub":
        return values if values.dtype.kind == "i" else values.astype(np.int64)
    cells = values.tolist()
    return np.array([_integer(str(cell), name, path) for cell in cells], np.int64)


def _real(cell: str, name: str, path: Path) -> float:
    if cell.upper() in BLANKS:
        return np.nan
    try:
        return float(cell.translate(AS_PYTHON_SPELLS))
    except ValueError:
        raise InputError(f"{path}: {name} holds {cell[:40]!r}, which is not a number") from None


def _integer(cell: str, name: str, path: Path) -> int:
    if cell.upper() in BLANKS:
        return ABSENT_ID
    whole = re.fullmatch(r"([+-]?\d{1,19})([.,]00?)?", cell)
    if not whole or abs(int(whole[1])) >= (LARGEST_EXACT_FLOAT if whole[2] else 2**63):
        raise InputError(f"{path}: {name} holds {cell[:40]!r}; write it as a plain, exact integer")
    return int(whole[1])


def _decoded(values: np.ndarray) -> np.ndarray:
    is_text = values.dtype.kind == "S"
    return np.strings.strip(np.strings.decode(values, "latin-1"), " \0") if is_text else values


def _header(lines: list[str], is_header: HeaderTest) -> tuple[int, str, list[str]] | None:
    """The header's line, its separator and its names."""
    for start, line in enumerate(lines):
        if start > TITLE_LINES and not line.startswith("#"):
            break
        separator = max(SEPARATORS, key=line.count)
        separator = separator if separator in line else " "
        names = [_name(cell) for cell in next(_cells([line.lstrip("#")], separator))]
        if is_header(set(names)):
            return start, separator, names
    return None


def _cells(lines: list[str], separator: str) -> Any:
    lines = [line.replace("\t", " ") for line in lines] if separator == " " else lines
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
    first_name: str = "",
) -> Columns:
    places = {name: place for place, name in enumerate(names) if name in wanted}
    if repeated := [name for name in places if names.count(name) > 1]:
        raise InputError(f"{path}: two columns are named {repeated[0]}")
    body = ["" if line.lstrip().startswith("#") else line for line in lines[start + 1 :]]
    rows, width, reader = [], max(places.values()) + 1, _cells(body, separator)
    for cells in reader:
        # An empty row, or the header again.
        if not "".join(cells).strip() or _name(cells[0]) == (first_name or names[0]) != "":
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
