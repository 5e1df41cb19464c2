"""The night sky's emission lines and absorption bands, in vacuum Angstrom."""

from functools import cache

import numpy as np

from specfind.core.lines import BRIGHT_SKY_LINES, MERCURY_LINES

# The ground state of OH, for the vibrational levels 0 to 9, in 1/cm. The lines that follow from
# these lie within 1 A of those in DESI's sky spectrum.
OH_LEVELS = np.array(
    [0, 3569.64, 6973.68, 10214.05, 13291.82, 16207.11, 18958.8, 21544.27, 23958.98, 26196.54]
)
OH_ROTATION = np.array(
    [18.535, 17.824, 17.123, 16.428, 15.733, 15.033, 14.321, 13.585, 12.812, 11.985]
)
OH_SPIN_ORBIT, OH_STRETCHING = -139.8, 1.87e-3
OH_TEMPERATURE = 140.0  # kT of 200 K, in 1/cm
# The Meinel bands: upper level, lower level, and a rough strength on the scale of ATOMIC_LINES.
OH_BANDS = (
    (8, 2, 2), (9, 3, 4), (6, 1, 3), (7, 2, 5), (8, 3, 11), (4, 0, 6), (9, 4, 13), (5, 1, 20),
    (6, 2, 34), (7, 3, 50), (8, 4, 60), (3, 0, 70), (9, 5, 60), (4, 1, 150),
)  # fmt: skip
ATOMIC_LINES = {
    **dict(zip(BRIGHT_SKY_LINES, (600, 60, 40, 300, 100), strict=True)),
    **dict.fromkeys(MERCURY_LINES, 25),
    **{4047.7: 10, 5200.5: 15},  # mercury, [N I]
    **dict.fromkeys((8628.0, 8634.0, 8654.0, 8660.0, 8666.0, 8672.0), 20),  # a band of O2
}
# Centre, sigma, and the optical depth of each at the zenith and a resolution near 2,000.
OXYGEN_BANDS = ((6283, 7, 0.05), (6873, 4, 0.3), (6893, 13, 0.18), (7606, 7, 1.3), (7637, 16, 0.65))
WATER_BANDS = (
    (7190, 18, 0.13), (7260, 35, 0.09), (8165, 22, 0.17), (8230, 6, 0.2), (8290, 45, 0.09),
    (8990, 28, 0.2), (9120, 50, 0.15), (9345, 32, 0.8), (9490, 85, 0.6),
)  # fmt: skip


@cache
def sky_lines() -> tuple[np.ndarray, np.ndarray]:
    """The wavelengths of the airglow's lines, in order, and their typical strengths."""
    upper, lower, band_strength = np.array(OH_BANDS).T[:, :, None, None, None]
    spin = np.array([-0.5, 0.5])[:, None, None]
    omega = 1 - spin
    start, change = omega + np.arange(7)[:, None], np.array([-1, 0, 1])
    end = np.maximum(start + change, omega)
    larger = np.maximum(start, start + change)
    # Hoenl-London factors, which are 0 for a level that does not exist.
    branch = np.where(
        change == 0,
        (2 * start + 1) * omega**2 / (start * (start + 1)),
        (larger**2 - omega**2) / larger,
    )
    energy = _oh_energy(upper, start, spin)
    warmth = np.exp((energy.min(axis=(1, 2), keepdims=True) - energy) / OH_TEMPERATURE)
    waves = np.append(1e8 / (energy - _oh_energy(lower, end, spin)), list(ATOMIC_LINES))
    strengths = np.append(band_strength * branch * warmth, list(ATOMIC_LINES.values()))
    order = np.argsort(waves)
    order = order[strengths[order] > 1]
    return waves[order], strengths[order]


def _oh_energy(level: np.ndarray, j: np.ndarray, spin: np.ndarray) -> np.ndarray:
    """Hill and Van Vleck's formula for a doublet Pi state, in 1/cm."""
    rotation, square, n = OH_ROTATION[level], (j + 0.5) ** 2, j + spin
    coupling = OH_SPIN_ORBIT / rotation
    split = spin * np.sqrt(4 * square + coupling * (coupling - 4))
    return OH_LEVELS[level] + rotation * (square - 1 + split) - OH_STRETCHING * (n * (n + 1)) ** 2


def band_depth(wave: np.ndarray, bands: tuple[tuple[float, float, float], ...]) -> np.ndarray:
    """The optical depth of OXYGEN_BANDS or WATER_BANDS at these wavelengths."""
    depth = np.zeros(len(wave))
    for centre, sigma, peak in bands:
        near = slice(*np.searchsorted(wave, (centre - 4 * sigma, centre + 4 * sigma)))
        depth[near] += peak * np.exp(-0.5 * ((wave[near] - centre) / sigma) ** 2)
    return depth
