"""Scoring results against the truth."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from specfind.core.errors import InputError
from specfind.core.files import Sources
from specfind.core.flags import Flag
from specfind.io.products import Product
from specfind.io.truth import Match, Truth, match_notes
from specfind.pipeline.viewed_results import Results
from specfind.report.text import Scores
from specfind.report.views import View

FORMAT_VERSION = 1


def evaluate(results: Results | Sources, truth: Truth | Sources) -> Scores:
    """Score results against truth tables, as `specfind evaluate` does.

    Returns what that command writes as JSON: the scores of each stage that the truth can judge,
    under the stage's name, beside the run's `settings` and the counts of the `matching`.
    """
    results, truth = Results.of(results), Truth.of(truth)
    tables, labels, match = labelled_rows(results, truth)
    scores = {view.table.lower(): view.scores(table, labels) for view, table in tables.items()}
    if not any(view.expected(labels).real.any() for view in tables) or not any(scores.values()):
        if any(view.expected(labels).judged.any() and view.decision.classes for view in tables):
            kinds = " and ".join(view.decision.plural for view in tables if view.decision.classes)
            raise InputError(
                f"{truth.name}: holds one class for these spectra; "
                f"both {kinds} and other objects are needed"
            )
        if not any(scores.values()):
            raise InputError(f"{truth.name}: needs a column CLASS, or Z_SOURCE to score lenses")
    about = {"format_version": FORMAT_VERSION, "settings": results.product.settings}
    about |= {"matching": match.counts, "failed_inputs": len(results.failures)}
    return about | {name: own for name, own in scores.items() if own}


def mistakes(results: Results | Sources, truth: Truth | Sources) -> np.ndarray:
    """The table that `specfind evaluate --mistakes` writes: the misses and the false finds."""
    from specfind.pipeline.lists import mistakes_table
    from specfind.pipeline.object_catalogue import with_text

    return with_text(mistakes_table(*labelled_rows(Results.of(results), Truth.of(truth))[:2]))


def labelled_rows(
    results: Results, truth: Truth
) -> tuple[dict[View, np.ndarray], np.ndarray, Match]:
    """Each stage's rows that have a label and on which none failed; their labels; the match."""
    tables = results.by_view()
    if kind := results.product.finds_only:
        kept = "finds" if kind is True else f"{kind} found"
        raise InputError(f"{results.name}: holds only the {kept}, so misses cannot be counted")
    match = truth.match(results.product.first_table)
    truth.require_labels(match)
    rows = match.known
    for table in tables.values():
        rows &= table["FLAGS"] & Flag.STAGE_FAILED == 0
    if rows.all():
        return tables, match.labels, match
    return (
        {view: it.compress(rows) for view, it in tables.items()},
        match.labels.compress(rows),
        match,
    )


def score_products(
    products: Sequence[tuple[Path, Product]], truth: Truth, allow_mixed: bool
) -> tuple[Scores, list[str]]:
    """`evaluate` for what `read_products` returns, with notes on the rows that were left out."""
    scores = evaluate(Results.of(products, allow_mixed), truth)
    return scores, match_notes(scores["matching"])
