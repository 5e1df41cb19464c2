"""From result files to the grading page."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from specfind.core.errors import ConfigError
from specfind.core.progress import progress_bar
from specfind.grading.html import candidate_entry, page_html
from specfind.grading.page_spectra import packed_spectrum
from specfind.pipeline.viewed_results import Results
from specfind.report.sought import Sought

MAX_CANDIDATES = 2000  # on one page


@dataclass(frozen=True)
class Page:
    html: str
    shown: int
    left: int  # candidates after the last one shown


def grading_page(
    results: Results,
    only: str | None = None,
    min_probability: float | None = None,
    skip: int = 0,
    limit: int | None = None,
) -> Page:
    """Lenses, then quasars, each best first; by default those that the run selected."""
    if limit is not None and limit > MAX_CANDIDATES:
        raise ConfigError(f"--limit is {limit:,}, but a page holds at most {MAX_CANDIDATES:,}")
    candidates = [
        (sought, row)
        for sought in results.sought(only)
        for row in _candidate_rows(results.table(sought), sought, min_probability)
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
        candidate_entry(sought, results.table(sought)[row], spectra[row]) for sought, row in shown
    ]
    html = page_html(Path(results.name).name, entries)
    return Page(html, len(shown), len(candidates) - skip - len(shown))


def _candidate_rows(table: np.ndarray, sought: Sought, min_probability: float | None) -> list[int]:
    chosen = table[sought.selected]
    if min_probability is not None:
        measured = np.isfinite(table[sought.redshift])
        chosen = measured & (table[sought.probability] >= min_probability)
    return list(sought.best_by_name(table, np.flatnonzero(chosen)).values())
