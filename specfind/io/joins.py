"""Matching rows of tables by their identifiers, never by their order."""

from collections.abc import Collection, Iterable
from pathlib import Path

import numpy as np

from specfind.errors import InputError
from specfind.io.user_tables import Columns, integers, read_columns
from specfind.tables import ABSENT_ID

KEYS = (
    ("PLATE", "MJD", "FIBERID"),
    ("TARGETID",),
    ("FIELD", "MJD", "CATALOGID"),
    ("FIELD", "MJD", "TARGET_INDEX"),
    ("FIELD", "MJD", "FIBERID"),
    ("SPECID",),
)
KEY_NAMES = frozenset(name for key in KEYS for name in key)
ALIASES = {"PLATEID": "PLATE", "FIBER": "FIBERID", "FIBER_ID": "FIBERID", "FIBREID": "FIBERID"}
KEYS_IN_WORDS = "PLATE, MJD and FIBERID; FIELD, MJD and CATALOGID; or TARGETID"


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
    usable = {name for key in KEYS if set(key) <= set(columns) for name in key}
    return columns | {name: integers(columns, name, path) for name in usable}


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
        values, inverse = np.unique(np.concatenate(parts, dtype=np.int64), return_inverse=True)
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


def has_key(columns: Columns, key: tuple[str, ...]) -> np.ndarray:
    """False for rows of another survey, whose identifiers are blank."""
    return columns[key[0]] != ABSENT_ID
