"""Learning a rest-frame basis from spectra of known redshift."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from specfind._ext.templates import BASIS_SIZE
from specfind.matching.flattening import Flattened
from specfind.matching.frame import MEAN_COEFFICIENT, RestFrame

ROUNDS = 12
# What a basis cannot explain; it keeps the brightest spectra from deciding everything.
BASIS_SCATTER = 0.15
SMOOTHING = 1.0  # bins
# Below this the Lyman limit, which lies anywhere, would use up a whole basis.
SHORTEST_REST_WAVE = 985.0


def in_rest_frame(
    flat: Flattened, z: np.ndarray, frame: RestFrame, scatter: float = BASIS_SCATTER
) -> tuple[np.ndarray, np.ndarray]:
    """Move spectra at the redshifts `z` to the frame's grid.

    Returns the weighted excess and the weight, each (spectra, frame size). `scatter`, a share of
    the continuum, is added to the noise.
    """
    excess, weight = np.zeros((2, len(z), frame.size), np.float32)
    shortest = max(int(frame.column_of(SHORTEST_REST_WAVE)), 0)
    for row, start in enumerate(flat.offset - frame.whole_lags(z)):
        place = row, slice(start, start + flat.weight.shape[1])
        softening = 1 / (1 + flat.weight[row] * scatter**2)
        excess[place] = flat.weighted_excess[row] * softening
        weight[place] = flat.weight[row] * softening
    excess[:, :shortest] = weight[:, :shortest] = 0
    return excess, weight


def mean_pattern(
    weighted_excess: np.ndarray, weight: np.ndarray, prior: np.ndarray | float
) -> np.ndarray:
    """Average the output of `in_rest_frame` into one template.

    The prior counts for about three spectra, and so fills in where there are none.
    """
    prior_weight = 3 * weight.max()
    total = weighted_excess.sum(axis=0) + prior_weight * prior
    return gaussian_filter1d(total / (weight.sum(axis=0) + prior_weight), SMOOTHING)


def factor_analysis(
    weighted_excess: np.ndarray, weight: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Learn a basis, (BASIS_SIZE, frame size), from the output of `in_rest_frame`.

    This is expectation-maximisation, under the priors of ext/templates.pyx.
    """
    size = BASIS_SIZE
    identity, prior_mean = np.eye(size), MEAN_COEFFICIENT * np.eye(size)[0]
    ridge = 10 / BASIS_SCATTER**2  # a bin that few spectra reach stays near zero
    basis = 0.01 * gaussian_filter1d(rng.standard_normal((size, weight.shape[1])), 3)
    basis[0] = mean_pattern(weighted_excess, weight, 0) / MEAN_COEFFICIENT
    for _ in range(ROUNDS):
        products = (basis[:, None] * basis).reshape(size * size, -1).astype(np.float32)
        covariance = np.linalg.inv((weight @ products.T).reshape(-1, size, size) + identity)
        overlap = weighted_excess @ basis.T.astype(np.float32) + prior_mean
        coefficients = np.einsum("nij,nj->ni", covariance, overlap)
        moments = covariance + coefficients[:, :, None] * coefficients[:, None]
        left = weight.T @ moments.reshape(len(weight), -1).astype(np.float32)
        right = weighted_excess.T @ coefficients.astype(np.float32)
        left, right = (gaussian_filter1d(side, SMOOTHING, axis=0) for side in (left, right))
        basis = np.linalg.solve(left.reshape(-1, size, size) + ridge * identity, right[..., None])
        basis = _standardised(basis[..., 0].T, coefficients.mean(axis=0), moments.mean(axis=0))
    return np.ascontiguousarray(basis, np.float32)


def _standardised(basis: np.ndarray, mean: np.ndarray, moment: np.ndarray) -> np.ndarray:
    """The same span, recombined so that the coefficients fit their priors, to converge sooner."""
    rest = np.linalg.cholesky((moment - np.outer(mean, mean))[1:, 1:]).T @ basis[1:]
    directions, _, _ = np.linalg.svd(rest, full_matrices=False)
    return np.vstack([mean @ basis / MEAN_COEFFICIENT, directions.T @ rest])
