"""From the rows of a result back to their spectra."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import count, groupby
from pathlib import Path

import numpy as np

from specfind.core.errors import InputError
from specfind.core.identifiers import identifier_columns, row_names
from specfind.core.readers import Hints
from specfind.core.spectra import Spectra
from specfind.io.inputs import InputFile, expand_all
from specfind.io.products import Product
from specfind.io.provenance import recorded_paths
from specfind.io.readers import open_files
from specfind.io.stored import blocks

LONG_GRID = 24_000  # pixels
MOVED = "if the spectra have moved, say where with --spectra"


class InputFinder:
    """Where the inputs are now: among `places` (files, directories, @lists), or where they were."""

    def __init__(self, places: Sequence[str] = ()) -> None:
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        for file in expand_all(places):
            if file.named and not file.path.exists():
                raise InputError(f"{file.path}: does not exist")
            self._by_name[_unzipped_name(file.path)].append(file.path)

    def of(self, recorded: Path) -> Path:
        """An input's place. Among namesakes, the most alike directories win."""

        def likeness(path: Path) -> list[bool]:
            pairs = zip(path.absolute().parents, recorded.parents, strict=False)
            return [now.name == then.name for now, then in pairs]

        return max(self._by_name.get(_unzipped_name(recorded), [recorded]), key=likeness)


def spectra_of(
    product: Product, rows: Iterable[int], finder: InputFinder
) -> Iterator[tuple[int, Spectra]]:
    """Each of these rows with its spectrum, in the order of the rows."""
    table, inputs = product.first_table, product.inputs
    columns, stops = identifier_columns(table), np.cumsum(inputs["N_ROWS"])
    apply_masks = not any(own.get("PAPER") is True for own in product.settings.values())
    hints = Hints.recorded_in(next(iter(product.settings.values())))
    is_further_arm = np.append((inputs["N_SPECTRA"] == 0) & (inputs["ERROR"] == ""), False)
    for source, group in groupby(
        sorted(set(map(int, rows))), lambda row: stops.searchsorted(row, "right")
    ):
        end = next(row for row in count(source + 1) if not is_further_arm[row])
        path, *partners = map(finder.of, recorded_paths(inputs[source:end]))
        files = [InputFile(path, True, tuple(partners))]
        with closing(open_files(files, apply_masks, _refuse, hints)) as opened:
            spectra, wanted = next(opened).spectra, list(group)
            names, found = row_names(spectra.ids, columns), []
            places = {name: place for place, name in enumerate(names)}
            for row, name in zip(wanted, row_names(table[wanted]), strict=True):
                if name not in places:
                    raise InputError(f"{path}: the spectrum {name} is not there; {MOVED}")
                # Its own position tells namesakes apart, unless rows were dropped or reordered.
                own = row - stops[source] + inputs["N_ROWS"][source]
                found.append(own if names[own : own + 1] == [name] else places[name])
            for block in blocks(len(found), LONG_GRID):
                batch = spectra[found[block]]
                yield from ((row, batch[place]) for place, row in enumerate(wanted[block]))


def _refuse(path: Path, message: str) -> None:
    raise InputError(f"{message}; {MOVED}") from None


def _unzipped_name(path: Path) -> str:
    return path.name.removesuffix(".gz")
