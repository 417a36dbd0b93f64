"""Forests carried between Scorpan, scikit-learn and shap, so that each can check the others."""

import numpy as np

from scorpan.core.cells import Cells
from scorpan.core.run import Run
from scorpan.models.learners.base import Target
from scorpan.models.learners.forest.trees import LEAF, Trees

ONE_THREAD = Run(threads=1)


def generated(count, width, classes=0, seed=0):
    """float32 covariates, and a noisy target of the first four, cut into classes if asked."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(count, width)).astype(np.float32)
    a, b, c, d = (x[:, column % width] for column in range(4))
    y = a + np.sin(2 * b) + c * d + rng.normal(0, 0.5, count)
    return x, y.argsort().argsort() * classes // count if classes else y


def fit(learner, x, y, classes=0, run=ONE_THREAD, **settings):
    settings = {**learner.defaults, "sizes": (1,), **settings}
    return learner.fit(Cells.from_table(x), Target.ungrouped(y, classes), settings, run)


def from_scikit_learn(forest):
    return Trees.join([_from_tree(estimator.tree_) for estimator in forest.estimators_])


def _from_tree(tree):
    left, right = tree.children_left.tolist(), tree.children_right.tolist()
    order = [0]
    for node in order:
        if left[node] >= 0:
            order += [left[node], right[node]]
    is_split = tree.children_left[order] >= 0
    values = tree.value[order, 0][~is_split]
    rows = np.arange(len(values))
    if (classes := values.shape[1]) > 1:
        rows = np.where(values.max(axis=1) == 1, values.argmax(axis=1), rows + classes)
        values = np.vstack([np.eye(classes), values])
    links = 2 * np.cumsum(is_split) - 1
    links[~is_split] = rows
    # Rounding down keeps every decision on float32 values.
    exact = tree.threshold[order]
    nearest = exact.astype(np.float32)
    return Trees(
        np.array([0, len(order)], np.int64),
        np.where(is_split, tree.feature[order], LEAF).astype(np.int32),
        np.where(nearest > exact, np.nextafter(nearest, np.float32(-np.inf)), nearest),
        links.astype(np.int32),
        tree.weighted_n_node_samples[order].astype(np.float32),
        values,
    )


def for_shap(trees, output=0):
    """One output of the forest, as the dictionary that `shap.TreeExplainer` takes."""
    found = []
    for start, end in zip(trees.starts[:-1], trees.starts[1:], strict=True):
        columns, links = trees.columns[start:end], trees.links[start:end]
        is_leaf = columns == LEAF
        values = np.where(is_leaf, trees.values[links * is_leaf, output], 0) / len(trees)
        left = np.where(is_leaf, -1, links)
        found.append(
            {
                "children_left": left,
                "children_right": np.where(is_leaf, -1, links + 1),
                "children_default": left,
                "features": columns,
                "thresholds": trees.thresholds[start:end].astype(np.float64),
                "values": values[:, None],
                "node_sample_weight": trees.covers[start:end].astype(np.float64),
            }
        )
    return {"trees": found}
