"""Scoring results against the truth."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from specfind.core.constants import QUASAR_KINDS
from specfind.core.errors import InputError
from specfind.gasnet import scoring as lens_scoring
from specfind.io.products import RESULT, Product
from specfind.io.truth import Truth
from specfind.pipeline.merge import merged
from specfind.squeze import scoring as quasar_scoring

FORMAT_VERSION = 1


def score_products(
    products: Sequence[tuple[Path, Product]], truth: Truth, allow_mixed: bool
) -> tuple[dict[str, Any], list[str]]:
    """The scores of each stage that the truth can judge, and notes on the rows left out."""
    for path, product in products:
        if product.content != RESULT or not {"SQUEZE", "GASNET"} & set(product.tables):
            raise InputError(f"{path}: has nothing to score; evaluate takes what `run` writes")
        if any({"QSOONLY", "FINDONLY"} & set(settings) for settings in product.settings.values()):
            raise InputError(f"{path}: holds only the quasars found, so misses cannot be counted")
    product = merged(products, allow_mixed)
    match = truth.match(next(iter(product.tables.values())))
    truth.require_labels(match)
    scores = score_tables(product.tables, match.labels, match.known)
    if "SQUEZE" in product.tables and np.isnan(match.labels["Z_SOURCE"]).all():
        truth.require_both_classes(match)  # with no lens either, there is nothing to find
    if not scores:
        raise InputError(f"{truth.name}: needs a column Z_SOURCE, to score lenses")
    about = {
        "format_version": FORMAT_VERSION,
        "settings": product.settings,
        "matching": match.counts,
    }
    return {**about, **scores}, match.notes()


def score_tables(
    tables: dict[str, np.ndarray], labels: np.ndarray, known: np.ndarray
) -> dict[str, Any]:
    scores = {}
    classed, lens_checked = known & labels["HAS_CLASS"], known & labels["HAS_SOURCE"]
    kind = labels["KIND"][classed]
    if "SQUEZE" in tables and 0 < np.isin(kind, QUASAR_KINDS).sum() < len(kind):
        scores["squeze"] = quasar_scoring.evaluate(
            tables["SQUEZE"].compress(classed), kind, labels["Z"][classed]
        )
    if "GASNET" in tables and lens_checked.any():
        scores["gasnet"] = lens_scoring.evaluate(
            tables["GASNET"].compress(lens_checked), labels.compress(lens_checked)
        )
    return scores
