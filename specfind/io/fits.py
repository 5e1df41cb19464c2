"""Opening FITS files quickly and safely. Every use of fitsio's private layer is here."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import fitsio
import numpy as np

from specfind.core.errors import InputError, SpecfindError, UnrelatedFileError, first_line
from specfind.core.files import open_file
from specfind.core.readers import NO_HINTS, Hints
from specfind.core.tables import columns_of, native_table
from specfind.io.raw_hdus import (
    BLOCK_BYTES,
    Cards,
    RawHdu,
    header_in,
    raw_hdu,
    require_within_limit,
)
from specfind.io.unzipping import GZIP_MAGIC, first_bytes, unzipped

FITS_MAGIC = b"SIMPLE  ="
FITS_SUFFIXES = (".fits", ".fit", ".fits.gz", ".fit.gz")
IMAGE_HDU = 0
PLAIN_NAME = re.compile(r"/[A-Za-z0-9_./-]{1,999}")  # cfitsio obeys [ ], ( ), + and $ in a name


class NotFitsError(UnrelatedFileError):
    """A file in some other format."""


class FitsFile:
    """An open file whose HDUs are described one at a time, and only when asked for.

    fitsio's own indexing describes them all first, which for an SDSS spec file takes thirty
    times as long as reading the spectrum. The file is closed with `stack`.
    """

    def __init__(
        self, path: Path, stack: ExitStack, named: bool = True, hints: Hints = NO_HINTS
    ) -> None:
        self.path, self._stack, self.is_named, self.hints = path, stack, named, hints
        self._refusal = InputError if has_fits_suffix(path) else NotFitsError
        self._descriptor = self._plain_descriptor()
        self._hdus: dict[int, Any] = {}
        primary = raw_hdu(self._descriptor, 0)
        if primary is None:
            raise self._refusal("truncated, damaged or not a FITS file")
        self.primary, self.shape = primary, primary.shape
        self.keywords = primary.cards  # far sooner than `header`
        self._raw: list[RawHdu | None] = [primary]

    @cached_property
    def fits(self) -> fitsio.FITS:
        """The file, as fitsio opens it."""
        return self._opened_by_cfitsio(self.path)

    def raw(self, number: int) -> RawHdu | None:
        """An HDU as it lies in the file's bytes; None if the file has fewer."""
        while len(self._raw) <= number:
            self._raw.append(self._raw[-1] and raw_hdu(self._descriptor, self._raw[-1].end))
        return self._raw[number]

    def hdu(self, number: int) -> Any:
        """A fitsio HDU, or None if the file has fewer."""
        if number not in self._hdus:
            kind = self._kind(number)
            if kind is None:
                return None
            maker = (fitsio.hdu.ImageHDU, fitsio.hdu.AsciiTableHDU, fitsio.hdu.TableHDU)[kind]
            hdu = self._hdus[number] = maker(self.fits._FITS, number)
            require_within_limit(hdu._info["data_end"] - hdu._info["data_start"])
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
        if self.data_span(max(self.names.values()))[1] != os.fstat(self._descriptor).st_size:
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
    def header(self) -> fitsio.FITSHDR:
        """The primary header."""
        return self.hdu(0).read_header()

    def _kind(self, number: int) -> int | None:
        try:
            return self.fits._FITS.movabs_hdu(number + 1)
        except OSError:
            return None

    def _opened_by_cfitsio(self, path: Path) -> fitsio.FITS:
        with ExitStack() as briefly:
            name = path.absolute()
            if not PLAIN_NAME.fullmatch(str(name)):
                from tempfile import TemporaryDirectory

                name = Path(briefly.enter_context(TemporaryDirectory()), "link")
                name.symlink_to(path.absolute())
            try:
                return self._stack.enter_context(fitsio.FITS(str(name)))
            except OSError:
                raise self._refusal("truncated, damaged or not a FITS file") from None

    def _plain_descriptor(self) -> int:
        stream = self._stack.enter_context(open_file(self.path))
        descriptor = stream.fileno()
        with ExitStack() as briefly:
            if is_zipped := os.pread(descriptor, len(GZIP_MAGIC), 0) == GZIP_MAGIC:
                plain = self._stack.enter_context(unzipped(stream, FITS_MAGIC))
                briefly.callback(os.unlink, plain.name)  # so that a killed run leaves nothing
                descriptor = plain.fileno()
            if (magic := os.pread(descriptor, len(FITS_MAGIC), 0)) != FITS_MAGIC:
                raise self._refusal("not a FITS file" if magic else "the file is empty")
            if is_zipped:
                self.fits = self._opened_by_cfitsio(Path(plain.name))
        if os.fstat(descriptor).st_size % BLOCK_BYTES:
            raise InputError("truncated: it ends in the middle of a FITS block")
        return descriptor


def peek_header(path: Path) -> Cards | None:
    """A file's primary header, without unzipping the rest; None if it has none."""
    return header_in(lambda size: first_bytes(path, size))


def has_fits_suffix(path: Path) -> bool:
    return path.name.lower().endswith(FITS_SUFFIXES)


def without_fits_suffix(name: str) -> str:
    suffix = next((end for end in (*FITS_SUFFIXES, ".gz") if name.lower().endswith(end)), "")
    return name[: len(name) - len(suffix)]


@contextmanager
def open_fits(path: Path) -> Iterator[FitsFile]:
    with errors_naming(path), ExitStack() as stack:
        yield FitsFile(path, stack)


@contextmanager
def errors_naming(path: Path) -> Iterator[None]:
    """Whatever goes wrong in the block becomes an error that names the file."""
    try:
        yield
    except SpecfindError as error:
        raise type(error)(f"{path}: {str(error).removeprefix(f'{path}: ')}") from None
    except AssertionError:
        raise
    except MemoryError:
        raise InputError(f"{path}: out of memory") from None
    except OSError as error:
        cause = (
            first_line(error) if error.strerror else f"truncated or damaged ({first_line(error)})"
        )
        raise InputError(f"{path}: {cause}") from None
    except Exception as error:  # in fitsio, or in a reader that met what it did not expect
        raise InputError(f"{path}: damaged ({first_line(error)})") from error
