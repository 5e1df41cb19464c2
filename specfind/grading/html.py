"""The grading page: one HTML file that holds its scripts and its spectra."""

import json
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np

from specfind.core.files import checksum
from specfind.core.identifiers import identifiers_of
from specfind.core.tables import names_of
from specfind.grading import grade_files
from specfind.report.markers import MARKERS
from specfind.report.views import View, flag_names

STYLES = ("dygraph.css", "page.css")
SCRIPTS = ("dygraph.min.js", "spectra.js", "grades.js", "charts.js", "list.js", "page.js")


def candidate_entry(view: View, row: np.ndarray, spectrum: dict[str, Any]) -> dict[str, Any]:
    """What the page knows of one row of a result; `spectrum` is from `packed_spectrum`."""
    identifiers, shown = identifiers_of(row), ("RA", "DEC", "SNR", *view.page_columns)
    return {
        "kind": view.decision.name,
        "lines": view.lines,
        "id": identifiers,
        "name": "-".join(identifiers.values()),
        "probability": _number(row[view.decision.probability]),
        "z": _number(row[view.decision.redshift]),
        "columns": {name: _number(row[name]) for name in shown if name in names_of(row)},
        "flags": flag_names(row),
        "rivals": [list(map(_number, rival)) for rival in view.rivals(row)],
        "spectrum": spectrum,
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
        "candidates": candidates,
    }
    return Template(_asset("page.html")).substitute(
        licence=_asset("dygraph.LICENSE"),
        styles="\n".join(map(_asset, STYLES)),
        scripts="\n".join(f"<script>\n{_asset(name)}\n</script>" for name in SCRIPTS),
        # Without a "<", no name can close the element that holds it.
        content=json.dumps(content, allow_nan=False).replace("<", "\\u003c"),
    )


def _asset(name: str) -> str:
    return (files("specfind.grading") / "page" / name).read_text("utf-8")


def _number(value: Any) -> float | None:
    return round(float(value), 6) if np.isfinite(value) else None
