"""What the truth makes of a trial redshift."""

import numpy as np

from specfind.core.constants import QUASAR_KINDS, RIGHT_VELOCITY, Kind
from specfind.core.statistics import velocity_offset

PAPER_PRECISION = 0.15  # in z, not divided by 1 + z


def right_redshift(z: np.ndarray, kind: np.ndarray, z_true: np.ndarray, paper: bool) -> np.ndarray:
    """Whether each `z` is a quasar's or a galaxy's true one, by our tolerance or the paper's."""
    if paper:
        close = np.abs(z - z_true) <= PAPER_PRECISION
    else:
        close = np.abs(velocity_offset(z, z_true)) < RIGHT_VELOCITY
    return close & np.isin(kind, (*QUASAR_KINDS, Kind.GALAXY))


def right_find(
    z: np.ndarray, kind: np.ndarray, z_true: np.ndarray, paper: bool = False
) -> np.ndarray:
    """Whether each object is a quasar, and `z` is its redshift."""
    return right_redshift(z, kind, z_true, paper) & np.isin(kind, QUASAR_KINDS)


def paper_classes(z: np.ndarray, kind: np.ndarray, z_true: np.ndarray, paper: bool) -> np.ndarray:
    """The codes of the paper's Table 2. Empty sky counts as a star: neither has a redshift."""
    classes = np.where(right_redshift(z, kind, z_true, paper), kind, 10 * kind + 5)
    return np.where(np.isin(kind, (Kind.STAR, Kind.SKY)), Kind.STAR, classes)
