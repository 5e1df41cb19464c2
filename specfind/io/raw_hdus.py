"""Headers and small HDUs, taken from a file's bytes.

For a file of one spectrum, cfitsio spends far longer on parsing cards than on reading pixels. Here
only the cards that are asked for are parsed, and a table's layout once for all files that share it.
"""

import itertools
import math
import os
import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from specfind.core.errors import InputError

BLOCK_BYTES = 2880
CARD_BYTES = 80
HEADER_READS = (20 * BLOCK_BYTES, 4000 * BLOCK_BYTES)  # until one holds the END
END = np.frombuffer(b"END     ", np.uint64)[0]
MAX_HDU_BYTES = 4 << 30
NUMBER_TYPES = {"B": "u1", "I": ">i2", "J": ">i4", "K": ">i8", "E": ">f4", "D": ">f8"}
PIXEL_TYPES = {8: "u1", 16: ">i2", 32: ">i4", 64: ">i8", -32: ">f4", -64: ">f8"}
VALUE = re.compile(
    rb"= *(?:'(?P<text>(?:[^']|'')*)'|(?P<whole>[+-]?\d+) *(?:/|$)"
    rb"|(?P<real>[+-]?(?:\d+\.?\d*|\.\d+)(?:[DEde][+-]?\d+)?) *(?:/|$))"
)
BITS = dict(zip("XLBAIJEKDCPMQ", (1, 8, 8, 8, 16, 32, 32, 64, 64, 64, 64, 128, 128), strict=True))


class Cards:
    """A header's numbers and short texts, read as from a dictionary."""

    def __init__(self, text: bytes) -> None:
        self.text = text

    def __contains__(self, keyword: str) -> bool:
        return keyword.encode().ljust(8) in self._places

    def __getitem__(self, keyword: str) -> Any:
        if keyword not in self:
            raise InputError(f"its header has no {keyword}")
        return self.get(keyword)

    def get(self, keyword: str, default: Any = None) -> Any:
        place = self._places.get(keyword.encode().ljust(8))
        if place is None or not (value := VALUE.match(self._card(place), 8)):
            return default
        if value["text"] is not None:
            return value["text"].decode("ascii", "replace").replace("''", "'").rstrip()
        if value["whole"]:
            return int(value["whole"])
        return float(value["real"].upper().replace(b"D", b"E"))

    @cached_property
    def _places(self) -> dict[bytes, int]:
        return dict(zip(_keywords(self.text).tolist(), itertools.count()))

    def integer_at(self, place: int) -> int:
        """The mandatory cards stand in a fixed order."""
        return int(self._card(place)[10:].partition(b"/")[0])

    def _card(self, place: int) -> bytes:
        return self.text[CARD_BYTES * place : CARD_BYTES * (place + 1)]


@dataclass(frozen=True)
class RawHdu:
    descriptor: int
    cards: Cards
    shape: tuple[int, ...]  # a table's is its rows and their bytes
    data_start: int
    end: int

    def has_columns(self, names: tuple[str, ...]) -> bool:
        return len(self._layout(names)[1]) == len(names)

    def columns(self, names: tuple[str, ...]) -> dict[str, np.ndarray]:
        """Those of the named columns that hold a number or a text in each row, in any case."""
        dtype, scalings = self._layout(names)
        if not scalings:
            return {}
        table = self._data(dtype, self.shape[0])
        return {name: _scaled(table[name], *scaling) for name, scaling in scalings.items()}

    def image(self) -> np.ndarray:
        stored = self._data(np.dtype(PIXEL_TYPES[self.cards["BITPIX"]]), math.prod(self.shape))
        scaling = self.cards.get("BSCALE", 1), self.cards.get("BZERO", 0)
        return _scaled(stored, *scaling).reshape(self.shape)

    def _data(self, dtype: np.dtype, count: int) -> np.ndarray:
        if self.end > os.fstat(self.descriptor).st_size:
            raise InputError("truncated: an HDU is incomplete")
        content = os.pread(self.descriptor, count * dtype.itemsize, self.data_start)
        return np.frombuffer(content, dtype)

    def _layout(self, names: tuple[str, ...]) -> tuple[np.dtype, dict[str, tuple[float, float]]]:
        if not self.cards.text.startswith(b"XTENSION= 'BINTABLE"):
            return np.dtype([]), {}
        # Only the cards that describe columns, since files differ in their rows and checksums.
        text = self.cards.text
        described = np.frombuffer(text, np.uint8)[::CARD_BYTES] == ord("T")
        cards = np.frombuffer(text, f"V{CARD_BYTES}").compress(described)
        return _table_layout(cards.tobytes(), self.shape[1], names)


def raw_hdu(descriptor: int, start: int) -> RawHdu | None:
    """None if no whole header begins there."""
    for size in HEADER_READS:
        text = os.pread(descriptor, size, start)
        if not text.startswith((b"SIMPLE  =", b"XTENSION=")):
            return None
        ends = _keywords(text).view(np.uint64) == END  # as numbers, which compare faster
        if ends[last := int(ends.argmax())]:
            break
    else:
        return None
    cards = Cards(text[: CARD_BYTES * (last + 1)])
    axes = cards.integer_at(2)
    shape = tuple(cards.integer_at(2 + axis) for axis in range(axes, 0, -1))
    heap = cards.integer_at(3 + axes) if start else 0
    size = abs(cards.integer_at(1)) // 8 * (math.prod(shape) + heap) if axes else 0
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
    cards, offset, fields, scalings = Cards(text), 0, {}, {}
    for column in range(1, cards["TFIELDS"] + 1):
        form = re.match(r" *(\d*)([XLBAIJEKDCPMQ])", str(cards.get(f"TFORM{column}")).upper())
        if not form:
            raise InputError(f"damaged: a table's TFORM{column} is missing or unknown")
        name = str(cards.get(f"TTYPE{column}")).strip().upper()
        count, code = int(form[1] or 1), form[2]
        if name in names and (code == "A" or (count == 1 and code in NUMBER_TYPES)):
            fields[name] = (NUMBER_TYPES.get(code, f"S{count}"), offset)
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


def _keywords(text: bytes) -> np.ndarray:
    return np.frombuffer(text, "S8")[:: CARD_BYTES // 8]


def _padded(size: int) -> int:
    return -(-size // BLOCK_BYTES) * BLOCK_BYTES
