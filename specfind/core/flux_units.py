"""Fluxes per unit of frequency, which the searches need per unit of wavelength."""

import re

import numpy as np

PIVOT = 5000.0  # Angstrom; only a spectrum's shape matters, so it keeps its values here


def is_per_frequency(unit: object) -> bool:
    """Whether a unit or a column's name is that of a flux per frequency, such as one in Jy."""
    return bool(re.search(r"(?i)jy|hz|\bf_?nu\b", str(unit)))


def per_wavelength(
    wave: np.ndarray, flux: np.ndarray, ivar: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A flux per frequency and its ivar, (..., pixels), as a flux per wavelength."""
    scale = (PIVOT / wave) ** 2
    return flux * scale, ivar / scale**2
