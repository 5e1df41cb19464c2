"""Choosing a reader by a file's content, and opening the files of an observation together."""

from collections import defaultdict
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple
from warnings import warn

from specfind.core.errors import InputError, UnrelatedFileError
from specfind.core.files import Sources, listed
from specfind.core.identifiers import identifier_columns, keyed
from specfind.core.plugins import READER_GROUP, installed, is_built_in
from specfind.core.readers import NO_HINTS, Hints, Reader, installed_readers
from specfind.core.spectra import Spectra, SpectraList, batches_in, gathered
from specfind.io.arms import joined_arms
from specfind.io.fits import FitsFile, NotFitsError, errors_naming, peek_header
from specfind.io.inputs import InputFile, expand_all, without_copies
from specfind.io.stored import StoredSpectra, batched, loaded, stored

FILES_AT_ONCE = 128  # padded into one batch, since each by itself holds a grid of its own


class OtherFile(NamedTuple):
    """What a reader with `takes_fits = False` is given."""

    path: Path
    is_named: bool  # by the user; false if a directory scan came upon it
    hints: Hints


class OpenFile(NamedTuple):
    paths: tuple[Path, ...]  # the file, and those of its other arms
    spectra: Any  # Spectra, a SpectraList or StoredSpectra
    reader: Any

    @property
    def single(self) -> bool:
        """Whether its format holds one object, which has then been read."""
        return self.reader.holds_one_object


def input_files(
    sources: Sequence[str],
    note: Callable[[str], object] = warn,
    on_failure: Callable[[Path, str], None] | None = None,
) -> list[InputFile]:
    """The files of these sources, each once, with the arms of an observation as one input."""
    return grouped(without_copies(expand_all(sources, on_failure), note))


def grouped(files: Sequence[InputFile]) -> list[InputFile]:
    """The files of each observation become one input, in the place of the first."""
    readers = [it for it in installed_readers().values() if hasattr(it, "observation")]
    observations: dict[tuple[Any, Any], dict[Path, int]] = defaultdict(dict)
    for place, file in enumerate(files if len(files) > 1 else ()):
        header = peek_header(file.path)
        for reader in readers if header else ():
            with suppress(Exception):  # reading the file will say what is wrong with it
                if (name := reader.observation(header)) is not None:
                    observations[reader, name][file.path] = place
                    break
    inputs: list[InputFile | None] = list(files)
    for (reader, _), places in observations.items():
        for group in reader.groups(list(places)) if hasattr(reader, "groups") else [places]:
            first, *others = sorted(places[path] for path in group)
            inputs[first] = files[first]._replace(partners=tuple(files[at].path for at in others))
            for place in others:
                inputs[place] = None
    return list(filter(None, inputs))


def open_files(
    files: Sequence[InputFile],
    apply_masks: bool,
    on_failure: Callable[[Path, str], None],
    hints: Hints = NO_HINTS,
) -> Generator[OpenFile]:
    """Those that can be read, once they are `grouped`. Each is open until the next is asked for."""
    for file in files:
        with ExitStack() as stack:
            opened = []
            for path in file.paths:
                try:
                    opened.append(open_spectra(path, apply_masks, stack, file.named, hints))
                except InputError as error:
                    if file.named or not isinstance(error, UnrelatedFileError):
                        on_failure(path, str(error))
            if len(opened) > 1:
                reader, arms = opened[0].reader, [stored(it.spectra) for it in opened]
                joined = getattr(reader, "join", joined_arms)(arms)
                joined = joined[:] if reader.holds_one_object else joined
                opened = [OpenFile(tuple(it.paths[0] for it in opened), joined, reader)]
            yield from opened


def open_spectra(
    path: Path, apply_masks: bool, stack: ExitStack, named: bool = True, hints: Hints = NO_HINTS
) -> OpenFile:
    """Open one file with the reader that recognises it. It is closed with `stack`."""
    with errors_naming(path):
        file: Any
        try:
            file = FitsFile(path, stack, named, hints)
        except NotFitsError:
            file = OtherFile(path, named, hints)
        reader = reader_for(file)
        spectra = reader.read(file, apply_masks)
        for part in batches_in(spectra):
            ids = keyed(part.ids, getattr(reader, "key", None) or identifier_columns(part.ids))
            instrument = getattr(reader, "instrument", part.instrument)
            if isinstance(spectra, StoredSpectra):
                spectra = blamed_on(replace(spectra, ids=ids, instrument=instrument), path)
            else:
                part.ids, part.instrument = ids, instrument
    return OpenFile((path,), spectra, reader)


def blamed_on(spectra: StoredSpectra, path: Path) -> StoredSpectra:
    """The same spectra, whose later faults in reading name the file too."""
    return replace(spectra, read=errors_naming(path)(spectra.read))


def reader_for(file: FitsFile | OtherFile) -> Reader:
    """The first installed reader that recognises the file."""
    readers, is_fits = installed_readers(), isinstance(file, FitsFile)
    broken = [name for name in installed(READER_GROUP) if name not in readers]
    if isinstance(file, FitsFile) and not file.shape and file.raw(1) is None:
        raise InputError("truncated: it holds a header and no data")
    for name, reader in readers.items():
        try:
            if getattr(reader, "takes_fits", True) == is_fits and reader.recognises(file):
                return reader
        except Exception:
            if is_built_in(reader):
                raise
            broken = [*broken, name]
    if isinstance(file, OtherFile):
        cause = (
            "not a FITS file, nor a table of numbers"
            if file.path.stat().st_size
            else "the file is empty"
        )
        raise UnrelatedFileError(cause)
    failed = f"; broken readers: {', '.join(broken)}" if broken else ""
    raise UnrelatedFileError(f"holds no spectra in a known format; see `specfind stages`{failed}")


def read(
    source: Sources,
    *more: Sources,
    apply_masks: bool = True,
    air: bool = False,
    wave_unit: str | None = None,
    columns: Sequence[str] = (),
) -> Spectra | SpectraList:
    """Read the spectra of files, directories and `@list.txt`; a `SpectraList` if grids differ.

    Where each arm has a file of its own, give them all, and they are joined.

    apply_masks: if false, the survey's pixel masks are left out of `ivar`, as upstream SQUEzE
        leaves them.
    air, wave_unit, columns: for files that do not say so, that their wavelengths are in air, the
        unit of those, and the names of a table's columns.
    """
    columns = columns.split(",") if isinstance(columns, str) else columns
    hints = Hints(air, None if wave_unit is None else str(wave_unit), tuple(columns))
    names = listed(source, *more)
    files = open_files(input_files(names), apply_masks, refuse, hints)
    parts, batches = (loaded(file.spectra) for file in files), []
    while some := list(islice(parts, FILES_AT_ONCE)):
        batches += batched(some)
    if not batches:
        raise InputError(f"{', '.join(names)}: no spectra")
    return gathered(batches)


def refuse(path: Path, message: str) -> None:
    """An `on_failure` for work that cannot go on without the file."""
    raise InputError(message) from None
