"""Finished tasks, kept on disk: so memory stays flat, and a killed run loses nothing."""

import io
import json
import shutil
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import numpy as np

from specfind.batch.workers import Outcome, Piece
from specfind.core.errors import OutputError, first_line
from specfind.core.files import checksum, write_whole
from specfind.core.spectra import Spectra
from specfind.core.stages import Settings
from specfind.io.inputs import InputFile

Tables = dict[str, np.ndarray]


@dataclass
class Output:
    """What a job made of one batch."""

    tables: Tables
    problems: list[str] = field(default_factory=list)  # of a stage that failed on it
    counts: Counter[str] = field(default_factory=Counter)


class Job(Protocol):
    """Turns a batch of spectra into tables. It is copied to each worker process."""

    content: str
    wants_masks: bool
    settings: dict[str, Settings]  # by table
    attachments: dict[str, bytes]
    problems: list[str]  # met while it was set up

    def __call__(self, spectra: Spectra) -> Output: ...

    def conclude(self, counts: dict[str, int], note: Callable[[str], None]) -> None:
        """Given the sum of its outputs' counts; may refuse the whole result."""


class Parts:
    """A part is named after its files, their sizes and times, and the job's settings.

    So whatever has changed since a run was killed is done again, and nothing else is.
    Without a directory, parts stay in memory.
    """

    def __init__(self, directory: Path | None, settings: str) -> None:
        self._directory, self._settings = directory, settings
        self._kept: dict[str, Outcome[Output]] = {}
        if directory:
            try:
                directory.mkdir(exist_ok=True)
            except OSError as error:
                raise OutputError(f"{directory}: {first_line(error)}") from None

    def name_of(self, task: list[InputFile]) -> str:
        states = [(str(path), named, *map(stamp, (path, partner))) for path, named, partner in task]
        return checksum(ascii((self._settings, states)).encode())

    def is_done(self, name: str) -> bool:
        """A part with a failure is not: the fault may have passed."""
        if self._directory is None or not self._path(name).exists():
            return False
        outcome = self.load(name, only="")
        problems = (output.problems for piece in outcome.pieces for output in piece.outputs)
        return not (outcome.failures or any(problems))

    def save(self, name: str, outcome: Outcome[Output]) -> None:
        if self._directory is None:
            self._kept[name] = outcome
            return
        tables, pieces = [], []
        for piece in outcome.pieces:
            outputs = [[list(it.tables), it.problems, it.counts] for it in piece.outputs]
            pieces.append([piece.files, piece.single, outputs])
            tables += [table for output in piece.outputs for table in output.tables.values()]
        buffer, index = io.BytesIO(), json.dumps([pieces, outcome.failures], default=str)
        np.savez(buffer, *tables, index=np.frombuffer(index.encode(), np.uint8))
        write_whole(self._path(name), buffer.getvalue(), overwrite=True)

    def load(self, name: str, only: str | None = None) -> Outcome[Output]:
        """With `only`, no other table need be there, nor the files that were read."""
        if self._directory is None:
            return self._kept[name]
        with np.load(self._path(name)) as archive:
            pieces, failures = json.loads(archive["index"].tobytes())
            stored = (key for key in archive.files if key != "index")
            outcome: Outcome[Output] = Outcome([], [(Path(path), why) for path, why in failures])
            for files, single, outputs in pieces:
                read = [(Path(path), count) for path, count in files] if only is None else []
                piece: Piece[Output] = Piece(read, single, [])
                for names, problems, counts in outputs:
                    keys = zip(names, stored, strict=False)
                    tables = {table: archive[key] for table, key in keys if only in (None, table)}
                    piece.outputs.append(Output(tables, problems, Counter(counts)))
                outcome.pieces.append(piece)
        return outcome

    def remove(self) -> None:
        if self._directory:
            shutil.rmtree(self._directory, ignore_errors=True)

    def _path(self, name: str) -> Path:
        assert self._directory
        return self._directory / f"{name}.npz"


def stamp(path: Path | None) -> tuple[int, int] | None:
    with suppress(OSError):
        if path:
            state = path.stat()
            return state.st_size, state.st_mtime_ns
    return None
