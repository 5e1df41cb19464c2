"""From the rows of a result back to their spectra, reading as few files as will do."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from specfind.errors import InputError
from specfind.io.identifiers import identifier_columns, row_names
from specfind.io.inputs import InputFile, expand_all
from specfind.io.products import Product
from specfind.io.readers import read_files
from specfind.spectra import Spectra


class Whereabouts:
    """Where the inputs are now: among `places` (files, directories, @lists), or where they were."""

    def __init__(self, places: Sequence[str] = ()) -> None:
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        for file in expand_all(places):
            if file.named and not file.path.exists():
                raise InputError(f"{file.path}: does not exist")
            self._by_name[_unzipped_name(file.path)].append(file.path)

    def of(self, recorded: Path) -> Path:
        """Surveys reuse file names, so among namesakes the most alike directories win."""

        def likeness(path: Path) -> list[bool]:
            pairs = zip(path.absolute().parents, recorded.parents, strict=False)
            return [now.name == then.name for now, then in pairs]

        return max(self._by_name.get(_unzipped_name(recorded), [recorded]), key=likeness)


def recorded_paths(inputs: np.ndarray) -> list[Path]:
    return [Path(unquote(text, errors="surrogateescape")) for text in inputs["PATH"].tolist()]


def spectra_of(
    product: Product, rows: Iterable[int], whereabouts: Whereabouts
) -> Iterator[tuple[int, Spectra]]:
    """Each of these rows with its spectrum, in the order in which they are found."""
    search = _Search(product, rows)
    while search.missing:
        row = min(search.missing)
        source = search.next_source(row)
        if source is None:
            raise search.failure(row)
        yield from search.read(source, whereabouts)


class _Search:
    """Rows keep the order of their files, even when some were dropped, so bisection finds them."""

    def __init__(self, product: Product, rows: Iterable[int]) -> None:
        self.missing = set(map(int, rows))
        table = next(iter(product.tables.values()))
        self._columns, self._names = identifier_columns(table), row_names(table)
        self._rows_named: dict[str, list[int]] = defaultdict(list)
        for row, name in enumerate(self._names):
            self._rows_named[name].append(row)
        self._sources, counts = _sources(product.inputs)
        self._starts = np.cumsum([0, *counts])
        self._dropped = max(int(self._starts[-1]) - len(table), 0)
        self._apply_masks = product.settings.get("SQUEZE", {}).get("PAPER") is not True
        self._unread = np.ones(len(counts), bool)
        self._first_rows = np.full(len(counts), np.nan)  # of the sources that are known to give any
        self._failures: dict[int, str] = {}
        # With rows dropped and names repeated, only a walk from the start tells namesakes apart.
        self._walking = self._dropped > 0 and len(self._rows_named) < len(table)
        self._walked = 0  # rows

    def next_source(self, row: int) -> int | None:
        if self._walking:
            return None if self._failures or not self._unread.any() else int(self._unread.argmax())
        possible = self._possible(row)
        unread = possible[self._unread[possible]]
        if not len(unread):
            return None
        low = np.flatnonzero(self._first_rows < row).max(initial=possible[0])
        high = np.flatnonzero(self._first_rows > row).min(initial=possible[-1])
        return int(unread[np.abs(unread - (low + high) / 2).argmin()])

    def read(self, source: int, whereabouts: Whereabouts) -> Iterator[tuple[int, Spectra]]:
        self._unread[source] = False
        paths = [whereabouts.of(path) for path in self._sources[source]]
        reading = read_files([InputFile(path, True) for path in paths], self._apply_masks)
        if reading.failures:
            self._failures[source] = reading.failures[0][1]
            return
        for file in reading.files:
            for place, name in enumerate(row_names(file.spectra.ids, self._columns)):
                for row in self._rows_at(source, place, name, len(file.spectra)):
                    self._first_rows[source] = np.fmin(self._first_rows[source], row)
                    if row in self.missing:
                        self.missing.remove(row)
                        yield row, file.spectra[place]

    def failure(self, row: int) -> InputError:
        possible = self._possible(row).tolist()
        causes = [
            why for source, why in self._failures.items() if self._walking or source in possible
        ]
        where = self._sources[possible[0]][0] if len(possible) == 1 else "the result's inputs"
        cause = causes[0] if causes else f"{where}: the spectrum {self._names[row]} is not there"
        return InputError(f"{cause}; if the spectra have moved, say where with --spectra")

    def _possible(self, row: int) -> np.ndarray:
        """The sources that a row can have come from."""
        first, last = np.searchsorted(self._starts, [row, row + self._dropped], "right") - 1
        return np.arange(first, min(last + 1, len(self._sources)))

    def _rows_at(self, source: int, place: int, name: str, count: int) -> list[int]:
        """The rows that can be of this spectrum. Its position tells namesakes apart."""
        if self._walking:
            if self._names[self._walked : self._walked + 1] != [name]:
                return []
            self._walked += 1
            return [self._walked - 1]
        start, stop = self._starts[source : source + 2]
        if count == stop - start:
            start, stop = start + place, start + place + 1
        rows = self._rows_named.get(name, [])
        return [row for row in rows if start - self._dropped <= row < stop]


def _sources(inputs: np.ndarray) -> tuple[list[list[Path]], list[int]]:
    """Files that are read together, as the arms of a spectrograph are, and their spectra."""
    sources: list[list[Path]] = []
    counts = []
    for path, entry in zip(recorded_paths(inputs), inputs, strict=True):
        if entry["N_SPECTRA"]:
            sources.append([path])
            counts.append(int(entry["N_SPECTRA"]))
        elif sources and not entry["ERROR"]:
            sources[-1].append(path)
    return sources, counts


def _unzipped_name(path: Path) -> str:
    return path.name.removesuffix(".gz")
