"""Choosing a reader by a file's content."""

import os
from dataclasses import dataclass, field
from functools import cache
from os import PathLike
from pathlib import Path
from typing import NamedTuple, Protocol

from specfind.errors import InputError, UnrelatedFileError
from specfind.io.fits import FitsFile, open_fits
from specfind.io.inputs import InputFile, expand_all
from specfind.io.pairing import paired
from specfind.io.weave import both_arms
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
    partner: Path | None


@dataclass
class Reading:
    """What came of reading some files."""

    files: list[ReadFile] = field(default_factory=list)
    failures: list[tuple[Path, str]] = field(default_factory=list)


def _is_plugin(module: str) -> bool:
    return not module.startswith("specfind.io.")


@cache
def _readers() -> tuple[dict[str, Reader], list[str]]:
    """The readers, first the one with many small files; and the names of the broken ones."""
    readers, broken = {}, []
    entries = installed(READER_GROUP)
    for name in sorted(
        entries,
        key=lambda it: (_is_plugin(entries[it].module), it != "sdss-spec", "sdss" not in it),
    ):
        try:
            readers[name] = entries[name].load()()
        except Exception:  # a broken plugin stops only itself; `specfind stages` says why
            broken.append(name)
    return readers, broken


def read_files(files: list[InputFile], apply_masks: bool, pair: bool = True) -> Reading:
    """Read what can be read, and note what cannot. `pair` is false if that is done already."""
    reading = Reading()
    for file in paired(files) if pair else files:
        read = []
        for path in filter(None, (file.path, file.partner)):
            try:
                read.append(_read(path, apply_masks))
            except InputError as error:
                if file.named or not isinstance(error, UnrelatedFileError):
                    reading.failures.append((path, str(error)))
        if len(read) == 2:
            read = [
                ReadFile(file.path, both_arms([it.spectra for it in read]), False, file.partner)
            ]
        reading.files += read
    return reading


def _read(path: Path, apply_masks: bool) -> ReadFile:
    with open_fits(path) as file:
        reader = reader_for(file)
        return ReadFile(path, reader.read(file, apply_masks), reader.holds_one_object, None)


def reader_for(file: FitsFile) -> Reader:
    readers, broken = _readers()
    for name, reader in readers.items():
        try:
            if reader.recognises(file):
                return reader
        except Exception:
            if not _is_plugin(type(reader).__module__):
                raise
            broken = [*broken, name]
    if not file.shape and file.hdu(1) is None:
        raise InputError("truncated: it holds a header and no data")
    if any(name.endswith(("_DATA", "_IVAR")) for name in file.names) and "OBID" in file.header:
        raise InputError("truncated, or a cube: a WEAVE file of fibre spectra ends with FIBTABLE")
    failed = f"; broken readers: {', '.join(broken)}" if broken else ""
    raise UnrelatedFileError(f"holds no spectra in a known format ({', '.join(readers)}){failed}")


def read_one(path: Path, apply_masks: bool) -> Spectra:
    return _read(path, apply_masks).spectra


def read(
    source: str | PathLike[str], *more: str | PathLike[str], apply_masks: bool = True
) -> Spectra:
    """The spectra of a survey file; or of files, directories and `@list.txt` that share a grid.

    Give both of WEAVE's files to get the arms joined. With `apply_masks=False` the survey's pixel
    masks are left out of `ivar`, as upstream SQUEzE leaves them.
    """
    names = [os.fspath(each) for each in (source, *more)]
    reading = read_files(expand_all(names), apply_masks)
    if reading.failures:
        raise InputError(reading.failures[0][1])
    batches = batch_together([file.spectra for file in reading.files])
    if len(batches) != 1:
        cause = "the files have different grids; read them one by one" if batches else "no spectra"
        raise InputError(f"{', '.join(names)}: {cause}")
    return batches[0]
