import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from specfind._ext.emission import fit_step

LINES, PIXELS, PRIOR = 3, 41, np.array([0.4, 2.8])
MEMBER_LINES = np.array([0, 0, 1, 2, 2], np.int32)
MEMBERS = np.array([[-1.6, 0.5, -0.1], [1.6, 0.5, 0.1], [0, 1, 0], [0, 1, 0], [13, 0, 0.5]])


@given(st.integers(0, 999), st.floats(0.6, 7))
def test_a_step_is_that_of_plain_least_squares(seed, sigma):
    rng = np.random.default_rng(seed)
    data, weight = rng.normal(0, 1, (LINES, PIXELS)), rng.uniform(-0.2, 2, (LINES, PIXELS)).clip(0)
    centres, shape, start = rng.normal(20, 1, LINES), rng.normal(0, 0.3, 2), rng.normal(4, 4, LINES)
    flux, variance, step, shift_variance = start.copy(), np.empty(LINES), np.empty(2), np.empty(1)
    fit_step(
        data[None], weight[None], centres[None], np.array([sigma]), MEMBER_LINES, MEMBERS, PRIOR,
        shape[None], flux[None], variance[None], step[None], shift_variance,
    )  # fmt: skip

    design = np.zeros((LINES, PIXELS, 3 * LINES + 2))  # each flux, baseline and blend; the shape
    for line, (offset, share, blend) in zip(MEMBER_LINES, MEMBERS, strict=True):
        x = (np.arange(PIXELS) - centres[line] - offset) / sigma
        height, known = np.exp(-x * x / 2) / np.sqrt(2 * np.pi) / sigma, max(start[line], 0)
        design[line, :, 3 * line] += share * height
        design[line, :, 3 * line + 1] = 1
        design[line, :, 3 * line + 2] += known * blend * height
        design[line, :, -2:] += (known * share * height * [x / sigma, x * x - 1]).T
    design, prior = design.reshape(data.size, -1), np.append(LINES * [0, 0, 1], PRIOR)
    covariance = np.linalg.inv(design.T * weight.ravel() @ design + np.diag(prior))
    overlap = design.T @ (weight * data).ravel() - prior * np.append(np.zeros(3 * LINES), shape)
    solution, variances = covariance @ overlap, covariance.diagonal()
    np.testing.assert_allclose(step, solution[-2:], atol=1e-5)
    np.testing.assert_allclose([*variance, *shift_variance], variances[::3], rtol=1e-5)
    if np.abs(step).max() < 1:
        np.testing.assert_allclose(flux, solution[:-2:3], atol=1e-5)
