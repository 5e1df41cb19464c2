"""The reader for spectra in text, CSV and ECSV files."""

import re
from collections.abc import Sequence
from itertools import islice
from typing import Any, NamedTuple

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
    number_or_nan,
    numbers_in,
)
from specfind.surveys.plain.assembly import (
    FEWEST_PIXELS,
    PlainReader,
    assembled,
    file_ids,
    guessed_units,
    is_ordered,
    says_air,
)
from specfind.surveys.plain.columns import (
    ERROR,
    FLUX,
    WAVE,
    Described,
    is_unknown,
    places_by_role,
    unit_in,
)

SNIFFED_BYTES = 1 << 17  # the numbers must begin within these
ROWS_TO_TELL = 5  # that a table of numbers has begun
HEADER_LINES = 4  # above them, of which one may name the columns
ROWS_TO_JUDGE = 60  # whether a file that a scan comes upon is a spectrum
MEDIUM = (  # as a comment may state it: "air wavelengths", "wavelength in Angstrom (vacuum)"
    r"(?i)\b(air|vac(uum)?)[ _-]+(wave|lambda)"
    r"|(wave\w*|lambda)(\W+(scale|are|is|in|given|angstroms?|a|nm))*\W+(air|vac(uum)?)\b(?!\W*mass)"
)
NEGATION = r"(?i)\b(not|no|never|from)\b"


class TextReader(PlainReader):
    """Text, CSV and ECSV with wavelength, flux and perhaps errors."""

    takes_fits = False

    def recognises(self, file: Any) -> bool:
        start = first_bytes(file.path, SNIFFED_BYTES)
        if start.startswith((b"\xff\xfe", b"\xfe\xff")) and file.is_named:
            return True  # UTF-16, of which reading will tell
        lines = [] if b"\0" in start else start.decode(errors="replace").splitlines()
        block = _numbers_start(lines)
        return bool(block and (file.is_named or _starts_like_spectrum(lines, block, file)))

    def read(self, file: Any, apply_masks: bool) -> Spectra:
        text = read_text(file.path)
        if text.startswith(ECSV_START):
            table = ecsv_table(text)
            every = [
                Described(table[it].data, it, str(table[it].unit or "")) for it in table.colnames
            ]
            names = list(file.hints.columns or table.colnames)
            columns = {
                role: it._replace(values=np.ma.filled(it.values.astype(float), np.nan))
                for role, at in _places(names, len(every)).items()
                for it in [every[at]]
            }
            above = [str(table.meta), *(str(table[it].description) for it in table.colnames)]
        else:
            columns, names, above = _columns(text.splitlines(), file)
        if not {WAVE, FLUX} <= set(columns):
            raise UnrelatedFileError(
                "has no columns of wavelength and flux; name them with --columns"
            )
        air = says_air({}, columns[WAVE].name, columns[WAVE].unit)
        if air is None and not file.hints.air:
            remarks = (line for line in above if not re.search(NEGATION, line))
            air = says_air({}, *(it[0] for line in remarks for it in re.finditer(MEDIUM, line)))
        return assembled(file, columns, file_ids(file, columns[FLUX].values), air, names)


class Block(NamedTuple):
    """Where a file's numbers begin, and how they are laid out."""

    start: int
    separator: str
    width: int


def _starts_like_spectrum(lines: list[str], block: Block, file: Any) -> bool:
    """Whether the first wavelengths are evenly spaced, unlike lists of lines or of objects.

    A scan takes such a file for a spectrum, and so reports whatever is wrong further on.
    """
    names = list(file.hints.columns) or _header(lines[: block.start], block)[0]
    rows = (cells_of(line, block.separator) for line in lines[block.start :][: 2 * ROWS_TO_JUDGE])
    whole = islice((row for row in rows if len(row) == block.width), ROWS_TO_JUDGE)
    place = places_by_role(names).get(WAVE)
    wanted = slice(3) if place is None else slice(min(place, block.width - 1), place + 1)
    values = np.array([list(map(number_or_nan, row[wanted])) for row in whole]).T
    wave = values[_counts_rows(values)]
    if place is None and (names or not _could_be_waves(wave)):
        return False
    steps = np.diff(wave[np.isfinite(wave)])
    if len(wave) < FEWEST_PIXELS or not steps.any():
        return False
    ratios = steps / (np.median(steps) or np.inf)
    return bool(np.mean((ratios >= 0.5) & (ratios <= 2)) > 0.8)


