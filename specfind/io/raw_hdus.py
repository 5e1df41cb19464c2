"""Headers and small HDUs, taken from a file's bytes.

For a file of one spectrum, cfitsio spends far longer on parsing cards than on reading pixels. Here
only the cards that are asked for are parsed, and a table's layout once for all files that share it.
"""

import math
import os
import re
from collections.abc import Callable
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from specfind.core.errors import InputError

BLOCK_BYTES = 2880
CARD_BYTES, KEYWORD_BYTES = 80, 8
HEADER_READS = (8 * BLOCK_BYTES, 30 * BLOCK_BYTES, 4000 * BLOCK_BYTES)  # until one holds the END
END = np.frombuffer(b"END     ", np.uint64)[0]
MAX_HDU_BYTES = 4 << 30
CHUNK_BYTES = 1 << 22  # of a long table, read at a time
NUMBER_TYPES = {"B": "u1", "I": ">i2", "J": ">i4", "K": ">i8", "E": ">f4", "D": ">f8"}
PIXEL_TYPES = {8: "u1", 16: ">i2", 32: ">i4", 64: ">i8", -32: ">f4", -64: ">f8"}
VALUE = re.compile(
    rb"= *(?:'(?P<text>(?:[^']|'')*)'|(?P<whole>[+-]?\d+) *(?:/|$)"
    rb"|(?P<real>[+-]?(?:\d+\.?\d*|\.\d+)(?:[DEde][+-]?\d+)?) *(?:/|$)|(?P<logical>[TF]))"
)
BITS = dict(zip("XLBAIJEKDCPMQ", (1, 8, 8, 8, 16, 32, 32, 64, 64, 64, 64, 128, 128), strict=True))


