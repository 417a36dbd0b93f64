"""Validating a plan fold by fold, and fitting the model that is kept."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..core.arrays import Array
from ..core.blas import single_threaded_blas
from ..core.cells import Cells
from ..core.run import Run
from .ensemble import Ensemble
from .learners.base import Target
from .model import Model, Uncertainty
from .plan import Plan
from .site_check import SiteCheck
from .uncertainty.applicability import Applicability
from .uncertainty.calibration import ENSEMBLE, Calibration
from .uncertainty.correlation import MOST_RESIDUALS, Residuals
from .uncertainty.intervals import ErrorModel, Evidence, Sites
from .validation.folds import Folds, paired_folds
from .validation.metrics import Scores, class_scores, regression_scores
from .validation.rounds import (
    BASELINE,
    Data,
    Tested,
    calibrated,
    first_folds,
    fit_calibrated_parts,
    fit_parts,
    models_of,
    needs_calibration,
    try_parts,
)
from .validation.splits import random_folds

SCORED_LEVEL = 0.9
LEVELS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, SCORED_LEVEL, 0.95)

_PARTS = 5


@dataclass(frozen=True)
class Trained:
    """`held_out` has (sample, output) per learner, ensemble and baseline; NaN if never held out.

    `tested` has every held-out prediction, with those of the folds first. For an amount,
    `covered` says for each of the latter and each of `LEVELS` whether the map's interval held it.
    """

    model: Model
    plan: Plan
    cells: Cells
    target: Target
    folds: Folds
    held_out: Mapping[str, Array]
    scores: Mapping[str, Scores]
    tested: Tested
    covered: Mapping[float, Array] = field(default_factory=dict)

    @property
    def mapped(self) -> str:
        """The row of `held_out` and `scores` that stands for the map."""
        return ENSEMBLE if ENSEMBLE in self.scores else self.plan.mapped[0]

    def worse_than_baseline(self) -> list[str]:
        key = "brier" if self.target.classes else "rmse"
        return [name for name, row in self.scores.items() if row[key] > self.scores[BASELINE][key]]


def train_model(
    cells: Cells, target: Target, plan: Plan, folds: Folds, run: Run, map_cells: Cells | None = None
) -> Trained:
    return train_parts(cells, [target], [plan], folds, run, map_cells)[0]


@single_threaded_blas()
def train_parts(
    cells: Cells,
    targets: Sequence[Target],
    plans: Sequence[Plan],
    folds: Folds,
    run: Run,
    map_cells: Cells | None = None,
) -> list[Trained]:
    """Train one target, or several that are the parts of a whole and are predicted as such.

    `map_cells` is a sample of the cells to be mapped, for the error to expect there.
    """
    data = Data(cells, targets, plans)
    names = np.unique(folds.fold[folds.held_out])
    extra = _extra_tests(data, folds, run.seed)
    # Under hold-out the model that is kept is the one that was scored.
    numbers = range(0 if folds.is_holdout else -1, len(names) + len(extra))
    calibrate_inside = needs_calibration(plans[0]) and (folds.is_holdout or not targets[0].classes)

    def one_round(number: int, run: Run) -> tuple[list[Ensemble], list[Tested]]:
        if number < 0:
            return fit_parts(data, run), []
        test = folds.fold == names[number] if number < len(names) else extra[number - len(names)]
        is_kept = number == numbers[0]
        run = run if is_kept else run.quiet()
        if calibrate_inside:
            parts = fit_calibrated_parts(data.take(~test), folds.fold[~test], run)
        else:
            parts = fit_parts(data.take(~test), run)
        return parts if is_kept else [], try_parts(parts, data, test, number)

    rounds = run.part(0, 0.96).map(one_round, numbers)
    parts = rounds[0][0]
    tested = [Tested.join(each) for each in zip(*(t for _, t in rounds if t), strict=True)]
    if not folds.is_holdout:
        parts = calibrated(parts, data, tested)
    return [
        _assessed(model, cells, target, plan, folds, own, map_cells, run.part(0.96, 1).quiet())
        for model, target, plan, own in zip(
            models_of(parts, cells), targets, plans, tested, strict=True
        )
    ]


def _extra_tests(data: Data, folds: Folds, seed: int) -> list[Array]:
    """Samples to hold out once more, for what the folds cannot show about an amount's errors.

    Spatial folds have few errors close to samples, and random folds few pairs of close errors.
    """
    recipe, target = data.plans[0].recipe, data.targets[0]
    if target.classes or folds.is_holdout or recipe.trials or recipe.select:
        return []
    fold = paired_folds(target, data.cells.xy, _PARTS, seed + 1)
    return [test for test in first_folds(fold) if test.mean() < 0.5]


def _assessed(
    model: Model,
    cells: Cells,
    target: Target,
    plan: Plan,
    folds: Folds,
    tested: Tested,
    map_cells: Cells | None,
    run: Run,
) -> Trained:
    """Score the held-out predictions, and give the model what they teach."""
    scored = tested.sample[: np.count_nonzero(folds.held_out)]
    observed, values = target.values[scored], dict(tested.values)
    part = _calibration_parts(target, folds, run.seed)
    if target.classes and needs_calibration(plan) and not folds.is_holdout:
        values[ENSEMBLE] = _cross_calibrated(tested, observed, part[scored], model)

    held_out, scores = {}, {}
    covered: dict[float, Array] = {}
    for row in _rows(plan, model):
        predicted = values[row][: len(scored)]
        held_out[row] = np.full((len(cells), target.outputs), np.nan)
        held_out[row][scored] = predicted
        scores[row] = {"n": len(scored)} | (
            class_scores(observed, predicted)
            if target.classes
            else regression_scores(observed, predicted[:, 0])
        )
        if not target.classes:
            found = _covered(tested.evidence(row, target), part, len(scored), model.limits, run)
            scores[row]["coverage"] = float(found[SCORED_LEVEL].mean())
            covered = found if row in (ENSEMBLE, plan.mapped[0]) else covered

    if target.classes and not folds.is_holdout:
        # Holding samples out lowers their own classes' shares, which would rank them last.
        shares = np.tile(np.bincount(observed, minlength=target.classes), (len(observed), 1))
        by_rank = class_scores(observed, shares / len(observed))
        scores[BASELINE] |= {key: value for key, value in by_rank.items() if key != "brier"}

    seen = ~folds.held_out if folds.is_holdout else folds.held_out
    own = cells.select(model.ensemble.places(cells.bands))
    scaled = replace(target, values=model.response.forward(target.values))
    model = replace(model, applicability=Applicability.fit(own, scaled, folds.fold, seen, run))
    model = replace(model, site_check=SiteCheck.of(cells, model.bands))
    if not target.classes:
        uncertainty = _uncertainty(tested, target, cells.xy, folds, seen, model.limits, run.seed)
        model = replace(model, uncertainty=uncertainty)
    return Trained(model, plan, cells, target, folds, held_out, scores, tested, covered)


def _rows(plan: Plan, model: Model) -> list[str]:
    combined = plan.mapped == tuple(plan.settings) or model.other_parts
    return [*plan.settings, *([ENSEMBLE] if combined else []), BASELINE]


def _calibration_parts(target: Target, folds: Folds, seed: int) -> Array:
    """Samples in one part are scored with a calibration that was fitted on the other parts."""
    if not folds.is_holdout:
        return np.unique(folds.fold, return_inverse=True)[1] % _PARTS
    part = np.full(len(target), -1)
    part[folds.held_out] = random_folds(target.take(folds.held_out), _PARTS, seed)
    return part


def _each_part(part: Array) -> Iterator[Array]:
    """Nothing if there is only one part, which would have to calibrate itself."""
    names = np.unique(part)
    return (part == name for name in names if len(names) > 1)


def _cross_calibrated(tested: Tested, observed: Array, part: Array, model: Model) -> Array:
    plain = tested.plain[ENSEMBLE]
    found = plain.astype(np.float64)
    for own in _each_part(part):
        calibration = Calibration.fit({ENSEMBLE: plain[~own]}, observed[~own], model.response)
        found[own] = calibration.apply(plain[own])
    return found


def _covered(
    evidence: Evidence, part: Array, scored: int, limits: tuple[float, float], run: Run
) -> dict[float, Array]:
    """Per level, 1 or 0 for each of the first `scored` rows; NaN if that cannot be measured."""
    covered = {level: np.full(scored, np.nan) for level in LEVELS}
    for own in _each_part(part[evidence.sample]):
        run.feedback.check()
        rows = np.flatnonzero(own[:scored])
        distribution = ErrorModel.fit(evidence.take(~own), limits).around(evidence.take(rows))
        for level, inside in covered.items():
            lower, upper = distribution.interval(level)
            inside[rows] = (lower <= evidence.observed[rows]) & (evidence.observed[rows] <= upper)
    return covered


def _uncertainty(
    tested: Tested,
    target: Target,
    xy: Array,
    folds: Folds,
    seen: Array,
    limits: tuple[float, float],
    seed: int,
) -> Uncertainty:
    evidence = tested.evidence(ENSEMBLE, target)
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
