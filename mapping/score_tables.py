"""The METRICS and PREDICTIONS tables of a training run."""

from collections.abc import Sequence

import numpy as np

from ..core.arrays import Array
from ..models.training import BASELINE
from ..tables.table import Table
from .fitting import Outcome


def metrics_table(outcomes: Sequence[Outcome]) -> Table:
    """A row per learner; with several targets, a `target` column comes first."""
    return Table.from_rows(
        [
            ({"target": outcome.trained.model.response.name} if len(outcomes) > 1 else {})
            | {"learner": learner, **scores}
            for outcome in outcomes
            for learner, scores in outcome.trained.scores.items()
        ]
    )


def predictions_table(outcome: Outcome, fold_field: str | None = None) -> Table:
    """Folds count from 1. Samples that a hold-out only trained on have fold 0 and no prediction."""
    data, trained = outcome.data, outcome.trained
    table, fold = data.observations.table.take(data.used), trained.folds.fold
    labels = np.array(data.labels, object)
    columns: dict[str, Array] = {
        "fold": fold + 1,
        "observed": labels[data.target.values] if data.labels else data.target.values,
    }
    if fold_field:
        codes, first = np.unique(data.observations.table.codes(fold_field), return_index=True)
        names = data.observations.table.column(fold_field).to_numpy()[first]
        columns["fold"] = names[np.searchsorted(codes, fold)]
    chances: dict[str, Array] = {}
    for learner, values in trained.held_out.items():
        if learner != BASELINE and data.labels:
            columns[learner] = labels[values.argmax(axis=1)]
            columns[learner][~trained.folds.held_out] = None
            chances |= {
                f"{learner}_p_{label}": p for label, p in zip(labels, values.T, strict=True)
            }
        elif learner != BASELINE:
            columns[learner] = values[:, 0]
    return table.with_columns(columns | chances)
