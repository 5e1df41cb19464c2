"""The whole job on a mock plate, in words."""

from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import numpy as np

from specfind.core.constants import Kind
from specfind.core.spectra import batches_in
from specfind.core.stages import review_stage, stage, stage_class
from specfind.io.readers import read
from specfind.io.truth import Truth
from specfind.pipeline.mock_files import simulate_plate
from specfind.report import lens_scores, quasar_scores
from specfind.report.stage_views import views_of
from specfind.report.summary import verdict
from specfind.report.text import table

FIBERS, SHOWN_FIBERS, SHOWN_LENSES = 1000, 10, 3


def run_demo(seed: int) -> list[str]:
    """Simulate a plate and search it. Returns the lines to print."""
    with TemporaryDirectory() as directory:
        plate = Path(directory) / "mock.fits"
        truth = Truth(simulate_plate(plate, FIBERS, seed, overwrite=False))
        (spectra,) = batches_in(read(plate))
        labels = truth.match(spectra.ids).labels
    tables, milliseconds = {}, {}
    for name in ("squeze", "gasnet"):
        search, start = stage(name), perf_counter()
        (view,) = views_of({name.upper(): stage_class(name).decision})
        tables[view] = review_stage(search, spectra.ids, search.run(spectra))
        milliseconds[name] = 1e3 * (perf_counter() - start)

    scores: Any = {view.table.lower(): view.scores(it, labels) for view, it in tables.items()}
    lenses = np.flatnonzero(np.isfinite(labels["Z_SOURCE"]))[:SHOWN_LENSES]
    rows = [
        [str(row + 1), _truth(labels[row]), verdict({view: it[row] for view, it in tables.items()})]
        for row in np.union1d(np.arange(SHOWN_FIBERS), lenses)
    ]
    return [
        *table(["fibre", "truth", "found"], rows),
        "",
        f"Quasars: {FIBERS:,} spectra searched in {milliseconds['squeze']:.0f} ms",
        *quasar_scores.headline(scores["squeze"]),
        *quasar_scores.redshift_line(scores["squeze"]),
        "",
        f"Lenses: {FIBERS:,} spectra searched in {milliseconds['gasnet']:.0f} ms",
        *lens_scores.headline(scores["gasnet"]),
        "",
        "These are mocks. Now try your own: specfind run spPlate-1234-56789.fits",
    ]


def _truth(label: np.ndarray) -> str:
    kind = Kind(int(label["KIND"]))
    text = kind.name.lower().replace("bal_", "BAL ")
    text += "" if kind in (Kind.STAR, Kind.SKY) else f" at {label['Z']:.4f}"
    return text + ("" if np.isnan(label["Z_SOURCE"]) else f", source at {label['Z_SOURCE']:.4f}")
