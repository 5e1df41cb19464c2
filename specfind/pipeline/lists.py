"""Lists of spectra to look at: the mistakes of a run, and any table that names spectra."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from specfind.core.errors import InputError
from specfind.core.files import Sources, listed
from specfind.core.identifiers import identifier_columns, key_codes, spectrum_codes
from specfind.core.statistics import velocity_offset
from specfind.core.tables import columns_of, make_table, stack_tables
from specfind.io.outputs import starts_like
from specfind.io.user_tables import Columns, integers, read_columns, reals
from specfind.pipeline.object_catalogue import Tables, answer_columns, class_names, finished
from specfind.report import classes
from specfind.report.answers import SOURCE, Answer

OTHERS = {"PIPELINE": "pipeline", "TRUE": "truth"}  # by the ending of their columns
LONGEST_NAME = 63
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

    where: the result's name, for errors. Every row of a list must name exactly one spectrum.
    """
    # A catalogue renames an identifier that is called like one of its own columns.
    spellings = {name: (f"ID_{name.upper()}", name.upper()) for name in identifier_columns(table)}
    wanted = {f"{stem}_{ending}" for stem in ("CLASS", "Z") for ending in OTHERS}
    wanted |= {
        "SEARCH",
        "Z_SOURCE_TRUE",
        *(own := {it for two in spellings.values() for it in two}),
    }
    needs = f"the identifiers of {where} ({', '.join(spellings)})"
    found: dict[tuple[int, str], Listed] = {}
    for path in map(Path, listed(sources)):
        cells = read_columns(path, wanted, lambda names: not own.isdisjoint(names), needs)
        key = {name: next(filter(cells.__contains__, two), "") for name, two in spellings.items()}
        rows = _rows_named(table, {n: it for n, it in key.items() if it}, cells, path, where)
        for row, said in zip(rows.tolist(), _said(cells, path).tolist(), strict=True):
            who, name, z, z_source, search = said
            other = Answer(who, name, z) if name not in ("", "UNKNOWN") else None
            if search == "lenses" and np.isfinite(z_source):
                other = Answer(who, SOURCE, z_source)
            found.setdefault((row, search), Listed(row, other, search))
    return list(found.values())


def _rows_named(
    table: np.ndarray, key: dict[str, str], cells: Columns, path: Path, where: str
) -> np.ndarray:
    """Blank identifiers must match too, since a result may hold the rows of several surveys."""
    ours, theirs = [], []
    for name, column in key.items():
        is_text = table.dtype[name].kind in "US"
        ours.append(_plain(table[name]) if is_text else table[name].astype(np.int64))
        theirs.append(_plain(cells[column]) if is_text else integers(cells, column, path))
    our_codes, their_codes = key_codes(ours, theirs)
    rows = np.flatnonzero(np.isin(our_codes, their_codes))
    codes, firsts = np.unique(our_codes[rows], return_index=True)
    if missing := np.count_nonzero(~np.isin(their_codes, codes)):
        raise InputError(
            f"{path}: {missing:,} of its {len(their_codes):,} rows name no spectrum of {where}; "
            "give the results that it was made from"
        )
    if len(np.unique(spectrum_codes(table[rows]))) > len(codes):
        raise InputError(
            f"{path}: its columns {', '.join(key.values())} do not tell the spectra of {where} "
            f"apart; it needs the identifiers {', '.join(identifier_columns(table))}"
        )
    return rows[firsts[codes.searchsorted(their_codes)]]


def _plain(text: np.ndarray) -> np.ndarray:
    """Without the quote that guards a spreadsheet, and as short as a text file's cells are cut."""
    return np.strings.lstrip(text.astype(str), "'").astype(f"U{LONGEST_NAME}")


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
