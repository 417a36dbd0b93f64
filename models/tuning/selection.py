"""Recursive feature elimination with a forest, the count chosen by an inner cross-validation."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ...core.arrays import Array
from ...core.cells import Cells
from ...core.run import Run
from ...core.state import State
from ..learners.base import Target
from ..learners.forest.learners import RandomForest
from ..validation.metrics import class_scores, regression_scores
from ..validation.splits import random_folds

FOLDS = 5
# Each step drops this share of the covariates, or one.
_DROPPED = 0.15
_FEWEST_TREES = 50


@dataclass(frozen=True)
class Selection:
    """`ranking` holds every covariate, best first; `errors` is (fold, count), for `counts`.

    A covariate's importance is its share in the last forest that had it.
    """

    names: tuple[str, ...]
    ranking: list[int]
    importances: Array
    counts: list[int]
    errors: Array
    count: int
    measure: str

    @property
    def kept(self) -> list[int]:
        """In the covariates' own order."""
        return sorted(self.ranking[: self.count])

    def rows(self) -> list[State]:
        return [
            {
                "rank": rank,
                "covariate": self.names[index],
                "kept": int(rank <= self.count),
                "importance": float(self.importances[index]),
            }
            for rank, index in enumerate(self.ranking, 1)
        ]

    def diagnostics(self) -> State:
        return {
            "measure": self.measure,
            "counts": self.counts,
            "errors": self.errors.tolist(),
            "kept": self.count,
            "ranking": self.rows(),
        }


def select_covariates(cells: Cells, target: Target, run: Run, trees: int = 1000) -> Selection:
    """Each inner fold ranks for itself, so that the curve is not flattered by the ranking."""
    cells = Cells(cells.bands, cells.values, cells.xy)  # Neighbourhoods would only be copied.
    counts = elimination_counts(len(cells.bands))
    fold_of = random_folds(target, FOLDS, run.seed)
    tests = [fold_of == fold for fold in np.unique(fold_of)]
    # The folds share the trees: their errors are averaged, which averages the trees' noise too.
    share = min(trees, max(_FEWEST_TREES, trees // FOLDS))

    def curve(test: Array, run: Run) -> list[float]:
        held_out, observed = cells.take(test), target.take(test)
        path = _eliminate(cells.take(~test), target.take(~test), counts, share, run)
        return [
            _error(observed, forest.predict(held_out.select(present))) for present, forest in path
        ]

    errors, count = np.empty((0, len(counts))), counts[0]
    if len(tests) > 1 and len(counts) > 1:
        errors = np.array(run.part(0, 0.6).map(curve, tests))
        count = min(zip(errors.mean(axis=0), counts, strict=True))[1]

    ranking, importances = list(range(len(cells.bands))), np.zeros(len(cells.bands))
    steps = [step for step in counts if step >= count]
    for present, forest in _eliminate(cells, target, steps, trees, run.part(0.6, 1)):
        importances[present] = _importances(forest)
        ranking[: len(present)] = _best_first(present, forest)
    names = tuple(band.name for band in cells.bands)
    measure = "Brier score" if target.classes else "mean squared error"
    return Selection(names, ranking, importances, counts, errors, count, measure)


def elimination_counts(covariates: int) -> list[int]:
    counts = [covariates]
    while counts[-1] > 1:
        counts.append(counts[-1] - max(1, math.floor(_DROPPED * counts[-1])))
    return counts


def _eliminate(
    cells: Cells, target: Target, counts: list[int], trees: int, run: Run
) -> Iterator[tuple[list[int], RandomForest]]:
    """For each count, the covariates that are left and the forest on them."""
    settings = {**RandomForest.defaults, "trees": trees}
    ranked = list(range(len(cells.bands)))
    for step, count in enumerate(counts):
        present = sorted(ranked[:count])
        part = run.part(step / len(counts), (step + 1) / len(counts))
        forest = RandomForest.fit(cells.select(present), target, settings, part)
        yield present, forest
        ranked = _best_first(present, forest)


def _importances(forest: RandomForest) -> Array:
    return forest.features.by_covariate(forest.importances)


def _best_first(present: list[int], forest: RandomForest) -> list[int]:
    return [present[place] for place in np.argsort(-_importances(forest), kind="stable")]


def _error(target: Target, predicted: Array) -> float:
    if target.classes:
        return class_scores(target.values, predicted)["brier"]
    return regression_scores(target.values, predicted[:, 0])["rmse"] ** 2
