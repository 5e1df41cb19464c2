"""Joining the arms of a spectrograph, and the exposures of a target."""

from collections.abc import Sequence

import numpy as np


class Join:
    """Nothing is interpolated: in an overlap, a pixel is averaged into the bluer arm's nearest."""

    def __init__(self, waves: Sequence[np.ndarray]) -> None:
        self._order = sorted(range(len(waves)), key=lambda arm: waves[arm][0])
        waves = [waves[arm] for arm in self._order]
        wave, overlaps = waves[0], [0]
        for redder in waves[1:]:
            overlaps.append(int(np.searchsorted(redder, wave[-1] + (wave[-1] - wave[-2]) / 2)))
            wave = np.concatenate([wave, redder[overlaps[-1] :]])
        self.wave, edges = wave, (wave[1:] + wave[:-1]) / 2
        self._nearest = [edges.searchsorted(it[:n]) for it, n in zip(waves, overlaps, strict=True)]

    def __call__(
        self, fluxes: Sequence[np.ndarray], ivars: Sequence[np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each arm's are (rows, pixels), in the order of the waves."""
        arms = list(zip(self._order, self._nearest, strict=True))
        flux = np.hstack([fluxes[arm][:, len(nearest) :] for arm, nearest in arms])
        ivar = np.hstack([ivars[arm][:, len(nearest) :] for arm, nearest in arms])
        for arm, nearest in arms:
            if count := len(nearest):
                shared = slice(nearest[0], nearest[-1] + 1)
                means = weighted_means(
                    np.vstack([flux[:, shared].T, fluxes[arm][:, :count].T]),
                    np.vstack([ivar[:, shared].T, ivars[arm][:, :count].T]),
                    np.concatenate([np.arange(shared.stop - shared.start), nearest - shared.start]),
                )
                flux[:, shared], ivar[:, shared] = (values.T for values in means)
        return flux, ivar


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
