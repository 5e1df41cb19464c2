"""A directory that lets interrupted work carry on where it stopped."""

import fcntl
import os
import shutil
import zipfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from specfind.core.errors import OutputError
from specfind.core.files import output_errors, written_whole

MARKER = "specfind-checkpoint.txt"


class Checkpoint:
    """Named lists of arrays, each written whole or not at all. One process has it at a time.

    fingerprint: tells this work from any other, whose directory is refused.
    note: is told if the process has to wait for another.
    owns: false for a process that only helps the one that has it.
    """

    _lock: Any = None

    def __init__(
        self,
        directory: Path,
        fingerprint: str,
        note: Callable[[str], object] = str,
        owns: bool = True,
    ) -> None:
        self.directory, marker = directory, directory / MARKER
        if not owns:
            return
        with output_errors(directory):
            foreign = directory.exists() and any(directory.iterdir()) and not marker.exists()
            while not (foreign or self._take(marker, note)):
                self._lock.close()
            recorded = "?" if foreign else marker.read_text()
            if not fingerprint.startswith(recorded):  # it may have been killed while writing this
                self.close()
                raise OutputError(
                    f"{directory}: is not a checkpoint of this work; "
                    "repeat the earlier command, or remove it"
                )
            self._lock.write(fingerprint[len(recorded) :].encode())
        self.resumed = any(directory.glob("*.npz"))

    def has(self, name: str) -> bool:
        """Whether that was saved, and has not been damaged since."""
        with suppress(Exception), zipfile.ZipFile(self._path(name)) as archive:
            return archive.testzip() is None
        return False

    def save(self, name: str, arrays: Sequence[Any]) -> None:
        with written_whole(self._path(name)) as stream:
            np.savez(stream, *arrays)

    def load(self, name: str, places: Sequence[int] | None = None) -> list[np.ndarray]:
        """The arrays that were saved, or those at these places of the list."""
        with output_errors(self._path(name)), np.load(self._path(name)) as archive:
            return [archive[f"arr_{at}"] for at in places or range(len(archive.files))]

    def remove(self) -> None:
        shutil.rmtree(self.directory, ignore_errors=True)
        self._lock.close()

    def close(self) -> None:
        """Let another process have it. A directory in which nothing was saved is removed."""
        if self._lock and not self._lock.closed:
            if not any(self.directory.glob("*.npz")):
                shutil.rmtree(self.directory, ignore_errors=True)
            self._lock.close()

    def _take(self, marker: Path, note: Callable[[str], object]) -> bool:
        """False if the process that it waited for has removed the directory."""
        self.directory.mkdir(exist_ok=True)
        self._lock = marker.open("ab", buffering=0)
        with suppress(OSError):  # some cluster file systems have no locks
            try:
                fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                note(f"waiting for another run that is using {self.directory}")
                fcntl.flock(self._lock, fcntl.LOCK_EX)
        return os.fstat(self._lock.fileno()).st_nlink > 0

    def _path(self, name: str) -> Path:
        return self.directory / f"{name}.npz"
