"""Averaging the exposures of a target, without the pixels on which they disagree."""

import numpy as np

from specfind.io.arms import weighted_means

# A pixel is rejected this many sigma from the mean of the others, as desispec rejects it.
OUTLIER = 4.0
PAIR_OUTLIER = 6.0  # of only two it is less sure which is wrong, so the bar is higher
CALIBRATION = 0.1  # the share by which a bright target's flux may differ between exposures


def coadded(
    flux: np.ndarray, ivar: np.ndarray, owners: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each target's mean flux and summed ivar, (targets, pixels).

    flux, ivar: (exposures, pixels).
    owners: for each exposure the number of its target, increasing from 0.
    """
    mean, weight = weighted_means(flux, ivar, owners)
    with np.errstate(all="ignore"):  # what is not finite is not selected
        excess = flux - mean[owners]
        excess *= excess
        excess *= ivar
    # An outlier, or an exposure beside it, is at least this far from the mean of them all.
    rows, columns = np.divmod(np.flatnonzero(excess > OUTLIER**2 / 2), flux.shape[1])
    targets, columns = np.divmod(np.unique(owners[rows] * flux.shape[1] + columns), flux.shape[1])
    sizes = np.bincount(owners)
    visits = np.arange(sizes.max())
    present = visits < sizes[targets, None]
    rows = ((np.cumsum(sizes) - sizes)[targets, None] + visits) * present
    values, weights = (each[rows, columns[:, None]].astype(np.float64) for each in (flux, ivar))
    usable = present & np.isfinite(values) & np.isfinite(weights) & (weights > 0)
    values, weights = np.where(usable, values, 0), np.where(usable, weights, 0)
    while _reject_worst(values, weights):
        pass
    weight[targets, columns] = total = weights.sum(axis=1)
    mean[targets, columns] = (weights * values).sum(axis=1) / np.where(total, total, 1)
    return mean, weight


def _reject_worst(values: np.ndarray, weights: np.ndarray) -> bool:
    """In each row of (pixels, exposures), mask the one furthest from the rest, if it is too far."""
    left = np.count_nonzero(weights, axis=1)
    others = weights.sum(axis=1, keepdims=True) - weights
    with np.errstate(all="ignore"):
        expected = ((weights * values).sum(axis=1, keepdims=True) - weights * values) / others
        slack = CALIBRATION * np.minimum(np.abs(values), np.abs(expected))
        sigmas = np.abs(values - expected) / np.sqrt(1 / weights + 1 / others + slack**2)
    sigmas = np.where((weights > 0) & (left[:, None] > 1), np.nan_to_num(sigmas), 0)
    # Two are equally far from each other, and a cosmic ray is the one further from zero.
    worst = np.where(left[:, None] == 2, np.abs(values) * (weights > 0), sigmas).argmax(axis=1)
    rows = np.flatnonzero(sigmas.max(axis=1) > np.where(left == 2, PAIR_OUTLIER, OUTLIER))
    weights[rows, worst[rows]] = 0
    return bool(len(rows))
