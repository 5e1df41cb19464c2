"""What each of a quasar's broad lines says by itself: how strong it is, and where."""

import numpy as np

from specfind.core.constants import SPEED_OF_LIGHT
from specfind.core.spectra import Spectra

# All in km/s.
BIN = 200.0
WINDOW = 9000.0  # to each side of a line; its continuum is fitted there too
WIDTH = 1500.0  # the sigma of a typical broad line
SHIFTS = np.arange(-3000.0, 3001.0, 100.0)  # as far as broad lines are seen from the systemic
SEEN = 2.0  # S/N; a weaker line has no redshift


def line_evidence(
    spectra: Spectra, z: np.ndarray, rest: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Fit a Gaussian on a straight continuum near each line, at each of SHIFTS.

    z: each spectrum's redshift, (n,). rest: the lines' wavelengths in Angstrom, (lines,).
    Returns the best fit's S/N and its redshift, each (n, lines); NaN for a line out of range.
    """
    edges = np.arange(-WINDOW, WINDOW + BIN / 2, BIN)
    centres = np.log(np.outer(1 + z, rest))
    cuts = np.log(spectra.wave).searchsorted(centres[..., None] + edges / SPEED_OF_LIGHT)
    usable = np.isfinite(spectra.flux) & np.isfinite(spectra.ivar) & (spectra.ivar > 0)
    weights = np.where(usable, spectra.ivar, 0)
    weighted, weights = (
        _binned(it, cuts) for it in (weights * np.where(usable, spectra.flux, 0), weights)
    )

    velocity = (edges[1:] + edges[:-1]) / 2
    slope = np.stack([np.ones(len(velocity)), velocity / WINDOW], axis=1)  # (bins, 2)
    profiles = np.exp(-0.5 * ((velocity[:, None] - SHIFTS) / WIDTH) ** 2)  # (bins, shifts)
    inverse = np.linalg.pinv(np.einsum("nlb,bi,bj->nlij", weights, slope, slope, optimize=True))
    overlap = np.stack([(weights * term) @ profiles for term in slope.T], axis=2)
    # What is left of the data's match with a profile, and of its norm, after the continuum.
    signal = weighted @ profiles - ((weighted @ slope)[:, :, None] @ inverse @ overlap)[:, :, 0]
    norm = weights @ profiles**2 - (overlap * (inverse @ overlap)).sum(axis=2)
    covered = (weights > 0) @ profiles > 0.6 * profiles.sum(axis=0)
    with np.errstate(all="ignore"):
        strengths = np.where(covered & (norm > 0), signal / np.sqrt(norm), -np.inf)
    best, strength = strengths.argmax(axis=2), strengths.max(axis=2)
    own_z = (1 + z[:, None]) * np.exp(SHIFTS[best] / SPEED_OF_LIGHT) - 1
    return np.where(np.isfinite(strength), strength, np.nan), np.where(
        strength > SEEN, own_z, np.nan
    )


def _binned(values: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """Each row's sums between its cuts, (n, lines, bins)."""
    sums = np.zeros((len(values), values.shape[1] + 1))
    np.cumsum(values, axis=1, dtype=np.float64, out=sums[:, 1:])
    return np.diff(sums[np.arange(len(values))[:, None, None], cuts])
