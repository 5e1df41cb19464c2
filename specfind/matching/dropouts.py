"""Stretches of a spectrum from which the light is missing, though nothing masks them."""

import numpy as np

from specfind._ext.continuum import mask_dropouts
from specfind.matching.rebinning import Binned


def set_aside_dropouts(binned: Binned) -> None:
    """Mask the dropouts of spectra on bins of 276 km/s, in place, and count them as wild."""
    masked = np.empty(len(binned.flux), np.int32)
    mask_dropouts(binned.flux, binned.ivar, binned.first, binned.last, masked)
    binned.used_bins[:] -= masked
    binned.wild_pixels[:] += masked
