"""A user's tables of known lenses, matched by position."""

from pathlib import Path

import numpy as np

from specfind.core.errors import InputError, first_line
from specfind.core.files import Sources, listed
from specfind.io.user_tables import Columns, read_columns, reals

RA_NAMES = ("RA", "RAJ2000", "RA_J2000", "RA_DEG", "RADEG", "PLUG_RA", "TARGET_RA")
DEC_NAMES = (
    "DEC",
    "DEJ2000",
    "DECJ2000",
    "DEC_J2000",
    "DEC_DEG",
    "DEDEG",
    "PLUG_DEC",
    "TARGET_DEC",
)
TITLES = ("NAME", "LENS", "OBJECT", "ID")
MATCH_RADIUS = 3.0  # arcseconds; a fibre's radius, and as much again for a table's astrometry


class KnownLenses:
    """Tables with RA and DEC, in degrees or sexagesimal, and perhaps a NAME."""

    def __init__(self, sources: Sources) -> None:
        names, places = zip(*(_read(Path(it)) for it in listed(sources)), strict=True)
        self._names, self._places = np.concatenate(names), np.concatenate(places)

    def match(
        self, ra: np.ndarray, dec: np.ndarray, radius: float = MATCH_RADIUS
    ) -> tuple[np.ndarray, np.ndarray]:
        """For places in degrees, the name of the nearest lens and its distance in arcseconds.

        They are blank and NaN where none lies within `radius`.
        """
        from scipy.spatial import KDTree

        places, reach = _unit_vectors(ra, dec), np.radians(radius / 3600)
        rows = np.flatnonzero(np.isfinite(places).all(axis=1))
        chord, nearest = np.full(len(ra), np.inf), np.full(len(ra), len(self._names))
        chord[rows], nearest[rows] = KDTree(self._places).query(
            places[rows], distance_upper_bound=reach
        )
        apart = np.where(np.isfinite(chord), 3600 * np.degrees(chord), np.nan)
        return np.append(self._names, "")[nearest], apart


def _read(path: Path) -> tuple[np.ndarray, np.ndarray]:
    columns = read_columns(
        path,
        {*RA_NAMES, *DEC_NAMES, *TITLES},
        lambda names: not (names.isdisjoint(RA_NAMES) or names.isdisjoint(DEC_NAMES)),
        "the columns RA and DEC",
    )
    ra, dec = (
        _degrees(columns, next(it for it in names if it in columns), unit, path)
        for names, unit in ((RA_NAMES, "hourangle"), (DEC_NAMES, "deg"))
    )
    if ra.ndim != 1 or dec.ndim != 1 or (np.abs(dec) > 90).any() or (np.abs(ra) > 360).any():
        raise InputError(f"{path}: RA and DEC must be one place for each row, in degrees")
    titles = next((columns[it] for it in TITLES if it in columns), np.full(len(ra), "")).tolist()
    names = [str(it).strip() or f"{path.name} row {row + 1}" for row, it in enumerate(titles)]
    placed = np.isfinite(ra + dec)
    return np.array(names, str)[placed], _unit_vectors(ra[placed], dec[placed])


def _degrees(columns: Columns, name: str, sexagesimal_unit: str, path: Path) -> np.ndarray:
    cells = columns[name]
    if cells.dtype.kind != "U" or not any(set(": ") & set(it.strip()) for it in cells.flat):
        return reals(columns, name, path)
    from astropy.coordinates import Angle

    degrees, filled = np.full(cells.shape, np.nan), np.strings.strip(cells) != ""
    try:
        degrees[filled] = Angle(cells[filled], sexagesimal_unit).degree
    except ValueError as error:
        raise InputError(f"{path}: {name} is not an angle ({first_line(error)})") from None
    return degrees


def _unit_vectors(ra: np.ndarray, dec: np.ndarray) -> np.ndarray:
    ra, dec = np.radians([ra, dec], dtype=float)
    return np.column_stack([np.cos(dec) * np.cos(ra), np.cos(dec) * np.sin(ra), np.sin(dec)])
