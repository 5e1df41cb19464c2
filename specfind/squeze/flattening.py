"""Binned spectra as their excess over a smooth continuum."""

from dataclasses import dataclass

import numpy as np

from specfind._ext.continuum import SUMMARY_NAMES, flatten
from specfind._ext.templates import Batch
from specfind.resample import Binned
from specfind.squeze.templates import FIRST_REST_BIN

# Added to each bin's noise, as a fraction of the continuum. No template is better than this, and
# without it the brightest spectra would have metrics unlike any in training.
ERROR_FLOOR = 0.04


@dataclass(frozen=True)
class Flattened:
    weighted_excess: np.ndarray  # weight x (flux / continuum - 1)
    weight: np.ndarray
    summary: np.ndarray  # (rows, SUMMARY_NAMES)
    batch: Batch  # the same, as the template kernels take it


def flattened(binned: Binned) -> Flattened:
    """Also adds the error floor to `binned.ivar`."""
    excess, weight = np.empty((2, *binned.flux.shape), np.float32)
    summary = np.full((len(weight), len(SUMMARY_NAMES)), np.nan, np.float32)
    flatten(
        binned.flux, binned.ivar, binned.first, binned.last, binned.used_bins, ERROR_FLOOR,
        excess, weight, summary,
    )  # fmt: skip
    batch = Batch(excess, weight, binned.first, binned.last, binned.origin - FIRST_REST_BIN)
    return Flattened(excess, weight, summary, batch)
