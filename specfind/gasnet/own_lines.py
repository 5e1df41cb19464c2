"""A galaxy's redshift from its own bright emission lines.

The galaxy's basis can shift its narrow lines by itself, so that its fit is about as good half a
bin away. Such lines are better fitted directly, on the fine pixels.
"""

import numpy as np

from specfind.core.constants import SPEED_OF_LIGHT
from specfind.core.statistics import velocity_offset
from specfind.gasnet.columns import BRIGHT_LINES
from specfind.gasnet.line_fits import fit_lines
from specfind.gasnet.source_trials import LINE_WAVES, SourceTrials

REACH = 300.0  # km/s, between a bright line and where the basis's redshift puts it
LARGEST_ERROR = 20.0  # km/s; a fit that is less sure adds nothing to the basis's
ERROR_FLOOR = 15.0  # km/s, for lines that are no Gaussians


def refine_by_own_lines(result: np.ndarray, trials: SourceTrials) -> None:
    """Improve Z_LENS and ZERR_LENS in place, for the GASNET rows of which `trials` were made."""
    expected = (1 + result["Z_LENS"][:, None, None]) * LINE_WAVES
    ratios = (result["BRIGHT_WAVE"][..., None] / expected).reshape(
        -1, BRIGHT_LINES * len(LINE_WAVES)
    )
    is_near = SPEED_OF_LIGHT * np.abs(ratios - 1) < REACH
    is_ours = result["ZERR_LENS"] > 0  # a given redshift stays
    if not len(rows := np.flatnonzero(is_near.any(axis=1) & is_ours)):
        return
    start = result["Z_LENS"][rows]
    brightest = (1 + start) * ratios[rows, is_near[rows].argmax(axis=1)] - 1
    z, error = fit_lines(trials.galaxy, rows, brightest, trials.noise[rows].clip(1), own=True)[:2]
    unit = (1 + start) / SPEED_OF_LIGHT
    sure = (error < LARGEST_ERROR * unit) & (np.abs(velocity_offset(z, start)) < REACH)
    result["Z_LENS"][rows[sure]] = z[sure]
    result["ZERR_LENS"][rows[sure]] = np.hypot(error, ERROR_FLOOR * unit)[sure]
