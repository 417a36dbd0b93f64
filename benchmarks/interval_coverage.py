"""Usage: interval_coverage.py [SEED]. The default recipe's intervals at outside samples.

Each task is split into five shuffled folds. The model, its validation and its intervals are made
from four of them and judged on the fifth, beside a quantile regression forest (SCORPAN_PEERS=1).
"""

import sys

import numpy as np
import pandas as pd
import tasks
from fields import train_default

from scorpan.models.learners.features import Features

LEVELS = (0.9, 0.5)


def ours(cells, target, outside):
    model = train_default(cells, target, outside).model
    distribution = model.distribution(outside)
    ends = [end for level in LEVELS for end in distribution.interval(level)]
    return np.array([distribution.value, model.uncertainty.distances(outside.xy), *ends])


def quantile_forest(cells, target, outside):
    from quantile_forest import RandomForestQuantileRegressor

    features = Features.fit(cells)
    forest = RandomForestQuantileRegressor(
        500, max_features="sqrt", min_samples_split=6, max_samples_leaf=None, random_state=0
    ).fit(features.matrix(cells), target.values)
    shares = [(1 + side * level) / 2 for level in LEVELS for side in (-1, 1)]
    return forest.predict(features.matrix(outside), shares).T


def at_outside_samples(method, cells, target, seed):
    fold = tasks.shuffled_folds(len(cells), seed)
    parts = [
        method(cells.take(fold != one), target.take(fold != one), cells.take(fold == one))
        for one in range(5)
    ]
    return np.hstack(parts)[:, np.argsort(np.argsort(fold, kind="stable"))]


def interval_score(measured, lower, upper, level):
    """Width plus the penalty for misses (Gneiting & Raftery), in standard deviations."""
    misses = np.maximum(lower - measured, 0) + np.maximum(measured - upper, 0)
    return np.mean(upper - lower + 2 / (1 - level) * misses) / measured.std()


def rows(name, seed):
    cells, target = tasks.load(name)
    measured = target.values
    value, distance, *ends = at_outside_samples(ours, cells, target, seed)
    theirs = at_outside_samples(quantile_forest, cells, target, seed)
    low, _, high = np.array_split(np.argsort(value), 3)
    near, _, far = np.array_split(np.argsort(distance), 3)
    thirds = {"all": slice(None), "low": low, "high": high, "near": near, "far": far}
    for at, level in enumerate(LEVELS):
        lower, upper = ends[2 * at : 2 * at + 2]
        inside = (lower <= measured) & (measured <= upper)
        score = interval_score(measured, lower, upper, level)
        peer = interval_score(measured, *theirs[2 * at : 2 * at + 2], level)
        covered = {title: 100 * inside[part].mean() for title, part in thirds.items()}
        yield {"level": level, **covered, "score": score, "forest": peer, "wins": score < peer}


if __name__ == "__main__":
    seed = int(sys.argv[1]) if len(sys.argv) > 1 else 2
    table = pd.DataFrame(row for name in tasks.CONTINUOUS for row in rows(name, seed))
    means = dict.fromkeys(table.columns[1:], "mean") | {"wins": "sum"}
    print(table.groupby("level").agg(means).round(3))
