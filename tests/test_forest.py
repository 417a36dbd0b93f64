import copy

import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import ensemble
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from support.forests import fit, from_scikit_learn, generated

from scorpan.core.band import Band
from scorpan.core.cells import Cells, Needs, Surroundings
from scorpan.core.errors import Cancelled, ScorpanError
from scorpan.core.feedback import Feedback
from scorpan.core.run import Run
from scorpan.core.scales import PAPER_SIZES
from scorpan.models.learners.base import Target
from scorpan.models.learners.forest.grow import Grower, Rules
from scorpan.models.learners.forest.learners import (
    ExtraTrees,
    MultiscaleForest,
    RandomForest,
    covariate_importances,
)
from scorpan.models.learners.forest.predict import mean_of_trees
from scorpan.models.learners.forest.trees import LEAF
from scorpan.reports.importance import importance_blocks

RUN = Run(threads=1)


def scene(count, seed=0):
    """Cells with a continuous covariate, a category and an angle, at all the paper's scales."""
    rng = np.random.default_rng(seed)
    image = np.array(
        [rng.normal(size=(70, 70)), rng.integers(1, 5, (70, 70)), rng.uniform(0, 360, (70, 70))],
        np.float32,
    )
    bands = (Band("höhe"), Band("rock", categorical=True), Band("aspect", direction="angle"))
    around = Surroundings(image, *rng.integers(14, 56, (2, count)))
    return Cells.from_image(bands, around, np.zeros((count, 2)), Needs(frozenset(PAPER_SIZES)))


