"""Rest-frame patterns of quasars, galaxies and stars, as excess over the continuum."""

from dataclasses import dataclass

import numpy as np

from specfind.core.errors import ModelError
from specfind.matching.frame import RestFrame
from specfind.matching.rebinning import BIN_STEP

FRAME = RestFrame(BIN_STEP, max_redshift=6.5, error_floor=0.04)


@dataclass(frozen=True)
class Templates:
    """A basis holds the mean pattern, then the main ways to differ from it."""

    screen: np.ndarray  # a blurred mean quasar, for the first pass
    composite: np.ndarray  # the mean of the real quasars, which sets redshifts
    quasar: np.ndarray
    galaxy: np.ndarray
    star: np.ndarray
    error_terms: np.ndarray  # see refinement.velocity_error

    def __post_init__(self) -> None:
        for name in ("screen", "composite", "quasar", "galaxy", "star"):
            FRAME.check(name, getattr(self, name), is_basis=name not in ("screen", "composite"))
        if self.error_terms.shape != (2,) or not np.isfinite(self.error_terms).all():
            raise ModelError("its redshift errors are damaged")
