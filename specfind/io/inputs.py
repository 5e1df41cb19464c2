"""What an INPUT on the command line stands for."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from specfind.core.errors import InputError
from specfind.core.files import read_lines


class InputFile(NamedTuple):
    path: Path
    named: bool  # by the user, so it must hold spectra; false if a directory scan came upon it
    partner: Path | None = None  # the other arm of the same observation


def expand(source: str) -> list[InputFile]:
    """The files of a file, a directory with all below it, or an @list."""
    if not source.startswith("@"):
        return _files_at(Path(source))
    listing = Path(source[1:])
    names = [line.strip('"') for _, line in read_lines(listing)]
    if not names:
        raise InputError(f"{listing}: the list is empty")
    return [file for name in names for file in _files_at(Path(name).expanduser())]


def _files_at(path: Path) -> list[InputFile]:
    try:
        if not path.is_dir():
            return [InputFile(path, named=True)]
    except OSError:  # reading it will say why
        return [InputFile(path, named=True)]
    return _scan(path, set())


def _scan(directory: Path, seen: set[Path]) -> list[InputFile]:
    if directory.resolve() in seen:  # links can make a loop
        return []
    seen.add(directory.resolve())
    try:
        with os.scandir(directory) as listing:
            entries = {entry.name: entry for entry in listing if not entry.name.startswith(".")}
    except OSError:
        return [InputFile(directory, named=True)]
    files = []
    for name, entry in sorted(entries.items()):
        coadd = f"coadd{name.removeprefix('spectra').removesuffix('.gz')}"
        if name.startswith("spectra-") and (coadd in entries or f"{coadd}.gz" in entries):
            continue  # DESI's exposures, beside their coadd
        path = directory / name
        try:
            if entry.is_file() or not path.exists():  # a broken link is reported; a pipe would hang
                files.append(InputFile(path, named=False))
            elif entry.is_dir():
                files += _scan(path, seen)
        except OSError:  # reading it will say why
            files.append(InputFile(path, named=False))
    return files


def expand_all(
    sources: Sequence[str], on_failure: Callable[[Path, str], None] | None = None
) -> list[InputFile]:
    """With `on_failure`, a list that cannot be read stops only itself."""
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
    return [Path(source[1:]) for source in sources if source.startswith("@")]
