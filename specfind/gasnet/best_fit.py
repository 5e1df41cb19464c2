"""A galaxy's model and a star's, in flux."""

from functools import cache

import numpy as np

from specfind.core.spectra import Spectra
from specfind.gasnet.model import SHIPPED_MODEL, load_model
from specfind.gasnet.stars import SHIPPED_STARS, load_star_model
from specfind.gasnet.templates import COARSE, FINE
from specfind.matching.flux_models import fitted_flux


def galaxy_flux(spectrum: Spectra, z: float) -> np.ndarray:
    """The shipped basis that the lens search subtracts, fitted to one spectrum at that redshift."""
    return fitted_flux(spectrum, FINE, [_galaxy_basis()], z)


def star_flux(spectrum: Spectra, z: float) -> np.ndarray:
    """The family of stars that fits one spectrum best."""
    return fitted_flux(spectrum, COARSE, _star_bases(), z)


@cache
def _galaxy_basis() -> np.ndarray:
    return load_model(SHIPPED_MODEL).templates.fine


@cache
def _star_bases() -> list[np.ndarray]:
    return list(load_star_model(SHIPPED_STARS)[0].bases)
