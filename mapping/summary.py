"""A model's scores in plain words, for the log, the dialog and the report."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..core.feedback import Feedback
from ..core.text import count, number
from ..models.learners.registry import title_of
from ..models.training import BASELINE, ENSEMBLE, Trained
from .fitting import Outcome
from .names import display_name

_MOST_NAMED = 10


@dataclass(frozen=True)
class Summary:
    """`accuracy` is the verdict, and `evidence` says what it rests on."""

    suspects: str
    accuracy: str
    evidence: Sequence[str]
    cautions: Sequence[str]

    def __str__(self) -> str:
        """A value that may be mistyped comes first, since correcting it changes all the rest."""
        sentences = [self.suspects, self.accuracy, *self.evidence, *self.cautions]
        return " ".join(filter(None, sentences))


def summarise(outcome: Outcome) -> Summary:
    trained = outcome.trained
    accuracy, *evidence = _of_classes(outcome) if trained.target.classes else _of_values(outcome)
    if trained.mapped in trained.worse_than_baseline():
        accuracy += (
            f" The model is worse than the baseline of {_baseline(trained)}, so do not rely on its "
            "map; more samples or other covariates may help."
        )
    cautions = [*_weak_members(trained), trained.caution, *_rare_classes(trained)]
    return Summary(
        _suspects_in_words(outcome),
        accuracy,
        evidence,
        [*filter(None, cautions), *outcome.warnings],
    )


def log_summary(outcome: Outcome, feedback: Feedback) -> None:
    summary = summarise(outcome)
    if summary.suspects:
        feedback.warn(summary.suspects)
    is_poor = outcome.trained.mapped in outcome.trained.worse_than_baseline()
    (feedback.warn if is_poor else feedback.info)(" ".join([summary.accuracy, *summary.evidence]))
    for caution in summary.cautions:
        if caution not in outcome.warnings:  # Those were said as they were found.
            feedback.warn(caution)


def _suspects_in_words(outcome: Outcome) -> str:
    trained, data = outcome.trained, outcome.data
    found = trained.model.suspects.rows
    if not len(found):
        return ""
    values, rows = trained.target.values, data.observations.table.frame.index[data.used]
    named = [f"row {rows[at]} ({values[at]:g})" for at in found[:_MOST_NAMED]]
    more = f" and {len(found) - _MOST_NAMED:,} more" if len(found) > _MOST_NAMED else ""
    treated = {
        "confine": "The map does not follow such a value, but the interval in its cell reaches it; "
        "if it is right, set OUTLIERS to trust.",
        "trust": "The map follows such a value as it stands.",
        "drop": "The map was made without such values.",
    }[trained.plan.recipe.outliers]
    return (
        f"Check {count(len(found), 'suspect value')} of '{trained.model.response.name}', which "
        f"neither neighbours nor covariates explain: {', '.join(named)}{more}. {treated}"
    )


def _of_values(outcome: Outcome) -> list[str]:
    trained, response = outcome.trained, outcome.trained.model.response
    scores, baseline = trained.scores[trained.mapped], trained.scores[BASELINE]
    # An error of "2 %" would be read as a relative one.
    unit = "percentage points" if response.unit == "%" else response.unit
    expected = f"{number(scores['map_rmse'])} {unit}".strip()
    r2 = scores["r2"]
    share = "none" if math.isnan(r2) or r2 <= 0 else f"{r2:.0%}"
    said = [
        f"Expect the map of {display_name(response)} to be off by about {expected} (RMSE).",
        f"On {count(int(scores['n']), 'sample')} that it had not seen, the model explains {share} "
        f"of the variation (R² {r2:.2f}). Its error there is {number(scores['rmse'])}, against "
        f"{number(baseline['rmse'])} for predicting the mean everywhere.",
    ]
    if trained.is_suspect[trained.folds.held_out].any():
        clean = trained.scores_without_suspects[trained.mapped]
        said.append(
            f"These errors include the suspect values; without them the error is "
            f"{number(clean['rmse'])} (R² {clean['r2']:.2f})."
        )
    if test := outcome.test_scores.get(trained.mapped):
        said.append(
            f"On {count(int(test['n']), 'independent test sample')} the error is "
            f"{number(test['rmse'])} (R² {test['r2']:.2f}), and the 90 % interval holds "
            f"{test['coverage']:.0%} of them."
        )
    return said


def _of_classes(outcome: Outcome) -> list[str]:
    trained = outcome.trained
    scores, baseline = trained.scores[trained.mapped], trained.scores[BASELINE]
    said = [
        f"On {count(int(scores['n']), 'sample')} that it had not seen, the model names the right "
        f"class of {display_name(trained.model.response)} {scores['accuracy']:.0%} of the time, "
        f"against {baseline['accuracy']:.0%} for always naming the most common class."
    ]
    if test := outcome.test_scores.get(trained.mapped):
        tested = count(int(test["n"]), "independent test sample")
        said.append(f"On {tested} it is right {test['accuracy']:.0%} of the time.")
    return said


def _baseline(trained: Trained) -> str:
    return "guessing the classes' shares" if trained.target.classes else "predicting the mean"


def _weak_members(trained: Trained) -> list[str]:
    if trained.mapped in (worse := trained.worse_than_baseline()):
        return []
    others = [title_of(row) for row in worse if row != ENSEMBLE]
    sentence = (
        f"The map beats the baseline of {_baseline(trained)}, but {len(others)} of its "
        f"{count(len(trained.model.ensemble.members), 'model')} would not on their own: "
        f"{', '.join(others)}."
    )
    return [sentence] if others else []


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
