"""Where results go, and what they must not replace."""

import os
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path

from specfind.core.errors import InputError, OutputError, first_line
from specfind.core.files import check_destination, checksum
from specfind.io.fits import open_fits, without_fits_suffix
from specfind.io.inputs import InputFile, listings_in
from specfind.io.products import check_fits_name


class Guard:
    """Keeps a command's outputs off its inputs, off old files and off each other."""

    def __init__(
        self,
        overwrite: bool,
        sources: Sequence[str],
        files: Sequence[InputFile],
        also_read: Sequence[Path],
    ) -> None:
        self.overwrite = overwrite
        self._named = [
            *(path for path, named, _ in files if named),
            *listings_in(sources),
            *also_read,
        ]
        self._named += [file.partner for file in files if file.partner]
        self._scanned = [path for path, named, _ in files if not named]
        self._claimed: set[Path] = set()

    def claim(self, path: Path, replaces_products: bool = False) -> None:
        """Raise unless the command may write there.

        With `replaces_products`, an old result in a scanned directory does not count as an input.
        """
        if path in self._claimed:
            raise OutputError(
                f"{path}: another input of the same name has just written this; "
                "run them into separate directories, or into one file"
            )
        scanned = [] if replaces_products and written_by(path) is not None else self._scanned
        check_destination(path, self.overwrite, chain(self._named, scanned))

    def note_written(self, path: Path) -> None:
        self._claimed.add(path)


class Destination:
    """One file for everything; or a directory, with a file for each multi-object input."""

    def __init__(self, output: str | None, sources: Sequence[str]) -> None:
        self.splits = output is not None and (output.endswith(os.sep) or os.path.isdir(output))  # noqa: PTH112
        self._directory = Path(output or "") if self.splits else Path()
        name = output_name(sources[0]) if len(sources) == 1 else "specfind.fits"
        self.shared = Path(output) if output and not self.splits else self._directory / name
        check_fits_name(self.shared)
        # Named after the inputs too, since the jobs of an array often share an output directory.
        inputs = checksum(ascii(list(sources)).encode())[:8]
        self.parts = self.shared.with_name(f".{self.shared.name}.{inputs}.parts")
        self.failed_list = self._directory / f"failed-{inputs}.txt"
        try:
            self._directory.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise OutputError(f"{output}: {first_line(error)}") from None

    def path_for(self, source: Path) -> Path:
        return self._directory / output_name(str(source))


def output_name(source: str) -> str:
    if source.startswith("@"):
        return f"specfind-{Path(source[1:]).stem}.fits"
    name = Path(os.path.abspath(source)).name  # noqa: PTH100 - a link keeps its own name
    return f"specfind-{without_fits_suffix(name)}.fits"


def written_by(path: Path) -> str | None:
    """The part of a run that a product holds, or ""; None if it is no product of ours."""
    with suppress(InputError, OSError):
        if path.is_file():
            with open_fits(path) as file:
                return file.keywords.get("PART", "") if "SPECFIND" in file.keywords else None
    return None
