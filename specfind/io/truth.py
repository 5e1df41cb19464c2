"""Truth tables: the SDSS quasar supersets, spZbest, redrock, or a user's own."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from specfind.constants import QUASAR_KINDS, Kind
from specfind.errors import InputError
from specfind.io.joins import has_key, key_codes, key_for, read_identified, spectrum_codes
from specfind.io.user_tables import BLANKS, Columns, integers, reals
from specfind.tables import columns_of, make_table

CLASS_COLUMNS = ("CLASS_PERSON", "CLASS", "SPECTYPE")
VISUAL_REDSHIFTS = ("Z_VI", "Z_TRUE", "Z", "REDSHIFT")
REDSHIFTS = ("Z_TRUE", "Z", "REDSHIFT", "Z_VI")
CONFIDENCES = ("Z_CONF_PERSON", "Z_CONF")
WARNINGS = ("ZWARNING", "ZWARN")
SECURE = 3
SKY_WARNING, MANY_OUTLIERS = 1 << 0, 1 << 4  # the second is common in good, bright spectra
CLASS_NAMES = {
    **dict.fromkeys(("QSO", "QUASAR", "3"), Kind.QUASAR),
    **dict.fromkeys(("BAL", "BAL_QSO", "QSO_BAL", "BAL_QUASAR", "30"), Kind.BAL_QUASAR),
    **dict.fromkeys(("STAR", "1"), Kind.STAR),
    **dict.fromkeys(("GALAXY", "4"), Kind.GALAXY),
    **dict.fromkeys((*BLANKS, "UNKNOWN", "0", "-1", "50"), Kind.UNKNOWN),  # 50: a possible blazar
    "SKY": Kind.SKY,
}
SAME_REDSHIFT = 1e-3


@dataclass(frozen=True)
class Match:
    """The labels of some spectra, and an account of the rows that gave none."""

    labels: np.ndarray  # KIND, Z and GROUP per spectrum; KIND is UNKNOWN if it has no label
    counts: dict[str, int]

    @property
    def known(self) -> np.ndarray:
        return self.labels["KIND"] != Kind.UNKNOWN

    def notes(self) -> list[str]:
        wording = {
            "unmatched_spectra": "spectra with no truth row, left out",
            "unmatched_truth": "truth rows that match no spectrum",
            "insecure": "spectra whose label is missing or not secure, left out",
            "duplicate_truth": "duplicate truth rows",
            "conflicting": "spectra whose duplicate truth rows disagree, left out",
            "duplicate_spectra": "duplicate spectra, counted once",
        }
        return [f"{wording[name]}: {count:,}" for name, count in self.counts.items() if count]


class Truth:
    """One or more truth tables, ready to label spectra."""

    def __init__(self, tables: Sequence[tuple[Path, Columns]], group_by: str | None = None) -> None:
        self._tables = [(path, table, _labels(table, path, group_by)) for path, table in tables]
        self.name = ", ".join(str(path) for path, _ in tables[:3]) + ", ..." * (len(tables) > 3)

    @classmethod
    def read(cls, paths: Sequence[Path], group_by: str | None = None) -> "Truth":
        wanted = [*CLASS_COLUMNS, *REDSHIFTS, *CONFIDENCES, *WARNINGS, *filter(None, [group_by])]
        return cls([(path, read_identified(path, wanted)) for path in paths], group_by)

    def match(self, ids: np.ndarray, once: bool = True) -> Match:
        """With `once`, only the first of several rows for one spectrum gets the label."""
        columns = columns_of(ids)
        _, firsts, spectrum = np.unique(
            spectrum_codes(columns), return_index=True, return_inverse=True
        )
        distinct = {name: values[firsts] for name, values in columns.items()}
        owners = np.concatenate([_owners(table, distinct, path) for path, table, _ in self._tables])
        if not (owners >= 0).any():
            raise InputError(f"{self.name}: matches none of the {len(firsts):,} spectra")
        unmatched_truth = int((owners < 0).sum())
        offered = np.concatenate([labels for _, _, labels in self._tables])[owners >= 0]
        owners = owners[owners >= 0]
        rows_each = np.bincount(owners, minlength=len(firsts))
        secure = offered["KIND"] != Kind.UNKNOWN
        offered, owners = offered[secure], owners[secure]

        labels = np.zeros(len(firsts), offered.dtype)
        labels["Z"] = np.nan
        # The highest code wins among rows that agree, so that a BAL stays a BAL.
        order = np.lexsort((offered["Z"], offered["KIND"]))
        labels[owners[order]] = offered[order]
        insecure = int(((rows_each > 0) & (labels["KIND"] == Kind.UNKNOWN)).sum())
        conflicting = np.unique(owners[~_agree(labels[owners], offered)])
        labels["KIND"][conflicting] = Kind.UNKNOWN
        labels = labels[spectrum]
        if once:
            labels["KIND"][firsts[spectrum] != np.arange(len(ids))] = Kind.UNKNOWN
        counts = {
            "unmatched_spectra": int((rows_each == 0).sum()),
            "unmatched_truth": unmatched_truth,
            "insecure": insecure,
            "duplicate_truth": int((rows_each - 1).clip(0).sum()),
            "conflicting": len(conflicting),
            "duplicate_spectra": (len(ids) - len(firsts)) * once,
        }
        return Match(labels, counts)

    def require_both_classes(self, match: Match) -> None:
        quasar = np.isin(match.labels["KIND"][match.known], QUASAR_KINDS)
        if not len(quasar):
            raise InputError(f"{self.name}: none of the rows that match has a secure label")
        if quasar.all() or not quasar.any():
            held = "only quasars" if quasar.all() else "no quasar"
            raise InputError(
                f"{self.name}: holds one class for these spectra ({held}); "
                "both quasars and other objects are needed"
            )


def _owners(table: Columns, ids: Columns, path: Path) -> np.ndarray:
    """For each row of the table, its row in `ids`, or -1."""
    key = key_for(table, ids, path)
    theirs, ours = key_codes([table[name] for name in key], [ids[name] for name in key])
    rows = np.full(len(theirs) + len(ours), -1)
    rows[ours[has_key(ids, key)]] = np.flatnonzero(has_key(ids, key))
    return rows[theirs]


def _agree(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    both_quasars = np.isin(first["KIND"], QUASAR_KINDS) & np.isin(second["KIND"], QUASAR_KINDS)
    close = np.abs(first["Z"] - second["Z"]) <= SAME_REDSHIFT * (1 + first["Z"])
    return (both_quasars | (first["KIND"] == second["KIND"])) & close


def _first_of(names: tuple[str, ...], table: Columns) -> str | None:
    return next((name for name in names if name in table), None)


def _labels(table: Columns, path: Path, group_by: str | None) -> np.ndarray:
    class_column = _first_of(CLASS_COLUMNS, table)
    visual = class_column == "CLASS_PERSON"
    z_column = _first_of(VISUAL_REDSHIFTS if visual else REDSHIFTS, table)
    if class_column is None or z_column is None:
        raise InputError(
            f"{path}: a truth table needs a class ({', '.join(CLASS_COLUMNS)}) "
            f"and a redshift ({', '.join(REDSHIFTS)})"
        )
    kind, z = _kinds(table[class_column], class_column, path), reals(table, z_column, path)
    if visual and (confidence := _first_of(CONFIDENCES, table)):
        kind[integers(table, confidence, path) < SECURE] = Kind.UNKNOWN
    elif not visual and (warning := _first_of(WARNINGS, table)):
        bits = integers(table, warning, path).clip(0)
        kind[bits & ~MANY_OUTLIERS != 0] = Kind.UNKNOWN
        kind[bits & SKY_WARNING != 0] = Kind.SKY
    z[np.isin(kind, (Kind.STAR, Kind.SKY))] = 0
    lowest = np.where(np.isin(kind, QUASAR_KINDS), 0, -0.1)
    sound = (z > lowest) & (z < 20)
    kind[~sound], z[~sound] = Kind.UNKNOWN, np.nan

    if group_by is not None and group_by not in table:
        raise InputError(f"{path}: has no column {group_by} to group by")
    group_by = group_by or _first_of(("PLATE", "FIELD"), table)
    groups = integers(table, group_by, path) if group_by else np.zeros(len(z), np.int64)
    return make_table(KIND=kind, Z=z, GROUP=groups)


def _kinds(values: np.ndarray, column: str, path: Path) -> np.ndarray:
    names, inverse = np.unique(values, return_inverse=True)
    kinds = []
    for name in names:
        spelling = str(name).upper().removesuffix(".0").replace(" ", "_")
        if spelling not in CLASS_NAMES:
            raise InputError(
                f"{path}: {column} holds {str(name)!r}, not QSO, BAL_QSO, STAR, GALAXY or SKY"
            )
        kinds.append(CLASS_NAMES[spelling])
    return np.array(kinds, np.int32)[inverse]
