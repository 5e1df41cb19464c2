"""The grading page: one HTML file that holds its scripts and its spectra."""

import json
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np

from specfind.core.files import checksum
from specfind.core.identifiers import identifiers_of
from specfind.grading import grade_files
from specfind.report import markers
from specfind.report.sought import LENS, Sought, flag_names, rivals_of

STYLES = ("dygraph.css", "page.css")
SCRIPTS = ("dygraph.min.js", "spectra.js", "grades.js", "charts.js", "list.js", "page.js")
MARKERS = {
    "quasar": markers.QUASAR_MARKERS,
    "source": markers.SOURCE_MARKERS,
    "galaxy": markers.GALAXY_MARKERS,
    "sky": markers.SKY_MARKERS,
}


def candidate_entry(sought: Sought, row: np.ndarray, spectrum: dict[str, Any]) -> dict[str, Any]:
    """What the page knows of one row of a result; `spectrum` is from `packed_spectrum`."""
    identifiers, is_lens = identifiers_of(row), sought is LENS
    own = ("Z_LENS", "SNR_LINES", "N_LINES") if is_lens else ("ZERR", "PROB_BAL")
    return {
        "kind": sought.name,
        "id": identifiers,
        "name": "-".join(identifiers.values()),
        "probability": _number(row[sought.probability]),
        "z": _number(row[sought.redshift]),
        "columns": {name: _number(row[name]) for name in ("RA", "DEC", "SNR", *own)},
        "flags": flag_names(row),
        "rivals": [] if is_lens else [list(map(_number, rival)) for rival in rivals_of(row)],
        "unit": markers.flux_unit(identifiers),
        "spectrum": spectrum,
    }


def page_html(title: str, candidates: list[dict[str, Any]]) -> str:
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
