"""Joining the arms of a spectrograph, and the exposures of a target."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Arm(NamedTuple):
    wave: np.ndarray
    flux: np.ndarray  # (rows, pixels)
    ivar: np.ndarray


def joined_arms(arms: Sequence[Arm]) -> Arm:
    """Nothing is interpolated: in an overlap, a pixel is averaged into the bluer arm's nearest."""
    arms = sorted(arms, key=lambda arm: arm.wave[0])
    if len(arms) == 1:
        return arms[0]
    wave, overlaps = arms[0].wave, [0]
    for arm in arms[1:]:
        overlaps.append(int(np.searchsorted(arm.wave, wave[-1] + (wave[-1] - wave[-2]) / 2)))
        wave = np.concatenate([wave, arm.wave[overlaps[-1] :]])
    flux = np.hstack([arm.flux[:, count:] for arm, count in zip(arms, overlaps, strict=True)])
    ivar = np.hstack([arm.ivar[:, count:] for arm, count in zip(arms, overlaps, strict=True)])
    for arm, count in zip(arms, overlaps, strict=True):
        if count:
            nearest = np.searchsorted((wave[1:] + wave[:-1]) / 2, arm.wave[:count])
            shared = np.arange(nearest[0], nearest[-1] + 1)
            means = weighted_means(
                np.vstack([flux[:, shared].T, arm.flux[:, :count].T]),
                np.vstack([ivar[:, shared].T, arm.ivar[:, :count].T]),
                np.concatenate([shared, nearest]) - shared[0],
            )
            flux[:, shared], ivar[:, shared] = (values.T for values in means)
    return Arm(wave, flux, ivar)


def weighted_means(
    flux: np.ndarray, ivar: np.ndarray, groups: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """One row for each group, numbered from 0. What is masked or not finite counts for nothing."""
    order = np.argsort(groups, kind="stable")
    starts, sizes = np.searchsorted(groups[order], np.arange(groups.max() + 1)), np.bincount(groups)
    totals, weights = np.zeros((2, len(sizes), flux.shape[1]))
    for member in range(sizes.max()):
        having = np.flatnonzero(sizes > member)
        rows = order[starts[having] + member]
        usable = np.isfinite(flux[rows]) & np.isfinite(ivar[rows]) & (ivar[rows] > 0)
        weight = np.where(usable, ivar[rows], 0).astype(np.float64)
        totals[having] += weight * np.where(usable, flux[rows], 0)
        weights[having] += weight
    np.divide(totals, weights, out=totals, where=weights > 0)
    return totals.astype(flux.dtype), weights.astype(ivar.dtype)
