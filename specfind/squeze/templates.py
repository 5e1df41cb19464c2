"""Rest-frame patterns of quasars, galaxies and stars, as excess over the continuum."""

from dataclasses import dataclass

import numpy as np

from specfind._ext.templates import BASIS_SIZE
from specfind.errors import ModelError
from specfind.resample import EMPTY_BINS, OPTICAL_BINS, lag_of

MAX_REDSHIFT = 6.5
MAX_LAG = int(lag_of(MAX_REDSHIFT))
# Wide enough for any optical spectrum at any lag from -1 to MAX_LAG + 1.
FIRST_REST_BIN = OPTICAL_BINS[0] - MAX_LAG - 1
REST_BINS = OPTICAL_BINS[1] + EMPTY_BINS + 1 - FIRST_REST_BIN
# A basis's first row is the mean pattern over this, so its amount is this, give or take 1.
MEAN_AMOUNT = 2.5


@dataclass(frozen=True)
class Templates:
    """Each basis is (BASIS_SIZE, REST_BINS): the mean, then the main ways to differ from it."""

    screen: np.ndarray  # (REST_BINS,), a blurred mean quasar for the first pass
    composite: np.ndarray  # (REST_BINS,), the mean of the real quasars, which sets redshifts
    quasar: np.ndarray
    galaxy: np.ndarray
    star: np.ndarray
    error_terms: np.ndarray  # (2,), see refinement.velocity_error

    def __post_init__(self) -> None:
        shapes = {"screen": (REST_BINS,), "composite": (REST_BINS,), "error_terms": (2,)}
        for name, values in vars(self).items():
            shape = shapes.get(name, (BASIS_SIZE, REST_BINS))
            sound = values.shape == shape and values.dtype == np.float32
            if not (sound and values.flags.c_contiguous and (np.abs(values) < 1e3).all()):
                raise ModelError(f"its {name} template is damaged")
