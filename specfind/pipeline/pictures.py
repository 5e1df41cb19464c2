"""From result files to figures."""

from collections.abc import Callable, Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Any
from warnings import warn

import numpy as np
from matplotlib.figure import Figure

from specfind.core.errors import ConfigError
from specfind.core.flags import NOT_SEARCHED, Flag
from specfind.core.identifiers import rows_called
from specfind.io.products import Product
from specfind.io.truth import Truth
from specfind.pipeline.merge import merged
from specfind.pipeline.viewed_results import Results
from specfind.report.overview_figure import overview_figure
from specfind.report.sought import LENS, QUASAR, Sought
from specfind.report.spectrum_figures import lens_figure, quasar_figure
from specfind.squeze.model import Model
from specfind.squeze.stage import SquezeConfig, SquezeStage

MAX_FIGURES = 200  # in one file


def spectrum_figures(
    results: Results,
    names: Sequence[str],
    only: str | None = None,
    model: str | PathLike[str] | None = None,
    note: Callable[[str], None] = warn,
) -> Iterator[Figure]:
    """A figure for each name: as a lens or a quasar, whichever it looks like, or `only` so."""
    if len(names) > MAX_FIGURES:
        raise ConfigError(f"{len(names):,} spectra are over the limit of {MAX_FIGURES} in one file")
    tables = {sought: results.table(sought) for sought in results.sought(only)}
    named = rows_called(next(iter(tables.values())), names, results.name)
    views = [_view(tables, rows) for rows in named]
    spectra = dict(results.spectra(row for _, row in views))
    searcher = None
    for sought, row in views:
        if sought is LENS:
            yield lens_figure(spectra[row], tables[LENS][row])
        else:
            searcher = searcher or _quasar_model(results, model, note)
            yield quasar_figure(spectra[row], tables[QUASAR][row], searcher)


def overview(results: Results, only: str | None = None) -> Figure:
    tables = {sought: results.table(sought) for sought in results.sought(only)}
    return overview_figure(Path(results.name).name, tables, results.product)


def evaluation(
    products: Sequence[tuple[Path, Product]], truth: Truth, scores: dict[str, Any]
) -> Figure:
    """`scores` is what `score_products` made of the same results and truth."""
    from specfind.report.score_figure import score_figure  # scikit-learn would double `plot`'s time

    product = merged(products, allow_mixed=True)
    match = truth.match(next(iter(product.tables.values())))
    tables = {name: table[match.known] for name, table in product.tables.items()}
    return score_figure(tables, match.labels[match.known], scores)


def _view(tables: dict[Sought, np.ndarray], rows: np.ndarray) -> tuple[Sought, int]:
    best = {sought: int(sought.ranked(table, rows)[0]) for sought, table in tables.items()}
    for sought, row in best.items():
        if tables[sought][sought.selected][row]:
            return sought, row
    if QUASAR in tables and (
        LENS not in tables or tables[LENS]["FLAGS"][best[LENS]] & (Flag.NOT_GALAXY | NOT_SEARCHED)
    ):
        return QUASAR, best[QUASAR]
    return LENS, best[LENS]


def _quasar_model(
    results: Results, path: str | PathLike[str] | None, note: Callable[[str], None]
) -> Model:
    """A result keeps only the winning peak, so the search is repeated to show the others."""
    settings = results.product.settings[QUASAR.table]
    model = SquezeStage(
        SquezeConfig(model=path, paper=path is None and settings["PAPER"] is True)
    ).model
    if model.checksum != settings["MODELSUM"]:
        note(
            f"{results.name} was made with another model, whose peaks and line windows may "
            "differ from those drawn; name it with --model"
        )
    return model
