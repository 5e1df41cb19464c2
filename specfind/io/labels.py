"""What the columns of a truth table say about each row."""

from collections.abc import Collection, Mapping
from functools import cache
from pathlib import Path

import numpy as np

from specfind.core.constants import QUASAR_KINDS, Kind
from specfind.core.errors import InputError
from specfind.core.readers import CatalogueLayout, all_declared
from specfind.core.tables import make_table
from specfind.io.joins import known_keys
from specfind.io.user_tables import BLANKS, Columns, integers, reals

REDSHIFTS = ("Z_TRUE", "Z", "REDSHIFT", "Z_VI", "Z_LENS")
# A user's own table, which may have been cut from a pipeline's with its warnings.
PLAIN_LAYOUTS = tuple(
    CatalogueLayout(name, REDSHIFTS, ("ZWARNING", "ZWARN"), rank=9)
    for name in ("CLASS", "SPECTYPE")
)
SKY_WARNING, MANY_OUTLIERS = 1 << 0, 1 << 4  # the second is common in good, bright spectra
NO_CLASS = -9
CLASS_NAMES = {
    **dict.fromkeys(("QSO", "QUASAR", "3"), Kind.QUASAR),
    **dict.fromkeys(("BAL", "BAL_QSO", "QSO_BAL", "BAL_QUASAR", "30"), Kind.BAL_QUASAR),
    **dict.fromkeys(("STAR", "1"), Kind.STAR),
    **dict.fromkeys(("GALAXY", "4"), Kind.GALAXY),
    **dict.fromkeys(("OTHER", "2"), Kind.OTHER),
    **dict.fromkeys(("UNKNOWN", "50"), Kind.UNKNOWN),  # 50: a possible blazar
    **dict.fromkeys((*BLANKS, "0", "-1"), NO_CLASS),
    "SKY": Kind.SKY,
}
LENS_COLUMNS = ("Z_SOURCE", "SNR_SOURCE", "KIND")


@cache
def layouts() -> list[CatalogueLayout]:
    """Those that the readers declare and the plain ones, in the order in which they are tried."""
    return sorted([*all_declared("catalogues"), *PLAIN_LAYOUTS], key=lambda layout: layout.rank)


def label_columns() -> set[str]:
    """Every column that `labels_of` may read."""
    named = ((it.classes, *it.redshifts, *it.warnings, *it.quality, *it.needs) for it in layouts())
    return {*LENS_COLUMNS, *_observation_columns(), *(name for names in named for name in names)}


def has_labels(names: Collection[str]) -> bool:
    """Whether a table with these columns gives classes or lensed sources, and redshifts."""
    return bool(_layouts_in(names) or ("Z_SOURCE" in names and _first_of(REDSHIFTS, names)))


def labels_of(table: Columns, path: Path, group_by: str | None = None) -> np.ndarray:
    """KIND, Z, GROUP and the columns of a source behind. A table of lenses alone is of galaxies."""
    if not has_labels(table):
        raise InputError(
            f"{path}: a truth table needs a class (CLASS) and a redshift ({', '.join(REDSHIFTS)})"
        )
    count, present = len(next(iter(table.values()))), _layouts_in(table)
    kind, z = np.full(count, NO_CLASS if present else Kind.GALAXY, np.int32), np.full(count, np.nan)
    if not present:
        z = reals(table, _first_of(REDSHIFTS, table), path)
    for layout in present:
        _apply(layout, table, path, kind, z)
    z[np.isin(kind, (Kind.STAR, Kind.SKY)) | ((kind == Kind.OTHER) & ~(z > 0))] = 0
    lowest = np.where(np.isin(kind, QUASAR_KINDS), 0, -0.1)
    sound = (z > lowest) & (z < 20) & (kind != NO_CLASS)
    kind[~sound], z[~sound] = Kind.UNKNOWN, np.nan

    if group_by is not None and group_by not in table:
        raise InputError(f"{path}: has no column {group_by} to group by")
    group_by = group_by or _first_of(_observation_columns(), table)
    source_z, source_snr = (
        reals(table, name, path) if name in table else np.full(count, np.nan)
        for name in LENS_COLUMNS[:2]
    )
    source_z[~(source_z > 0)] = np.nan
    return make_table(
        KIND=kind,
        Z=z,
        GROUP=(integers(table, group_by, path) if group_by else np.zeros(count)).astype(np.int64),
        Z_SOURCE=source_z,
        SNR_SOURCE=source_snr,
        SOURCE_KIND=table.get("KIND", np.full(count, "")).astype("U12"),
        HAS_CLASS=np.full(count, bool(present)),
        HAS_SOURCE=np.full(count, "Z_SOURCE" in table),
    )


def _apply(
    layout: CatalogueLayout, table: Columns, path: Path, kind: np.ndarray, z: np.ndarray
) -> None:
    """Fill in the rows that have no class yet and for which the layout speaks."""
    needed = {name: _number_or_text(table, name, path) for name in layout.needs if name in table}
    rows = np.flatnonzero((kind == NO_CLASS) & layout.applies(needed))
    names = layout.redshifts, layout.quality, layout.warnings
    z_column, quality, warning = (_first_of(each, table) for each in names)
    # Some pipelines list their three best fits, the best first.
    cells = {
        name: table[name][rows] if table[name].ndim == 1 else table[name][rows, 0]
        for name in filter(None, (layout.classes, z_column, quality, warning))
    }
    own = _kinds(cells[layout.classes], layout.class_names, f"{path}: {layout.classes}")
    classed = own != NO_CLASS
    if quality:
        own[classed & ~(reals(cells, quality, path) >= layout.secure)] = Kind.UNKNOWN
    if warning:
        bits = integers(cells, warning, path).clip(0)
        own[classed & (bits & ~MANY_OUTLIERS != 0)] = Kind.UNKNOWN
        own[bits & SKY_WARNING != 0] = Kind.SKY  # with a class or without
    kind[rows], z[rows] = own, reals(cells, z_column, path)


def _kinds(values: np.ndarray, own_names: Mapping[str, str], where: str) -> np.ndarray:
    names, inverse = np.unique(values, return_inverse=True)
    kinds = []
    for name in names:
        spelling = str(name).upper().removesuffix(".0").replace(" ", "_")
        if (usual := own_names.get(spelling, spelling)) not in CLASS_NAMES:
            raise InputError(
                f"{where} holds {str(name)!r}, not QSO, BAL_QSO, STAR, GALAXY, SKY or OTHER"
            )
        kinds.append(CLASS_NAMES[usual])
    return np.array(kinds, np.int32)[inverse]


def _number_or_text(table: Columns, name: str, path: Path) -> np.ndarray:
    try:
        return integers(table, name, path)
    except InputError:
        return np.strings.upper(table[name].astype(str))


def _layouts_in(names: Collection[str]) -> list[CatalogueLayout]:
    return [it for it in layouts() if it.classes in names and _first_of(it.redshifts, names)]


def _observation_columns() -> list[str]:
    """Such as a plate's number: the first column of a key of several."""
    return [key[0] for key in known_keys() if len(key) > 1]


def _first_of(candidates: Collection[str], names: Collection[str]) -> str:
    return next((name for name in candidates if name in names), "")
