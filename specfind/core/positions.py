"""Positions on the sky: which spectra are of one object, and what that object is called."""

from numbers import Real

import numpy as np

from specfind.core.digits import digits_of
from specfind.core.errors import ConfigError
from specfind.core.identifiers import spectrum_codes
from specfind.core.tables import names_of

RADIUS, LARGEST_RADIUS = 1.0, 10.0  # arcseconds
STEPS = 2**31 / 360  # in a degree; positions within a step, 0.6 mas, enter the tree as one
FEW = 20_000  # positions, which take less time to match than SciPy takes to import
NAME_PATTERN = r"J\d{6}\.\d\d[+-]\d{6}\.\d"


def checked_radius(radius: float) -> float:
    """A matching radius in arcseconds, as a float."""
    if not (isinstance(radius, Real) and 0 <= radius <= LARGEST_RADIUS):
        raise ConfigError(f"radius must be from 0 to {LARGEST_RADIUS:g} arcseconds, not {radius!r}")
    return float(radius)


def positions_of(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """RA from 0 to 360 and DEC, in degrees; NaN for what surveys write when they have none."""
    if not {"RA", "DEC"} <= set(names_of(table)):
        return np.full(len(table), np.nan), np.full(len(table), np.nan)
    ra, dec = table["RA"].astype(float), table["DEC"].astype(float)
    absent = ~((np.abs(ra) <= 360) & (np.abs(dec) <= 90)) | ((ra == 0) & (dec == 0))
    ra[absent] = dec[absent] = np.nan
    ra[ra < 0] += 360
    return ra, dec


def object_codes(ra: np.ndarray, dec: np.ndarray, radius: float = RADIUS) -> np.ndarray:
    """For each position, the first row of its object.

    Positions within `radius` arcseconds of each other are of one object, and so are their
    neighbours in turn. A row without a position stays alone, as all do if the radius is 0.
    """
    codes, placed = np.arange(len(ra)), np.flatnonzero(np.isfinite(ra))
    if len(placed) < 2 or not radius:
        return codes
    # A thousand visits to one position would otherwise make half a million pairs.
    across, up = (np.rint(it * STEPS).astype(np.int64) for it in (ra[placed], dec[placed] + 90))
    spots, spot = np.unique(up << 32 | across, return_inverse=True)
    longitude, polar = np.radians((spots & 0xFFFFFFFF) / STEPS), np.radians((spots >> 32) / STEPS)
    ring = np.sin(polar)
    points = np.column_stack([ring * np.cos(longitude), ring * np.sin(longitude), np.cos(polar)])
    firsts, group = np.full(len(spots), len(ra)), _groups(points, np.radians(radius / 3600))[spot]
    np.minimum.at(firsts, group, placed)
    codes[placed] = firsts[group]
    return codes


def one_per_object(table: np.ndarray, rows: np.ndarray, radius: float = RADIUS) -> np.ndarray:
    """These rows in their order, less those that repeat an earlier one's identifiers or object."""
    rows = rows[np.sort(np.unique(spectrum_codes(table[rows]), return_index=True)[1])]
    return rows[object_codes(*positions_of(table[rows]), radius) == np.arange(len(rows))]


def iau_names(ra: np.ndarray, dec: np.ndarray) -> np.ndarray:
    """Names such as J123456.78+123456.7, as bytes; empty where there is no position.

    The IAU asks that coordinates be cut off, and not rounded. astropy's formatting would round,
    and would take a minute for a million names.
    """
    placed, slack = np.isfinite(ra), 1e-6  # so that 0.1 degrees is not 5' 59.9"
    time = (np.where(placed, ra, 0) * 24_000 + slack).astype(np.int32) % 8_640_000  # in 0.01 s
    arc = (np.where(placed, np.abs(dec), 0) * 36_000 + slack).astype(np.int32)  # in 0.1"
    letters = np.empty((19, len(ra)), np.uint8)
    letters[0], letters[[7, 17]] = ord("J"), ord(".")
    letters[10] = np.where(dec < 0, ord("-"), ord("+"))
    for value, second, places in (
        (time, 100, [*range(1, 7), 8, 9]),
        (arc, 10, [*range(11, 17), 18]),
    ):
        minutes = value // (60 * second)
        written = value + 40 * second * minutes + 4000 * second * (minutes // 60)
        letters[places] = digits_of(written, len(places))
    return np.ascontiguousarray((letters * placed).T).view("S19")[:, 0]


def _groups(points: np.ndarray, reach: float) -> np.ndarray:
    """A number for each point in space, shared by those that are linked within this distance."""
    if len(points) < FEW and _all_apart(points, reach):
        return np.arange(len(points))
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    tree = KDTree(points, balanced_tree=False, compact_nodes=False)
    pairs = tree.query_pairs(reach, output_type="ndarray")
    links = coo_array((np.ones(len(pairs), bool), tuple(pairs.T)), (len(points), len(points)))
    return connected_components(links, directed=False)[1]


def _all_apart(points: np.ndarray, reach: float) -> bool:
    """A quick proof that no two are close, since those would be close along every axis."""
    for axis in (0, 1, 2) * 2:
        points = points[np.argsort(points[:, axis])]
        close = np.diff(points[:, axis], prepend=-np.inf, append=np.inf) <= reach
        points = points[close[:-1] | close[1:]]
    return not len(points)
