"""The grading page: one HTML file that holds its scripts and its spectra."""

import json
from collections.abc import Sequence
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np

from specfind.core.files import checksum
from specfind.core.identifiers import identifiers_of
from specfind.core.spectra import Spectra
from specfind.core.tables import names_of
from specfind.grading import grade_files
from specfind.grading.page_spectra import packed_spectrum
from specfind.pipeline.lens_catalogue import imaging_links
from specfind.report.answers import SOURCE, Answer, best_fit
from specfind.report.markers import MARKERS, oh_forest
from specfind.report.views import View, flag_names

STYLES = ("dygraph.css", "page.css")
SCRIPTS = ("dygraph.min.js", "spectra.js", "grades.js", "charts.js", "list.js", "page.js")


def candidate_entry(
    view: View,
    row: np.ndarray,
    spectrum: Spectra,
    answers: Sequence[Answer] = (),
    other: Answer | None = None,
) -> dict[str, Any]:
    """What the page knows of one row of a result.

    answers: what to show in place of the stage's own find. other: what to offer beside it.
    """
    probability = float(row[view.decision.probability])
    models = [it.model(spectrum) for it in answers]
    readings = [_reading(it, place) for place, it in enumerate(answers)]
    if not answers:
        models = [best_fit(spectrum, *view.modelled(row))]
        own = Answer("", view.decision.name, float(row[view.decision.redshift]), probability)
        readings = [_reading(own, 0) | {"words": "", "lines": view.lines}]
    if other:  # another source lies behind the same galaxy
        models += [other.model(spectrum)] * (other.name != SOURCE)
        readings.append(_reading(other, len(models) - 1))
    identifiers, shown = identifiers_of(row), ("RA", "DEC", "SNR", *view.page_columns)
    return {
        "kind": view.decision.name,
        "answers": readings,
        "id": identifiers,
        "name": "-".join(identifiers.values()),
        "probability": _number(probability),
        "z": _number(row[view.decision.redshift]),
        "columns": {name: _number(row[name]) for name in shown if name in names_of(row)},
        "imaging": imaging_links(np.atleast_1d(row))[0],
        "flags": flag_names(row),
        "rivals": [list(map(_number, rival)) for rival in view.rivals(row)],
        "spectrum": packed_spectrum(spectrum, models),
    }


def page_html(title: str, candidates: list[dict[str, Any]]) -> str:
    """The page for these entries of `candidate_entry`."""
    shown = [[it["kind"], it["id"], it["z"]] for it in candidates]
    content = {
        "title": title,
        "key": checksum(json.dumps(shown).encode()),  # under which the browser keeps the grades
        "gradeFile": {
            "format": grade_files.FORMAT,
            "version": grade_files.FORMAT_VERSION,
            "letters": list(grade_files.SCORES),
            "classes": grade_files.CLASSES,
            "redshiftRange": grade_files.REDSHIFT_RANGE,
            "maxComment": grade_files.MAX_COMMENT,
        },
        "markers": {
            name: {"colour": it.colour, "dashes": it.dashes, "lines": sorted(it.lines.items())}
            for name, it in MARKERS.items()
        },
        "airglow": oh_forest().round(1).tolist(),
        "candidates": candidates,
    }
    return Template(_asset("page.html")).substitute(
        licence=_asset("dygraph.LICENSE"),
        styles="\n".join(map(_asset, STYLES)),
        scripts="\n".join(f"<script>\n{_asset(name)}\n</script>" for name in SCRIPTS),
        # Without a "<", no name can close the element that holds it.
        content=json.dumps(content, allow_nan=False).replace("<", "\\u003c"),
    )


def _reading(answer: Answer, model: int) -> dict[str, Any]:
    numbers = {"z": _number(answer.z), "probability": _number(answer.probability), "model": model}
    return {"name": answer.name, "words": answer.words, "lines": answer.lines, **numbers}


def _asset(name: str) -> str:
    return (files("specfind.grading") / "page" / name).read_text("utf-8")


def _number(value: Any) -> float | None:
    return round(float(value), 6) if np.isfinite(value) else None
