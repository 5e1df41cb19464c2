"""The rest-frame patterns that the lens finder compares spectra with."""

from dataclasses import dataclass

import numpy as np

from specfind.core import lines
from specfind.core.constants import SDSS_STEP
from specfind.matching.frame import RestFrame
from specfind.matching.rebinning import BIN_STEP, bin_position

MAX_REDSHIFT = 1.7  # [O II] is then at 10,070 A
COARSE = RestFrame(BIN_STEP, MAX_REDSHIFT, error_floor=0.03)
FINE = RestFrame(SDSS_STEP, MAX_REDSHIFT, error_floor=0.015)
# A galaxy's own emission lines, with their typical strengths.
GALAXY_LINES = {
    **dict.fromkeys(lines.O_II_DOUBLET, 0.35),
    **{lines.NE_III: 0.05, lines.H_DELTA: 0.05, lines.H_GAMMA: 0.1, lines.H_BETA: 0.3},
    **{lines.O_III_WEAK: 0.15, lines.O_III: 0.5, lines.O_I: 0.03},
    **{lines.N_II_WEAK: 0.1, lines.H_ALPHA: 1.0, lines.N_II: 0.35},
    **dict(zip(lines.S_II_DOUBLET, (0.2, 0.15), strict=True)),
}


@dataclass(frozen=True)
class Templates:
    """Read-only bases of shape (6, columns): the mean pattern, then ways to differ from it."""

    absorption: np.ndarray  # galaxies with their emission clipped off
    galaxy: np.ndarray
    emitter: np.ndarray  # galaxies with strong lines
    star: np.ndarray
    fine: np.ndarray  # galaxies again, pixel by pixel

    def __post_init__(self) -> None:
        self.check()

    def check(self) -> None:
        """Raise a ModelError unless the kernels can safely read every basis."""
        for name, values in vars(self).items():
            frame_of(name).check(name, values)


def frame_of(basis: str) -> RestFrame:
    """The grid of the field of `Templates` with that name."""
    return FINE if basis == "fine" else COARSE


def line_comb(frame: RestFrame, heights: dict[float, float], sigma: float) -> np.ndarray:
    """Gaussians on the frame's grid, from heights by wavelength; `sigma` is in its bins."""
    comb, reach = np.zeros(frame.size, np.float32), np.arange(-int(5 * sigma), int(5 * sigma) + 1)
    for wave, height in heights.items():
        centre = bin_position(wave, frame.step) - 0.5 - frame.origin
        columns = round(float(centre)) + reach
        comb[columns] += height * np.exp(-0.5 * ((columns - centre) / sigma) ** 2)
    return comb
