"""From result files to figures."""

from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any
from warnings import warn

import numpy as np
from matplotlib.figure import Figure

from specfind.core.errors import ConfigError, InputError
from specfind.core.files import PathLike, Sources
from specfind.io.truth import Truth
from specfind.pipeline.choosing import Names, chosen
from specfind.pipeline.evaluate import evaluate, labelled_rows
from specfind.pipeline.viewed_results import Results
from specfind.report.overview_figure import overview_figure
from specfind.report.spectrum_figures import answers_figure
from specfind.report.text import Scores

MAX_FIGURES = 200  # in one file


def spectrum_figures(
    results: Results | Sources,
    names: Names = (),
    only: str | None = None,
    model: PathLike | None = None,
    note: Callable[[str], object] = warn,
    listed: Sources | None = None,
) -> Iterator[Figure]:
    """Draw spectra with what was found in them, each as what it looks like.

    names: for each, a catalogue's NAME, its identifiers joined by "-", or one that is unique.
    only: draw them all as "quasars", as "lenses" or as a plugin's kind.
    model: the run's quasar model, if it was not the shipped one.
    listed: in place of names, a table of spectra. Where it gives another answer, both are drawn.
    """
    if (count := np.size(names)) > MAX_FIGURES:
        raise ConfigError(f"{count:,} spectra are over the limit of {MAX_FIGURES} in one file")
    opened = Results.of(results)
    if len(shown := chosen(opened, names, listed, only)) > MAX_FIGURES:
        note(f"drawing the first {MAX_FIGURES} of {len(shown):,}; `specfind inspect` takes more")
    if listed and not shown:
        raise InputError(f"{listed}: lists no {only or 'spectra'}, so there is nothing to draw")
    spectra = dict(opened.spectra(it.row for it in shown[:MAX_FIGURES]))
    drawer = cache(lambda view: view.drawer(opened.product.settings[view.table], model, note))
    for view, row, answers, other in shown[:MAX_FIGURES]:
        spectrum, found = spectra[row], opened.tables[view.table][row]
        if answers:
            yield answers_figure(spectrum, found, answers)
        else:
            yield drawer(view)(spectrum, found, other)


def overview(results: Results | Sources, only: str | None = None) -> Figure:
    """Draw a run on one page; with `only`, just the search for that kind."""
    results = Results.of(results)
    tables = results.by_view(only)
    return overview_figure(Path(results.name).name, tables, results.product)


def evaluation(results: Any, truth: Truth | Sources, scores: Scores | None = None) -> Figure:
    """Draw the scores of results; give `scores` if `evaluate` has made them already."""
    from specfind.report.score_figure import score_figure  # scikit-learn would double `plot`'s time

    results, truth = Results.of(results, allow_mixed=bool(scores)), Truth.of(truth)
    tables, labels, _ = labelled_rows(results, truth)
    return score_figure(tables, labels, scores or evaluate(results, truth))
