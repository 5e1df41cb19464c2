"""Results that have been opened: to be joined, ranked, looked at or graded."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any
from warnings import warn

import numpy as np

from specfind.core.errors import InputError
from specfind.core.files import PathLike, Sources, listed
from specfind.core.identifiers import spectrum_codes
from specfind.core.spectra import Spectra
from specfind.core.stages import check_kind
from specfind.io.inputs import listings_in
from specfind.io.origins import InputFinder, spectra_of
from specfind.io.products import (
    ALL_FINDS,
    RESULT,
    Product,
    product_file,
    read_products,
    write_product,
)
from specfind.io.provenance import failures_of
from specfind.io.truth import Truth
from specfind.pipeline.merge import merged
from specfind.report.stage_views import views_of
from specfind.report.text import counted
from specfind.report.views import View


class Results:
    """One or more results as one, with the way back to their spectra.

    sources: result files, directories or @lists, singly or in a list.
    spectra: where the inputs are now, if they have moved.
    allow_mixed: accept results of different models or settings.
    note: is told if the runs had failures; by default that is a warning.

    `tables` holds each stage's table by its name, such as "SQUEZE", and `failures` the inputs that
    failed, each with the cause.
    """

    def __init__(
        self,
        *sources: Sources,
        spectra: Sources = (),
        allow_mixed: bool | None = False,
        note: Callable[[str], object] = warn,
    ) -> None:
        self._open(read_products(listed(*sources)), allow_mixed)
        self.paths += listings_in(listed(*sources))
        self._finder = InputFinder(listed(spectra))
        if self.failures:
            (path, cause), count = self.failures[0], counted(len(self.failures), "input")
            first = f"{path}: {cause.removeprefix(f'{path}: ')}"
            note(f"{self.name}: incomplete, since {count} failed; the first is {first}")

    @classmethod
    def of(cls, given: Any, allow_mixed: bool = False) -> "Results":
        """Results from what a caller gave: Results, paths, or what `read_products` returns."""
        if isinstance(given, Results):
            return given
        if not (isinstance(given, Sequence) and given and isinstance(given[0], tuple)):
            return cls(given, allow_mixed=allow_mixed)
        results = cls.__new__(cls)
        results._open(given, allow_mixed)
        results._finder = InputFinder()
        return results

    def _open(self, products: Sequence[tuple[Path, Product]], allow_mixed: bool | None) -> None:
        self.paths, self.count = [path for path, _ in products], len(products)
        self.name = str(self.paths[0]) + f" and {self.count - 1:,} more" * (self.count > 1)
        self.product = merged(products, allow_mixed)
        self.tables, self.failures = self.product.tables, failures_of(self.product.inputs)

    def __len__(self) -> int:
        return len(self.product.first_table)

    def __repr__(self) -> str:
        return f"<Results: {counted(len(self), 'row')} of {', '.join(self.tables)}>"

    def views(self, only: str | None = None) -> list[View]:
        """A view for each stage that looks for something; or for the kind `only`."""
        views = views_of(self.product.decisions()) if self.product.content == RESULT else []
        if not (chosen := [it for it in views if only in (None, it.decision.plural)]):
            sought = " or ".join(it.decision.plural for it in views)
            raise InputError(
                f"{self.name}: was not searched for {only or 'anything by an installed stage'}"
                + (f", only for {sought}" if sought else "; give what `run` writes")
            )
        return chosen

    def table(self, kind: str) -> np.ndarray:
        """The table of the stage that looks for "quasars", "lenses" or a plugin's kind."""
        view = self.views(kind)[0]
        if self.product.finds_only not in (None, ALL_FINDS, kind):
            raise InputError(
                f"{self.name}: holds only the {self.product.finds_only} found, "
                f"so it has lost its {kind}"
            )
        return self.tables[view.table]

    def finds(self, kind: str) -> np.ndarray:
        """The rows of that table that are finds, best first."""
        table, decision = self.table(kind), self.views(kind)[0].decision
        return table[decision.ranked(table, np.flatnonzero(table[decision.column]))]

    def spectra(self, rows: Iterable[int]) -> Iterator[tuple[int, Spectra]]:
        """Each of these row numbers with its spectrum, read again from the inputs."""
        return spectra_of(self.product, rows, self._finder)

    def write(self, path: PathLike, only: str | None = None, overwrite: bool = False) -> Product:
        """Write them as one file, as `specfind merge` does; with `only`, just those finds."""
        product = self.product
        if only:
            check_kind(only, product.decisions())
            self.table(only)  # raises if those finds were dropped
            product = product.only_finds(only)
        write_product(product_file(Path(path), "merge", overwrite, self.paths).checked(), product)
        return product

    def lenses(
        self,
        redshifts: Truth | Sources | None = None,
        known: Sources = (),
        keep_recurring: bool = False,
        note: Callable[[str], object] = str,
    ) -> np.ndarray:
        """The ranked catalogue that `specfind lenses` writes, with that command's options.

        note: is told how many candidates were left out because their lines recur.
        """
        from specfind.io.known_lenses import KnownLenses
        from specfind.pipeline.lens_catalogue import ranked_candidates

        tables = Truth.of(redshifts) if redshifts else None, KnownLenses(known) if known else None
        return ranked_candidates(self.table("lenses"), *tables, keep_recurring, note)

    def priors(self, function: str = "tophat") -> np.ndarray:
        """The table that `specfind priors` writes, with this "tophat" or "gaussian" function."""
        from specfind.core.readers import target_ids
        from specfind.redrock.priors import binding_finds, priors_table

        found = binding_finds(self.finds("quasars"))
        targets, spectra = target_ids(found), spectrum_codes(found)
        if len(np.unique(targets)) < len(np.unique(spectra)):
            raise InputError(
                f"{self.name}: redrock's ids would not tell these spectra apart, "
                "so give one observation at a time"
            )
        return priors_table(targets, found, function)

    def inspect(self, path: PathLike, overwrite: bool = False, **choices: Any) -> Any:
        """Write the grading page of `specfind inspect`.

        choices: `only`, `min_probability`, `skip` and `limit`, as that command's options.
        """
        from specfind.grading.inspection import write_page

        return write_page(self, Path(path), overwrite, **choices)

    def graded(self, grades: Sources, **choices: Any) -> np.ndarray:
        """The catalogue that `specfind grades` makes of these grade files.

        choices: `only`, `keep_rejected` and `redshifts`, as that command's options.
        """
        from specfind.grading.verdicts import graded_catalogue

        return graded_catalogue(self, grades, **choices).table