@pytest.mark.parametrize("samples", [60, 900])
@pytest.mark.parametrize(
    ("kind", "classes", "leaf"),
    [
        (ensemble.RandomForestRegressor, 0, 1),
        (ensemble.ExtraTreesRegressor, 0, 1),
        (ensemble.RandomForestClassifier, 2, 1),
        (ensemble.RandomForestClassifier, 5, 2),
    ],
)
def test_kernel_gives_scikit_learns_predictions(kind, classes, leaf, samples):
    x, y = generated(samples + 700, 6, classes)
    theirs = kind(12, min_samples_leaf=leaf, random_state=0).fit(x[:samples], y[:samples])
    trees = from_scikit_learn(theirs)
    # Cells exactly on a threshold, and one float above it, must turn the same way too.
    for row, node in enumerate(np.flatnonzero(trees.columns != LEAF)[:200]):
        on = trees.thresholds[node]
        x[-1 - row, trees.columns[node]] = np.nextafter(on, np.float32(np.inf)) if row % 2 else on
    expected = theirs.predict_proba(x) if classes else theirs.predict(x)[:, None]
    np.testing.assert_allclose(mean_of_trees(trees, x), expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize("classes", [0, 3])
def test_a_tree_is_scikit_learns_on_the_same_bootstrap(classes):
    x, y = generated(5000, 4, classes)

    def first_tree(target, node_size):
        return next(Grower(x, target, Rules(4, node_size, False)).grow(range(1), RUN))

    # The bootstrap depends on the seed alone, so a full tree of distinct targets reveals it.
    probe, _ = first_tree(Target.ungrouped(np.arange(len(x))), 1)
    leaves, weights = probe.columns == LEAF, np.zeros(len(x))
    weights[probe.values[probe.links[leaves], 0].round().astype(int)] = probe.covers[leaves]
    assert weights.sum() == len(x)
    assert np.mean(weights > 0) == pytest.approx(1 - np.exp(-1), abs=0.02)

    # Large nodes, since in small ones two columns can tie.
    ours, importances = first_tree(Target.ungrouped(y, classes), 150)
    kind = DecisionTreeClassifier if classes else DecisionTreeRegressor
    theirs = kind(min_samples_split=151, random_state=0).fit(x, y, weights)
    assert len(ours.columns) == theirs.tree_.node_count > 50
    expected = theirs.predict_proba(x) if classes else theirs.predict(x)[:, None]
    np.testing.assert_allclose(mean_of_trees(ours, x), expected, atol=1e-9)
    np.testing.assert_allclose(importances, theirs.feature_importances_, atol=1e-9)


@pytest.mark.parametrize(
    ("learner", "kind", "classes"),
    [
        (RandomForest, ensemble.RandomForestRegressor, 0),
        (RandomForest, ensemble.RandomForestClassifier, 3),
        (ExtraTrees, ensemble.ExtraTreesRegressor, 0),
        (ExtraTrees, ensemble.ExtraTreesClassifier, 3),
    ],
)
def test_forests_resemble_scikit_learns(learner, kind, classes):
    x, y = generated(700, 9, classes)
    x[:, 7], x[:, 8] = x[:, 7] > 0.5, 1  # Ties, and a constant column.
    ours = fit(learner, x[:200], y[:200], classes, trees=300, candidates=None, node_size=None)
    theirs = kind(300, max_features="sqrt", min_samples_split=2 if classes else 6, random_state=0)
    theirs.fit(x[:200], y[:200])
    expected = theirs.predict_proba(x[200:]) if classes else theirs.predict(x[200:])[:, None]
    difference = ours.predict(Cells.from_table(x[200:])) - expected
    # Two draws of the same forest differ by the standard error of their trees' mean.
    each = [(t.predict_proba if classes else t.predict)(x[200:]) for t in theirs.estimators_]
    assert difference.std() < 1.1 * np.sqrt(2 * np.var(each, axis=0).mean() / 300)
    nodes = sum(tree.tree_.node_count for tree in theirs.estimators_)
    assert len(ours.trees.columns) == pytest.approx(nodes, rel=0.025)
    np.testing.assert_allclose(ours.importances, theirs.feature_importances_, atol=0.02)


@pytest.mark.parametrize("learner", [RandomForest, ExtraTrees])
def test_result_depends_on_the_seed_and_not_on_threads(learner):
    x, y = generated(1500, 9)
    one, two, other = (
        fit(learner, x, y, run=run, trees=150).predict(Cells.from_table(x))
        for run in (Run(3, 1), Run(3, 3), Run(4, 1))
    )
    np.testing.assert_array_equal(one, two)
    assert not np.allclose(one, other)


@given(st.integers(0, 600), st.integers(0, 300))
def test_a_cell_does_not_depend_on_its_company(start, count):
    x, y = generated(900, 4)
    forest, cells = fit(RandomForest, x, y, trees=3), Cells.from_table(x)
    part = slice(start, start + count)
    np.testing.assert_array_equal(forest.predict(cells.take(part)), forest.predict(cells)[part])


@given(
    st.lists(st.floats(width=32, allow_nan=False, allow_infinity=False), min_size=2, unique=True)
)
def test_full_extra_trees_separate_any_distinct_values(values):
    x, y = np.array(values, np.float32)[:, None], np.arange(len(values))
    forest = fit(ExtraTrees, x, y, trees=2, node_size=1)
    np.testing.assert_allclose(forest.predict(Cells.from_table(x))[:, 0], y, atol=1e-9)


def test_spread_is_the_trees_standard_deviation():
    x, y = generated(120, 5)
    theirs = ensemble.RandomForestRegressor(20, random_state=0).fit(x, y + 1e6)
    forest = fit(RandomForest, x, y, trees=1)
    forest = RandomForest.restore(
        forest.state() | {"trees": from_scikit_learn(theirs).state()}, Cells.from_table(x).bands, 1
    )
    mean, spread = forest.predict_with_sd(Cells.from_table(x))
    np.testing.assert_array_equal(mean, forest.predict(Cells.from_table(x)))
    expected = np.std([tree.predict(x) for tree in theirs.estimators_], axis=0)
    np.testing.assert_allclose(spread, expected, atol=1e-6)


def test_an_absent_class_has_no_probability():
    x, y = generated(80, 4, 2)
    chances = fit(RandomForest, x, 3 * y, 4, trees=20).predict(Cells.from_table(x))
    assert not chances[:, 1:3].any()
    np.testing.assert_allclose(chances.sum(axis=1), 1)


def test_stages_end_with_the_fitted_forest():
    x, y = generated(150, 5, 3)
    cells, settings = Cells.from_table(x), {**RandomForest.defaults, "trees": 230}
    stages = list(RandomForest.stages(cells, Target.ungrouped(y, 3), cells, settings, RUN))
    for stage, trees in zip(stages, (50, 100, 230), strict=True):
        np.testing.assert_allclose(stage, fit(RandomForest, x, y, 3, trees=trees).predict(cells))


@pytest.mark.parametrize(
    ("learner", "best"), [(RandomForest, (1600, 10, 5)), (MultiscaleForest, (680, 5, 3))]
)
def test_search_space_holds_the_papers_optimum(learner, best):
    space = learner.search_space(Cells.from_table(np.zeros((5, 14))), learner.defaults)
    for name, value in zip(("trees", "candidates", "node_size"), best, strict=True):
        assert space[name].low <= value <= space[name].high


def test_fitting_can_be_cancelled():
    seen = []
    feedback = Feedback(on_progress=seen.append, is_cancelled=lambda: bool(seen))
    with pytest.raises(Cancelled):
        fit(RandomForest, *generated(2000, 9), run=Run(0, 1, feedback))
    assert max(seen) < 0.1


def test_importances_find_the_cause_and_its_scale():
    cells = scene(400)
    target = Target.ungrouped(cells.means[7][:, 0])
    found = MultiscaleForest.fit(
        cells, target, {**MultiscaleForest.defaults, "trees": 40}, RUN
    ).diagnostics()
    by_scale = np.array(found["by_scale"])
    assert found["sizes"] == list(PAPER_SIZES)
    assert np.unravel_index(by_scale.argmax(), by_scale.shape) == (0, PAPER_SIZES.index(7))
    np.testing.assert_allclose(by_scale.sum(axis=1), found["importances"])

    shares = covariate_importances(cells, Target.ungrouped(cells.values[:, 1] == 2), 40, RUN)
    assert shares.sum() == pytest.approx(1)
    assert shares[1] > 0.9


@pytest.mark.parametrize("classes", [0, 2, 4])
def test_onnx_graph_takes_raw_values_and_their_means(classes):
    cells = scene(300)
    y = np.digitize(cells.means[3][:, 0], [0, 0.2, 0.4][: classes - 1]) if classes else None
    target = Target.ungrouped(y if classes else cells.values[:, 1] + cells.means[3][:, 0], classes)
    settings = {**ExtraTrees.defaults, "trees": 10, "sizes": (1, 3)}
    forest = ExtraTrees.fit(cells, target, settings, RUN)
    graph = forest.to_onnx(cells.bands)
    onnx.checker.check_model(graph, full_check=True)
    assert graph.ir_version == 8
    names = '["höhe", "rock", "aspect", "höhe_mean3", "aspect_mean3"]'
    assert {entry.key: entry.value for entry in graph.metadata_props} == {"covariates": names}
    other = scene(200, seed=1)
    other.values[:20, 1] = 99  # A category that training never saw.
    raw = np.hstack([other.values, other.means[3][:, [0, 2]]])
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    (found,) = session.run(["prediction"], {"covariates": raw})
    np.testing.assert_allclose(found, forest.predict(other), atol=1e-5)


@given(
    st.sampled_from(["starts", "columns", "links", "covers", "thresholds", "values"]),
    st.integers(0, 10_000),
    st.sampled_from([-(2**31), -2, -1, 0, 1, 2, 3, 5, 40, 2**31 - 1]),
)
def test_damaged_state_is_refused_or_harmless(key, place, value):
    x, y = generated(40, 3, 3)
    cells = Cells.from_table(x)
    state = copy.deepcopy(fit(RandomForest, x, y, 3, trees=3, node_size=4).state())
    array = state["trees"][key]
    array.flat[place % array.size] = value
    try:
        forest = RandomForest.restore(state, cells.bands, 3)
    except ScorpanError:
        return
    parts = forest.explain(cells, np.zeros(len(x), int))
    total = parts.covariates.sum(axis=1) + parts.baseline
    atol = 1e-5 * np.abs(forest.trees.values).max()
    np.testing.assert_allclose(total, forest.predict(cells)[:, 0], atol=atol)


@pytest.mark.parametrize(
    ("key", "place", "value"),
    [
        ("links", 0, 0),
        ("links", -1, 10**6),
        ("links", -1, -1),
        ("columns", 0, 3),
        ("columns", 0, LEAF),
        ("columns", -1, 0),
        ("starts", 1, 10**9),
        ("covers", 1, 0),
        ("thresholds", 0, np.nan),
    ],
)
def test_loops_and_wild_indices_are_refused(key, place, value):
    x, y = generated(40, 3)
    state = fit(RandomForest, x, y, trees=3).state()
    state["trees"][key][place] = value
    with pytest.raises(ScorpanError, match="is not valid"):
        RandomForest.restore(state, Cells.from_table(x).bands, 1)


def test_importance_figure_names_the_covariates_and_scales():
    cells = scene(100)
    settings = {**MultiscaleForest.defaults, "trees": 5}
    forest = MultiscaleForest.fit(cells, Target.ungrouped(cells.values[:, 0]), settings, RUN)
    (picture,) = importance_blocks(forest.diagnostics(), "Multiscale forest")
    assert picture.caption.startswith("Multiscale forest: ")
    assert all(f">{text}<" in picture.svg.decode() for text in ("höhe", "rock", "21", "29"))
