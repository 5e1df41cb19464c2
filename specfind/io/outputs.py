"""The one guard on outputs: a command replaces only what that command writes."""

import os
import re
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from specfind.core.errors import NameTakenError, OutputError
from specfind.core.files import output_errors, written_whole
from specfind.io.unzipping import first_bytes

SNIFFED_BYTES = 1 << 16  # at each end of a file
# Where each format records the command that wrote it.
MARKS = (
    rb"(?s)SIMPLE  =.{71}(?:(?!END {77}).{80})*?ORIGIN  = 'specfind (\w+) *'",
    rb"(?s)\x89PNG.*?tEXtSoftware\0specfind ([a-z]+) ",
    rb"(?s)# %ECSV.*?\n# [^\n]*ORIGIN: specfind (\w+)",
    rb"(?s)%PDF.*/Creator \(specfind (\w+) ",
)


@dataclass(frozen=True)
class OutputFile:
    """A file that a command is going to write.

    command: the command's name, with which the file is marked where its format allows.
    overwrite: whether an earlier output of this command may be replaced.
    inputs: what the command reads, which it never replaces.
    recognises: for a file without a mark, whether it is of the kind that this command writes.
    """

    path: Path
    command: str
    overwrite: bool = False
    inputs: Iterable[Path] = ()
    recognises: Callable[[Path], bool] = lambda path: False

    @property
    def mark(self) -> str:
        return f"specfind {self.command}"

    def checked(self) -> OutputFile:
        """Raise unless the command may write here; call it before time is spent on the work."""
        path = self.path
        with output_errors(path):
            if not path.parent.is_dir():
                raise OutputError(f"{path}: the directory {path.parent} does not exist")
            if not os.access(path.parent, os.W_OK):
                raise OutputError(f"{path}: the directory {path.parent} is not writable")
            if not (path.exists() or path.is_symlink()):
                return self
            if not path.is_file():
                raise OutputError(f"{path}: exists, and is not an ordinary file")
            for source in self.inputs:
                with suppress(OSError):  # an input that is missing is reported when it is read
                    if path.samefile(source):
                        raise OutputError(f"{path}: is one of the inputs; choose another name")
            if path.stat().st_size and not self._holds_own_kind():
                raise OutputError(
                    f"{path}: is not an output of `{self.mark}`, so it is not replaced; "
                    "choose another name"
                )
        if not self.overwrite:
            raise NameTakenError(f"{path}: exists already; add --overwrite to replace it")
        return self

    def stream(self) -> AbstractContextManager[BinaryIO]:
        """What is written in the block becomes the file, whole or not at all."""
        return written_whole(self.path, self._place)

    def write(self, content: bytes) -> None:
        with self.stream() as stream:
            stream.write(content)

    def _place(self, temporary: Path) -> None:
        try:  # unlike a rename, this fails if another job has just taken the name
            self.path.hardlink_to(temporary)
        except OSError:
            self.checked()  # again, because the work may have taken hours
            temporary.replace(self.path)

    def _holds_own_kind(self) -> bool:
        with self.path.open("rb") as stream:
            stream.seek(max(self.path.stat().st_size - SNIFFED_BYTES, 0))
            ends = first_bytes(self.path, SNIFFED_BYTES) + stream.read()
        marked = next(filter(None, (re.match(mark, ends) for mark in MARKS)), None)
        return marked[1].decode() == self.command if marked else self.recognises(self.path)


def starts_like(pattern: str) -> Callable[[Path], bool]:
    """Recognises a kind of file by a regular expression for its start, once unzipped."""
    return lambda path: bool(re.match(pattern.encode(), first_bytes(path, SNIFFED_BYTES), re.S))
