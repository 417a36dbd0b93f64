import json
import pickle
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest
from support.networks import CELL_NETWORKS, SMALL, fit, fit_quickly, mixed_scene, mixed_target

from scorpan.core.cells import Cells
from scorpan.core.errors import Cancelled, ScorpanError
from scorpan.core.feedback import Feedback
from scorpan.core.run import Run
from scorpan.models.learners.base import Range, Target
from scorpan.models.learners.registry import learner_class
from scorpan.reports.learning import learning_blocks

ALL = (*CELL_NETWORKS, "patch_cnn")


@pytest.fixture(scope="module")
def cells():
    return mixed_scene()


@pytest.mark.parametrize("name", CELL_NETWORKS)
def test_regularised_networks_learn_amounts_far_from_zero_and_classes(name, cells):
    known, new = slice(0, None, 4), slice(1, None, 4)
    amounts, classes = mixed_target(cells), mixed_target(cells, 3)
    errors = fit(name, cells.take(known), amounts.take(known)).predict(cells.take(new))[:, 0]
    errors -= amounts.values[new]
    assert np.mean(errors**2) < 0.15 * amounts.values.var()
    shares = fit(name, cells.take(known), classes.take(known)).predict(cells.take(new))
    assert np.mean(shares.argmax(axis=1) == classes.values[new]) > 0.8
    np.testing.assert_allclose(shares.sum(axis=1), 1, 1e-5)


def test_regularised_training_resists_noise_that_the_papers_memorises():
    random = np.random.default_rng(1)
    table = Cells.from_table(random.normal(size=(400, 20)))
    target = Target.ungrouped(random.normal(size=400))
    known, new = slice(80), slice(80, None)
    errors = [
        fit("ed_dnn", table.take(known), target.take(known), regularised=regularised).predict(
            table.take(new)
        )[:, 0]
        - target.values[new]
        for regularised in (True, False)
    ]
    assert np.mean(errors[0] ** 2) < 0.85 * np.mean(errors[1] ** 2)


def test_the_papers_training_is_one_network_on_the_raw_target(cells):
    few = np.arange(40)
    learner = fit("dnn", cells.take(few), mixed_target(cells).take(few), regularised=False)
    diagnostics = json.loads(json.dumps(learner.diagnostics()))
    curve = diagnostics["curve"]
    assert diagnostics["members"] == 1
    assert len(curve["epoch"]) <= 200
    assert curve["epoch"][0] == 1
    assert 4850 < curve["epoch"][-1] <= 5000
    assert curve["training"][0] == pytest.approx(1000**2, rel=0.01)


@pytest.mark.parametrize("regularised", [True, False])
@pytest.mark.parametrize("name", ALL)
def test_wild_covariates_give_no_wild_predictions(name, regularised, cells):
    target = Target.ungrouped(mixed_target(cells).values - 1000)
    learner = fit_quickly(name, cells, target, regularised=regularised)
    around, span = cells.surroundings, np.ptp(target.values)
    for factor in (1e30, -1e4):
        image = around.image * np.float32(factor)
        wild = replace(cells, values=cells.values * np.float32(factor))
        found = learner.predict(replace(wild, surroundings=replace(around, image=image)))
        assert target.values.min() - 0.51 * span <= found.min()
        assert found.max() <= target.values.max() + 0.51 * span


@pytest.mark.parametrize("name", ["ed_cnn", "cnn_2d", "patch_cnn"])
def test_results_depend_on_the_seed_and_not_on_threads_or_other_cells(name, cells):
    target = mixed_target(cells, 3)
    runs = (Run(1, 1), Run(1, 3), Run(2, 1))
    first, threaded, other = (fit_quickly(name, cells, target, run) for run in runs)
    whole = first.predict(cells)
    assert np.array_equal(whole, threaded.predict(cells))
    assert not np.array_equal(whole, other.predict(cells))
    for part in (slice(5, 6), slice(3, None, 17), slice(100, 333), slice(0)):
        assert np.array_equal(first.predict(cells.take(part)), whole[part])


