"""Growing trees with scikit-learn, and turning them into our flat arrays."""

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from threadpoolctl import threadpool_limits

from specfind.squeze.classifier import voting_forest
from specfind.squeze.forest import MISSING, Forest, Tree

BOOSTED_DEPTH = 6
FOREST_DEPTH = 10


def _filled(features: np.ndarray) -> np.ndarray:
    return np.nan_to_num(features.clip(-1e30, 1e30), copy=False, nan=MISSING)


def grow_boosted(
    features: np.ndarray, labels: np.ndarray, trees: int, seed: int, threads: int
) -> HistGradientBoostingClassifier:
    """Fit boosted trees to features, (trials, inputs), and a boolean label for each trial."""
    trainer = HistGradientBoostingClassifier(
        learning_rate=min(0.3, 40 / trees),
        max_iter=trees,
        max_depth=BOOSTED_DEPTH,
        max_leaf_nodes=48,
        min_samples_leaf=int(np.clip(len(labels) // 500, 5, 100)),
        l2_regularization=20.0,
        max_features=0.2,
        early_stopping=False,
        random_state=seed,
    )
    with threadpool_limits(threads, "openmp"):
        return trainer.fit(_filled(features), labels)


def boosted_forest(
    grown: HistGradientBoostingClassifier, columns: np.ndarray | None = None
) -> Forest:
    """Turn boosted trees into our arrays. If they saw only some `columns`, name those.

    scikit-learn has no public view of these trees; a test checks that the two agree.
    """
    trees: list[Tree] = []
    for (predictor,) in grown._predictors:
        nodes = predictor.nodes
        left = np.where(nodes["is_leaf"], -1, nodes["left"].astype(int))
        value = nodes["value"][:, None] + (0 if trees else grown._baseline_prediction)
        right, feature = nodes["right"].astype(int), nodes["feature_idx"]
        feature = feature if columns is None else columns[feature]
        trees.append(Tree(left, right, feature, nodes["num_threshold"], value))
    return Forest.from_trees(trees)


def grow_random(
    features: np.ndarray, classes: np.ndarray, trees: int, seed: int, threads: int
) -> RandomForestClassifier:
    """Fit the paper's random forest to features, (trials, inputs), and each trial's class."""
    return RandomForestClassifier(
        trees,
        max_depth=FOREST_DEPTH,
        class_weight="balanced_subsample",
        random_state=seed,
        n_jobs=threads,
    ).fit(_filled(features), classes)


def random_forest(grown: RandomForestClassifier) -> Forest:
    """Turn a random forest into our arrays."""
    trees = [
        Tree(t.children_left, t.children_right, t.feature, t.threshold, t.value[:, 0])
        for t in (estimator.tree_ for estimator in grown.estimators_)
    ]
    return voting_forest(trees, grown.classes_)
