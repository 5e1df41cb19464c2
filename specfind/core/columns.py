"""How stages and readers declare their columns."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np


class Column(NamedTuple):
    """A column of a result.

    dtype: as NumPy spells it; "3f4" is three floats in each row.
    description: up to 68 ASCII characters, which is what a FITS card holds.
    unit: as the FITS standard spells it.
    """

    name: str
    dtype: str
    description: str
    unit: str = ""


RA = Column("RA", "f8", "Right ascension", "deg")
DEC = Column("DEC", "f8", "Declination", "deg")
SNR = Column("SNR", "f4", "Signal-to-noise of the continuum in 69 km/s")
FLAGS = Column("FLAGS", "i4", "Bits of specfind.Flag")
GIVEN = (
    Column("CLASS_GIVEN", "U10", "Class from --redshifts, where it is secure"),
    Column("Z_GIVEN", "f8", "Redshift from --redshifts, where it is secure"),
)


def dtype_of(columns: Iterable[Column]) -> np.dtype:
    """The type of a structured array with these columns."""
    return np.dtype([(column.name, column.dtype) for column in columns])
