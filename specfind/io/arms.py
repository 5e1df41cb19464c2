"""Joining the arms of a spectrograph, and the exposures of a target."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from specfind.core.identifiers import identifier_columns, key_codes
from specfind.core.tables import stack_tables
from specfind.io.stored import Pixels, StoredSpectra


class Join:
    """Joins arms with these wavelengths into one grid.

    Nothing is interpolated: in an overlap, a pixel is averaged into the bluer arm's nearest.
    """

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
        """The joined flux and ivar, from each arm's (rows, pixels) in the order of the waves."""
        arms = list(zip(self._order, self._nearest, strict=True))
        flux = np.hstack([fluxes[arm][:, len(nearest) :] for arm, nearest in arms])
        ivar = np.hstack([ivars[arm][:, len(nearest) :] for arm, nearest in arms])
        for arm, nearest in arms:
            if count := len(nearest):
                shared = np.s_[:, nearest[0] : nearest[-1] + 1]
                pixels = fluxes[arm][:, :count], ivars[arm][:, :count]
                if (np.diff(nearest) != 1).any():
                    pixels = _gathered(*pixels, nearest - nearest[0])
                totals, weights = np.add(_weighed(flux[shared], ivar[shared]), _weighed(*pixels))
                flux[shared], ivar[shared] = _means(totals, weights), weights
        return flux, ivar


def _gathered(
    flux: np.ndarray, ivar: np.ndarray, columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Pixels, (rows, pixels), averaged into the columns that are given for them."""
    means, weights = weighted_means(flux.T, ivar.T, columns)
    return means.T, weights.T


def joined_arms(arms: Sequence[StoredSpectra], key: Sequence[str] = ()) -> StoredSpectra:
    """The files of one observation as one, matched by these columns or else their identifiers.

    A spectrum that only some arms have keeps those.
    """
    join, ids = Join([arm.wave for arm in arms]), arms[0].ids
    keys = [[arm.ids[name] for name in key or identifier_columns(ids)] for arm in arms]
    own_rows = [np.arange(len(ids))] * len(arms)
    if not all(all(map(np.array_equal, other, keys[0], strict=True)) for other in keys[1:]):
        codes = key_codes(*keys)
        firsts = np.unique(np.concatenate(codes), return_index=True)[1]
        ids = stack_tables([arm.ids for arm in arms])[np.sort(firsts)]
        own_rows = [np.full(len(ids), -1) for _ in arms]
        for own, arm_codes in zip(own_rows, codes, strict=True):
            own[firsts.argsort().argsort()[arm_codes]] = np.arange(len(arm_codes))

    def read(rows: np.ndarray) -> Pixels:
        fluxes, ivars, flags = zip(
            *(_read_or_blank(arm, own[rows]) for arm, own in zip(arms, own_rows, strict=True)),
            strict=True,
        )
        first_arm = np.argmax([own[rows] >= 0 for own in own_rows], axis=0)
        return Pixels(*join(fluxes, ivars), np.choose(first_arm, flags))

    instrument = arms[0].instrument
    if instrument.arm_joins is None:
        waves = sorted((arm.wave[0], arm.wave[-1]) for arm in arms)
        ends = ((float(blue[1]), float(red[0])) for blue, red in pairwise(waves))
        instrument = instrument._replace(arm_joins=tuple((min(it), max(it)) for it in ends))
    return StoredSpectra(join.wave, ids, read, instrument)


def _read_or_blank(arm: StoredSpectra, rows: np.ndarray) -> Pixels:
    """Blank for row -1."""
    if (present := rows >= 0).all():
        return arm.read(rows)
    some = arm.read(rows[present]) if present.any() else None
    flux, ivar = np.zeros((2, len(rows), len(arm.wave)), some.flux.dtype if some else np.float32)
    flags = np.zeros(len(rows), np.int32)
    if some:
        flux[present], ivar[present], flags[present] = some
    return Pixels(flux, ivar, flags)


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
        total, weight = _weighed(flux[rows], ivar[rows])
        totals[having] += total
        weights[having] += weight
    return _means(totals, weights).astype(flux.dtype), weights.astype(ivar.dtype)


def _weighed(flux: np.ndarray, ivar: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weighted flux and its weight, in double precision; 0 for what cannot be used."""
    usable = np.isfinite(flux) & np.isfinite(ivar) & (ivar > 0)
    weight = np.where(usable, ivar, 0).astype(np.float64)
    return weight * np.where(usable, flux, 0), weight


def _means(totals: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.divide(totals, weights, out=totals, where=weights > 0)
