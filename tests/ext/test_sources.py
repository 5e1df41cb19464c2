import numpy as np
import oracles
from hypothesis import given
from hypothesis import strategies as st
from specfind._ext.sources import LINE_FEATURES, WINDOW_FEATURES, find_sources

from specfind.gasnet.source_trials import PROFILES

LINES, SHARES = np.array([-40, 15, 90], np.int32), np.array([1.3, 0.6, 1], np.float32)


@given(st.integers(0, 999), st.integers(30, 900))
def test_matches_the_oracle(seed, size):
    rng = np.random.default_rng(seed)
    ivar = (rng.uniform(0.5, 2, size) * (rng.random(size) > 0.1)).astype("f4")
    excess, weight = rng.normal(0, 0.6, size).astype("f4"), 4 * ivar
    basis, coefficients = (
        rng.normal(0, 0.1, (6, size + 9)).astype("f4"),
        rng.standard_normal((1, 6), "f4"),
    )
    own = (rng.random(size + 9) < 0.1).astype("f4")
    first, last, start = np.array([[0], [size - 1], [9]], np.int32)
    lags, scores = np.full((2, 1, 2), np.nan, "f4")
    features = np.zeros((1, 2, 3, len(WINDOW_FEATURES) + len(LINE_FEATURES)), "f4")
    noise = np.empty(1, "f4")
    find_sources(
        (excess * weight)[None], weight[None], ivar[None], first, last, start, basis, coefficients,
        own, PROFILES, LINES, SHARES, np.array([[[5, 300]] * 2], np.int32),
        lags, scores, features, noise,
    )  # fmt: skip

    pull = (excess - coefficients[0] @ basis[:, 9:]) * np.sqrt(weight)
    whole = np.hstack([PROFILES[:, :0:-1], PROFILES])
    single, doublet = (oracles.line_snr(pull, np.sqrt(ivar), profile) for profile in whole)
    scatter = max(np.sqrt((single**2).clip(max=6.25).sum() / (0.977 * (ivar > 0).sum())), 0.7)
    maps = np.array([doublet, single, single]) / scatter
    evidence = 24 * ((1 + maps.clip(0) ** 2 / 6) ** 0.25 - 1) * (1 - 0.5 * own[9:])

    def at_lines(values, lag):
        return np.pad(values, ((0, 0), (40, 400)))[np.arange(3), 40 + LINES + lag]

    expected = np.array([SHARES @ at_lines(evidence, lag) for lag in range(5, 300)])
    best = 5 + expected.argmax()
    np.testing.assert_allclose([noise[0], scores[0, 0]], [scatter, expected.max()], rtol=1e-3)
    squares = {lag: (at_lines(maps, lag).clip(0) ** 2).sum() for lag in range(best - 4, best + 5)}
    while (higher := max((best, best - 1, best + 1), key=lambda lag: squares.get(lag, 0))) != best:
        best = higher
    assert abs(lags[0, 0] - best) <= 0.5 and not abs(lags[0, 1] - best) < 6
    np.testing.assert_allclose(
        features[0, 0, :, len(WINDOW_FEATURES)], at_lines(maps, best), atol=1e-3
    )
