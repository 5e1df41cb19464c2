"""The small statistics that scores are made of."""

import numpy as np

from specfind.core.constants import SPEED_OF_LIGHT


def velocity_offset(z: np.ndarray, z_true: np.ndarray) -> np.ndarray:
    """In km/s."""
    return SPEED_OF_LIGHT * (z - z_true) / (1 + z_true)


def nmad(values: np.ndarray) -> float:
    """The median absolute deviation, scaled to equal a Gaussian's sigma."""
    return float(1.4826 * np.median(np.abs(values - np.median(values))))


def proportion(hits: int, total: int) -> dict[str, float | None]:
    """With half the 68% Wilson interval, which stays honest at 0 and 1."""
    if total == 0:
        return {"value": None, "error": None, "count": 0, "of": 0}
    error = (hits * (total - hits) / total + 0.25) ** 0.5 / (total + 1)
    return {"value": hits / total, "error": error, "count": hits, "of": total}


def area_under_roc(positives: np.ndarray, negatives: np.ndarray) -> float:
    """The chance that a positive outscores a negative; ties count half."""
    ordered = np.sort(negatives)
    below = np.searchsorted(ordered, positives, "left") + np.searchsorted(
        ordered, positives, "right"
    )
    return float(below.mean() / (2 * len(negatives)))


def folds_of(labels: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Each spectrum's fold. A group stays together, unless there are too few groups."""
    _, groups = np.unique(labels["GROUP"], return_inverse=True)
    if groups.max() + 1 < 3 * count:
        order = np.lexsort((rng.random(len(labels)), labels["KIND"]))
        return np.argsort(order) % count
    return rng.permutation(groups.max() + 1)[groups] % count
