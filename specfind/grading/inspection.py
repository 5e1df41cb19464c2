"""From result files to the grading page."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from specfind.core.errors import ConfigError
from specfind.core.progress import progress_bar
from specfind.grading.html import candidate_entry, page_html
from specfind.grading.page_spectra import packed_spectrum
from specfind.io.outputs import OutputFile, starts_like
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
) -> Page:
    """Write a page of each kind of candidate, best first; by default those that were selected."""
    if limit is not None and limit > MAX_CANDIDATES:
        raise ConfigError(f"--limit is {limit:,}, but a page holds at most {MAX_CANDIDATES:,}")
    output = OutputFile(path, "inspect", overwrite, results.paths, is_page).checked()
    candidates = [
        (view, row)
        for view in sorted(results.views(only), key=lambda view: view.rank)
        for row in _candidate_rows(results.tables[view.table], view, min_probability)
    ]
    if skip and skip >= len(candidates):
        raise ConfigError(f"--skip is {skip:,}, but there are only {len(candidates):,} candidates")
    shown = candidates[skip : skip + (limit or MAX_CANDIDATES)]
    rows, spectra = {row for _, row in shown}, {}
    with progress_bar("reading", len(rows), "spectrum") as progress:
        for row, spectrum in results.spectra(rows):
            spectra[row] = packed_spectrum(spectrum)
            progress(1)
    entries = [
        candidate_entry(it, results.tables[it.table][row], spectra[row]) for it, row in shown
    ]
    output.write(content := page_html(Path(results.name).name, entries).encode())
    return Page(len(shown), len(candidates) - skip - len(shown), len(content))


def _candidate_rows(table: np.ndarray, view: View, min_probability: float | None) -> list[int]:
    it = view.decision
    chosen = (
        table[it.column] if min_probability is None else table[it.probability] >= min_probability
    )
    chosen = chosen & np.isfinite(table[it.redshift])
    return list(view.best_by_name(table, np.flatnonzero(chosen)).values())
