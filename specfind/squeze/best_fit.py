"""A quasar's model, in flux."""

from functools import cache

import numpy as np

from specfind.core.spectra import Spectra
from specfind.matching.flux_models import fitted_flux
from specfind.squeze.model_file import load_model, shipped_model
from specfind.squeze.templates import FRAME


def quasar_flux(spectrum: Spectra, z: float) -> np.ndarray:
    """The shipped quasar basis, fitted to one spectrum at that redshift."""
    return fitted_flux(spectrum, FRAME, [_basis()], z)


@cache
def _basis() -> np.ndarray:
    templates = load_model(shipped_model(paper=False)).finder.templates
    assert templates is not None
    return templates.quasar
