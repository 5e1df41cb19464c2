"""How a model wants to be searched for: its trials, and its networks' inputs by name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from specfind._ext.features import squeeze

Features = dict[str, np.ndarray]  # by name; the arrays broadcast against each other


@dataclass(frozen=True)
class Recipe:
    """What a model file records of the search that its networks were trained on.

    galaxy_trials: how many trial redshifts each scan supplies, by the scan's name.
    source_trials, front_trials: how many for a second object behind the galaxy, and before it.
    galaxy_features, source_features: the inputs for each trial, in the networks' order.
    line_features: the inputs for each line of a source's trial.
    """

    max_galaxy_redshift: float
    max_source_redshift: float
    galaxy_trials: Mapping[str, int]
    source_trials: int
    front_trials: int
    galaxy_features: Sequence[str]
    source_features: Sequence[str]
    line_features: Sequence[str]


def stacked(features: Features, names: Sequence[str], shape: tuple[int, ...]) -> np.ndarray:
    """The named features as finite float32, of shape (*shape, names), squeezed by arcsinh."""
    planes = np.empty((len(names), *shape), np.float32)
    for plane, name in zip(planes, names, strict=True):
        plane[...] = features[name]
    return np.ascontiguousarray(np.moveaxis(squeezed(planes), 0, -1))


def squeezed(values: np.ndarray) -> np.ndarray:
    """The arcsinh as float32, and 0 for what is not finite; in place, where that can be done."""
    values = np.ascontiguousarray(values, np.float32)
    squeeze(values.reshape(-1))
    return values
