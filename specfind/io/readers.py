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
from specfind.core.readers import Reader, installed_readers
from specfind.core.spectra import Spectra, batch_together
from specfind.io.arms import joined_arms
from specfind.io.fits import FitsFile, errors_naming, peek_header
from specfind.io.inputs import InputFile, expand_all, without_copies
from specfind.io.stored import StoredSpectra, batched, loaded, stored

FILES_AT_ONCE = 128  # padded into one batch, since each by itself holds a grid of its own


class OpenFile(NamedTuple):
    paths: tuple[Path, ...]  # the file, and those of its other arms
    spectra: Spectra | StoredSpectra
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
    files: Sequence[InputFile], apply_masks: bool, on_failure: Callable[[Path, str], None]
) -> Generator[OpenFile, None, None]:
    """Those that can be read, once they are `grouped`. Each is open until the next is asked for."""
    for file in files:
        with ExitStack() as stack:
            opened = []
            for path in file.paths:
                try:
                    opened.append(open_spectra(path, apply_masks, stack))
                except InputError as error:
                    if file.named or not isinstance(error, UnrelatedFileError):
                        on_failure(path, str(error))
            if len(opened) > 1:
                reader, arms = opened[0].reader, [stored(it.spectra) for it in opened]
                joined = getattr(reader, "join", joined_arms)(arms)
                joined = joined[:] if reader.holds_one_object else joined
                opened = [OpenFile(tuple(it.paths[0] for it in opened), joined, reader)]
            yield from opened


def open_spectra(path: Path, apply_masks: bool, stack: ExitStack) -> OpenFile:
    """Open one file with the reader that recognises it. It is closed with `stack`."""
    with errors_naming(path):
        file = FitsFile(path, stack)
        reader = reader_for(file)
        spectra = reader.read(file, apply_masks)
        ids = keyed(spectra.ids, getattr(reader, "key", None) or identifier_columns(spectra.ids))
    instrument = getattr(reader, "instrument", spectra.instrument)
    if isinstance(spectra, StoredSpectra):
        spectra = blamed_on(replace(spectra, ids=ids, instrument=instrument), path)
    else:
        spectra.ids, spectra.instrument = ids, instrument
    return OpenFile((path,), spectra, reader)


def blamed_on(spectra: StoredSpectra, path: Path) -> StoredSpectra:
    """The same spectra, whose later faults in reading name the file too."""
    return replace(spectra, read=errors_naming(path)(spectra.read))


def reader_for(file: FitsFile) -> Reader:
    """The first installed reader that recognises the file."""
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
    failed = f"; broken readers: {', '.join(broken)}" if broken else ""
    raise UnrelatedFileError(f"holds no spectra in a known format ({', '.join(readers)}){failed}")


def read(source: Sources, *more: Sources, apply_masks: bool = True) -> Spectra:
    """Read the spectra of a file; or of files, directories and `@list.txt` that share a grid.

    Where each arm has a file of its own, give them all, and they are joined.

    apply_masks: if false, the survey's pixel masks are left out of `ivar`, as upstream SQUEzE
        leaves them.
    """
    names = listed(source, *more)
    files = open_files(input_files(names), apply_masks, refuse)
    parts, batches = (loaded(file.spectra) for file in files), []
    while some := list(islice(parts, FILES_AT_ONCE)):
        batches += batched(some)
    batches = batch_together(batches)
    if len(batches) != 1:
        cause = "the files have different grids; read them one by one" if batches else "no spectra"
        raise InputError(f"{', '.join(names)}: {cause}")
    return batches[0]


def refuse(path: Path, message: str) -> None:
    """An `on_failure` for work that cannot go on without the file."""
    raise InputError(message) from None
