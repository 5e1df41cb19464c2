"""Which spectra a stage can search."""

import numpy as np

from specfind.core.flags import NOT_SEARCHED, Flag
from specfind.matching.rebinning import Binned


def triage(flags: np.ndarray, binned: Binned, fewest: int) -> tuple[np.ndarray, np.ndarray]:
    """Flag each spectrum, and say whether it has the `fewest` bins that a search needs.

    The range in `binned` of each one that is not searched is emptied, so that kernels skip it.
    """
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
