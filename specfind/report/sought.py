"""The two things that are looked for, and the columns that describe each."""

from dataclasses import dataclass

import numpy as np

from specfind.core.constants import RIGHT_VELOCITY
from specfind.core.flags import Flag
from specfind.core.identifiers import row_names


@dataclass(frozen=True)
class Sought:
    name: str
    plural: str
    table: str
    selected: str
    probability: str
    redshift: str
    tie_breaker: str
    same_velocity: float  # km/s; two people's redshifts agree if they are closer than this

    def ranked(self, table: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """These rows, best first."""
        return rows[np.lexsort((-table[self.tie_breaker][rows], -table[self.probability][rows]))]

    def best_by_name(self, table: np.ndarray, rows: np.ndarray) -> dict[str, int]:
        """Best first. An object that was observed twice is judged on its better row."""
        rows, best = self.ranked(table, rows), dict[str, int]()
        for name, row in zip(row_names(table[rows]), rows.tolist(), strict=True):
            best.setdefault(name, row)
        return best


LENS = Sought("lens", "lenses", "GASNET", "IS_CANDIDATE", "P_LENS", "Z_SOURCE", "SNR_LINES", 500.0)
QUASAR = Sought("quasar", "quasars", "SQUEZE", "IS_QSO", "PROB", "Z", "SNR", RIGHT_VELOCITY)
SOUGHT = (LENS, QUASAR)


def flag_names(row: np.ndarray) -> list[str]:
    return [str(flag.name) for flag in Flag(int(row["FLAGS"]))]


def rivals_of(row: np.ndarray) -> list[tuple[float, float]]:
    """A SQUEZE row's other redshifts, each with its probability."""
    pairs = zip(row["Z_ALT"].tolist(), row["PROB_ALT"].tolist(), strict=True)
    return [(z, probability) for z, probability in pairs if np.isfinite(z)]
