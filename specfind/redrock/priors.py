"""Priors that hold redrock to SQUEzE's redshifts."""

from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version

import numpy as np

from specfind.core.constants import RIGHT_VELOCITY, SPEED_OF_LIGHT
from specfind.core.flags import Flag
from specfind.core.tables import make_table
from specfind.io.fits_writing import write_fits
from specfind.io.outputs import OutputFile

# Half the window is this many times ZERR, because the errors have long tails.
SIGMAS = 10.0
NARROWEST = 1500.0  # km/s; a few steps of redrock's coarse scan
TEMPLATE_RANGE = (0.05, 6.99)  # a window that misses its quasar templates stops redrock altogether
DOUBTFUL = Flag.ONE_LINE | Flag.SKY_LINE | Flag.EDGE
NO_TARGET = np.iinfo(np.int64).min


def binding_function() -> str:
    """A top hat, unless the redrock installed here is 0.21, whose top hat fails on NumPy 2."""
    with suppress(PackageNotFoundError):
        if version("redrock").startswith("0.21."):
            return "gaussian"
    return "tophat"


def binding_finds(result: np.ndarray) -> np.ndarray:
    """The quasars of a SQUEZE table, less those that rest on one doubtful line.

    Such a line may be another line or none, so redrock is better left free.
    """
    return result[result["IS_QSO"] & (result["FLAGS"] & DOUBTFUL == 0)]


def priors_table(targets: np.ndarray, found: np.ndarray, function: str = "tophat") -> np.ndarray:
    """For rows of a SQUEZE table, less those that redrock cannot fit.

    A Gaussian is as narrow as our error, which leaves redrock no other minimum to refine.
    """
    z = found["Z"]
    error = np.nan_to_num(found["ZERR"] / (1 + z) * SPEED_OF_LIGHT, nan=RIGHT_VELOCITY)
    reach = (SIGMAS * error).clip(NARROWEST, RIGHT_VELOCITY) / SPEED_OF_LIGHT * (1 + z)
    width = 2 * reach if function == "tophat" else reach / SIGMAS
    rows = np.flatnonzero((z > TEMPLATE_RANGE[0]) & (z < TEMPLATE_RANGE[1]))
    rows = rows[np.argsort(-found["PROB"][rows], kind="stable")]
    rows = rows[np.unique(targets[rows], return_index=True)[1]]  # a target's most probable row
    functions = np.full(len(rows), function)
    ids = targets[rows].astype(np.int64)
    return make_table(TARGETID=ids, FUNCTION=functions, Z=z[rows], SIGMA=width[rows])


def write_priors(output: OutputFile, priors: np.ndarray) -> None:
    """Redrock cannot read an empty table, so that gets a row for a target that does not exist."""
    table = priors if len(priors) else np.array([(NO_TARGET, "tophat", 1, 1)], priors.dtype)
    write_fits(output, [("PRIORS", table, {})])
