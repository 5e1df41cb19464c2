"""The bits of the FLAGS column. Stored results depend on these values: never renumber them."""

import operator
from enum import IntFlag
from typing import Any


class Flag(IntFlag):
    """The bits of the FLAGS column; docs/output.md says what each means."""

    SKY = 1 << 0
    UNPLUGGED = 1 << 1
    BAD_FIBER = 1 << 2
    NO_DATA = 1 << 3
    TOO_SHORT = 1 << 4
    BAD_PIXELS = 1 << 5
    NO_CANDIDATE = 1 << 6
    UNREFINED = 1 << 7
    ONE_LINE = 1 << 8
    SKY_LINE = 1 << 9
    EDGE = 1 << 10
    NO_CATALOGUE = 1 << 11
    NOT_GALAXY = 1 << 12
    GALAXY_LINE = 1 << 13
    NOT_SELECTED = 1 << 14
    STAGE_FAILED = 1 << 15
    WILD_PIXELS = 1 << 16
    MISSING_ARM = 1 << 17
    NEIGHBOUR = 1 << 18
    RECURRING = 1 << 19
    NOISE_ESTIMATED = 1 << 20

    @classmethod
    def _missing_(cls, value: Any) -> Any:
        """So that a cell of FLAGS, which is a NumPy integer, can be decoded."""
        return super()._missing_(operator.index(value))


NOT_SEARCHED = Flag.SKY | Flag.UNPLUGGED | Flag.NO_DATA | Flag.TOO_SHORT | Flag.NOT_SELECTED
