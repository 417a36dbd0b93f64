"""A model's scores in plain words, for the log, the dialog and the report."""

import math

import numpy as np

from ..core.text import count, number
from ..models.learners.registry import LEARNERS
from ..models.training import BASELINE, ENSEMBLE, Trained


def title_of(row: str) -> str:
    return {ENSEMBLE: "Ensemble", BASELINE: "Baseline"}.get(row) or LEARNERS[row].title


def cautions(trained: Trained) -> list[str]:
    """What must be said before any score."""
    name, labels = trained.model.response.name, trained.model.response.labels
    guess = "guessing the classes' overall shares" if labels else "predicting the mean everywhere"
    worse = trained.worse_than_baseline()
    said = []
    if trained.mapped in worse:
        said.append(
            f"The model of '{name}' does worse than the baseline, which is {guess}. Do not rely "
            "on its map; more samples or other covariates may help."
        )
    others = [title_of(row) for row in worse if row not in (trained.mapped, ENSEMBLE)]
    if others and len(trained.plan.settings) > 1:
        said.append(f"Worse than the baseline ({guess}) for '{name}': {', '.join(others)}.")
    return [*said, *_rare_classes(trained)]


def _rare_classes(trained: Trained) -> list[str]:
    labels, folds, values = trained.model.response.labels, trained.folds, trained.target.values
    if not labels:
        return []
    sizes, held = (np.bincount(v, minlength=len(labels)) for v in (values, values[folds.held_out]))
    if folds.is_holdout:
        is_rare, why = (held == 0) | (held == sizes), "lie on only one side of the hold-out"
    else:
        is_rare = sizes < min(len(np.unique(folds.fold)), 10)
        why = "have fewer samples than there are folds"
    rare = [f"{labels[code]} ({sizes[code]})" for code in np.flatnonzero(is_rare)]
    return [f"These classes {why}: {', '.join(rare)}."] if rare else []


def verdict(trained: Trained) -> str:
    response = trained.model.response
    scores, baseline = trained.scores[trained.mapped], trained.scores[BASELINE]
    tested = f"On {count(int(scores['n']), 'sample')} that it had not seen, the model"
    if response.labels:
        return (
            f"{tested} names the right class of '{response.name}' {scores['accuracy']:.0%} of the "
            f"time, against {baseline['accuracy']:.0%} for always naming the most common class."
        )
    unit = f" {response.unit}" if response.unit else ""
    r2 = scores["r2"]
    share = "none" if math.isnan(r2) or r2 <= 0 else f"{r2:.0%}"
    return (
        f"{tested} explains {share} of the variation in '{response.name}' (R² {r2:.2f}). "
        f"Its typical error (RMSE) is {number(scores['rmse'])}{unit}, against "
        f"{number(baseline['rmse'])}{unit} for predicting the mean everywhere."
    )
