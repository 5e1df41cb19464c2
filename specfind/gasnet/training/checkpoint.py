"""A directory that lets an interrupted training carry on where it stopped."""

import io
import shutil
from pathlib import Path
from typing import Any

import numpy as np

from specfind.core.errors import OutputError, first_line
from specfind.core.files import write_whole

MARKER = "specfind-training.txt"


class Checkpoint:
    """Every file in it is written whole or not at all."""

    def __init__(self, directory: Path, fingerprint: str) -> None:
        self.directory, marker = directory, directory / MARKER
        try:
            self.resumed = directory.exists() and any(directory.iterdir())
            if self.resumed and not (marker.is_file() and marker.read_text() == fingerprint):
                raise OutputError(
                    f"{directory}: is not a checkpoint of this training; "
                    "repeat the earlier command, or remove it"
                )
            directory.mkdir(exist_ok=True)
        except OSError as error:
            raise OutputError(f"{directory}: {first_line(error)}") from None
        write_whole(marker, fingerprint.encode(), overwrite=True)

    def has(self, name: str) -> bool:
        return (self.directory / f"{name}.npz").exists()

    def save(self, name: str, arrays: list[Any]) -> None:
        buffer = io.BytesIO()
        np.savez(buffer, *arrays)
        write_whole(self.directory / f"{name}.npz", buffer.getvalue(), overwrite=True)

    def load(self, name: str) -> list[np.ndarray]:
        with np.load(self.directory / f"{name}.npz") as archive:
            return list(archive.values())

    def remove(self) -> None:
        shutil.rmtree(self.directory)
