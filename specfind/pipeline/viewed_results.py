"""Results that have been opened to be looked at."""

from collections.abc import Iterable, Iterator, Sequence
from os import PathLike
from pathlib import Path

import numpy as np

from specfind.core.errors import InputError
from specfind.core.spectra import Spectra
from specfind.core.tables import names_of
from specfind.io.origins import Whereabouts, recorded_paths, spectra_of
from specfind.io.products import RESULT, Product, read_products
from specfind.pipeline.merge import merged
from specfind.report.sought import SOUGHT, Sought


class Results:
    """One or more results as one, with the way back to their spectra.

    sources: result files, directories or @lists.
    spectra: where the inputs are now, if they have moved.
    """

    def __init__(
        self,
        *sources: str | PathLike[str],
        spectra: Sequence[str | PathLike[str]] | str | PathLike[str] = (),
        allow_mixed: bool = False,
    ) -> None:
        products = read_products([str(source) for source in sources])
        for path, product in products:
            if product.content != RESULT or not any(_has(product, it) for it in SOUGHT):
                raise InputError(f"{path}: has no quasars or lenses; give what `run` writes")
        self.paths = [path for path, _ in products]
        more = len(self.paths) - 1
        self.name = str(self.paths[0]) + (f" and {more:,} more" if more else "")
        self.product = merged(products, allow_mixed)
        places = [spectra] if isinstance(spectra, str | PathLike) else spectra
        self._whereabouts = Whereabouts([str(place) for place in places])

    def table(self, sought: Sought) -> np.ndarray:
        if not _has(self.product, sought):
            raise InputError(
                f"{self.name}: was not searched for {sought.plural}; "
                f"run the {sought.table.lower()} stage first"
            )
        return self.product.tables[sought.table]

    def sought(self, only: str | None = None) -> list[Sought]:
        """What was searched for; `only` is "lenses" or "quasars"."""
        if only:
            return [it for it in SOUGHT if it.plural == only]
        return [it for it in SOUGHT if _has(self.product, it)]

    def files(self) -> list[Path]:
        """The results and their inputs, which no output may replace."""
        return [*self.paths, *map(self._whereabouts.of, recorded_paths(self.product.inputs))]

    def spectra(self, rows: Iterable[int]) -> Iterator[tuple[int, Spectra]]:
        return spectra_of(self.product, rows, self._whereabouts)


def _has(product: Product, sought: Sought) -> bool:
    """A stage that failed on every spectrum leaves a table of nothing but flags."""
    table = product.tables.get(sought.table)
    return table is not None and sought.selected in names_of(table)
