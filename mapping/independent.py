"""Scores on test samples, which no model was trained on."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..core.arrays import Array
from ..core.cells import Cells, Needs
from ..core.errors import ScorpanError
from ..core.kdtree import tree_of
from ..core.run import Run
from ..core.text import count, tally_in_words
from ..models.training import BASELINE, ENSEMBLE, Trained
from ..models.uncertainty.assessment import SCORED_LEVEL
from ..models.validation.metrics import Scores, class_scores, regression_scores
from ..samples.observations import read_observations
from ..tables.read import read_table
from ..tables.source import VectorLike
from ..tables.table import Table
from .training_data import TrainingData, read_sample_cells

# Coordinates that were saved with other rounding are still the same place.
_SAME_PLACE_METRES = 0.05


@dataclass(frozen=True)
class TestSet:
    """Classes are numbered as in training; those that training never saw come after them."""

    cells: Cells
    values: Array


def read_test_sets(
    samples: VectorLike | None, datas: Mapping[str, TrainingData], needs: Needs, run: Run
) -> dict[str, TestSet]:
    """Read them before the training, so that a wrong file is refused at once."""
    if samples is None:
        return {}
    table = read_table(samples, run.feedback, wanted=list(datas))
    return {name: _read(table, name, data, needs, run) for name, data in datas.items()}


def _read(table: Table, name: str, data: TrainingData, needs: Needs, run: Run) -> TestSet:
    stack, trained_on = data.stack, data.observations
    task = "classes" if data.labels else "regression"
    observed = read_observations(table, name, task, stack.grid, run.feedback)
    reasons = observed.reasons.copy()
    if (reasons == "").any():
        read = read_sample_cells([observed], stack, needs, run)
        reasons[read.rows[np.isnan(read.cells.values).any(axis=1)]] = "nodata in a covariate"
        sites = tree_of(stack.grid.to_metres(trained_on.x[data.used], trained_on.y[data.used]))
        nearest = sites.query(stack.grid.to_metres(observed.x[read.rows], observed.y[read.rows]))[0]
        reasons[read.rows[nearest < _SAME_PLACE_METRES]] = "at a training sample's place"
    kept = reasons == ""
    if kept.sum() < 2:
        raise ScorpanError(
            f"TEST_SAMPLES has {count(int(kept.sum()), 'usable sample')} of '{name}' (left out: "
            f"{tally_in_words(reasons) or 'none'}); give independent points on the map."
        )
    if not kept.all():
        run.feedback.warn(f"Left out of TEST_SAMPLES: {tally_in_words(reasons)}.")
    values = observed.values[kept]
    if data.labels:
        values = _class_numbers(observed.labels, data.labels)[values.astype(np.int64)]
    return TestSet(read.cells.take(np.flatnonzero(kept[read.rows])), values)


def _class_numbers(labels: tuple[str, ...], known: tuple[str, ...]) -> Array:
    folded = [label.casefold() for label in known]

    def number(at: int, label: str) -> int:
        if label in known:
            return known.index(label)
        is_respelled = folded.count(label.casefold()) == 1
        return folded.index(label.casefold()) if is_respelled else len(known) + at

    return np.array([number(at, label) for at, label in enumerate(labels)])


def score_test_set(trained: Trained, test: TestSet) -> Mapping[str, Scores]:
    """The same rows as the validation's scores."""
    model, target = trained.model, trained.target
    cells = test.cells.select([test.cells.bands.index(band) for band in model.bands])
    prediction = model.predict(cells, all_members=True, sd=True)
    usual = np.eye(target.classes)[target.values] if target.classes else target.values[:, None]
    baseline = np.tile(usual.mean(axis=0), (len(cells), 1))
    predicted = {**prediction.members, ENSEMBLE: prediction.value, BASELINE: baseline}
    scores: dict[str, Scores] = {}
    for row in trained.scores:
        if target.classes:
            unseen = max(0, test.values.max() + 1 - target.classes)
            found = class_scores(test.values, np.pad(predicted[row], ((0, 0), (0, unseen))))
        else:
            found = regression_scores(test.values, predicted[row][:, 0])
        scores[row] = {"n": len(cells)} | found
    if not target.classes:
        lower, upper = model.distribution(cells, prediction).interval(SCORED_LEVEL)
        covered = (lower <= test.values) & (test.values <= upper)
        scores[trained.mapped]["coverage"] = float(covered.mean())
    return scores
