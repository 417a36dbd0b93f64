"""Scores of predictions against measurements. Weights are for a probability sample."""

import math

import numpy as np

from ...core.arrays import Array

Scores = dict[str, float]


def regression_scores(observed: Array, predicted: Array, weights: Array | None = None) -> Scores:
    """`bias` is the mean of predicted minus measured; `ccc` is Lin's concordance."""

    def mean(values: Array) -> float:
        return float(np.average(values, weights=weights))

    errors = predicted - observed
    centred_observed, centred_predicted = observed - mean(observed), predicted - mean(predicted)
    squared, variance = mean(errors**2), mean(centred_observed**2)
    total = variance + mean(centred_predicted**2) + mean(errors) ** 2
    return {
        "r2": 1 - _ratio(squared, variance),
        "rmse": math.sqrt(squared),
        "mae": mean(np.abs(errors)),
        "bias": mean(errors),
        "ccc": _ratio(2 * mean(centred_observed * centred_predicted), total),
    }


def class_scores(observed: Array, probabilities: Array, weights: Array | None = None) -> Scores:
    """`f1` and `auc` are means over the classes; `brier` is halved for two classes."""
    classes = probabilities.shape[1]
    weights = np.ones(len(observed)) if weights is None else weights
    shares = confusion(observed, probabilities.argmax(axis=1), classes, weights) / weights.sum()
    hits, true, named = np.diag(shares), shares.sum(axis=1), shares.sum(axis=0)
    chance, occurring = float(true @ named), true + named > 0
    areas = [
        area_under(*roc_curve(observed == code, probabilities[:, code], weights))
        for code in np.flatnonzero(true > 0)
        if np.count_nonzero(true) > 1
    ]
    squared = ((probabilities - np.eye(classes)[observed]) ** 2).sum(axis=1)
    return {
        "accuracy": float(hits.sum()),
        "kappa": _ratio(float(hits.sum()) - chance, 1 - chance),
        "f1": float(np.mean(2 * hits[occurring] / (true + named)[occurring])),
        "auc": float(np.mean(areas)) if areas else math.nan,
        "brier": float(np.average(squared, weights=weights)) / (2 if classes == 2 else 1),
    }


def confusion(observed: Array, named: Array, classes: int, weights: Array | None = None) -> Array:
    """(observed class, predicted class)."""
    return np.bincount(observed * classes + named, weights, classes**2).reshape(classes, classes)


def roc_curve(positive: Array, score: Array, weights: Array | None = None) -> tuple[Array, Array]:
    """The false and the true positive rates, from the highest threshold to the lowest."""
    _, level = np.unique(-score, return_inverse=True)
    weights = np.ones(len(score)) if weights is None else weights
    false, true = (
        np.append(0, np.bincount(level, weights * side).cumsum()) for side in (~positive, positive)
    )
    return false / false[-1], true / true[-1]


def area_under(x: Array, y: Array) -> float:
    return float(np.diff(x) @ (y[1:] + y[:-1]) / 2)


def _ratio(above: float, below: float) -> float:
    return above / below if below > 0 else math.nan
