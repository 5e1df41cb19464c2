"""From result files to the grading page."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from specfind.core.errors import ConfigError
from specfind.core.files import Sources
from specfind.core.positions import one_per_object
from specfind.core.progress import progress_bar
from specfind.grading.html import candidate_entry, page_html
from specfind.io.outputs import OutputFile, starts_like
from specfind.pipeline.choosing import Names, Shown, chosen
from specfind.pipeline.viewed_results import Results
from specfind.report.views import View

MAX_CANDIDATES = 2000  # on one page
is_page = starts_like(r"<!doctype html>.*<title>specfind</title>\n<!-- The charts")


@dataclass(frozen=True)
class Page:
    """What a page that was written holds."""

    shown: int
    left: int  # candidates after the last one shown
    size: int  # in bytes


def write_page(
    results: Results,
    path: Path,
    overwrite: bool = False,
    only: str | None = None,
    min_probability: float | None = None,
    skip: int = 0,
    limit: int | None = None,
    names: Names = (),
    listed: Sources | None = None,
    doubtful_first: bool = False,
) -> Page:
    """Write a page of each kind of candidate, best first; by default those that were selected.

    With `names` or a table that is `listed`, it holds those spectra instead, in their order.
    """
    if limit is not None and limit > MAX_CANDIDATES:
        raise ConfigError(f"--limit is {limit:,}, but a page holds at most {MAX_CANDIDATES:,}")
    output = OutputFile(path, "inspect", overwrite, results.paths, is_page).checked()
    if listed or np.size(names):
        if min_probability is not None:
            raise ConfigError("--min-prob has no use with --id or --list, which choose the spectra")
        # A grade is kept under its spectrum and kind, so each of those can be there only once.
        candidates = list({it[:2]: it for it in chosen(results, names, listed, only)}.values())
    else:
        candidates = [
            Shown(view, row)
            for view in sorted(results.views(only), key=lambda view: view.rank)
            for row in _candidate_rows(results, view, min_probability)
        ]
    if doubtful_first:
        candidates.sort(key=lambda it: _sureness(results, it))
    if skip and skip >= len(candidates):
        raise ConfigError(f"--skip is {skip:,}, but there are only {len(candidates):,} candidates")
    shown = candidates[skip : skip + (limit or MAX_CANDIDATES)]
    places, entries = defaultdict(list), {}
    for place, it in enumerate(shown):
        places[it.row].append(place)
    with progress_bar("reading", len(places), "spectrum") as progress:
        for row, spectrum in results.spectra(places):
            for place in places[row]:
                view, _, answers, other = shown[place]
                found = results.tables[view.table][row]
                entries[place] = candidate_entry(view, found, spectrum, answers, other)
            progress(1)
    in_order = [entries[place] for place in range(len(shown))]
    output.write(content := page_html(Path(results.name).name, in_order).encode())
    return Page(len(shown), len(candidates) - skip - len(shown), len(content))


def _candidate_rows(results: Results, view: View, min_probability: float | None) -> list[int]:
    table, it = results.tables[view.table], view.decision
    wanted = (
        table[it.column] if min_probability is None else table[it.probability] >= min_probability
    )
    rows = np.flatnonzero(wanted & np.isfinite(table[it.redshift]))
    return one_per_object(table, it.ranked(table, rows), results.radius).tolist()


def _sureness(results: Results, shown: Shown) -> float:
    """How far a probability is from even odds. One that is missing counts as even."""
    own = results.tables[shown.view.table][shown.view.decision.probability][shown.row]
    return float(np.nan_to_num(abs((shown.answers[0].probability if shown.answers else own) - 0.5)))