def _could_be_waves(values: np.ndarray) -> bool:
    """Not so the numbers of objects, unless they happen to be optical wavelengths."""
    return not (np.diff(values) == 1).all() or 3000 <= values[0] < 10_000


def _counts_rows(values: np.ndarray) -> int:
    """1 if the first of these columns only numbers the rows, and else 0."""
    return int(len(values) > 2 and values[0, 0] in (0, 1) and (np.diff(values[0]) == 1).all())


def _columns(lines: list[str], file: Any) -> tuple[dict[str, Described], list[str], list[str]]:
    """The columns by role, the names of all, and the lines above them."""
    if (block := _numbers_start(lines)) is None:
        return {}, [], []
    start, separator, width = block
    while not (re.match(r"\s*[-+.]?\d", lines[-1]) or _layout(lines[-1])):
        lines.pop()  # a footer
    names, units = _header(lines[:start], block)
    names = list(file.hints.columns or names)
    places = _places(names, width)
    if WAVE not in places:  # so what stands above the numbers is a title, or says little
        if places.get(FLUX, 1) != 1 and "FLUX" in names[places[FLUX]].upper():
            return {}, [], []
        values = numbers_in(file.path, lines, start, separator, [""] * width, range(min(width, 4)))
        wave, *rest = values[_counts_rows(values) :]
        if not is_ordered(wave) or not (file.is_named or guessed_units(wave)):
            return {}, [], []
        ordered = zip((WAVE, FLUX, ERROR), map(Described, (wave, *rest)), strict=False)
        return dict(ordered), [], lines[:start]
    names, units = (it + [""] * (width - len(it)) for it in (names, units))
    values = numbers_in(file.path, lines, start, separator, names, list(places.values()))
    columns = {
        role: Described(own, names[at], unit_in(names[at]) or units[at])
        for (role, at), own in zip(places.items(), values, strict=True)
    }
    return columns, names, lines[:start]


def _places(names: Sequence[str], width: int) -> dict[str, int]:
    """Each role's column. Beside named wavelengths, a lone unknown name is the flux's."""
    places = places_by_role(names)
    if max(places.values(), default=0) >= width:
        raise InputError(f"has {width} columns, fewer than --columns names")
    unknown = [at for at, name in enumerate(names) if is_unknown(name)]
    if WAVE in places and FLUX not in places and len(unknown) == 1:
        places[FLUX] = unknown[0]
    return places


def _numbers_start(lines: list[str]) -> Block | None:
    """The first run of several lines that are mostly numbers."""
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
            return Block(recent[0][0], *layout)
    return None


def _layout(line: str) -> tuple[str, int] | None:
    """Commas come last, since they may be decimal."""
    in_turn = (*SEPARATORS.replace(",", ""), " ", ",")
    for separator in (it for it in in_turn if it in line or it == " "):
        cells = cells_of(line, separator)
        numbers = sum(map(is_number, cells))
        if (
            len(cells) > 1
            and 2 * numbers > len(cells) - (len(cells) > 3)
            and not (separator == " " and cells[0].endswith(","))
        ):
            return separator, len(cells)
    return None


def _header(above: list[str], block: Block) -> tuple[list[str], list[str]]:
    """The names of the columns, and their units if those have a line of their own."""
    rows: list[list[str]] = []
    _, separator, width = block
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
