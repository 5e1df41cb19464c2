"""The rest-frame patterns that the lens finder compares spectra with."""

from dataclasses import dataclass

import numpy as np

from specfind.core.constants import SDSS_STEP
from specfind.core.lines import O_II_DOUBLET
from specfind.matching.frame import RestFrame
from specfind.matching.rebinning import BIN_STEP, bin_position

MAX_LENS_REDSHIFT = 1.05
COARSE = RestFrame(BIN_STEP, MAX_LENS_REDSHIFT, error_floor=0.03)
FINE = RestFrame(SDSS_STEP, MAX_LENS_REDSHIFT, error_floor=0.015)
# A galaxy's own emission lines, with their typical strengths.
GALAXY_LINES = {
    **dict.fromkeys(O_II_DOUBLET, 0.35),
    **{3869.9: 0.05, 4102.9: 0.05, 4341.68: 0.1, 4862.68: 0.3, 4960.3: 0.15, 5008.24: 0.5},
    **{6302.0: 0.03, 6549.9: 0.1, 6564.61: 1.0, 6585.3: 0.35, 6718.3: 0.2, 6732.7: 0.15},
}


@dataclass(frozen=True)
class Templates:
    """Bases: the mean pattern, then the main ways to differ from it."""

    absorption: np.ndarray  # galaxies with their emission clipped off
    galaxy: np.ndarray
    star: np.ndarray
    fine: np.ndarray  # galaxies again, pixel by pixel

    def __post_init__(self) -> None:
        for name, values in vars(self).items():
            (FINE if name == "fine" else COARSE).check(name, values)


def line_comb(frame: RestFrame, heights: dict[float, float], sigma: float) -> np.ndarray:
    """Gaussians on the frame's grid; `sigma` is in its bins."""
    comb, reach = np.zeros(frame.size, np.float32), np.arange(-int(5 * sigma), int(5 * sigma) + 1)
    for wave, height in heights.items():
        centre = bin_position(wave, frame.step) - 0.5 - frame.origin
        columns = round(float(centre)) + reach
        comb[columns] += height * np.exp(-0.5 * ((columns - centre) / sigma) ** 2)
    return comb
