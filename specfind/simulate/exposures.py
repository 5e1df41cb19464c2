"""Noise-free mock spectra, as the arms of a spectrograph would record them."""

from typing import NamedTuple

import numpy as np

from specfind.core.spectra import Spectra
from specfind.core.tables import names_of, side_by_side

EXPOSURES = 2


class Arm(NamedTuple):
    wave: np.ndarray
    flux: np.ndarray  # (rows, pixels)
    ivar: np.ndarray


def regridded(spectra: Spectra, wave: np.ndarray) -> Arm:
    """Each new pixel takes the flux of the old one that it lies in, and its share of the ivar."""
    nearest = np.searchsorted((spectra.wave[1:] + spectra.wave[:-1]) / 2, wave)
    share = np.gradient(wave) / np.gradient(spectra.wave)[nearest]
    share[(wave < spectra.wave[0]) | (wave > spectra.wave[-1])] = 0
    ivar = spectra.ivar.take(nearest, axis=1) * share.astype(np.float32)
    return Arm(wave, spectra.flux.take(nearest, axis=1), ivar)


def exposed(arm: Arm, share: float, rng: np.random.Generator) -> Arm:
    """A noise-free arm, observed for this share of the whole time."""
    ivar = arm.ivar * np.float32(share)
    noise = rng.standard_normal(ivar.shape, np.float32) / np.sqrt(np.where(ivar > 0, ivar, np.inf))
    return Arm(arm.wave, arm.flux + noise, ivar)


def observed(
    spectra: Spectra, grids: dict[str, np.ndarray], rng: np.random.Generator
) -> tuple[list[dict[str, Arm]], dict[str, Arm]]:
    """Each exposure's arms on these grids, and those of their sum."""
    clean = {name: regridded(spectra, wave) for name, wave in grids.items()}
    singles = [
        {name: exposed(arm, 1 / EXPOSURES, rng) for name, arm in clean.items()}
        for _ in range(EXPOSURES)
    ]
    return singles, {
        name: arm._replace(flux=np.mean([single[name].flux for single in singles], axis=0))
        for name, arm in clean.items()
    }


def with_identifiers(truth: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """A mock's truth, with another survey's identifiers in place of its own."""
    return side_by_side(ids, truth[list(names_of(truth)[names_of(truth).index("RA") :])])
