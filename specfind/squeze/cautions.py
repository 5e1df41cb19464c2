"""Flags for a find that would not stand without its strongest line."""

import numpy as np

from specfind.core.flags import Flag
from specfind.core.lines import BRIGHT_SKY_LINES
from specfind.core.spectra import Bands
from specfind.matching.rebinning import BIN_VELOCITY, bin_of
from specfind.squeze.features import BANDS

LINE_SEEN = 3.0  # signal-to-noise
SKY_LINE_REACH = 1000.0  # km/s
EDGE_REACH = 3000.0  # km/s
EDGE_SHARE = 0.25  # of the bins within that reach, without data
JOIN_REACH = 1500.0  # km/s; a step at a join leaves a false peak about this far beside it
BAND_LINE_BINS = bin_of([line for _, _, line in BANDS])


def cautions(
    band_sn: np.ndarray, lags: np.ndarray, has_data: np.ndarray, origin: int, joins: Bands
) -> np.ndarray:
    """The ONE_LINE, SKY_LINE and EDGE bits of each find.

    band_sn: (finds, BANDS), each line's signal-to-noise; NaN where it is out of sight.
    lags: (finds,), their redshifts in bins.
    has_data: (finds, bins), from the bin `origin`; the last column is false.
    joins: where the spectrograph's arms meet, in Angstrom.
    """
    band_sn = np.nan_to_num(band_sn, nan=-np.inf)
    lines_seen = (band_sn >= LINE_SEEN).sum(axis=1)
    main_bin = BAND_LINE_BINS[band_sn.argmax(axis=1)] + lags
    sky_distance = np.abs(main_bin[:, None] - bin_of(BRIGHT_SKY_LINES)).min(axis=1)
    on_sky = sky_distance * BIN_VELOCITY <= SKY_LINE_REACH
    reach = int(EDGE_REACH / BIN_VELOCITY)
    around = main_bin[:, None] - origin + np.arange(-reach, reach + 1)
    present = np.take_along_axis(has_data, around.clip(-1, has_data.shape[1] - 1), axis=1)
    at_edge = 1 - present.mean(axis=1) > EDGE_SHARE
    margin = JOIN_REACH / BIN_VELOCITY
    for low, high in map(bin_of, joins):
        at_edge |= (main_bin >= low - margin) & (main_bin <= high + margin)
    return Flag.ONE_LINE * (lines_seen < 2) | (lines_seen < 3) * (
        Flag.SKY_LINE * on_sky | Flag.EDGE * at_edge
    )
