"""Which spectra a stage can search."""

import numpy as np

from specfind.core.flags import NOT_SEARCHED, Flag
from specfind.matching.rebinning import Binned


def triage(flags: np.ndarray, binned: Binned, fewest: int) -> tuple[np.ndarray, np.ndarray]:
    """Like `triage_counts`; it also empties the range of each spectrum that is not searched."""
    flags = flags | Flag.WILD_PIXELS * (binned.wild_pixels > 0)
    flags, searched = triage_counts(flags, binned.used_bins, fewest, binned.corrupt_pixels)
    binned.last[~searched] = binned.first[~searched] - 1
    return flags, searched


def triage_counts(
    flags: np.ndarray, usable: np.ndarray, fewest: int, corrupt: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each spectrum's flags, given its counts of pixels, and whether to search it."""
    flags = (
        flags
        | Flag.NO_DATA * (usable == 0)
        | Flag.TOO_SHORT * ((usable > 0) & (usable < fewest))
        | Flag.BAD_PIXELS * (corrupt > 0)
    ).astype(np.int32)
    return flags, flags & NOT_SEARCHED == 0
