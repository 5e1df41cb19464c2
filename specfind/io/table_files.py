"""Writing one flat table, for people: as FITS, CSV or ECSV."""

import io
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from specfind.core.digits import decimal_text
from specfind.core.stages import Settings
from specfind.core.tables import columns_of, make_table, names_of
from specfind.io.fits_writing import write_fits
from specfind.io.outputs import OutputFile

FORMULA_STARTS, SEPARATING = b"=+-@\t\r", b',"\r\n'
COMMENT_START = b"#"  # astropy would pass over a line that starts so
CHUNK_ROWS = 1 << 14


def write_table(
    output: OutputFile,
    name: str,
    table: np.ndarray,
    header: Settings,
    decimals: Mapping[str, int] | None = None,
) -> None:
    """Write CSV or ECSV if the file's name ends so; otherwise FITS, with this EXTNAME.

    header: keywords, among them the columns' units and descriptions. CSV has no room for them.
    decimals: how many the named columns get in text; other numbers are written in full.
    """
    suffix = output.path.suffix.lower()
    if suffix not in (".csv", ".ecsv"):
        if any(values.dtype.kind == "U" for values in columns_of(table).values()):
            table = make_table(**{key: _ascii(it) for key, it in columns_of(table).items()})
        write_fits(output, [(name, table, header)])
        return
    with output.stream() as stream:
        if suffix == ".ecsv":
            stream.write(_ecsv_header(table, {"ORIGIN": output.mark, **header}))
        stream.write(b",".join(_cell(it.encode()) for it in names_of(table)) + b"\r\n")
        stream.writelines(_csv_lines(table, decimals or {}))


def _ascii(values: np.ndarray) -> np.ndarray:
    """FITS text is ASCII, and people's comments are not."""
    return _encoded(values, "ascii") if values.dtype.kind == "U" else values


def _encoded(values: np.ndarray, encoding: str) -> np.ndarray:
    return np.array([str(it).encode(encoding, "backslashreplace") for it in values], bytes)


def _ecsv_header(table: np.ndarray, header: Settings) -> bytes:
    from astropy.table import Table

    empty, text = Table(table[:0]), io.StringIO()
    for number, column in enumerate(empty.itercols(), 1):
        column.unit = header.pop(f"TUNIT{number}", None)
        column.description = header.pop(f"TCOMM{number}", None)
    empty.meta.update(header)
    empty.write(text, format="ascii.ecsv", delimiter=",")
    return "".join(f"{line}\r\n" for line in text.getvalue().splitlines()[:-1]).encode()


def _csv_lines(table: np.ndarray, decimals: Mapping[str, int]) -> Iterator[Any]:
    """Whole columns at a time: the csv module would take a minute over a million rows."""
    for start in range(0, len(table), CHUNK_ROWS):
        chunk, parts = table[start : start + CHUNK_ROWS], []
        comma, carriage, newline = (np.full((1, len(chunk)), it, np.uint8) for it in b",\r\n")
        for name, values in columns_of(chunk).items():
            parts += [_characters(np.ascontiguousarray(values), decimals.get(name)), comma]
        letters = np.vstack([*parts[:-1], carriage, newline]).T.tobytes()
        yield letters.translate(None, b"\0")


def _characters(values: np.ndarray, decimals: int | None) -> np.ndarray:
    """A column's cells as (characters, rows), padded with zero bytes."""
    kind = values.dtype.kind if values.ndim == 1 else "U"
    if kind in "iu" or (kind == "f" and decimals is not None):
        return decimal_text(values, decimals or 0)
    if kind == "f":
        return _letters(np.where(np.isnan(values), b"", values.astype(bytes)))
    if kind == "b":
        return _letters(np.where(values, b"True", b"False"))
    text = values if kind == "S" else _encoded(values, "utf-8")
    letters, content = _letters(text), text.tobytes()
    starts = np.isin(letters[0], list(FORMULA_STARTS + COMMENT_START))
    if starts.any() or any(it in content for it in SEPARATING):
        return _letters(np.array([_cell(it) for it in text.tolist()], bytes))
    return letters


def _letters(text: np.ndarray) -> np.ndarray:
    return text.view(np.uint8).reshape(len(text), -1).T


def _cell(text: bytes) -> bytes:
    if text and text[0] in FORMULA_STARTS:  # a spreadsheet must not run a target's name
        text = b"'" + text
    needs_quotes = text.startswith(COMMENT_START) or any(it in text for it in SEPARATING)
    return b'"%b"' % text.replace(b'"', b'""') if needs_quotes else text
