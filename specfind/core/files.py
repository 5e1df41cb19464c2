"""Opening files without hanging, reading text, and writing files whole or not at all."""

import hashlib
import io
import os
import stat
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from specfind.core.errors import InputError, OutputError, first_line

MAX_TEXT_BYTES = 1 << 30

PathLike = str | os.PathLike[str]
Sources = PathLike | Sequence[PathLike]


def checksum(content: bytes) -> str:
    """The start of the content's SHA-256."""
    return hashlib.sha256(content).hexdigest()[:16]


def listed(*sources: Sources) -> list[str]:
    """Paths that were given singly or in lists, as text."""
    groups = ([it] if isinstance(it, str | os.PathLike) else it for it in sources)
    return [os.fspath(path) for group in groups for path in group]


class RealPaths:
    """`os.path.realpath` for many files, which resolves each of their directories only once."""

    def __init__(self) -> None:
        self._directories: dict[str, str] = {}

    def __call__(self, path: PathLike) -> str:
        directory, name = os.path.split(path)
        if name in ("", ".", "..") or os.path.islink(path):  # noqa: PTH114
            return os.path.realpath(path)
        if directory not in self._directories:
            self._directories[directory] = os.path.realpath(directory)
        return os.path.join(self._directories[directory], name)  # noqa: PTH118


def open_file(path: Path, allow_pipe: bool = False) -> io.FileIO:
    """Open a file for reading. A pipe is refused, or read without waiting for a writer."""
    stream = io.FileIO(path, opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK))
    mode = os.fstat(stream.fileno()).st_mode
    if allow_pipe and stat.S_ISFIFO(mode):
        os.set_blocking(stream.fileno(), True)
    elif not stat.S_ISREG(mode):
        stream.close()
        raise OSError(0, "a pipe or a device, not an ordinary file")
    return stream


def read_text(path: Path) -> str:
    """The content of a UTF-8 file, which is unzipped if its name ends in .gz."""
    try:
        with open_file(path, allow_pipe=True) as stream:
            size, content = os.fstat(stream.fileno()).st_size, b""
            if path.suffix.lower() == ".gz":
                import gzip

                size = len(content := gzip.GzipFile(fileobj=stream).read(MAX_TEXT_BYTES + 1))
            if size > MAX_TEXT_BYTES:
                raise InputError(f"{path}: over the limit of {MAX_TEXT_BYTES >> 30} GiB for text")
            return io.TextIOWrapper(io.BytesIO(content or stream.readall()), "utf-8-sig").read()
    except UnicodeError:
        raise InputError(
            f"{path}: not UTF-8 text; save it as UTF-8 (a spreadsheet as CSV)"
        ) from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: {first_line(error)}") from None


def read_lines(path: Path) -> list[tuple[int, str]]:
    """A text file's numbered lines, without blank ones and # comments."""
    lines = enumerate((line.strip() for line in read_text(path).splitlines()), 1)
    return [(number, line) for number, line in lines if line and not line.startswith("#")]


@contextmanager
def output_errors(path: Path) -> Iterator[None]:
    """A fault of the system in the block becomes an error that names the output."""
    try:
        yield
    except OSError as error:
        raise OutputError(f"{path}: {first_line(error)}") from None


@contextmanager
def written_whole(path: Path, place: Callable[[Path], object] | None = None) -> Iterator[BinaryIO]:
    """A stream whose content takes the path's place only once all of it is on the disk.

    place: moves the finished temporary file; by default over whatever is there.
    """
    temporary = path.with_name(f".specfind-{os.urandom(6).hex()}.tmp")
    try:
        with output_errors(path):
            with temporary.open("xb+") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            place(temporary) if place else temporary.replace(path)
        with suppress(OSError):  # some file systems cannot flush a directory
            directory = os.open(path.parent, os.O_RDONLY)
            try:
                os.fsync(directory)
            finally:
                os.close(directory)
    finally:
        with suppress(OSError):
            temporary.unlink()
