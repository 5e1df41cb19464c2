"""Choosing a reader by a file's content."""

from dataclasses import dataclass, field
from functools import cache
from os import PathLike
from pathlib import Path
from typing import NamedTuple, Protocol

from specfind.errors import InputError, UnrelatedFileError
from specfind.io.fits import FitsFile, open_fits
from specfind.io.inputs import InputFile, expand
from specfind.spectra import Spectra, batch_together
from specfind.stages import READER_GROUP, installed


class Reader(Protocol):
    """A class registered in `specfind.readers`, made without arguments."""

    holds_one_object: bool

    def recognises(self, file: FitsFile) -> bool: ...

    def read(self, file: FitsFile, apply_masks: bool) -> Spectra: ...


class ReadFile(NamedTuple):
    path: Path
    spectra: Spectra
    single: bool  # whether its format holds one object


@dataclass
class Reading:
    """What came of reading some files."""

    files: list[ReadFile] = field(default_factory=list)
    failures: list[tuple[Path, str]] = field(default_factory=list)


@cache
def _readers() -> list[Reader]:
    return [entry.load()() for entry in installed(READER_GROUP).values()]


def read_files(files: list[InputFile], apply_masks: bool) -> Reading:
    """Read what can be read, and note what cannot."""
    reading = Reading()
    for path, named in files:
        try:
            with open_fits(path) as file:
                reader = reader_for(file)
                spectra = reader.read(file, apply_masks)
        except InputError as error:
            if named or not isinstance(error, UnrelatedFileError):
                reading.failures.append((path, str(error)))
        else:
            reading.files.append(ReadFile(path, spectra, reader.holds_one_object))
    return reading


def reader_for(file: FitsFile) -> Reader:
    for reader in _readers():
        if reader.recognises(file):
            return reader
    if not file.shape and file.hdu(1) is None:
        raise InputError("truncated: it holds a header and no data")
    raise UnrelatedFileError(
        f"holds no spectra in a known format ({', '.join(installed(READER_GROUP))})"
    )


def read(source: str | PathLike[str], *, apply_masks: bool = True) -> Spectra:
    """The spectra of a survey file, or of a directory or `@list.txt` of files that share a grid.

    With `apply_masks=False` the survey's pixel masks are left out of `ivar`, as upstream SQUEzE
    leaves them.
    """
    reading = read_files(expand(str(source)), apply_masks)
    if reading.failures:
        raise InputError(reading.failures[0][1])
    batches = batch_together([file.spectra for file in reading.files])
    if len(batches) != 1:
        cause = "its files have different grids; read them one by one" if batches else "no spectra"
        raise InputError(f"{source}: {cause}")
    return batches[0]
