"""What follows from a candidate's lines and redshifts: other readings, and an Einstein radius."""

import numpy as np

from specfind.core import lines
from specfind.core.constants import SPEED_OF_LIGHT

# The lines that can stand alone in a faint source.
LONE_LINES = {"LYA": lines.LY_ALPHA, "OII": lines.O_II, "OIII": lines.O_III, "HA": lines.H_ALPHA}
MATTER_DENSITY = 0.31  # of a flat universe; the ratio of distances needs nothing else
ARCSECONDS = 180 * 3600 / np.pi  # in a radian


def other_readings(result: np.ndarray) -> dict[str, np.ndarray]:
    """The source's redshift if its one line were each of LONE_LINES, for rows of a GASNET table.

    NaN where more than one line is seen, and for a reading that is not behind the galaxy.
    """
    strongest = np.nan_to_num(result["LINE_SNR"], nan=-np.inf).argmax(axis=1)
    wave = result["LINE_WAVE"][np.arange(len(result)), strongest].astype(float)
    readings = {name: wave / rest - 1 for name, rest in LONE_LINES.items()}
    return {
        f"Z_IF_{name}": np.where((result["N_LINES"] < 2) & (z > result["Z_LENS"]), z, np.nan)
        for name, z in readings.items()
    }


def einstein_radius(dispersion: np.ndarray, z_lens: np.ndarray, z_source: np.ndarray) -> np.ndarray:
    """That of a singular isothermal sphere, 4 pi (sigma / c)^2 D_ls / D_s, in arcseconds.

    dispersion: in km/s. The radius is NaN unless that is positive and the source lies behind.
    """
    near, far = _comoving_distance(z_lens), _comoving_distance(z_source)
    known = (dispersion > 0) & (z_source > z_lens.clip(0))
    ratio = np.divide(far - near, far, where=known, out=np.full(len(known), np.nan))
    return 4 * np.pi * (dispersion / SPEED_OF_LIGHT) ** 2 * ratio * ARCSECONDS


def _comoving_distance(z: np.ndarray) -> np.ndarray:
    """In units of the Hubble distance."""
    nodes, weights = np.polynomial.legendre.leggauss(12)
    z = z.clip(0)
    between = z[:, None] * (nodes + 1) / 2
    return z / 2 * ((MATTER_DENSITY * (1 + between) ** 3 + 1 - MATTER_DENSITY) ** -0.5 @ weights)
