"""One class and redshift for each spectrum, from what all the stages say of it."""

from collections.abc import Mapping
from dataclasses import dataclass, fields

import numpy as np

from specfind.core.constants import LENS_GAP, RIGHT_VELOCITY, Kind
from specfind.core.flags import Flag
from specfind.core.statistics import velocity_offset
from specfind.report.views import SUREST, Claim, View

# A class is held as its place here. Only a truth table gives the last two.
NAMES = ("UNKNOWN", "QSO", "GALAXY", "STAR", "SKY", "OTHER")
UNKNOWN, QSO, GALAXY, STAR, SKY, OTHER = range(len(NAMES))
OF_KIND = {
    **{Kind.QUASAR: QSO, Kind.BAL_QUASAR: QSO, Kind.GALAXY: GALAXY, Kind.STAR: STAR},
    **{Kind.SKY: SKY, Kind.OTHER: OTHER},
}
SAME_VELOCITY = {QSO: RIGHT_VELOCITY, GALAXY: 600.0}  # km/s
SURE = 0.9  # an answer of no higher a probability is doubtful
LEAST = 0.5  # the probability from which a stage's claim stands
NO_OBJECT = Flag.SKY | Flag.UNPLUGGED
ROUTINE = Flag.NOT_GALAXY | Flag.NO_CANDIDATE  # these only say that a stage found nothing
ABOUT_A_FIND = (
    Flag.UNREFINED | Flag.ONE_LINE | Flag.SKY_LINE | Flag.EDGE
    | Flag.GALAXY_LINE | Flag.NEIGHBOUR | Flag.RECURRING
)  # fmt: skip


@dataclass(frozen=True)
class Classes:
    """An array of each, with a value per spectrum."""

    code: np.ndarray  # a place in NAMES
    probability: np.ndarray  # that class and redshift are right; NaN if UNKNOWN
    z: np.ndarray
    z_error: np.ndarray
    flags: np.ndarray  # those that bear on the spectrum or on its answer
    # Where a quasar and a galaxy in front of it are both seen, their redshifts; otherwise NaN.
    z_front: np.ndarray
    z_behind: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> Classes:
        return Classes(*(getattr(self, field.name)[rows] for field in fields(self)))


def classify(tables: Mapping[View, np.ndarray]) -> Classes:
    """Weigh the stages' claims against each other.

    Each claim's probability was judged against everything else, and at most one can be right. So a
    claim's final probability is its odds, over 1 plus the sum of all the odds.
    """
    count = len(next(iter(tables.values())))
    code, speaker = np.zeros(count, np.int8), np.full(count, -1, np.int8)
    best, z, z_error = np.full(count, LEAST, np.float32), *np.full((2, count), np.nan)
    odds: dict[int, np.ndarray] = {}
    standing = {QSO: np.full(count, np.nan), GALAXY: np.full(count, np.nan)}
    for number, (view, table) in enumerate(tables.items()):
        for claim in view.claims(table):
            own, chance = NAMES.index(claim.name), _chance(claim)
            # Two stages that claim one class are no rivals.
            odds[own] = np.maximum(odds.get(own, 0), chance / (1 - chance))
            wins = chance > best
            for target, values in (
                *((best, chance), (z, claim.z), (z_error, claim.z_error)),
                *((code, own), (speaker, number)),
            ):
                np.copyto(target, values, "unsafe", wins)
            if own in standing:
                np.copyto(standing[own], claim.z, where=chance > LEAST)
    probability = np.where(code == UNKNOWN, np.nan, best / (1 - best) / (1 + sum(odds.values())))
    flags = np.zeros(count, np.int32)
    for number, (view, table) in enumerate(tables.items()):
        heard = (speaker == number) | table[view.decision.column]
        flags |= table["FLAGS"] & ~np.where(heard, int(ROUTINE), int(ROUTINE | ABOUT_A_FIND))
    both = standing[QSO] > standing[GALAXY] + LENS_GAP
    pair = (np.where(both, standing[it], np.nan) for it in (GALAXY, QSO))
    return Classes(code, probability, z, z_error, flags, *pair)


def same_redshift(code: np.ndarray, z: np.ndarray, other_z: np.ndarray) -> np.ndarray:
    """Whether redshifts agree as closely as that class's should. Those of stars always do."""
    limits = np.array([SAME_VELOCITY.get(own, np.inf) for own in range(len(NAMES))])
    return ~(np.abs(velocity_offset(z, other_z)) > limits[code])


def codes_of(kinds: np.ndarray) -> np.ndarray:
    """The classes of a truth table's kinds."""
    return np.select([kinds == it for it in OF_KIND], list(OF_KIND.values())).astype(np.int8)


def _chance(claim: Claim) -> np.ndarray:
    return np.fmax(claim.probability, np.float32(0)).clip(max=np.float32(SUREST))
