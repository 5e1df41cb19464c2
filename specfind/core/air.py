"""Wavelengths in air and in vacuum."""

import numpy as np


def air_to_vacuum(air: np.ndarray) -> np.ndarray:
    """Wavelengths in Angstrom, from air to vacuum."""
    vacuum = air
    for _ in range(3):
        vacuum = air * refractive_index(vacuum)
    return vacuum


def refractive_index(vacuum: np.ndarray) -> np.ndarray:
    """That of air at these vacuum wavelengths in Angstrom (Ciddor 1996)."""
    s = (1e4 / np.maximum(vacuum, 2000)) ** 2  # the formula has poles further down
    return 1 + 0.05792105 / (238.0185 - s) + 0.00167917 / (57.362 - s)
