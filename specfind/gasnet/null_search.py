"""Spectra that can hold no source, in which every find is a false one."""

import numpy as np

from specfind.core.flags import Flag
from specfind.core.spectra import Spectra
from specfind.gasnet.residuals import GalaxyFit
from specfind.gasnet.source_trials import MINOR_LINES, OWN_LINES
from specfind.gasnet.templates import FINE, Templates
from specfind.matching.rebinning import Rebinner

OWN_LINE = 0.3  # of OWN_LINES and MINOR_LINES; above this a pixel belongs to the galaxy's line
MISFIT = 0.03  # of the continuum: how far the templates typically miss a galaxy
OUTLIER = 4.0  # sigmas; so that a source does not enter the mean


def mirrored(spectra: Spectra, z: np.ndarray, templates: Templates) -> Spectra:
    """Reflect each spectrum in its galaxy's model, so that a source's lines become dips.

    Noise, and most of what sky subtraction leaves, is as likely to point either way. What is not
    keeps its sign: the galaxy's own lines, and the misfit that the galaxies of the batch share.
    z: (spectra,), the galaxies' redshifts.
    Returns spectra on pixels of 69 km/s, in the same unit.
    """
    templates.check()
    rebin = Rebinner(spectra.wave, step=FINE.step, guard=True)
    binned = rebin(spectra)
    ivar = binned.ivar.astype(float)  # before the fit adds its error floor
    galaxy, rows = GalaxyFit.of(binned, templates.fine, z), np.arange(len(z))
    columns = np.broadcast_to(np.arange(len(rebin.wave)), ivar.shape)
    weight, continuum = galaxy.flat.weight, galaxy.continuum_at(rows, columns)
    excess = galaxy.flat.weighted_excess / weight.clip(1e-30)
    misfit = excess - galaxy.features_at(rows, columns) / continuum.clip(1e-30)
    rest = galaxy.starts[:, None] + columns
    residual = continuum * (misfit - _shared(misfit, weight, rest))
    own = np.maximum(OWN_LINES, MINOR_LINES)[rest] > OWN_LINE
    unit = np.where(binned.noise > 0, binned.noise, 1)[:, None]
    flux = (binned.flux - 2 * residual * ~own) * unit
    # Wide pixels now fill several narrow ones, whose scatter must not be taken for the noise.
    flags = spectra.flags | Flag.NOISE_ESTIMATED
    return Spectra(
        rebin.wave, flux, ivar / unit**2, spectra.ids, flags, instrument=spectra.instrument
    )


def _shared(misfit: np.ndarray, weight: np.ndarray, rest: np.ndarray) -> np.ndarray:
    """The mean misfit of the other galaxies at each pixel's rest wavelength."""
    weight = weight / (1 + weight * MISFIT**2)
    reach = OUTLIER / np.sqrt(weight.clip(1e-30))
    weighted = weight * misfit.clip(-reach, reach)
    total, weights = (np.bincount(rest.ravel(), it.ravel())[rest] - it for it in (weighted, weight))
    return total / (weights + MISFIT**-2)
