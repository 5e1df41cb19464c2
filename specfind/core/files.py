"""Reading text, and writing files whole or not at all."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from specfind.core.errors import InputError, OutputError, first_line

MAX_TEXT_BYTES = 1 << 30


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise InputError(f"{path}: over the limit of {MAX_TEXT_BYTES >> 30} GiB for text")
        return path.read_text("utf-8-sig")
    except UnicodeError:
        raise InputError(
            f"{path}: not UTF-8 text; save it as UTF-8 (a spreadsheet as CSV)"
        ) from None
    except OSError as error:
        raise InputError(f"{path}: {first_line(error)}") from None


def read_lines(path: Path) -> list[tuple[int, str]]:
    """A text file's numbered lines, without blank ones and # comments."""
    lines = enumerate((line.strip() for line in read_text(path).splitlines()), 1)
    return [(number, line) for number, line in lines if line and not line.startswith("#")]


def check_destination(path: Path, overwrite: bool, inputs: Iterable[Path] = ()) -> None:
    """Refuse an output before any time is spent on making it."""
    try:
        if not path.parent.is_dir():
            raise OutputError(f"{path}: the directory {path.parent} does not exist")
        if not os.access(path.parent, os.W_OK):
            raise OutputError(f"{path}: the directory {path.parent} is not writable")
        if not path.exists():
            return
        if not path.is_file():
            raise OutputError(f"{path}: exists, and is not an ordinary file")
    except OSError as error:
        raise OutputError(f"{path}: {first_line(error)}") from None
    for source in inputs:
        with suppress(OSError):  # an input that is missing is reported when it is read
            if path.samefile(source):
                raise OutputError(f"{path}: is one of the inputs; choose another name")
    if not overwrite:
        raise OutputError(f"{path}: exists already; add --overwrite to replace it")


def write_whole(path: Path, content: bytes, overwrite: bool) -> None:
    with replacing(path, overwrite) as stream:
        stream.write(content)


@contextmanager
def replacing(path: Path, overwrite: bool) -> Iterator[BinaryIO]:
    """Write under a temporary name, then rename."""
    temporary = path.with_name(f".specfind-{os.urandom(6).hex()}.tmp")
    try:
        with temporary.open("xb+") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        check_destination(path, overwrite)  # again, because the work may have taken hours
        temporary.replace(path)
    except OSError as error:
        raise OutputError(f"{path}: {first_line(error)}") from None
    finally:
        with suppress(OSError):
            temporary.unlink()
