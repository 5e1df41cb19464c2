"""The reader for spectra in text, CSV and ECSV files."""

import re
from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np

from specfind.core.errors import InputError, UnrelatedFileError
from specfind.core.files import read_text
from specfind.core.spectra import Spectra
from specfind.io.unzipping import first_bytes
from specfind.io.user_tables import (
    ECSV_START,
    SEPARATORS,
    cells_of,
    ecsv_table,
    is_number,
    numbers_in,
)
from specfind.surveys.plain.assembly import (
    PlainReader,
    assembled,
    file_ids,
    guessed_units,
    is_ordered,
    says_air,
)
from specfind.surveys.plain.columns import ERROR, FLUX, WAVE, Described, places_by_role, unit_in

SNIFFED_BYTES = 1 << 17  # the numbers must begin within these
ROWS_TO_TELL = 5  # that a table of numbers has begun
HEADER_LINES = 4  # above them, of which one may name the columns


class TextReader(PlainReader):
    """Text, CSV and ECSV with wavelength, flux and perhaps errors."""

    takes_fits = False

    def recognises(self, file: Any) -> bool:
        start = first_bytes(file.path, SNIFFED_BYTES, unzip=False)
        if start.startswith((b"\xff\xfe", b"\xfe\xff")) and file.is_named:
            return True  # UTF-16, of which reading will tell
        return (
            b"\0" not in start
            and _numbers_start(start.decode(errors="replace").splitlines()) is not None
        )

    def read(self, file: Any, apply_masks: bool) -> Spectra:
        text = read_text(file.path)
        if text.startswith(ECSV_START):
            table = ecsv_table(text)
            every = [
                Described(table[it].data, it, str(table[it].unit or "")) for it in table.colnames
            ]
            columns = {role: every[at] for role, at in _roles(table.colnames, file).items()}
            columns = {
                role: it._replace(values=np.ma.filled(it.values.astype(float), np.nan))
                for role, it in columns.items()
            }
            above = [str(table.meta), *(str(table[it].description) for it in table.colnames)]
        else:
            columns, above = _columns(text.splitlines(), file)
        if not {WAVE, FLUX} <= set(columns):
            raise UnrelatedFileError(
                "has no columns of wavelength and flux; name them with --columns"
            )
        said = [line for line in above if re.search(r"(?i)wave|lambda", line)]
        air = says_air({}, columns[WAVE].name, columns[WAVE].unit, *said)
        return assembled(file, columns, file_ids(file, columns[FLUX].values), air)


def _columns(lines: list[str], file: Any) -> tuple[dict[str, Described], list[str]]:
    """The columns by role, and the lines above them."""
    if (found := _numbers_start(lines)) is None:
        return {}, []
    start, separator, width = found
    names, units = _header(lines[:start], separator, width)
    places = _roles(names, file)
    if not {WAVE, FLUX} <= set(places):
        if names and not file.is_named:
            return {}, []
        names = units = [""] * width
        try:
            values = numbers_in(file.path, lines, start, separator, names, range(min(width, 4)))
        except InputError:
            if file.is_named:
                raise
            return {}, []  # a note with some numbers in it
        return _by_order(values, file), lines[:start]
    if max(places.values()) >= width:
        raise InputError(f"has {width} columns, fewer than --columns names")
    names = list(file.hints.columns or names)
    names, units = (it + [""] * (width - len(it)) for it in (names, units))
    values = numbers_in(file.path, lines, start, separator, names, list(places.values()))
    columns = {
        role: Described(own, names[at], unit_in(names[at]) or units[at])
        for (role, at), own in zip(places.items(), values, strict=True)
    }
    return columns, lines[:start]


def _roles(names: Sequence[str], file: Any) -> dict[str, int]:
    return places_by_role(file.hints.columns or names)


def _by_order(values: np.ndarray, file: Any) -> dict[str, Described]:
    """Wavelength, flux and errors, perhaps after a count of the rows."""
    is_count = len(values) > 2 and values[0, 0] in (0, 1) and (np.diff(values[0]) == 1).all()
    wave, *rest = values[int(is_count) :]
    if not is_ordered(wave):
        return {}
    if not file.is_named:  # it must look like nothing else: not like a list of numbered objects
        steps = np.diff(wave[np.isfinite(wave)])
        is_smooth = np.mean(np.abs(np.diff(steps)) <= 0.2 * np.abs(steps[1:])) > 0.7
        is_numbering = (steps == 1).all() and not 3000 <= wave[0] < 10_000
        if not is_smooth or is_numbering or not guessed_units(wave):
            return {}
    return dict(zip((WAVE, FLUX, ERROR), map(Described, (wave, *rest)), strict=False))


def _numbers_start(lines: list[str]) -> tuple[int, str, int] | None:
    """The first of several lines that are mostly numbers, their separator and their width."""
    content = (
        (at, line)
        for at, line in enumerate(lines)
        if re.search(r"\d", line) and not line.lstrip("\ufeff ").startswith("#")
    )
    recent: list[tuple[int, tuple[str, int] | None]] = []
    for at, line in islice(content, 2000):
        recent = [*recent[1 - ROWS_TO_TELL :], (at, _layout(line.lstrip("\ufeff")))]
        if (
            len(recent) == ROWS_TO_TELL
            and (layout := recent[0][1])
            and all(it == layout for _, it in recent)
        ):
            return recent[0][0], *layout
    return None


def _layout(line: str) -> tuple[str, int] | None:
    """Commas come last, since they may be decimal."""
    for separator in (*SEPARATORS.replace(",", ""), " ", ","):
        cells = cells_of(line, separator)
        numbers = sum(map(is_number, cells))
        if (
            len(cells) > 1
            and 2 * numbers > len(cells) - (len(cells) > 3)
            and not (separator == " " and cells[0].endswith(","))
        ):
            return separator, len(cells)
    return None


def _header(above: list[str], separator: str, width: int) -> tuple[list[str], list[str]]:
    """The names of the columns, and their units if those have a line of their own."""
    rows: list[list[str]] = []
    wordy = (it for it in above if re.search(r"[^\W\d]", it) and not _layout(it))
    for line in list(wordy)[-HEADER_LINES:]:
        line = re.sub(r"^\W*columns?:|^[\s#%!/]+", "", line, flags=re.I)
        # A unit in brackets stays with its name, whatever it holds.
        line = re.sub(r"\s*([(\[][^)\]]*[)\]]+)", lambda it: re.sub(r"[\s,]", "", it[1]), line)
        splits = (cells_of(line, it) for it in (separator, *SEPARATORS, " "))
        rows += islice((cells for cells in splits if len(cells) == width), 1)
    for at in reversed(range(len(rows))):
        if {WAVE, FLUX} <= set(places_by_role(rows[at])):
            return rows[at], (rows[at + 1] if at + 1 < len(rows) else [""] * width)
    return (rows[-1] if rows else []), []
