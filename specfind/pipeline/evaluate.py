"""Scoring results against the truth."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from specfind.errors import InputError
from specfind.io.products import Product
from specfind.io.truth import Truth
from specfind.pipeline.merge import merged
from specfind.squeze.scoring import evaluate


def score_products(
    products: Sequence[tuple[Path, Product]], truth: Truth, allow_mixed: bool
) -> tuple[dict[str, Any], list[str]]:
    """The scores, and notes on the rows that were left out."""
    for path, product in products:
        if "SQUEZE" not in product.tables:
            raise InputError(
                f"{path}: has no SQUEZE table; evaluate takes what `specfind run` writes"
            )
        if product.settings["SQUEZE"].get("QSOONLY"):
            raise InputError(
                f"{path}: holds only the quasars found, so the missed ones cannot be counted"
            )
    product = merged(products, allow_mixed)
    table = product.tables["SQUEZE"]
    match = truth.match(table)
    truth.require_both_classes(match)
    labels = match.labels[match.known]
    scores = evaluate(table[match.known], labels["KIND"].copy(), labels["Z"].copy())
    return {
        **scores,
        "settings": product.settings["SQUEZE"],
        "matching": match.counts,
    }, match.notes()
