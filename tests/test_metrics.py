import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from scorpan.models.learners.base import Target
from scorpan.models.validation.folds import join_groups
from scorpan.models.validation.metrics import class_scores, regression_scores
from scorpan.models.validation.splits import holdout, random_folds

seeds = st.integers(0, 10_000)


@given(seeds, st.booleans())
def test_amount_scores_equal_scikit_learns(seed, weighted):
    random = np.random.default_rng(seed)
    y = random.lognormal(size=40)
    predicted = y + random.normal(0.3, 1, 40)
    weights = random.random(40) if weighted else None
    covariance = np.cov(y, predicted, bias=True, aweights=weights)
    bias = np.average(predicted - y, weights=weights)
    assert regression_scores(y, predicted, weights) == pytest.approx(
        {
            "r2": metrics.r2_score(y, predicted, sample_weight=weights),
            "rmse": metrics.root_mean_squared_error(y, predicted, sample_weight=weights),
            "mae": metrics.mean_absolute_error(y, predicted, sample_weight=weights),
            "bias": bias,
            "ccc": 2 * covariance[0, 1] / (np.trace(covariance) + bias**2),
        }
    )


@given(seeds, st.integers(2, 5), st.booleans())
def test_class_scores_equal_scikit_learns(seed, classes, weighted):
    random = np.random.default_rng(seed)
    y = np.append(np.arange(classes), random.integers(0, classes, 40))
    votes = random.integers(1, 5, (len(y), classes)) + np.eye(classes)[y]
    chances = votes / votes.sum(axis=1, keepdims=True)
    named, given_to = chances.argmax(axis=1), chances[:, 1] if classes == 2 else chances
    weights = {"sample_weight": random.random(len(y)) if weighted else None}
    assert class_scores(y, chances, weights["sample_weight"]) == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(y, named, **weights),
            "kappa": metrics.cohen_kappa_score(y, named, **weights),
            "f1": metrics.f1_score(y, named, average="macro", **weights),
            "auc": metrics.roc_auc_score(y, given_to, multi_class="ovr", **weights),
            "brier": metrics.brier_score_loss(y, given_to, **weights),
        }
    )


@given(seeds, st.sampled_from([0, 3]))
def test_no_split_parts_a_group(seed, classes):
    random = np.random.default_rng(seed)
    target = Target(random.integers(0, 3, 80), random.integers(0, 30, 80), classes)
    for sides in (random_folds(target, 5, seed), holdout(target, 0.3, seed)):
        assert len(set(zip(target.groups, sides, strict=True))) == len(set(target.groups))
        assert len(set(sides)) == (2 if sides.dtype == bool else 5)


@given(seeds)
def test_a_holdout_takes_its_share_of_every_part_of_the_range(seed):
    values = np.random.default_rng(seed).lognormal(size=100)
    held = holdout(Target.ungrouped(values), 0.3, seed)
    assert held[np.argsort(values)].reshape(10, 10).sum(axis=1).tolist() == [3] * 10


def test_groups_chain_through_cells_and_fields():
    groups = join_groups(np.array([5, 5, 6, 7, -1, -1]), np.array([0, 1, 1, 2, -1, -1]))
    assert groups[0] == groups[1] == groups[2]
    assert len(set(groups)) == 4
