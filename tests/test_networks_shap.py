import numpy as np
import pytest
from support.networks import (
    CASES,
    CELL_NETWORKS,
    EXPLAINED,
    PYTORCH,
    case_learner,
    fit_quickly,
    make_case,
    mixed_scene,
    mixed_target,
)

from scorpan.models.learners.base import Target


@pytest.mark.parametrize("name", CASES)
def test_values_equal_the_deep_explainers(name):
    case = make_case(name)
    learner, cells = case_learner(case)
    cells, expected = cells.take(EXPLAINED), np.load(PYTORCH)[f"{name}.shap"]
    column = np.arange(len(cells)) % expected.shape[2]
    found = learner.explain(cells, column + (case.examples.classes == 2)).covariates
    expected = expected[np.arange(len(cells)), :, column]
    np.testing.assert_allclose(found, expected, 0, 1e-4 * min(1, np.abs(expected).max()))


@pytest.mark.parametrize("classes", [0, 2, 5])
@pytest.mark.parametrize("name", [*CELL_NETWORKS, "patch_cnn"])
def test_values_add_up_to_the_prediction_however_cells_are_grouped(name, classes):
    cells = mixed_scene()
    learner = fit_quickly(name, cells, mixed_target(cells, classes))
    some = cells.take(slice(0, None, 9))
    outputs = np.arange(len(some)) % (classes or 1)
    found = learner.explain(some, outputs)
    expected = learner.predict(some)[np.arange(len(some)), outputs]
    np.testing.assert_allclose(found.covariates.sum(axis=1) + found.baseline, expected, 3e-7, 2e-6)
    assert not found.covariates[:, 4].any()
    for part in (slice(7, 8), slice(13, None)):
        alone = learner.explain(some.take(part), outputs[part])
        assert np.array_equal(alone.covariates, found.covariates[part])


@pytest.mark.parametrize("name", ["ed_cnn", "patch_cnn"])
def test_the_known_causes_rank_first_with_their_sign(name):
    cells = mixed_scene()
    learner = fit_quickly(name, cells, mixed_target(cells), epochs=20, patch_size=3)
    values = learner.explain(cells, np.zeros(len(cells), int)).covariates
    assert np.argsort(-np.abs(values).mean(axis=0))[:2].tolist() == [0, 2]
    assert np.corrcoef(values[:, 0], cells.values[:, 0])[0, 1] > 0.95
    assert np.corrcoef(values[:, 2], cells.values[:, 2] == 8)[0, 1] > 0.9


def test_values_add_up_where_the_limits_hold_the_prediction():
    cells = mixed_scene()
    learner = fit_quickly("dnn", cells, mixed_target(cells), regularised=False, epochs=20)
    predictions = learner.predict(cells)[:, 0]
    assert np.isclose(predictions, learner.head.low).any()
    found = learner.explain(cells, np.zeros(len(cells), int))
    np.testing.assert_allclose(found.covariates.sum(axis=1) + found.baseline, predictions, 2e-6)


def test_references_are_200_of_each_class_or_200_in_all():
    cells = mixed_scene()
    classes = Target.ungrouped(np.digitize(np.arange(len(cells)), [250, 530]) * 2, 5)
    assert len(fit_quickly("dnn", cells, classes).references) == 400 + len(cells) - 530
    assert len(fit_quickly("dnn", cells, mixed_target(cells)).references) == 200
