"""From held-out predictions to a model's uncertainty, and to the scores that check it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ...core.arrays import Array
from ...core.cells import Cells
from ...core.run import Run
from ..learners.base import Target
from ..model import Model
from ..validation.folds import Folds
from ..validation.metrics import Scores
from ..validation.rounds import Tested
from ..validation.splits import random_folds
from .calibration import ENSEMBLE
from .correlation import MOST_RESIDUALS, Residuals
from .errors import Uncertainty
from .intervals import ErrorModel, Evidence, Sites

SCORED_LEVEL = 0.9
LEVELS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, SCORED_LEVEL, 0.95)

_PARTS = 5


@dataclass(frozen=True)
class Assessment:
    """`scores` holds `coverage` and `map_rmse` for each row of the scores.

    `covered` says, for each of `LEVELS` and each scored sample, whether the map's interval held it.
    `caution` is a sentence on why the sampling design makes `map_rmse` doubtful, or empty.
    """

    uncertainty: Uncertainty
    scores: Mapping[str, Scores]
    covered: Mapping[float, Array]
    caution: str = ""


def assess_errors(
    model: Model,
    cells: Cells,
    target: Target,
    folds: Folds,
    tested: Tested,
    rows: Sequence[str],
    map_cells: Cells | None,
    run: Run,
) -> Assessment:
    """`map_cells` are an even sample of the map's cells, read like the samples' `cells`."""
    scored = np.count_nonzero(folds.held_out)
    part = _calibration_parts(target, folds, run.seed)
    covered, scores = {}, {}
    for row in {*rows, ENSEMBLE}:
        evidence = _evidence(tested, row, target)
        covered[row] = _covered(evidence, part, scored, model.limits, run)
        scores[row] = {
            "coverage": float(covered[row][SCORED_LEVEL].mean()),
            "map_rmse": float(np.sqrt(np.mean((evidence.observed - evidence.value)[:scored] ** 2))),
        }
    uncertainty = _uncertainty(tested, target, cells.xy, folds, model.limits, run.seed)
    return Assessment(uncertainty, {row: scores[row] for row in rows}, covered[ENSEMBLE])


def _evidence(tested: Tested, row: str, target: Target) -> Evidence:
    value = tested.values[row][:, 0].astype(np.float64)
    sd = tested.sds.get(row, np.zeros(len(value)))
    return Evidence(tested.sample, target.values[tested.sample], value, sd, tested.distance)


def _calibration_parts(target: Target, folds: Folds, seed: int) -> Array:
    """Samples in one part are scored with a calibration that was fitted on the other parts."""
    if not folds.is_holdout:
        return np.unique(folds.fold, return_inverse=True)[1] % _PARTS
    part = np.full(len(target), -1)
    part[folds.held_out] = random_folds(target.take(folds.held_out), _PARTS, seed)
    return part


def _covered(
    evidence: Evidence, part: Array, scored: int, limits: tuple[float, float], run: Run
) -> dict[float, Array]:
    """Per level, 1 or 0 for each of the first `scored` rows; NaN if that cannot be measured."""
    covered = {level: np.full(scored, np.nan) for level in LEVELS}
    names = np.unique(part[evidence.sample])
    for name in names if len(names) > 1 else ():
        run.feedback.check()
        own = part[evidence.sample] == name
        rows = np.flatnonzero(own[:scored])
        distribution = ErrorModel.fit(evidence.take(~own), limits).around(evidence.take(rows))
        for level, inside in covered.items():
            lower, upper = distribution.interval(level)
            inside[rows] = (lower <= evidence.observed[rows]) & (evidence.observed[rows] <= upper)
    return covered


def _uncertainty(
    tested: Tested, target: Target, xy: Array, folds: Folds, limits: tuple[float, float], seed: int
) -> Uncertainty:
    seen = ~folds.held_out if folds.is_holdout else folds.held_out
    evidence = _evidence(tested, ENSEMBLE, target)
    errors = ErrorModel.fit(evidence, limits)
    scored = np.count_nonzero(folds.held_out)
    # Spatial folds have their own close pairs, and only their errors are like the map's.
    rows = np.random.default_rng(seed).permutation(scored if folds.spatial else len(tested.sample))
    rows = rows[:MOST_RESIDUALS]
    kept = evidence.take(rows)
    scale = errors.around(kept).scale
    z = (kept.observed - kept.value) / scale
    residuals = Residuals(
        xy[kept.sample], z, scale, tested.fit[rows], rows < scored, int(seen.sum())
    )
    if not (folds.is_holdout or folds.spatial):
        errors = errors.refitted(1 - 1 / len(np.unique(folds.fold)))
    return Uncertainty(Sites.of(xy[seen]), errors, residuals)
