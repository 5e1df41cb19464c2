"""A fit of rest-frame patterns, turned back into flux."""

from collections.abc import Sequence

import numpy as np

from specfind.core.spectra import Spectra
from specfind.matching.flattening import flattened
from specfind.matching.frame import RestFrame, fit
from specfind.matching.rebinning import Rebinner, lag_of

CLIPPED_EXCESS = 7.99  # flattening cuts the excess off at 8, so such a bin hides its continuum
BLUESHIFT = 0.003  # the nearest galaxies approach us


def fitted_flux(
    spectrum: Spectra, frame: RestFrame, bases: Sequence[np.ndarray], z: float
) -> np.ndarray:
    """The best of some bases at a redshift, on the spectrum's smooth continuum and on its pixels.

    NaN beyond the spectrum's data, and everywhere if the frame does not reach the redshift.
    """
    rebin, nothing = Rebinner(spectrum.wave, step=frame.step, guard=True), np.nan * spectrum.wave
    if not -BLUESHIFT <= z <= frame.max_redshift:
        return nothing
    binned = rebin(spectrum)
    flat = flattened(binned, frame)
    weight = flat.weight[0].astype(float)
    excess = flat.weighted_excess[0] / weight.clip(1e-30)
    bins = np.flatnonzero((weight > 0) & (np.abs(excess) < CLIPPED_EXCESS))
    if len(bins) < 2:
        return nothing
    # The kernel keeps neither the continuum nor what it divided by, but its outputs imply both.
    scale = np.sqrt(weight[bins] / binned.ivar[0, bins])
    continuum = binned.flux[0, bins] - excess[bins] * scale

    row, lag = np.zeros(1, np.int32), frame.whole_lags(np.array([z]))
    fits = np.vstack([fit(flat.batch, row, lag, basis) for basis in bases])
    best = int(np.nan_to_num(fits[:, 0], nan=-np.inf).argmax())
    places = np.interp(np.log(spectrum.wave), np.log(rebin.wave), np.arange(len(rebin.wave)))
    rest = flat.offset + places - lag_of(z, frame.step)
    pattern = np.interp(rest, np.arange(frame.size), fits[best, 1:] @ bases[best])
    flux = np.interp(places, bins, continuum) + np.interp(places, bins, scale) * pattern
    inside = (places > bins[0] - 0.5) & (places < bins[-1] + 0.5)
    return np.where(inside, flux * binned.noise[0], np.nan)
