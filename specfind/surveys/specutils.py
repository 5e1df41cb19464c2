"""Spectra from the objects of specutils, which is not imported."""

from typing import Any

import numpy as np

from specfind.core.errors import InputError
from specfind.core.spectra import Spectra


def from_specutils(spectrum: Any) -> Spectra:
    from astropy import units
    from astropy.nddata import InverseVariance

    if spectrum.uncertainty is None:
        raise InputError("the spectrum has no uncertainty, so its lines cannot be weighed")
    wave = spectrum.spectral_axis.to(units.AA, units.spectral())
    with np.errstate(divide="ignore"):
        weight = spectrum.uncertainty.represent_as(InverseVariance)
    flux, ivar = spectrum.flux.value, weight.quantity.to_value(spectrum.flux.unit**-2)
    if spectrum.flux.unit.is_equivalent(units.Jy):  # per frequency; only the shape matters
        per_wavelength = (5000 / wave.value) ** 2
        flux, ivar = flux * per_wavelength, ivar / per_wavelength**2
    masked = np.isinf(ivar) | (False if spectrum.mask is None else spectrum.mask != 0)
    order = np.argsort(wave.value)
    return Spectra(wave.value[order], flux[..., order], np.where(masked, 0, ivar)[..., order])
