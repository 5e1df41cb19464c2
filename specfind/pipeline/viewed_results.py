"""Results that have been opened: to be joined, ranked, looked at or graded."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any
from warnings import warn

import numpy as np

from specfind.core.errors import InputError
from specfind.core.files import PathLike, Sources, listed
from specfind.core.identifiers import rows_called, spectrum_codes
from specfind.core.positions import NAME_PATTERN, RADIUS, checked_radius, iau_names, positions_of
from specfind.core.spectra import Spectra
from specfind.core.stages import check_kind
from specfind.core.tables import make_table, names_of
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
from specfind.io.provenance import failures_of, plain_paths
from specfind.io.truth import Truth
from specfind.pipeline.merge import merged
from specfind.report.classes import NAMES, classify
from specfind.report.stage_views import views_of
from specfind.report.text import counted
from specfind.report.views import View

if TYPE_CHECKING:
    from specfind.report.answers import Answer


class Results:
    """One or more results as one, with the way back to their spectra.

    sources: result files, directories or @lists, singly or in a list.
    spectra: where the inputs are now, if they have moved.
    allow_mixed: accept results of different models or settings.
    radius: spectra within so many arcseconds of each other are of one object.
    note: is told if the runs had failures; by default that is a warning.

    `tables` holds each stage's table by its name, such as "SQUEZE", and `failures` the inputs that
    failed, each with the cause.
    """

    radius = RADIUS

    def __init__(
        self,
        *sources: Sources,
        spectra: Sources = (),
        allow_mixed: bool | None = False,
        radius: float = RADIUS,
        note: Callable[[str], object] = warn,
    ) -> None:
        self.radius = checked_radius(radius)
        self._open(read_products(listed(*sources)), allow_mixed)
        self.paths += listings_in(listed(*sources))
        self._finder = InputFinder(listed(spectra))
        if self.failures:
            (path, cause), count = self.failures[0], counted(len(self.failures), "input")
            first = f"{path}: {cause.removeprefix(f'{path}: ')}"
            note(f"{self.name}: incomplete, since {count} failed; the first is {first}")

    @classmethod
    def of(cls, given: Any, allow_mixed: bool = False) -> Results:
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

    def by_view(self, only: str | None = None) -> dict[View, np.ndarray]:
        """Each of those views with its table."""
        return {view: self.tables[view.table] for view in self.views(only)}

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

    def rows_called(self, names: Sequence[str | int] | str | int) -> list[np.ndarray]:
        """The rows for each name: a NAME, joined identifiers, a unique one, or a file."""
        table, texts = self.product.first_table, [str(it) for it in np.atleast_1d(names)]
        found: dict[str, np.ndarray] = {}
        if positional := [it for it in texts if re.fullmatch(NAME_PATTERN, it)]:
            own = iau_names(*positions_of(table))
            found = {
                it: rows for it in positional if len(rows := np.flatnonzero(own == it.encode()))
            }
        found |= self._rows_of_files({it for it in texts if "." in it})
        if others := [it for it in texts if it not in found]:
            found |= zip(others, rows_called(table, others, self.name), strict=True)
        return [found[it] for it in texts]

    def _rows_of_files(self, paths: set[str]) -> dict[str, np.ndarray]:
        """For those paths with which just one input ends, if it gave one row."""
        inputs, found = self.product.inputs, {}
        recorded = np.array(plain_paths(inputs) if paths else [], str)
        for path in paths:
            ending = "/" + os.path.normpath(path).lstrip("./")
            own = np.flatnonzero(np.strings.endswith(recorded, ending))
            if len(own) == 1 and inputs["N_ROWS"][own[0]] == inputs["N_SPECTRA"][own[0]] == 1:
                found[path] = inputs["N_ROWS"][: own[0]].sum(keepdims=True)
        return found

    def answers(self, rows: Sequence[int] | np.ndarray) -> list[Answer]:
        """The class and the redshift of each of these rows, as the catalogue gives them."""
        from specfind.report.answers import Answer

        found = classify({view: it[np.array(rows, int)] for view, it in self.by_view().items()})
        cells = zip(found.code, found.z.tolist(), found.probability.tolist(), strict=True)
        return [Answer("specfind", NAMES[code], z, chance) for code, z, chance in cells]

    def best_fit(self, name: str | int) -> np.ndarray:
        """A spectrum with the model of its class: a table of WAVE, FLUX, IVAR, MODEL and RESIDUAL.

        name: as for `--id`. The model is NaN for a spectrum of class UNKNOWN.
        """
        (rows,) = self.rows_called([name])
        answers = self.answers(rows)
        best = int(np.nan_to_num([it.probability for it in answers]).argmax())
        ((_, spectrum),) = self.spectra([rows[best]])
        spectrum = spectrum.with_sound_noise()
        flux, ivar, model = spectrum.flux[0], spectrum.ivar[0], answers[best].model(spectrum)
        residual = np.where(ivar > 0, flux, np.nan) - model
        return make_table(WAVE=spectrum.wave, FLUX=flux, IVAR=ivar, MODEL=model, RESIDUAL=residual)

    def catalogue(
        self, redshifts: Truth | Sources | None = None, keep_repeats: bool = False
    ) -> np.ndarray:
        """The table that `specfind catalogue` writes: a row for each object.

        redshifts: a pipeline's tables, whose answers are put beside ours.
        keep_repeats: give every spectrum a row, and not only each object's best.
        """
        from specfind.pipeline.object_catalogue import object_catalogue, with_text

        pipeline = Truth.of(redshifts) if redshifts else None
        return with_text(
            object_catalogue(self.by_view(), self.radius, keep_repeats, pipeline).table
        )

    def catalogue_notes(self, compares: bool) -> list[str]:
        """What a catalogue of these results cannot tell; with `compares`, beside a pipeline's."""
        claimed = {it.name for view, own in self.by_view().items() for it in view.claims(own[:0])}
        notes = []
        if missing := [name for name in ("QSO", "GALAXY", "STAR") if name not in claimed]:
            notes.append(
                f"{self.name}: cannot tell a {' or a '.join(missing)}, so those are UNKNOWN; "
                "a new run with the default stages can"
            )
        if compares and "Z_GIVEN" in names_of(self.product.first_table):
            notes.append(
                f"{self.name}: took its galaxies' redshifts from `run --redshifts`, "
                "so for those it is no second opinion"
            )
        return notes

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
        return ranked_candidates(self.table("lenses"), *tables, keep_recurring, note, self.radius)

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

        choices: `only`, `names` (--id), `listed` (--list), `min_probability`, `doubtful_first`,
        `skip` and `limit`, as that command's options.
        """
        from specfind.grading.inspection import write_page

        return write_page(self, Path(path), overwrite, **choices)

    def graded(self, grades: Sources, **choices: Any) -> np.ndarray:
        """The catalogue that `specfind grades` makes of these grade files.

        choices: `only`, `keep_rejected` and `redshifts`, as that command's options.
        """
        from specfind.grading.verdicts import graded_catalogue

        return graded_catalogue(self, grades, **choices).table
