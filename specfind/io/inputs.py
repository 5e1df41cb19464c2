"""What an INPUT on the command line stands for."""

import os
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from specfind.core.errors import InputError
from specfind.core.files import open_file, read_lines
from specfind.core.readers import declared
from specfind.io.unzipping import CHUNK_BYTES, first_bytes

COMPARED_BYTES = 1 << 16  # of two files, before a checksum of one is worth its time


class InputFile(NamedTuple):
    path: Path
    named: bool  # by the user, so it must hold spectra; false if a directory scan came upon it
    partners: tuple[Path, ...] = ()  # the other arms of the same observation

    @property
    def paths(self) -> tuple[Path, ...]:
        return self.path, *self.partners


def expand(source: str) -> list[InputFile]:
    """The files of a file, a directory with all below it, or an @list."""
    return [file for path in _places(source) for file in _files_at(path)]


def expand_all(
    sources: Sequence[str], on_failure: Callable[[Path, str], None] | None = None
) -> list[InputFile]:
    """The files of several sources. With `on_failure`, an unreadable list stops only itself."""
    files = []
    for source in sources:
        try:
            files += expand(source)
        except InputError as error:
            if on_failure is None:
                raise
            on_failure(Path(source.removeprefix("@")), str(error))
    return files


def listings_in(sources: Sequence[str]) -> list[Path]:
    """The files of those sources that are @lists."""
    return [Path(source[1:]) for source in sources if source.startswith("@")]


def without_copies(files: Sequence[InputFile], note: Callable[[str], object]) -> list[InputFile]:
    """Each file once, though it be named twice, or by a link, or beside its gzipped copy."""
    originals: dict[tuple[int, int], InputFile] = {}
    by_size, copies = defaultdict(list), dict[int, Path]()
    for place, file in enumerate(files):
        with suppress(OSError):  # reading it will say why
            state = file.path.stat()
            if (identity := (state.st_dev, state.st_ino)) in originals:
                copies[place] = originals[identity].path
            else:
                originals[identity] = file
                by_size[state.st_size % 2**32].append(file.path)
    for place, file in enumerate(files):
        if file.path.name.lower().endswith(".gz") and place not in copies:
            with suppress(OSError, StopIteration):
                copies[place] = next(_unzipped_twins(file.path, by_size))
    if copies:
        place, original = min(copies.items())
        more = f", as are {len(copies) - 1:,} more copies" if len(copies) > 1 else ""
        note(f"{files[place].path} is the same as {original}, so it is left out{more}")
    return [file for place, file in enumerate(files) if place not in copies]


def _unzipped_twins(packed: Path, by_size: dict[int, list[Path]]) -> Iterator[Path]:
    """A gzip ends with the CRC and the size of its content."""
    with open_file(packed) as stream:
        stream.seek(-8, os.SEEK_END)
        crc, size = (int.from_bytes(stream.read(4), "little") for _ in range(2))
    others = by_size.get(size, [])
    namesakes = [path for path in others if path.name == packed.stem]
    start = first_bytes(packed, COMPARED_BYTES) if others else b""
    for path in namesakes or others[:100]:  # a survey has thousands of files of one size
        if first_bytes(path, COMPARED_BYTES) == start:
            with open_file(path) as stream:
                theirs = 0
                while chunk := stream.read(CHUNK_BYTES):
                    theirs = zlib.crc32(chunk, theirs)
            if theirs == crc:
                yield path


def _places(source: str) -> list[Path]:
    if not source.startswith("@"):
        return [Path(source)]
    names = [line.strip('"') for _, line in read_lines(Path(source[1:]))]
    if not names:
        raise InputError(f"{source[1:]}: the list is empty")
    return [Path(name).expanduser() for name in names]


def _files_at(path: Path) -> list[InputFile]:
    return _scan(path, set()) if os.path.isdir(path) else [InputFile(path, named=True)]  # noqa: PTH112


def _scan(directory: Path, seen: set[Path]) -> list[InputFile]:
    if directory.resolve() in seen:  # links can make a loop
        return []
    seen.add(directory.resolve())
    try:
        with os.scandir(directory) as listing:
            entries = {entry.name: entry for entry in listing if not entry.name.startswith(".")}
    except OSError:
        return [InputFile(directory, named=True)]
    files, passed_over = (
        [],
        {name for ask in declared("passes_over") for name in ask(entries.keys())},
    )
    for name in sorted(entries.keys() - passed_over):
        path, entry = directory / name, entries[name]
        try:
            if entry.is_file() or not path.exists():  # a broken link is reported
                files.append(InputFile(path, named=False))
            elif entry.is_dir():
                files += _scan(path, seen)
        except OSError:  # reading it will say why
            files.append(InputFile(path, named=False))
    return files
