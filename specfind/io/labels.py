"""What the columns of a truth table say about each row."""

from pathlib import Path

import numpy as np

from specfind.core.constants import QUASAR_KINDS, Kind
from specfind.core.errors import InputError
from specfind.core.tables import make_table
from specfind.io.user_tables import BLANKS, Columns, integers, reals

CLASS_COLUMNS = ("CLASS_PERSON", "CLASS", "SPECTYPE")
VISUAL_REDSHIFTS = ("Z_VI", "Z_TRUE", "Z", "REDSHIFT")
REDSHIFTS = ("Z_TRUE", "Z", "REDSHIFT", "Z_VI", "Z_LENS")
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
    **dict.fromkeys(("OTHER", "2"), Kind.OTHER),
}
LENS_COLUMNS = ("Z_SOURCE", "SNR_SOURCE", "KIND")
LABEL_COLUMNS = (*CLASS_COLUMNS, *REDSHIFTS, *CONFIDENCES, *WARNINGS, *LENS_COLUMNS)


def _first_of(names: tuple[str, ...], table: Columns) -> str | None:
    return next((name for name in names if name in table), None)


def has_classes(table: Columns) -> bool:
    return _first_of(CLASS_COLUMNS, table) is not None


def has_lenses(table: Columns) -> bool:
    return "Z_SOURCE" in table


def labels_of(table: Columns, path: Path, group_by: str | None) -> np.ndarray:
    """KIND, Z, GROUP and the columns of a source behind. A table of lenses alone is of galaxies."""
    class_column = _first_of(CLASS_COLUMNS, table)
    visual = class_column == "CLASS_PERSON"
    z_column = _first_of(VISUAL_REDSHIFTS if visual else REDSHIFTS, table)
    if z_column is None or not (class_column or has_lenses(table)):
        raise InputError(
            f"{path}: a truth table needs a class ({', '.join(CLASS_COLUMNS)}) "
            f"and a redshift ({', '.join(REDSHIFTS)})"
        )
    z = reals(table, z_column, path)
    kind = (
        _kinds(table[class_column], class_column, path)
        if class_column
        else np.full(len(z), Kind.GALAXY, np.int32)
    )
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
    source_z, source_snr = (
        reals(table, name, path) if name in table else np.full(len(z), np.nan)
        for name in LENS_COLUMNS[:2]
    )
    source_z[~(source_z > 0)] = np.nan
    return make_table(
        KIND=kind,
        Z=z,
        GROUP=groups,
        Z_SOURCE=source_z,
        SNR_SOURCE=source_snr,
        SOURCE_KIND=table.get("KIND", np.full(len(z), "")).astype("U12"),
        HAS_CLASS=np.full(len(z), has_classes(table)),
        HAS_SOURCE=np.full(len(z), has_lenses(table)),
    )


def _kinds(values: np.ndarray, column: str, path: Path) -> np.ndarray:
    names, inverse = np.unique(values, return_inverse=True)
    kinds = []
    for name in names:
        spelling = str(name).upper().removesuffix(".0").replace(" ", "_")
        if spelling not in CLASS_NAMES:
            raise InputError(
                f"{path}: {column} holds {str(name)!r}, "
                "not QSO, BAL_QSO, STAR, GALAXY, SKY or OTHER"
            )
        kinds.append(CLASS_NAMES[spelling])
    return np.array(kinds, np.int32)[inverse]
