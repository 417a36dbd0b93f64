"""Forest SHAP beside shap on the same trees, and beside XGBoost at equal nodes. One thread."""

import numpy as np
import shap
import xgboost
from bench_forest import SIZES, as_ours, first_cells, scene, scikit_forest
from harness import Row, seconds

from scorpan.core.cells import Cells

TREES = 100


def rows(folder):
    for size in SIZES:
        yield from compared(size)


def compared(size):
    image, _, x, y = scene(size)
    forest = scikit_forest(TREES).fit(x, y)
    table = first_cells(image, 4096)
    cells = Cells.from_table(table)
    ours, outputs = as_ours(forest, cells), np.zeros(len(cells), int)
    own = seconds(lambda: ours.explain(cells, outputs)) / len(cells) * 1e6
    work = f"forest SHAP, {size}, per cell, {TREES} trees"

    # The peers' time is proportional to the cells, so they get fewer.
    some = table[:: 2 if size == "few" else 64]
    explainer = shap.TreeExplainer(forest)
    expected = explainer.shap_values(some[:8])
    found = ours.explain(Cells.from_table(some[:8]), outputs[:8]).covariates
    np.testing.assert_allclose(found, expected, atol=1e-5 * np.ptp(y))
    theirs = seconds(lambda: explainer.shap_values(some, check_additivity=False), 2, warm_up=False)
    yield Row(work, own, f"shap, on {len(some):,} cells", theirs / len(some) * 1e6, 50, "µs")

    nodes = len(ours.trees.columns)
    booster = xgboost_forest(x, y, leaves=round(nodes / TREES / 2))
    its_nodes = sum(tree.count("\n") for tree in booster.get_dump())
    more = xgboost.DMatrix(table[:: 1 if size == "few" else 16], nthread=1)
    theirs = seconds(lambda: booster.predict(more, pred_contribs=True), 2, warm_up=False)
    peer = f"XGBoost {xgboost.__version__}, on {more.num_row():,} cells, at equal nodes"
    yield Row(work, own, peer, theirs / more.num_row() * 1e6 * nodes / its_nodes, 10, "µs")


def xgboost_forest(x, y, leaves):
    settings = {
        "num_parallel_tree": TREES,
        "subsample": 0.632,
        "colsample_bynode": int(x.shape[1] ** 0.5) / x.shape[1],
        "learning_rate": 1,
        "reg_lambda": 0,
        "grow_policy": "lossguide",
        "max_leaves": leaves,
        "max_depth": 0,
        "nthread": 1,
    }
    return xgboost.train(settings, xgboost.DMatrix(x, y, nthread=1), num_boost_round=1)
