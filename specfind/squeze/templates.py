"""Rest-frame patterns of quasars, galaxies and stars, as excess over the continuum."""

from dataclasses import dataclass, field

import numpy as np

from specfind.core.errors import ModelError
from specfind.matching.frame import RestFrame
from specfind.matching.rebinning import BIN_STEP

ERROR_FLOOR = 0.04  # of the continuum, in each bin
# By the version of the search. At z = 7.2 Lyman alpha lies at 9,970 A.
FRAMES = {1: RestFrame(BIN_STEP, 6.5, ERROR_FLOOR), 2: RestFrame(BIN_STEP, 7.2, ERROR_FLOOR)}
FRAME = FRAMES[max(FRAMES)]
ERROR_TERMS = {1: 2, 2: 5}  # how many each version has


@dataclass(frozen=True)
class Templates:
    """What a search matches spectra with. A basis is the mean pattern, then ways to differ."""

    screen: np.ndarray  # a blurred mean quasar, for the first pass
    composite: np.ndarray  # the mean of the real quasars, which sets redshifts
    quasar: np.ndarray
    galaxy: np.ndarray
    star: np.ndarray
    error_terms: np.ndarray  # see refinement.Refiner.match
    # A basis of BAL quasars. Version 1 has none.
    absorbed: np.ndarray = field(default_factory=lambda: np.empty(0, np.float32))

    def check(self, version: int) -> None:
        """Raise a ModelError unless they suit that version of the search; make them read-only."""
        for name in ("screen", "composite", "quasar", "galaxy", "star", "absorbed"):
            if name != "absorbed" or version > 1:
                is_basis = name not in ("screen", "composite")
                FRAMES[version].check(name, getattr(self, name), is_basis)
        terms = self.error_terms
        if terms.shape != (ERROR_TERMS[version],) or not np.isfinite(terms).all():
            raise ModelError("its redshift errors are damaged")
