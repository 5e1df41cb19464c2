"""Binned spectra as their excess over a smooth continuum."""

from dataclasses import dataclass

import numpy as np

from specfind._ext.continuum import SUMMARY_NAMES, flatten
from specfind._ext.templates import Batch
from specfind.core.constants import SDSS_STEP
from specfind.matching.frame import RestFrame
from specfind.matching.rebinning import Binned


@dataclass(frozen=True)
class Flattened:
    weighted_excess: np.ndarray  # weight x (flux / continuum - 1)
    weight: np.ndarray
    summary: np.ndarray  # (rows, SUMMARY_NAMES)
    first: np.ndarray
    last: np.ndarray
    offset: int  # the template column that meets column 0 at lag 0

    @property
    def batch(self) -> Batch:
        """As the template kernels take it."""
        return Batch(self.weighted_excess, self.weight, self.first, self.last, self.offset)

    def pixel_snr(self, frame: RestFrame) -> np.ndarray:
        """Of the continuum, for a pixel of 69 km/s."""
        return (
            self.summary[:, SUMMARY_NAMES.index("CONTINUUM_SN")] * (SDSS_STEP / frame.step) ** 0.5
        )


def flattened(binned: Binned, frame: RestFrame) -> Flattened:
    """Also adds the frame's error floor to `binned.ivar`."""
    excess, weight = np.empty((2, *binned.flux.shape), np.float32)
    summary = np.full((len(weight), len(SUMMARY_NAMES)), np.nan, np.float32)
    flatten(
        binned.flux, binned.ivar, binned.first, binned.last, binned.used_bins, frame.error_floor,
        excess, weight, summary,
    )  # fmt: skip
    return Flattened(
        excess, weight, summary, binned.first, binned.last, binned.origin - frame.origin
    )
