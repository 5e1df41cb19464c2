"""From result files to figures."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any
from warnings import warn

import numpy as np
from matplotlib.figure import Figure

from specfind.core.errors import ConfigError
from specfind.core.files import PathLike, Sources
from specfind.core.identifiers import rows_called
from specfind.io.truth import Truth
from specfind.pipeline.evaluate import evaluate, labelled_rows
from specfind.pipeline.viewed_results import Results
from specfind.report.overview_figure import overview_figure
from specfind.report.text import Scores
from specfind.report.views import View

MAX_FIGURES = 200  # in one file


def spectrum_figures(
    results: Results | Sources,
    names: Sequence[str | int] | str | int,
    only: str | None = None,
    model: PathLike | None = None,
    note: Callable[[str], object] = warn,
) -> Iterator[Figure]:
    """Draw spectra with what was found in them, each as what it looks like.

    names: for each, its identifiers joined by "-", or one of them that is unique.
    only: draw them all as "quasars", as "lenses" or as a plugin's kind.
    model: the run's quasar model, if it was not the shipped one.
    """
    names = [str(name) for name in np.atleast_1d(names)]
    if len(names) > MAX_FIGURES:
        raise ConfigError(f"{len(names):,} spectra are over the limit of {MAX_FIGURES} in one file")
    opened = Results.of(results)
    tables = {view: opened.tables[view.table] for view in opened.views(only)}
    named = rows_called(opened.product.first_table, names, opened.name)
    chosen = [_most_telling(tables, rows) for rows in named]
    spectra = dict(opened.spectra(row for _, row in chosen))
    drawer = cache(lambda view: view.drawer(opened.product.settings[view.table], model, note))
    for view, row in chosen:
        yield drawer(view)(spectra[row], tables[view][row])


def overview(results: Results | Sources, only: str | None = None) -> Figure:
    """Draw a run on one page; with `only`, just the search for that kind."""
    results = Results.of(results)
    tables = {view: results.tables[view.table] for view in results.views(only)}
    return overview_figure(Path(results.name).name, tables, results.product)


def evaluation(results: Any, truth: Truth | Sources, scores: Scores | None = None) -> Figure:
    """Draw the scores of results; give `scores` if `evaluate` has made them already."""
    from specfind.report.score_figure import score_figure  # scikit-learn would double `plot`'s time

    results, truth = Results.of(results, allow_mixed=bool(scores)), Truth.of(truth)
    tables, labels, _ = labelled_rows(results, truth)
    return score_figure(tables, labels, scores or evaluate(results, truth))


def _most_telling(tables: dict[View, np.ndarray], rows: np.ndarray) -> tuple[View, int]:
    """The stage that selected the spectrum, or else can say something of it; and its best row."""

    def merit(choice: tuple[View, int]) -> tuple[Any, ...]:
        view, row = choice[0], tables[choice[0]][choice[1]]
        if row[view.decision.column]:
            return 0, view.rank
        return 1 if view.words_otherwise(row) else 2, view.rank == 0

    best = ((view, int(view.decision.ranked(it, rows)[0])) for view, it in tables.items())
    return min(best, key=merit)