class Cards:
    """A header's numbers and short texts, read as from a dictionary."""

    def __init__(self, text: bytes) -> None:
        self.text = text

    def __contains__(self, keyword: str) -> bool:
        return self._place(keyword) is not None

    def __getitem__(self, keyword: str) -> Any:
        if keyword not in self:
            raise InputError(f"its header has no {keyword}")
        return self.get(keyword)

    def get(self, keyword: str, default: Any = None) -> Any:
        place = self._place(keyword)
        if place is None or not (value := VALUE.match(self._card(place), 8)):
            return default
        if value["text"] is not None:
            return value["text"].decode("ascii", "replace").replace("''", "'").rstrip()
        if value["logical"]:
            return value["logical"] == b"T"
        if value["whole"]:
            return int(value["whole"])
        return float(value["real"].upper().replace(b"D", b"E"))

    @cached_property
    def _keywords(self) -> bytes:
        """One after another, which is ten times less to search than the cards."""
        words = np.frombuffer(self.text, np.uint64, len(self.text) // KEYWORD_BYTES)
        return words[:: CARD_BYTES // KEYWORD_BYTES].tobytes()

    def _place(self, keyword: str) -> int | None:
        name, end = keyword.encode().ljust(KEYWORD_BYTES), len(self._keywords)
        while (end := self._keywords.rfind(name, 0, end)) >= 0:
            if end % KEYWORD_BYTES == 0:
                return end // KEYWORD_BYTES
        return None

    def integer_at(self, place: int) -> int:
        """The mandatory cards stand in a fixed order."""
        return int(self._card(place)[10:].partition(b"/")[0])

    def _card(self, place: int) -> bytes:
        return self.text[CARD_BYTES * place : CARD_BYTES * (place + 1)]


class RawHdu(NamedTuple):
    descriptor: int
    cards: Cards
    shape: tuple[int, ...]  # a table's is its rows and their bytes
    data_start: int
    end: int

    def has_columns(self, names: tuple[str, ...]) -> bool:
        """Whether it is a table with one number or text of each of these names in a row."""
        dtype = self._layout(names)[0]
        return len(dtype.names or ()) == len(names) and not any(dtype[name].shape for name in names)

    def column_names(self) -> list[str]:
        """In upper case."""
        numbers = range(1, self.cards["TFIELDS"] + 1)
        return [str(self.cards.get(f"TTYPE{number}")).strip().upper() for number in numbers]

    def columns(
        self, names: tuple[str, ...], rows: np.ndarray | None = None
    ) -> dict[str, np.ndarray]:
        """Those of the named columns that hold numbers or text, in any letter case.

        rows: the increasing numbers of the rows to read; by default all.
        """
        dtype, scalings = self._layout(names)
        if not scalings:
            return {}
        if rows is None and self.end - self.data_start <= CHUNK_BYTES:
            table = self._data(dtype, self.shape[0])
        else:
            table = self._gathered(dtype, rows)
        return {name: _scaled(table[name], *scaling) for name, scaling in scalings.items()}

    def _gathered(self, dtype: np.dtype, rows: np.ndarray | None) -> np.ndarray:
        """Holds only the named fields, and one chunk of whole rows."""
        most, count = (
            max(CHUNK_BYTES // dtype.itemsize, 1),
            self.shape[0] if rows is None else len(rows),
        )
        table = np.empty(count, [(name, dtype[name]) for name in dtype.names or ()])
        breaks: Any = [] if rows is None else np.flatnonzero(np.diff(rows) != 1) + 1
        for start, stop in pairwise(sorted({*range(0, count, most), *breaks, count})):
            first = start if rows is None else int(rows[start])
            table[start:stop] = self._data(dtype, stop - start, first)
        return table

    def image(self) -> np.ndarray:
        stored = self._data(np.dtype(PIXEL_TYPES[self.cards["BITPIX"]]), math.prod(self.shape))
        scaling = self.cards.get("BSCALE", 1), self.cards.get("BZERO", 0)
        return _scaled(stored, *scaling).reshape(self.shape)

    def _data(self, dtype: np.dtype, count: int, first: int = 0) -> np.ndarray:
        if self.end > os.fstat(self.descriptor).st_size:
            raise InputError("truncated: an HDU is incomplete")
        require_within_limit(size := count * dtype.itemsize)
        start = self.data_start + first * dtype.itemsize
        return np.frombuffer(os.pread(self.descriptor, size, start), dtype)

    def _layout(self, names: tuple[str, ...]) -> tuple[np.dtype, dict[str, tuple[float, float]]]:
        if not self.cards.text.startswith(b"XTENSION= 'BINTABLE"):
            return np.dtype([]), {}
        # Only the cards that describe columns, since files differ in their rows and checksums.
        text = self.cards.text
        described = np.frombuffer(text, np.uint8)[::CARD_BYTES] == ord("T")
        cards = np.frombuffer(text, f"V{CARD_BYTES}").compress(described)
        return _table_layout(cards.tobytes(), self.shape[1], names)


def header_in(read: Callable[[int], bytes]) -> Cards | None:
    """The header at the start of some bytes, of which `read` gives as many as it is asked for."""
    for size in HEADER_READS:
        text = read(size)
        if not text.startswith((b"SIMPLE  =", b"XTENSION=")) or len(text) < BLOCK_BYTES:
            return None
        keywords = np.frombuffer(text, np.uint64, len(text) // 8)[:: CARD_BYTES // 8]
        ends = keywords == END  # as numbers, which compare faster
        if ends[last := int(ends.argmax())]:
            return Cards(text[: CARD_BYTES * (last + 1)])
    return None


def raw_hdu(descriptor: int, start: int) -> RawHdu | None:
    """The HDU that begins at this byte of an open file; None if no whole header does."""
    if (cards := header_in(lambda size: os.pread(descriptor, size, start))) is None:
        return None
    axes = cards.integer_at(2)
    shape = tuple(cards.integer_at(2 + axis) for axis in range(axes, 0, -1))
    heap = cards.integer_at(3 + axes) if start else 0
    size = abs(cards.integer_at(1)) // 8 * (math.prod(shape) + heap) if axes else 0
    if size < 0 or not cards.text.startswith(b"XTENSION= 'BINTABLE"):  # a table is read in parts
        require_within_limit(size)
    data_start = start + _padded(len(cards.text))
    return RawHdu(descriptor, cards, shape, data_start, data_start + _padded(size))


def require_within_limit(size: int) -> None:
    if not 0 <= size <= MAX_HDU_BYTES:
        raise InputError(f"an HDU is over the limit of {MAX_HDU_BYTES >> 30} GiB")


@lru_cache(64)
def _table_layout(
    text: bytes, row_bytes: int, names: tuple[str, ...]
) -> tuple[np.dtype, dict[str, tuple[float, float]]]:
    """The type of a row, with only the named fields; and each one's scale and zero."""
    cards, offset, fields, scalings = Cards(text), 0, dict[str, Any](), {}
    for column in range(1, cards["TFIELDS"] + 1):
        form = re.match(r" *(\d*)([XLBAIJEKDCPMQ])", str(cards.get(f"TFORM{column}")).upper())
        if not form:
            raise InputError(f"damaged: a table's TFORM{column} is missing or unknown")
        name = str(cards.get(f"TTYPE{column}")).strip().upper()
        count, code = int(form[1] or 1), form[2]
        if name in names and count and (code == "A" or code in NUMBER_TYPES):
            cell = f"S{count}" if code == "A" else (NUMBER_TYPES[code], (count,) * (count > 1))
            fields[name] = cell, offset
            scalings[name] = cards.get(f"TSCAL{column}", 1), cards.get(f"TZERO{column}", 0)
        offset += -(-count * BITS[code] // 8)
    if offset != row_bytes:
        raise InputError("damaged: a table's columns do not fill its rows")
    formats, offsets = ([field[part] for field in fields.values()] for part in (0, 1))
    layout: Any = {"names": [*fields], "formats": formats, "offsets": offsets, "itemsize": offset}
    return np.dtype(layout), scalings


def _scaled(stored: np.ndarray, scale: float, zero: float) -> np.ndarray:
    """A new array, in this machine's byte order."""
    if (scale, zero) == (1, 0):
        return stored.astype(stored.dtype.newbyteorder("="))
    if stored.dtype.kind == "i" and (scale, zero) == (1, 2 ** (8 * stored.itemsize - 1)):
        return stored.astype(f"u{stored.itemsize}") ^ int(zero)  # how FITS marks an unsigned type
    return stored * float(scale) + zero


def _padded(size: int) -> int:
    return -(-size // BLOCK_BYTES) * BLOCK_BYTES