@pytest.mark.parametrize("name", ["dnn", "patch_cnn"])
def test_progress_rises_and_cancelling_stops_training(name, cells):
    seen = []
    feedback = Feedback(on_progress=seen.append)
    fit_quickly(name, cells, mixed_target(cells), Run(0, 1, feedback), epochs=12)
    assert len(seen) > 5
    assert np.diff([0, *seen, 1]).min() > -1e-9
    seen.clear()
    feedback = replace(feedback, is_cancelled=lambda: len(seen) > 1)
    with pytest.raises(Cancelled):
        fit_quickly(name, cells, mixed_target(cells), Run(0, 1, feedback), epochs=10**8)


@pytest.mark.parametrize("name", ALL)
def test_the_last_stage_is_the_fitted_model_anywhere_in_the_search_space(name, cells):
    learner, target, run = learner_class(name), mixed_target(cells, 2), Run(threads=1)
    space = learner.search_space(cells, learner.defaults)
    assert set(space) <= set(learner.defaults)
    known = np.arange(0, len(cells), 9)
    for end in (0, -1):
        ends = {k: (v.low, v.high) if isinstance(v, Range) else v for k, v in space.items()}
        settings = learner.defaults | {key: ends[key][end] for key in ends} | {"epochs": 3}
        data = (cells.take(known), target.take(known))
        stages = list(learner.stages(*data, cells.take(slice(9)), settings, run))
        assert len(stages) > 2
        assert not np.array_equal(stages[0], stages[-1]) or name == "patch_cnn"
        assert np.array_equal(stages[-1], learner.fit(*data, settings, run).predict(cells)[:9])


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("name", ["ed_cnn", "cnn_2d"])
def test_the_exported_graph_takes_raw_values(name, classes, cells):
    learner = fit_quickly(name, cells, mixed_target(cells, classes))
    model = learner.to_onnx(cells.bands)
    onnx.checker.check_model(model, full_check=True)
    raw = np.ascontiguousarray(cells.values * np.float32([1.1, 3, 1, 1, 2]))
    session = onnxruntime.InferenceSession(model.SerializeToString())
    found = session.run(["prediction"], {"covariates": raw})[0]
    np.testing.assert_allclose(found, learner.predict(replace(cells, values=raw)), 1e-6, 2e-6)


@pytest.mark.parametrize("name", ALL)
def test_a_restored_or_sent_learner_predicts_the_same(name, cells):
    settings = {"patch_size": 7, "depth": 3, "kernel": 5, "pool": 3}
    learner = fit_quickly(name, cells, mixed_target(cells, 2), **settings)
    expected = learner.predict(cells)
    restored = type(learner).restore(learner.state(), cells.bands, 2)
    for copy in (restored, pickle.loads(pickle.dumps(learner))):
        assert np.array_equal(copy.predict(cells), expected)
        assert copy.diagnostics() == learner.diagnostics()


@pytest.mark.parametrize(
    "damage",
    [
        lambda state: {"members": state["members"][:, 1:]},
        lambda state: {"members": state["members"][:0]},
        lambda state: {"members": state["members"] * np.nan},
        lambda state: {"references": state["references"][:, 1:]},
        lambda state: {"references": state["references"][:0]},
        lambda state: {"scale": state["scale"] | {"low": state["scale"]["low"][1:]}},
        lambda state: {"layout": state["layout"] | {"patch_size": 10**9 + 1}},
        lambda state: {"layout": state["layout"] | {"pool": 0}},
        lambda state: {"layout": state["layout"] | {"depth": 2}},
        lambda state: {"layout": state["layout"] | {"activation": "Loop"}},
    ],
)
def test_damaged_state_is_refused(damage, cells):
    learner = fit("patch_cnn", cells, mixed_target(cells), epochs=1, **SMALL)
    state = learner.state()
    with pytest.raises(ScorpanError, match="is not valid"):
        type(learner).restore(state | damage(state), cells.bands, 1)


def test_a_class_without_samples_gets_almost_no_probability(cells):
    target = Target.ungrouped(mixed_target(cells, 2).values * 2, 3)
    assert fit("dnn", cells, target).predict(cells)[:, 1].mean() < 0.01


def test_the_report_shows_each_networks_size_and_curve(cells):
    target = mixed_target(cells)
    curves = {name: fit_quickly(name, cells, target).diagnostics() for name in ("dnn", "patch_cnn")}
    table, picture = learning_blocks(curves)
    assert table.rows[0] == ("dnn", "dense 32, dense 16, dense 1", 9 * 32 + 33 * 16 + 17, 8)
    assert b"inner split" in picture.svg
    assert learning_blocks({}) == []
