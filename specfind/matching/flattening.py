"""Binned spectra as their excess over a smooth continuum."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from specfind._ext.continuum import SUMMARY_NAMES, flatten
from specfind._ext.templates import Batch, split_by_width
from specfind.core.constants import SDSS_STEP
from specfind.matching.frame import RestFrame
from specfind.matching.rebinning import Binned

PLANES = 4  # that a batch fills, if it is split by width too


@dataclass(frozen=True)
class Flattened:
    """A batch as (rows, bins) of excess over the continuum, with each row's first and last bin."""

    weighted_excess: np.ndarray  # weight x (flux / continuum - 1)
    weight: np.ndarray
    summary: np.ndarray  # (rows, SUMMARY_NAMES)
    first: np.ndarray
    last: np.ndarray
    offset: int  # the template column that meets column 0 at lag 0
    spare: np.ndarray  # (planes, rows, bins) of unset memory

    @property
    def batch(self) -> Batch:
        """The spectra as the template kernels take them."""
        return Batch(self.weighted_excess, self.weight, self.first, self.last, self.offset)

    @cached_property
    def by_width(self) -> np.ndarray:
        """The weighted excess with narrow features clipped off, then those features alone."""
        parts = _two_planes(self.spare)
        split_by_width(self.batch, *parts)
        return parts

    @property
    def broad(self) -> Batch:
        """The batch without its narrow lines and spikes."""
        return Batch(self.by_width[0], self.weight, self.first, self.last, self.offset)

    @property
    def narrow(self) -> Batch:
        """The batch's excess over its running median."""
        return Batch(self.by_width[1], self.weight, self.first, self.last, self.offset)

    def pixel_snr(self, frame: RestFrame) -> np.ndarray:
        """The signal-to-noise of each continuum, for a pixel of 69 km/s."""
        return (
            self.summary[:, SUMMARY_NAMES.index("CONTINUUM_SN")] * (SDSS_STEP / frame.step) ** 0.5
        )


def flattened(binned: Binned, frame: RestFrame) -> Flattened:
    """Divide each spectrum by its smooth continuum, and subtract 1.

    The frame's error floor is also added, in place, to the noise in `binned.ivar`.
    """
    excess, weight = _two_planes(binned.spare)
    summary = np.full((len(weight), len(SUMMARY_NAMES)), np.nan, np.float32)
    flatten(
        binned.flux, binned.ivar, binned.first, binned.last, binned.used_bins, frame.error_floor,
        excess, weight, summary,
    )  # fmt: skip
    return Flattened(
        excess,
        weight,
        summary,
        binned.first,
        binned.last,
        binned.origin - frame.origin,
        binned.spare[2:],
    )


def _two_planes(spare: np.ndarray) -> np.ndarray:
    return spare[:2] if len(spare) >= 2 else np.empty((2, *spare.shape[1:]), np.float32)
