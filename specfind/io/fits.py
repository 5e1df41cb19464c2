"""Opening FITS files quickly and safely. Every use of fitsio's private layer is here."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cached_property, lru_cache
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import fitsio
import numpy as np

from specfind.errors import InputError, SpecfindError, UnrelatedFileError, first_line
from specfind.tables import columns_of, native_table

BLOCK_BYTES = 2880
CARD_BYTES = 80
END_CARD = b"END".ljust(CARD_BYTES)
MAX_HEADER_BYTES = 1500 * CARD_BYTES  # of a one-row table, which has some 500 cards
MAX_HDU_BYTES = 4 << 30
FITS_MAGIC, GZIP_MAGIC = b"SIMPLE  =", b"\x1f\x8b"
FITS_SUFFIXES = (".fits", ".fit", ".fits.gz", ".fit.gz")
IMAGE_HDU, BINARY_TABLE = 0, 2
CELL_TYPES = {b"B": "u1", b"I": ">i2", b"J": ">i4", b"K": ">i8", b"E": ">f4", b"D": ">f8"}


class FitsFile:
    """An open file whose HDUs are described one at a time, and only when asked for.

    fitsio's own indexing describes them all first, which for an SDSS spec file takes a hundred
    times as long as reading the spectrum.
    """

    def __init__(self, path: Path, fits: fitsio.FITS, plain: int | None) -> None:
        self.path = path
        self.fits = fits
        self._plain = plain  # the file's descriptor, unless it is gzipped
        self._hdus: dict[int, Any] = {}

    def hdu(self, number: int) -> Any:
        """A fitsio HDU, or None if the file has fewer."""
        if number not in self._hdus:
            kind = self._kind(number)
            if kind is None:
                return None
            maker = fitsio.hdu.ImageHDU if kind == IMAGE_HDU else fitsio.hdu.TableHDU
            hdu = self._hdus[number] = maker(self.fits._FITS, number)
            if hdu._info["data_end"] - hdu._info["data_start"] > MAX_HDU_BYTES:
                raise InputError(f"HDU {number} is over the limit of {MAX_HDU_BYTES >> 30} GiB")
        return self._hdus[number]

    def needed_hdu(self, number: int, content: str) -> Any:
        if self.hdu(number) is None:
            raise InputError(f"truncated: HDU {number} ({content}) is missing")
        return self.hdu(number)

    @cached_property
    def names(self) -> dict[str, int]:
        """The number of each HDU, by its EXTNAME in upper case."""
        names: dict[str, int] = {}
        for number in takewhile(lambda at: self._kind(at) is not None, count()):
            names.setdefault(
                self.fits._FITS.get_hdu_name_version(number + 1)[0].strip().upper(), number
            )
        return names

    def named(self, name: str) -> Any:
        if name not in self.names:
            raise InputError(f"truncated or incomplete: it has no {name}")
        return self.hdu(self.names[name])

    def table(self, name: str, wanted: Collection[str]) -> dict[str, np.ndarray]:
        """Those of the wanted columns that it has."""
        hdu = self.named(name)
        present = [column for column in self.columns(self.names[name]) if column in wanted]
        return columns_of(native_table(hdu.read(columns=present, upper=True))) if present else {}

    def require_whole(self) -> None:
        """For formats in which an HDU may be absent, so that a cut would pass unnoticed."""
        with self.path.open("rb") as stream:
            packed, size = stream.read(2) == GZIP_MAGIC, stream.seek(-4, os.SEEK_END) + 4
            size = int.from_bytes(stream.read(4), "little") if packed else size
        if (self.data_span(max(self.names.values()))[1] - size) % 2**32:
            raise InputError("truncated: its last HDU is incomplete")

    def is_table(self, number: int) -> bool:
        return self._kind(number) not in (None, IMAGE_HDU)

    def data_span(self, number: int) -> tuple[int, int]:
        """In bytes from the start of the file."""
        info = self.hdu(number)._info
        return info["data_start"], info["data_end"]

    def columns(self, number: int) -> list[str]:
        """A table's column names in upper case; empty for anything else."""
        is_table = self.is_table(number)
        return [name.upper() for name in self.hdu(number).get_colnames()] if is_table else []

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """Of the primary image."""
        return tuple(self.hdu(0).get_dims())

    @cached_property
    def header(self) -> fitsio.FITSHDR:
        """The primary header."""
        return self.hdu(0).read_header()

    def single_row(self, number: int, names: tuple[str, ...]) -> dict[str, Any]:
        """Those of the named cells that a one-row table has, without describing the rest."""
        if self._kind(number) != BINARY_TABLE:
            return {}
        cells = {}
        for name, column, dtype, zero in _cell_layout(self._header_text(number), names):
            cell = np.zeros(1, dtype)
            self.fits._FITS.read_column(number + 1, column, cell, None, None)
            value = cell.item()
            cells[name] = (
                value.decode("ascii", "replace").strip() if dtype[0] == "S" else value + zero
            )
        return cells

    def _header_text(self, number: int) -> bytes:
        start = self.data_span(number - 1)[1]
        if self._plain is None:
            text = self.fits.read_raw()[start : start + MAX_HEADER_BYTES]
        else:
            text = os.pread(self._plain, MAX_HEADER_BYTES, start)
        ends = np.frombuffer(text, f"S{CARD_BYTES}", len(text) // CARD_BYTES) == END_CARD
        return text[: CARD_BYTES * ends.argmax()] if ends.any() else text

    def _kind(self, number: int) -> int | None:
        try:
            return self.fits._FITS.movabs_hdu(number + 1)
        except OSError:
            return None


@lru_cache(64)  # the files of one release have the same header
def _cell_layout(header: bytes, names: tuple[str, ...]) -> list[tuple[str, int, str, int]]:
    """Each scalar's name, column number, type, and the offset that marks an unsigned integer."""
    cards = {
        header[at : at + 8]: header[at + 9 : at + 80] for at in range(0, len(header), CARD_BYTES)
    }
    if _card_value(cards, b"NAXIS2") != b"1":
        return []
    layout = []
    for column, name in re.findall(
        rb"TTYPE(\d+) *= +'((?i:%b)) *'" % "|".join(names).encode(), header
    ):
        if form := re.fullmatch(rb"(\d*)A|1?([BIJKED])", _card_value(cards, b"TFORM" + column)):
            dtype = CELL_TYPES[form[2]] if form[2] else f"S{int(form[1] or 1)}"
            zero = int(float(_card_value(cards, b"TZERO" + column) or 0))
            layout.append((name.decode().upper(), int(column), dtype, zero))
    return layout


def _card_value(cards: dict[bytes, bytes], keyword: bytes) -> bytes:
    return cards.get(keyword.ljust(8), b"").split(b"/")[0].strip(b" '")


def has_fits_suffix(path: Path) -> bool:
    return path.name.lower().endswith(FITS_SUFFIXES)


def without_fits_suffix(name: str) -> str:
    suffix = next((end for end in (*FITS_SUFFIXES, ".gz") if name.lower().endswith(end)), "")
    return name[: len(name) - len(suffix)]


@contextmanager
def open_fits(path: Path) -> Iterator[FitsFile]:
    """Whatever goes wrong with the file, here or in the block, becomes an error that names it."""
    try:
        with path.open("rb", buffering=0) as stream:
            magic = stream.read(len(FITS_MAGIC))
            if not magic.startswith((FITS_MAGIC, GZIP_MAGIC)):
                refusal = InputError if has_fits_suffix(path) else UnrelatedFileError
                raise refusal("not a FITS file" if magic else "the file is empty")
            if magic == FITS_MAGIC and path.stat().st_size % BLOCK_BYTES:
                raise InputError("truncated: it ends in the middle of a FITS block")
            stream.seek(0)
            # By descriptor, because cfitsio reads [ ], ( ), + and $ in a name as instructions.
            with _opened(path, f"/dev/fd/{stream.fileno()}") as fits:
                yield FitsFile(path, fits, stream.fileno() if magic == FITS_MAGIC else None)
    except SpecfindError as error:
        raise type(error)(f"{path}: {error}") from None
    except AssertionError:
        raise
    except OSError as error:
        cause = first_line(error) if error.errno else f"truncated or damaged ({first_line(error)})"
        raise InputError(f"{path}: {cause}") from None
    except Exception as error:  # in fitsio, or in a reader that met what it did not expect
        raise InputError(f"{path}: damaged ({first_line(error)})") from error


def _opened(path: Path, descriptor: str) -> fitsio.FITS:
    try:
        return fitsio.FITS(descriptor)
    except OSError:
        refusal = InputError if has_fits_suffix(path) else UnrelatedFileError
        raise refusal("truncated, damaged or not a FITS file") from None
