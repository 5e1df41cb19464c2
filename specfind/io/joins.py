"""Matching rows of tables by their identifiers, never by their order."""

from collections.abc import Collection, Iterable, Sequence
from itertools import groupby
from pathlib import Path

import numpy as np

from specfind.core.errors import InputError
from specfind.core.tables import ABSENT_ID, ranges
from specfind.io.user_tables import Columns, integers, read_columns

KEYS = (
    ("PLATE", "MJD", "FIBERID"),
    ("TARGETID",),
    ("FIELD", "MJD", "CATALOGID"),
    ("FIELD", "MJD", "TARGET_INDEX"),
    ("FIELD", "MJD", "FIBERID"),
    ("OBID", "FIBREID"),
    ("CNAME",),
    ("SPECID",),
)
KEY_NAMES = frozenset(name for key in KEYS for name in key)
ALIASES = {"PLATEID": "PLATE", "FIBER": "FIBERID", "FIBER_ID": "FIBERID"}
KEYS_IN_WORDS = "PLATE, MJD and FIBERID; FIELD, MJD and CATALOGID; TARGETID; or CNAME"


def shared_key(*tables: Collection[str]) -> tuple[str, ...] | None:
    """The first set of identifiers that all these tables have."""
    return next((key for key in KEYS if all(set(key) <= set(names) for names in tables)), None)


def read_identified(path: Path, wanted: Iterable[str]) -> Columns:
    """A table's identifiers, as integers, and those of the wanted columns that it has."""
    columns = read_columns(
        path,
        {*KEY_NAMES, *ALIASES, *wanted},
        lambda names: shared_key(names | {ALIASES.get(name, name) for name in names}) is not None,
        f"identifiers ({KEYS_IN_WORDS})",
    )
    for alias, name in ALIASES.items():
        if alias in columns and name not in columns:
            columns[name] = columns.pop(alias)
    return columns | {name: integers(columns, name, path) for name in _usable(columns) - {"CNAME"}}


def key_for(columns: Columns, ids: Columns, path: Path) -> tuple[str, ...]:
    key = shared_key(columns, ids)
    if key is None:
        theirs = ", ".join(shared_key(ids) or ["none"])
        raise InputError(
            f"{path}: matches nothing, because it lacks the spectra's identifiers ({theirs})"
        )
    return key


def key_codes(*tables: list[np.ndarray]) -> list[np.ndarray]:
    """For each table's key columns, a small integer per row that is equal where the keys are."""
    codes = np.zeros(sum(len(table[0]) for table in tables), np.int64)
    for parts in zip(*tables, strict=True):
        values, inverse = np.unique(np.concatenate(parts), return_inverse=True)
        if int(codes.max(initial=0) + 1) * len(values) >= 2**62:
            codes = np.unique(codes, return_inverse=True)[1]
        codes = codes * len(values) + inverse
    codes = np.unique(codes, return_inverse=True)[1]
    return np.split(codes, np.cumsum([len(table[0]) for table in tables[:-1]]))


def spectrum_codes(ids: Columns) -> np.ndarray:
    """Equal for rows that are of the same spectrum."""
    names = dict.fromkeys(name for key in KEYS[:-1] if set(key) <= set(ids) for name in key)
    columns = [ids[name] for name in names or KEY_NAMES & set(ids)]
    return key_codes(columns)[0] if columns else np.arange(len(next(iter(ids.values()))))


class Index:
    """A table, ready to be joined with one batch of spectra after another."""

    def __init__(self, table: Columns, path: Path) -> None:
        self._table, self._path = table, path
        self._sorted: dict[str, tuple[np.ndarray, np.ndarray]] = {}

    def pairs(self, ids: Columns) -> tuple[np.ndarray, np.ndarray]:
        """Every row of the table with every row of `ids` that has its key, in the table's order."""
        key = key_for(self._table, ids, self._path)
        if key[0] not in self._sorted:
            order = np.argsort(self._table[key[0]], kind="stable")
            self._sorted[key[0]] = order, self._table[key[0]][order]
        order, leading = self._sorted[key[0]]
        blank = "" if leading.dtype.kind == "U" else ABSENT_ID  # as in rows of another survey
        present = np.unique(ids[key[0]])
        present = present[present != blank]
        starts, stops = leading.searchsorted(present), leading.searchsorted(present, "right")
        near = np.sort(order[ranges(starts, stops - starts)[1]])
        theirs, ours = key_codes([self._table[it][near] for it in key], [ids[it] for it in key])
        counts = np.bincount(ours, minlength=len(theirs) + len(ours))
        rows, places = ranges((np.cumsum(counts) - counts)[theirs], counts[theirs])
        return near[rows], np.argsort(ours, kind="stable")[places]


def grouped_by_key(tables: Sequence[tuple[Path, Columns]]) -> list[tuple[Index, list[int]]]:
    """An index for each run of tables with the same identifiers, and which tables it covers."""
    groups = []
    for names, run in groupby(range(len(tables)), lambda at: sorted(_usable(tables[at][1]))):
        places = list(run)
        keys = {name: np.concatenate([tables[at][1][name] for at in places]) for name in names}
        groups.append((Index(keys, tables[places[0]][0]), places))
    return groups


def _usable(columns: Columns) -> set[str]:
    return {name for key in KEYS if set(key) <= set(columns) for name in key}
