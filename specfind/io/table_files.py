"""Writing one flat table, for people: as FITS, or as CSV."""

import csv
import io

import numpy as np

from specfind.core.stages import Settings
from specfind.core.tables import columns_of, make_table, names_of
from specfind.io.fits_writing import write_fits
from specfind.io.outputs import OutputFile

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_table(output: OutputFile, name: str, table: np.ndarray, header: Settings) -> None:
    """Write CSV if the file's name ends so; otherwise FITS, with this EXTNAME and header."""
    if output.path.suffix.lower() != ".csv":
        columns = {key: _ascii_column(values) for key, values in columns_of(table).items()}
        write_fits(output, [(name, make_table(**columns), header)])
        return
    text = io.StringIO()
    csv.writer(text).writerows([names_of(table), *(map(_cell, row) for row in table)])
    output.write(text.getvalue().encode(errors="backslashreplace"))


def _ascii_column(values: np.ndarray) -> np.ndarray:
    """FITS text is ASCII, and people's comments are not."""
    if values.dtype.kind != "U":
        return values
    return np.array([it.encode("ascii", "backslashreplace") for it in values.tolist()], bytes)


def _cell(value: np.generic) -> str:
    if isinstance(value, str):  # a spreadsheet must not run a target's name
        return f"'{value}" if value.startswith(FORMULA_STARTS) else value
    return "" if str(value) == "nan" else str(value)
