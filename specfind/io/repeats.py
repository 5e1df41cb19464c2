"""Inputs that several results hold, as after a retry or a rerun under another name."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from specfind.core.files import RealPaths
from specfind.core.identifiers import row_names
from specfind.io.provenance import first_arms, plain_paths


def repeated_inputs(results: Sequence[tuple[np.ndarray, np.ndarray]]) -> list[np.ndarray]:
    """For each result, which of its inputs one before it holds too, without an error.

    results: each one's INPUTS, and a table of its rows.
    A path can hold other spectra from one run to the next, so the identifiers must agree too.
    """
    real = RealPaths()
    holders: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for place, (inputs, _) in enumerate(results):
        for path, row in zip(plain_paths(inputs), first_arms(inputs).tolist(), strict=True):
            holders[real(path)].append((place, row))
    stops = [np.cumsum(inputs["N_ROWS"]) for inputs, _ in results]

    def names(place: int, row: int) -> set[str]:
        inputs, table = results[place]
        return set(row_names(table[stops[place][row] - inputs["N_ROWS"][row] : stops[place][row]]))

    repeated = [np.zeros(len(inputs), bool) for inputs, _ in results]
    for own in (it for it in holders.values() if len(it) > 1):
        known: set[str] | None = None
        for place, row in (it for it in own if not results[it[0]][0]["ERROR"][it[1]]):
            repeated[place][row] |= known is not None and names(place, row) <= known
            known = (known or set()) | names(place, row)
    return repeated
