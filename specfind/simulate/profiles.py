"""Lines, forests and troughs on a grid uniform in the logarithm of the wavelength."""

import numpy as np
from numba import njit

from specfind.core.constants import SPEED_OF_LIGHT

LYMAN_SERIES = ((1215.67, 1.0), (1025.72, 0.33), (972.54, 0.17), (949.74, 0.11))  # effective depth
LYMAN_LIMIT = 911.75
FOREST_CORRELATION = 110.0  # km/s
FOREST_CONTRAST = 1.5  # of the logarithm of the optical depth
# Wavelength, the depth against C IV's, and whether only low-ionisation BALs have it.
TROUGH_LINES = (
    (1549.06, 1.0, False),
    (1396.76, 0.45, False),
    (1240.14, 0.9, False),
    (1215.67, 0.35, False),
    (1033.82, 0.8, False),
    (1859.0, 0.25, True),
    (2798.75, 0.35, True),
)


@njit(cache=True, nogil=True)
def gaussians(
    log_wave: np.ndarray,
    centres: np.ndarray,
    sigmas: np.ndarray,
    heights: np.ndarray,
    blur: float = 0.6,
) -> np.ndarray:
    """A sum of lines. The grid is in natural logarithms, centres in Angstrom, sigmas in km/s."""
    total = np.zeros(len(log_wave))
    step = log_wave[1] - log_wave[0]
    for line in range(len(centres)):
        centre = (np.log(centres[line]) - log_wave[0]) / step
        sigma = sigmas[line] / SPEED_OF_LIGHT / step
        seen = np.hypot(sigma, blur)  # in pixels; a line narrower than that keeps its flux
        height = heights[line] * sigma / seen
        for i in range(max(int(centre - 5 * seen), 0), min(int(centre + 5 * seen) + 2, len(total))):
            total[i] += height * np.exp(-0.5 * ((i - centre) / seen) ** 2)
    return total


@njit(cache=True, nogil=True)
def mean_forest_depth(z: float) -> float:
    """The effective optical depth of Lyman alpha."""
    return 0.0018 * (1 + z) ** 3.92


@njit(cache=True, nogil=True)
def forest(log_wave: np.ndarray, z: float, z_before: float, rng: np.random.Generator) -> np.ndarray:
    """Transmission of the hydrogen before a quasar at `z`.

    For a spectrum that already has the forest of `z_before`, only the extra; -1 for none.
    """
    transmission = np.ones(len(log_wave))
    step = (log_wave[1] - log_wave[0]) * SPEED_OF_LIGHT
    cells = max(1, int(step / 60))
    memory = np.exp(-step / cells / FOREST_CORRELATION)
    already = ((1 + z_before) / (1 + z)) ** 3.92
    limit = LYMAN_LIMIT * (1 + z) * (1 - rng.exponential(0.25 / (1 + z)))
    field = rng.standard_normal()
    for i in range(len(log_wave)):
        wave = np.exp(log_wave[i])
        if wave > LYMAN_SERIES[0][0] * (1 + z):
            break
        depth = 0.0
        for line, strength in LYMAN_SERIES:
            if wave < line * (1 + z):
                depth += strength * mean_forest_depth(wave / line - 1) * max(1 - already, 0)
        # The median depth that gives about this mean transmission.
        median = 0.42 * depth * (1 + 1.3 * depth) * (1 + 0.08 * depth * depth)
        passed = 0.0
        for _ in range(cells):
            field = memory * field + np.sqrt(1 - memory * memory) * rng.standard_normal()
            passed += np.exp(-median * np.exp(FOREST_CONTRAST * field))
        transmission[i] = passed / cells * (np.exp(-3 * (wave / limit) ** 3) if wave < limit else 1)
    return transmission


@njit(cache=True, nogil=True)
def troughs(log_wave: np.ndarray, z: float, rng: np.random.Generator) -> np.ndarray:
    """Transmission of a broad-absorption-line outflow."""
    parts = rng.integers(2, 8)
    nearest = 500 + rng.exponential(3500)
    span = 1500 + rng.exponential(5000)
    speeds = np.minimum(nearest + span * rng.random(parts), 28_000)
    sigmas = (250 + 0.16 * span) * np.exp(0.5 * rng.standard_normal(parts))
    depths = np.exp(rng.uniform(-1.0, 0.8) + 0.5 * rng.standard_normal(parts))
    low_ionisation = rng.random() < 0.15
    depth = np.zeros(len(log_wave))
    for line, strength, only_low in TROUGH_LINES:
        if low_ionisation or not only_low:
            scale = strength if strength == 1 else strength * rng.uniform(0.2, 1.6)
            centres = line * (1 + z) * (1 - speeds / SPEED_OF_LIGHT)
            depth += gaussians(log_wave, centres, sigmas, scale * depths)
    covered = rng.uniform(0.6, 1.0)
    return 1 - covered * (1 - np.exp(-depth))
