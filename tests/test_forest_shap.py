import itertools
import math

import numpy as np
import pytest
import shap
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from support.forests import fit, for_shap, from_scikit_learn, generated

from scorpan.core.band import Band
from scorpan.core.cells import Cells
from scorpan.core.run import Run
from scorpan.models.learners.base import Target
from scorpan.models.learners.forest.learners import ExtraTrees, RandomForest
from scorpan.models.learners.forest.predict import mean_of_trees
from scorpan.models.learners.forest.shapley import shapley_values
from scorpan.models.learners.forest.trees import LEAF


def explained(trees, x, outputs=0):
    width = x.shape[1]
    outputs = np.broadcast_to(outputs, len(x))
    return shapley_values(trees, x, outputs, np.arange(width, dtype=np.int32), width)


def expectation(trees, root, node, cell, known):
    """The tree's mean when only the `known` columns are given."""
    column, link = trees.columns[root + node], trees.links[root + node]
    if column == LEAF:
        return trees.values[link, 0]
    weights = trees.covers[root + link : root + link + 2] / np.float64(trees.covers[root + node])
    if column in known:
        weights = (0, 1) if cell[column] > trees.thresholds[root + node] else (1, 0)
    sides = enumerate(weights)
    return sum(w * expectation(trees, root, link + side, cell, known) for side, w in sides if w)


@given(st.integers(0, 1000), st.sampled_from([RandomForest, ExtraTrees]), st.sampled_from([0, 3]))
def test_values_are_shapleys_by_brute_force(seed, learner, classes):
    x, y = generated(26, 4, classes, seed)
    trees = fit(learner, x[1:], y[1:], classes, trees=2, node_size=1).trees
    worth = {
        frozenset(known): np.mean(
            [expectation(trees, r, 0, x[0], known) for r in trees.starts[:-1]]
        )
        for size in range(5)
        for known in itertools.combinations(range(4), size)
    }
    expected = [
        sum(
            (worth[known | {column}] - before) / (4 * math.comb(3, len(known)))
            for known, before in worth.items()
            if column not in known
        )
        for column in range(4)
    ]
    values, baselines = explained(trees, x[:1])
    np.testing.assert_allclose(values[0], expected, atol=1e-6 * np.ptp(trees.values))
    assert baselines[0] == pytest.approx(worth[frozenset()])


@pytest.mark.parametrize(
    ("samples", "width", "offset", "scale"),
    [(144, 34, 0, 1), (3000, 14, 0, 1), (3000, 60, 1e7, 1), (500, 2, 0, 1e30)],
)
def test_amounts_agree_with_shap(samples, width, offset, scale):
    x, y = generated(samples + 40, width)
    forest = RandomForestRegressor(3, max_features="sqrt", random_state=0)
    forest.fit(x[40:], y[40:] * scale + offset)
    reference = shap.TreeExplainer(forest)
    values, baselines = explained(from_scikit_learn(forest), x[:40])
    tolerance = 1e-5 * np.ptp(forest.predict(x))
    np.testing.assert_allclose(values, reference.shap_values(x[:40]), rtol=0, atol=tolerance)
    np.testing.assert_allclose(baselines, reference.expected_value[0], rtol=0, atol=tolerance)


def test_very_deep_trees_agree_with_shap():
    """Rare indicators make each tree a chain of dozens of distinct columns."""
    rng = np.random.default_rng(0)
    x = (rng.random((400, 40)) < 0.03).astype(np.float32)
    forest = RandomForestRegressor(3, random_state=0).fit(x, x @ rng.normal(size=40))
    assert min(tree.get_depth() for tree in forest.estimators_) >= 30
    values, _ = explained(from_scikit_learn(forest), x[:60])
    expected = shap.TreeExplainer(forest).shap_values(x[:60])
    np.testing.assert_allclose(values, expected, rtol=0, atol=1e-5 * np.ptp(forest.predict(x)))


def test_a_chain_of_hundreds_of_splits_adds_up():
    x = np.eye(300, dtype=np.float32)
    trees = fit(ExtraTrees, x, np.arange(300.0), trees=2, node_size=1).trees
    values, baselines = explained(trees, x)
    total = values.sum(axis=1) + baselines
    np.testing.assert_allclose(total, mean_of_trees(trees, x)[:, 0], rtol=0, atol=1e-5 * 300)


def test_each_cell_explains_its_own_class():
    x, y = generated(700, 8, 7)
    forest = RandomForestClassifier(6, min_samples_split=4, random_state=0).fit(x[90:], y[90:])
    outputs, reference = np.arange(90) % 7, shap.TreeExplainer(forest)
    values, baselines = explained(from_scikit_learn(forest), x[:90], outputs)
    expected = reference.shap_values(x[:90])[np.arange(90), :, outputs]
    np.testing.assert_allclose(values, expected, rtol=0, atol=1e-5)
    np.testing.assert_allclose(baselines, reference.expected_value[outputs])


def test_columns_sum_to_their_covariate_and_an_unused_one_gets_zero():
    x, y = generated(200, 4)
    x[:, 1], x[:, 2], x[:, 3] = np.digitize(x[:, 1], [-1, 0, 1]), 5, 90 * x[:, 3] % 360
    bands = (Band("a"), Band("b", categorical=True), Band("c"), Band("d", direction="angle"))
    cells = Cells(bands, x, np.zeros((200, 2)))
    settings = {**RandomForest.defaults, "trees": 10}
    forest = RandomForest.fit(cells, Target.ungrouped(y), settings, Run(threads=1))
    x[:, 2] = np.arange(200)
    found = forest.explain(cells, np.zeros(200, int)).covariates
    by_column = shap.TreeExplainer(for_shap(forest.trees)).shap_values(
        forest.features.matrix(cells)
    )
    assert by_column.shape[1] == 8
    np.testing.assert_allclose(found, forest.features.by_covariate(by_column), atol=1e-5)
    assert not found[:, 2].any()


def test_a_constant_target_has_only_a_baseline():
    x, _ = generated(30, 4)
    values, baselines = explained(fit(RandomForest, x, np.full(30, 2.5), trees=3).trees, x)
    assert not values.any()
    np.testing.assert_array_equal(baselines, 2.5)


def test_a_cell_does_not_depend_on_its_company():
    x, y = generated(5000, 5, 3)
    trees = fit(RandomForest, x[:200], y[:200], 3, trees=4).trees
    whole, _ = explained(trees, x, 1)
    np.testing.assert_array_equal(explained(trees, x[4001:4038], 1)[0], whole[4001:4038])
