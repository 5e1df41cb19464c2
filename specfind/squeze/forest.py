"""Decision trees as flat arrays."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from specfind._ext.forest import sum_leaves
from specfind.core.errors import ModelError

MISSING = -9999.99  # what the trees see in place of NaN, as upstream's do
NODE = np.dtype([("threshold", "f4"), ("feature", "u2"), ("jump", "u2")])
MAX_DEPTH = 200
FIRST_PASS_SHARE = 0.2  # of the trees


class Tree(NamedTuple):
    """In scikit-learn's layout: node 0 is the root, and a leaf's left child is negative."""

    left: np.ndarray
    right: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray  # a value that is not above it goes left
    value: np.ndarray  # (nodes, outputs)


@dataclass(frozen=True)
class Forest:
    """Trees whose leaves are summed. See ext/forest.pyx for the layout."""

    nodes: np.ndarray
    roots: np.ndarray
    depths: np.ndarray
    values: np.ndarray

    def __post_init__(self) -> None:
        """The kernel checks nothing, so no step may lead outside the arrays."""
        nodes, roots, depths, values = self.nodes, self.roots, self.depths, self.values
        laid_out = (
            (nodes.dtype, roots.dtype, depths.dtype, values.dtype) == (NODE, "i4", "i4", "f4")
            and (nodes.ndim, roots.ndim, values.ndim) == (1, 1, 2)
            and roots.shape == depths.shape
            and len(values) == len(nodes)
            and roots.size * values.size > 0
            and values.flags.c_contiguous
        )
        if not laid_out:
            raise ModelError("its trees are damaged")
        furthest = np.arange(len(nodes)) + nodes["jump"] + (nodes["threshold"] != np.inf)
        if not (
            furthest.max() < len(nodes)
            and 0 <= roots.min() <= roots.max() < len(nodes)
            and 0 <= depths.min() <= depths.max() <= MAX_DEPTH
            and np.isfinite(values).all()
        ):
            raise ModelError("its trees are damaged")
        for name, array in dict(vars(self)).items():  # on bytes, so that nothing can ever write
            frozen = np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape)
            object.__setattr__(self, name, frozen)
        object.__setattr__(self, "_inputs", int(nodes["feature"].max()) + 1)

    @property
    def inputs(self) -> int:
        """How many features a row must have."""
        return self.__dict__["_inputs"]

    @property
    def used(self) -> list[int]:
        """The features that its trees split on."""
        return np.flatnonzero(np.bincount(self.nodes["feature"][self.nodes["jump"] > 0])).tolist()

    @classmethod
    def from_trees(cls, trees: Iterable[Tree]) -> Forest:
        """Lay trees out for the kernel."""
        nodes, values, depths = zip(*map(_breadth_first, trees), strict=True)
        roots = np.cumsum([0, *map(len, nodes[:-1])], dtype=np.int32)
        return cls(np.concatenate(nodes), roots, np.array(depths, np.int32), np.concatenate(values))

    def __call__(self, features: np.ndarray, hopeless: float | None = None) -> np.ndarray:
        """The sum over the trees, (rows, outputs).

        A row whose sum is below `hopeless` after the first few trees skips the rest.
        """
        if features.shape[1] < self.inputs:
            raise ModelError(f"its trees need {self.inputs} inputs, not {features.shape[1]}")
        totals = np.zeros((len(features), self.values.shape[1]))
        features = np.ascontiguousarray(features, np.float32)
        few = len(self.roots) if hopeless is None else int(FIRST_PASS_SHARE * len(self.roots))
        self._add(features, np.arange(len(features)), slice(few), totals)
        if hopeless is not None:
            self._add(features, np.flatnonzero(totals[:, 0] >= hopeless), slice(few, None), totals)
        return totals

    def _add(
        self, features: np.ndarray, rows: np.ndarray, trees: slice, totals: np.ndarray
    ) -> None:
        roots, depths = self.roots[trees], self.depths[trees]
        sum_leaves(features, rows, MISSING, self.nodes, roots, depths, self.values, totals)


def _breadth_first(tree: Tree) -> tuple[np.ndarray, np.ndarray, int]:
    """Reorder the nodes so that siblings are neighbours."""
    levels = [np.zeros(1, np.intp)]
    while len(parents := levels[-1][tree.left[levels[-1]] >= 0]):
        levels.append(np.column_stack([tree.left[parents], tree.right[parents]]).ravel())
        if sum(map(len, levels)) > len(tree.left):
            raise ModelError("its trees are damaged")
    order = np.concatenate(levels)
    splits = tree.left[order] >= 0
    jumps = np.where(splits, 2 * np.cumsum(splits) - 1 - np.arange(len(order)), 0)
    features = np.where(splits, tree.feature[order], 0)
    if features.min() < 0 or max(jumps.max(), features.max()) > np.iinfo(np.uint16).max:
        raise ModelError("a tree is damaged, or has over 65,535 nodes in one level")
    exact = np.where(splits, tree.threshold[order], np.inf)
    nodes = np.empty(len(order), NODE)
    nodes["threshold"], nodes["feature"], nodes["jump"] = exact, features, jumps
    # Rounding down leaves every float32 on the side that it was.
    rounded_up = nodes["threshold"] > exact
    nodes["threshold"][rounded_up] = np.nextafter(nodes["threshold"][rounded_up], -np.inf)
    values = np.where(splits[:, None], 0, tree.value[order]).astype(np.float32)
    return nodes, values, len(levels) - 1
