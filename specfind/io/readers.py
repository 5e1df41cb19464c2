"""Choosing a reader by a file's content."""

import os
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from specfind.core.errors import InputError, UnrelatedFileError
from specfind.core.plugins import READER_GROUP, installed, is_built_in
from specfind.core.readers import Reader, installed_readers
from specfind.core.spectra import Spectra, batch_together
from specfind.io.fits import FitsFile, errors_naming
from specfind.io.inputs import InputFile, expand_all
from specfind.io.stored import StoredSpectra, loaded
from specfind.surveys.weave.pairing import paired
from specfind.surveys.weave.reader import both_arms

FILES_AT_ONCE = 128  # padded into one batch, since each by itself holds a grid of its own


class OpenFile(NamedTuple):
    path: Path
    spectra: Spectra | StoredSpectra
    single: bool  # whether its format holds one object, which has then been read
    partner: Path | None


def open_files(
    files: Sequence[InputFile], apply_masks: bool, on_failure: Callable[[Path, str], None]
) -> Generator[OpenFile, None, None]:
    """Those that can be read, once they are `paired`. Each is open until the next is asked for."""
    for file in files:
        with ExitStack() as stack:
            opened = []
            for path in filter(None, (file.path, file.partner)):
                try:
                    opened.append(open_spectra(path, apply_masks, stack))
                except InputError as error:
                    if file.named or not isinstance(error, UnrelatedFileError):
                        on_failure(path, str(error))
            if len(opened) == 2:
                arms: list[Any] = [it.spectra for it in opened]
                opened = [OpenFile(file.path, both_arms(arms), False, file.partner)]
            yield from opened


def open_spectra(path: Path, apply_masks: bool, stack: ExitStack) -> OpenFile:
    """The file is closed with `stack`."""
    with errors_naming(path):
        file = FitsFile(path, stack)
        reader = reader_for(file)
        spectra = reader.read(file, apply_masks)
    instrument = getattr(reader, "instrument", spectra.instrument)
    if isinstance(spectra, StoredSpectra):
        spectra = blamed_on(replace(spectra, instrument=instrument), path)
    else:
        spectra.instrument = instrument
    return OpenFile(path, spectra, reader.holds_one_object, None)


def blamed_on(spectra: StoredSpectra, path: Path) -> StoredSpectra:
    """So that what goes wrong in a later read names the file too."""
    return replace(spectra, read=errors_naming(path)(spectra.read))


def reader_for(file: FitsFile) -> Reader:
    readers = installed_readers()
    broken = [name for name in installed(READER_GROUP) if name not in readers]
    for name, reader in readers.items():
        try:
            if reader.recognises(file):
                return reader
        except Exception:
            if is_built_in(reader):
                raise
            broken = [*broken, name]
    if not file.shape and file.hdu(1) is None:
        raise InputError("truncated: it holds a header and no data")
    if any(name.endswith(("_DATA", "_IVAR")) for name in file.names) and "OBID" in file.keywords:
        raise InputError("truncated, or a cube: a WEAVE file of fibre spectra ends with FIBTABLE")
    failed = f"; broken readers: {', '.join(broken)}" if broken else ""
    raise UnrelatedFileError(f"holds no spectra in a known format ({', '.join(readers)}){failed}")


def read(
    source: str | PathLike[str], *more: str | PathLike[str], apply_masks: bool = True
) -> Spectra:
    """The spectra of a survey file; or of files, directories and `@list.txt` that share a grid.

    Give both of WEAVE's files to get the arms joined. With `apply_masks=False` the survey's pixel
    masks are left out of `ivar`, as upstream SQUEzE leaves them.
    """
    names = [os.fspath(each) for each in (source, *more)]
    files = open_files(paired(expand_all(names)), apply_masks, _refuse)
    parts, batches = (loaded(file.spectra) for file in files), []
    while some := list(islice(parts, FILES_AT_ONCE)):
        batches += batch_together(some)
    batches = batch_together(batches)
    if len(batches) != 1:
        cause = "the files have different grids; read them one by one" if batches else "no spectra"
        raise InputError(f"{', '.join(names)}: {cause}")
    return batches[0]


def _refuse(path: Path, message: str) -> None:
    raise InputError(message) from None
