"""Training one or several targets on shared folds, for `train` and `mapsoil`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..core.arrays import Array
from ..core.errors import ScorpanError
from ..core.feedback import Feedback
from ..core.options import option
from ..core.run import Run
from ..models.learners.base import Target
from ..models.model import WHOLE
from ..models.training import Trained, train_model, train_parts
from ..models.validation.folds import Folds, make_folds, own_folds
from ..rasters.catalogue import common_grid
from ..rasters.cells import map_points
from ..rasters.stack import Stack
from ..samples.observations import Observations, read_observations
from ..samples.options import TASKS
from ..tables.source import VectorLike
from .choices import Choices, Option
from .training_data import TrainingData, read_training_data
from .verdict import cautions, verdict


@dataclass(frozen=True)
class Outcome:
    data: TrainingData
    trained: Trained


def train_targets(
    samples: VectorLike,
    names: Sequence[str],
    task: Option,
    stack: Stack,
    choices: Choices,
    run: Run,
    composition: bool = False,
) -> list[Outcome]:
    """With `composition`, the targets are the parts of a whole and are predicted to sum to 100."""
    feedback = run.feedback
    kind = option("TASK", task, TASKS)
    kind = "regression" if composition and kind == "auto" else kind
    observed = [read_observations(samples, name, kind, stack.grid, feedback) for name in names]
    if composition:
        observed, choices = _as_shares(observed, names, feedback), replace(choices, unit="%")
    if choices.fold_field:
        observed = [
            _without(one, one.table.codes(choices.fold_field) < 0, "no fold") for one in observed
        ]

    datas, plans = [], []
    for name, one in zip(names, observed, strict=True):
        own = (
            choices
            if composition or _stem(name) == _stem(names[0])
            else replace(choices, unit=None)
        )
        # The plan says what to read around the samples, and the samples read settle the plan.
        needs = own.plan(name, one.labels, np.ones(0), feedback.quiet()).needs
        data = read_training_data(one, name, stack, needs, run.part(0, 0.03), choices.group_field)
        datas.append(data)
        plans.append(own.plan(name, data.labels, data.target.values, feedback))
        plans[-1].named_covariates(data.stack.bands)
    folds = _shared_folds(datas, choices, run)
    feedback.info(f"Validating with {folds[0].method}. {folds[0].why}".strip())
    if folds[0].is_holdout and choices.folds != Choices.folds:
        feedback.warn("FOLDS has no effect on a hold-out; set VALIDATION to use folds.")
    if choices.holdout and not folds[0].is_holdout:
        feedback.warn("HOLDOUT has no effect on folds.")
    if plans[0].recipe.trials and not folds[0].is_holdout:
        feedback.info("Tuning is repeated inside every fold, so each search's time adds up.")

    run = run.part(0.03, 1)
    if composition:
        trained = train_parts(datas[0].cells, [data.target for data in datas], plans, folds[0], run)
    else:
        trained = [
            train_model(
                data.cells, data.target, plan, own, run.part(at / len(datas), (at + 1) / len(datas))
            )
            for at, (data, plan, own) in enumerate(zip(datas, plans, folds, strict=True))
        ]
    outcomes = [
        Outcome(data, _placed(one, data, run)) for data, one in zip(datas, trained, strict=True)
    ]
    for outcome in outcomes:
        for caution in cautions(outcome.trained):
            feedback.warn(caution)
        feedback.info(verdict(outcome.trained))
    return outcomes


def _stem(name: str) -> str:
    """`soc_0_5` and `soc_5_15` are one property, and so share a unit."""
    return re.sub(r"[\d\W_]", "", name.casefold())


def _without(observations: Observations, left_out: Array, reason: str) -> Observations:
    reasons = observations.reasons
    return replace(observations, reasons=np.where(left_out & (reasons == ""), reason, reasons))


def _as_shares(
    parts: Sequence[Observations], names: Sequence[str], feedback: Feedback
) -> list[Observations]:
    if len(parts) < 2 or any(part.labels for part in parts):
        raise ScorpanError(
            "COMPOSITION needs amounts that make a whole; give the other parts in MORE_TARGETS."
        )
    values = np.array([part.values for part in parts])
    totals = values.sum(axis=0)
    complete = (values >= 0).all(axis=0) & (totals > 0)
    if off := np.count_nonzero(np.abs(totals[complete] - WHOLE) > 5):
        feedback.warn(
            f"In {off:,} of {complete.sum():,} samples, {' + '.join(names)} is more than 5 from "
            "100. Every sample is scaled to sum to 100."
        )
    shares = WHOLE * (values / np.where(complete, totals, np.nan))
    return [
        _without(replace(part, values=share), ~complete, "a part of the whole is empty or negative")
        for part, share in zip(parts, shares, strict=True)
    ]


def _shared_folds(datas: Sequence[TrainingData], choices: Choices, run: Run) -> list[Folds]:
    """Folds for all rows that any target uses, so that a row is in one fold for every target."""
    rows, first = np.unique(np.concatenate([data.used for data in datas]), return_index=True)
    groups = np.concatenate([data.target.groups for data in datas])[first]
    leader = datas[0]
    if choices.fold_field:
        given = leader.observations.table.codes(choices.fold_field)[rows]
        folds = own_folds(given, groups, choices.fold_field)
    else:
        # Rows that only later targets have take any of the first target's values for stratifying.
        values = leader.target.values[first % len(leader.used)]
        xy = np.concatenate([data.cells.xy for data in datas])[first]
        recipe = choices.settled_recipe
        folds = make_folds(
            recipe.validation,
            Target(values, groups, leader.target.classes),
            xy,
            map_points(leader.stack, run) if recipe.validation == "mapping" else xy,
            choices.folds,
            recipe.holdout,
            run.seed,
            run.feedback,
        )
    each = [folds.take(np.searchsorted(rows, data.used)) for data in datas]
    if any(len(np.unique(own.fold)) < 2 for own in each):
        raise ScorpanError("One target's samples all fall in one shared fold; map it on its own.")
    return each


def _placed(trained: Trained, data: TrainingData, run: Run) -> Trained:
    """Tie the model to its grid, and record how it was made."""
    model, plan = trained.model, trained.plan
    used = [covariate for covariate in data.stack.covariates if covariate.band in model.bands]
    record = {
        "recipe": plan.recipe.title,
        "seed": run.seed,
        "samples": len(data.used),
        "validation": trained.folds.method,
        "settings": {name: dict(settings) for name, settings in plan.settings.items()},
        "scores": dict(trained.scores),
    }
    table = data.observations.table
    # A shapefile cuts the field's name to ten letters.
    error_fields = sorted({"stock_error_t_ha", "stock_erro"} & set(table.frame))
    if model.response.name.lower() == "stock_t_ha" and error_fields:
        errors = table.numbers(error_fields[-1])[data.used]
        record["density_error_share"] = float(np.nansum(errors) / data.target.values.sum())
    model = replace(
        model, grid=data.stack.grid, layers_grid=common_grid(used), record=model.record | record
    )
    return replace(trained, model=model)
