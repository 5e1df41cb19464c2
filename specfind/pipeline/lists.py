"""Lists of spectra to look at: the mistakes of a run, and any table that names spectra."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from specfind.core.errors import InputError
from specfind.core.files import Sources
from specfind.core.identifiers import identifier_columns, spectrum_codes
from specfind.core.statistics import velocity_offset
from specfind.core.tables import columns_of, make_table, stack_tables
from specfind.io.joins import Lookup, identified_tables
from specfind.io.outputs import starts_like
from specfind.io.user_tables import Columns, reals
from specfind.pipeline.object_catalogue import Tables, answer_columns, class_names, finished
from specfind.report import classes
from specfind.report.answers import SOURCE, Answer

OTHERS = {"PIPELINE": "pipeline", "TRUE": "truth"}  # by the ending of their columns
is_list_of_mistakes = starts_like(r"NAME,RA,DEC,[^\n]*,CLASS_TRUE,")


class Listed(NamedTuple):
    """A row of a result that a list names."""

    row: int
    other: Answer | None = None  # what the list says that it is
    search: str = ""  # the kind of finds that the list is about, if it says


def mistakes_table(tables: Tables, labels: np.ndarray) -> np.ndarray:
    """Each search's false finds, wrong redshifts and misses, given a label for each row."""
    parts = []
    for view, table in tables.items():
        (judged, real, z), it = view.expected(labels), view.decision
        rows = np.flatnonzero(judged)
        selected = table[it.column][rows]
        close = np.abs(velocity_offset(table[it.redshift][rows], z)) < it.same_velocity
        for words, wrong in (
            (f"false {it.name}", selected & ~real),
            (f"{it.name} at a wrong redshift", selected & real & ~close),
            (f"missed {it.name}", ~selected & real),
        ):
            own = it.ranked(table, rows[wrong])
            texts = {"SEARCH": it.plural, "DISAGREEMENT": words}
            filled = {name: np.full(len(own), text.encode()) for name, text in texts.items()}
            parts.append(make_table(ROW=own, **filled))
    about = columns_of(stack_tables(parts))
    rows = about.pop("ROW")
    found, labels = classes.classify({view: it[rows] for view, it in tables.items()}), labels[rows]
    columns = answer_columns(next(iter(tables.values())), rows, found)
    columns["CLASS_TRUE"] = class_names(classes.codes_of(labels["KIND"]))
    columns |= {"Z_TRUE": labels["Z"], "Z_SOURCE_TRUE": labels["Z_SOURCE"], **about}
    return finished(columns, found.flags)


def read_list(sources: Sources, table: np.ndarray, where: str) -> list[Listed]:
    """The rows of a result's table that some lists name by their identifiers, in the lists' order.

    Raises unless every row of the lists names a spectrum.
    """
    own = {name.upper() for name in identifier_columns(table)}
    wanted = {*own, *(f"ID_{it}" for it in own), "SEARCH", "Z_SOURCE_TRUE"}
    wanted |= {f"{stem}_{ending}" for stem in ("CLASS", "Z") for ending in OTHERS}
    lists = identified_tables(sources, wanted, own.issubset)
    if not (lists := [it for it in lists if it.rows]):
        return []
    lookup = Lookup(lists, wanted, _said)
    ids = table[list(identifier_columns(table))]
    ids = make_table(
        **{f"ID_{n}" if f"ID_{n}" in lists[0].names else n: it for n, it in columns_of(ids).items()}
    )
    lines, rows, said = lookup.join(ids)
    if missing := lookup.rows - len(np.unique(lines)):
        raise InputError(
            f"{lists[0].path}: {missing:,} of its {lookup.rows:,} rows name no spectrum of "
            f"{where}; give the results that it was made from"
        )
    listed: dict[tuple[int, str], Listed] = {}
    for row, code, cells in zip(rows.tolist(), spectrum_codes(table[rows]), said, strict=True):
        who, name, z, z_source, search = cells.tolist()
        other = Answer(who, name, z) if name not in ("", "UNKNOWN") else None
        if search == "lenses":
            other = Answer(who, SOURCE, z_source) if np.isfinite(z_source) else other
        listed.setdefault((code, search), Listed(row, other, search))
    return list(listed.values())


def _said(table: Columns, path: Path) -> np.ndarray:
    count = len(next(iter(table.values())))
    ending = next((it for it in OTHERS if {f"CLASS_{it}", f"Z_{it}"} <= table.keys()), "")

    def text(name: str) -> np.ndarray:
        return table.get(name, np.full(count, "")).astype("U32")

    def redshifts(name: str) -> np.ndarray:
        z = reals(table, name, path) if name in table else np.full(count, np.nan)
        return np.where(z > -1, z, np.nan)

    return make_table(
        WHO=np.full(count, OTHERS.get(ending, ""), "U8"),
        CLASS=np.strings.upper(text(f"CLASS_{ending}")),
        Z=redshifts(f"Z_{ending}"),
        Z_SOURCE=redshifts("Z_SOURCE_TRUE"),
        SEARCH=np.strings.lower(text("SEARCH")),
    )
