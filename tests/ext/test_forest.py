from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from specfind.core.errors import ModelError
from specfind.squeze.classifier import CLASSES
from specfind.squeze.forest import MISSING, Forest, Tree
from specfind.squeze.training import fitting


def sample(rng, rows):
    features = rng.standard_normal((rows, 5)).astype("f4")
    classes = np.array([1, 3, 45])[(features[:, 0] > 0) * 1 + (features[:, 1] * features[:, 2] > 0)]
    features[rng.random(features.shape) < 0.1] = np.nan
    return features, classes


def stump(threshold, left=1):
    arrays = [left, -1, -1], [2, -1, -1], [0, -2, -2], [threshold, 0, 0], [[0], [1], [2]]
    return Forest.from_trees([Tree(*map(np.array, arrays))])


@settings(max_examples=8)
@given(st.integers(0, 999), st.integers(1, 130))
def test_agrees_with_scikit_learn(seed, rows):
    rng = np.random.default_rng(seed)
    features, classes = sample(rng, 400)
    unseen = np.vstack([sample(rng, rows)[0], features[:5]])
    filled = np.nan_to_num(unseen, nan=MISSING)

    forest = fitting.grow_random(features, classes, 7, seed, 1)
    columns = [CLASSES.index(code) for code in forest.classes_]
    ours = fitting.random_forest(forest)(unseen)
    np.testing.assert_allclose(ours[:, columns], forest.predict_proba(filled), atol=1e-6)
    np.testing.assert_allclose(ours.sum(axis=1), 1, atol=1e-6)

    boosted = fitting.grow_boosted(features, classes == 3, 12, seed, 1)
    ours = fitting.boosted_forest(boosted)(unseen)[:, 0]
    np.testing.assert_allclose(ours, boosted.decision_function(filled), atol=1e-5)


def test_a_value_on_the_threshold_goes_left():
    values = np.array([[0.5], [np.nextafter(np.float32(0.5), 1)], [np.nan], [np.inf]], "f4")
    assert stump(0.5)(values)[:, 0].tolist() == [1, 2, 1, 2]
    assert stump(0.1)(np.array([[0.1]], "f4"))[0, 0] == 2  # float32's 0.1 is the larger


@pytest.mark.parametrize(("field", "node", "value"), [("jump", 0, 2), ("threshold", 2, 0.0)])
def test_a_step_out_of_the_arrays_is_refused(field, node, value):
    forest = stump(0.5)
    nodes = forest.nodes.copy()
    nodes[field][node] = value
    with pytest.raises(ModelError, match="damaged"):
        replace(forest, nodes=nodes)


def test_a_loop_is_refused():
    with pytest.raises(ModelError, match="damaged"):
        stump(0.5, left=0)
