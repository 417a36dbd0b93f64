"""Usage: accuracy.py [--seeds N...] [--tasks amounts|classes|others...]

Scores the default recipe on the public soil data, in five shuffled folds, beside scikit-learn's
random forest and that forest with kriged residuals. With several seeds the scores are averaged.
"""

import argparse

import numpy as np
import pandas as pd
import tasks
from scipy.spatial.distance import cdist
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.metrics import r2_score

from scorpan.core.blas import single_threaded_blas
from scorpan.core.feedback import LOGGED
from scorpan.core.run import Run
from scorpan.models.learners.features import Features
from scorpan.models.plan import make_plan
from scorpan.models.recipes import RECIPES
from scorpan.models.response import Response
from scorpan.models.training import train_model
from scorpan.models.validation.folds import Folds

SETS = {"amounts": tasks.AMOUNTS, "classes": tasks.CLASSES, "others": tasks.OTHER_AMOUNTS}
TREES = 500


def default_recipe(cells, target, folds):
    """Held-out predictions of each learner and of the map, by the product's own training."""
    response = Response("target", labels=tuple(map(str, range(target.classes))))
    plan = make_plan(RECIPES["best"], response)
    run = Run(threads=1, feedback=LOGGED.quiet())
    trained = train_model(cells, target, plan, Folds(folds, "shuffled folds"), run)
    members = {name: trained.held_out[name] for name in plan.settings}
    return members | {"default": trained.held_out[trained.mapped]}


def forests(cells, target, folds):
    """Held-out predictions of the forest and, for an amount, of the kriged forest."""
    x, y = Features.fit(cells).matrix(cells), target.values
    plain, kriged = np.zeros((2, len(y), target.outputs))
    for test in (folds == fold for fold in np.unique(folds)):
        if target.classes:
            forest = RandomForestClassifier(TREES, random_state=0).fit(x[~test], y[~test])
            plain[np.ix_(test, forest.classes_)] = forest.predict_proba(x[test])
            continue
        forest = RandomForestRegressor(
            TREES, max_features="sqrt", min_samples_split=6, oob_score=True, random_state=0
        ).fit(x[~test], y[~test])
        plain[test, 0] = forest.predict(x[test])
        residuals = y[~test] - forest.oob_prediction_
        kriged[test, 0] = plain[test, 0] + krige(cells.xy[~test], residuals, cells.xy[test])
    return {"forest": plain} | ({} if target.classes else {"kriged forest": kriged})


def krige(xy, residuals, targets):
    """Simple kriging, with the exponential model that is likeliest for up to 800 of the sites."""
    distances = cdist(xy, xy)
    some = np.argsort(distances[0])[:800]
    nuggets, options = np.linspace(0.02, 1, 50)[:, None], []
    for reach in distances.max() * np.geomspace(0.004, 0.5, 12):
        spectrum, axes = np.linalg.eigh(np.exp(-distances[np.ix_(some, some)] / reach))
        variances = (1 - nuggets) * spectrum + nuggets
        sills = ((residuals[some] @ axes) ** 2 / variances).mean(axis=1)
        losses = np.log(sills) + np.log(variances).mean(axis=1)
        options.append((losses.min(), reach, nuggets[losses.argmin(), 0]))
    _, reach, nugget = min(options)
    covariance = (1 - nugget) * np.exp(-distances / reach) + nugget * np.eye(len(xy))
    weights = np.linalg.solve(covariance, residuals)
    return (1 - nugget) * np.exp(-cdist(targets, xy) / reach) @ weights


def score(target, predicted):
    """R² of an amount, or the Brier score of classes, pooled over the folds."""
    if target.classes:
        return np.square(predicted - np.eye(target.classes)[target.values]).sum(axis=1).mean()
    return r2_score(target.values, predicted[:, 0])


def task_scores(name, seed):
    cells, target = tasks.load(name)
    folds = tasks.shuffled_folds(len(target), seed)
    held_out = forests(cells, target, folds) | default_recipe(cells, target, folds)
    return {model: score(target, predicted) for model, predicted in held_out.items()}


def report(kind, seeds):
    table = pd.concat(
        {s: pd.DataFrame({name: task_scores(name, s) for name in SETS[kind]}).T for s in seeds}
    )
    by_task = table.groupby(level=1, sort=False).mean()
    gains = (by_task["default"] - by_task["forest"]) * (-1 if kind == "classes" else 1)
    print(f"\n{kind}, {'Brier score' if kind == 'classes' else 'R²'}")
    print(by_task.round(3).to_string())
    print(f"mean by seed\n{table.groupby(level=0).mean().round(4).to_string()}")
    print(f"better than the forest on {(gains > 0).sum()} of {len(gains)}")
    print(f"least gain: {gains.min():+.3f} on {gains.idxmin()}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--tasks", choices=SETS, nargs="+", default=["amounts", "classes"])
    given = parser.parse_args()
    with single_threaded_blas():
        for kind in given.tasks:
            report(kind, given.seeds)
