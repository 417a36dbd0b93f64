"""Training one or several targets on shared folds."""

import operator
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np

from ..core.arrays import Array
from ..core.errors import ScorpanError
from ..core.feedback import Feedback
from ..core.options import option
from ..core.run import Run
from ..models.learners.base import Target
from ..models.recipes import GAPS
from ..models.training import Trained, train_parts
from ..models.validation.folds import Folds, make_folds, own_folds
from ..models.validation.metrics import Scores
from ..rasters.catalogue import common_grid
from ..rasters.survey import gap_notes, survey_map
from ..samples.observations import Observations
from ..samples.stock_notes import stock_meaning
from ..tables.read import read_table
from ..tables.source import VectorLike
from .choices import Choices
from .composition import as_shares
from .independent import read_test_set, score_test_set
from .survey import Survey
from .training_data import (
    TooFewSamples,
    TrainingData,
    read_sample_cells,
    require_enough,
    training_data,
    without,
)


@dataclass(frozen=True)
class Outcome:
    """`test_scores` are those on independent samples, if any were given.

    `warnings` are about the layers, and belong in the summary as well as in the log.
    """

    data: TrainingData
    trained: Trained
    test_scores: Mapping[str, Scores] = field(default_factory=dict)
    warnings: Sequence[str] = ()


def fit_targets(
    survey: Survey,
    choices: Choices,
    run: Run,
    *,
    wholes: Sequence[Sequence[str]] = (),
    units: Mapping[str, str] | None = None,
    test_samples: VectorLike | None = None,
    skip_sparse: bool = False,
) -> dict[str, Outcome]:
    """Validate and fit a model of each target. The covariates are read once for all of them.

    Each of `wholes` names targets that are predicted to sum to 100. With `skip_sparse`, a target
    with too few samples is named in the log and left out of the result.
    """
    feedback, stack = run.feedback, survey.stack
    observed = _usable(survey.observed, wholes, choices.fold_field, feedback)
    units = {**(units or {}), **{name: "%" for whole in wholes for name in whole}}
    own = {name: _choices_for(name, observed, choices, units.get(name)) for name in observed}
    # The plan says what to read around the samples, and the samples read settle the plan.
    drafts = (own[n].plan(n, o.labels, np.ones(0), feedback.quiet()) for n, o in observed.items())
    needs = reduce(operator.or_, (plan.needs for plan in drafts))
    if not any((one.reasons == "").any() for one in observed.values()):
        name, first = next(iter(observed.items()))
        require_enough(first, name, first.reasons)
    read = read_sample_cells(observed.values(), stack, needs, run.part(0, 0.02))

    datas, refusals = {}, []
    for name, one in observed.items():
        try:
            datas[name] = training_data(one, name, stack, read, feedback, choices.group_field)
        except TooFewSamples as refusal:
            refusals.append(refusal)
            if not skip_sparse or len(refusals) == len(observed):
                raise refusals[0] from None
            feedback.warn(f"{refusal} It is left empty.")
    plans = {n: own[n].plan(n, d.labels, d.target.values, feedback) for n, d in datas.items()}
    for name, plan in plans.items():
        plan.named_covariates(datas[name].stack.bands)
    tests = {}
    if test_samples is not None:
        table = read_table(test_samples, feedback, wanted=list(datas))
        tests = {
            n: read_test_set(table, n, d, needs, run.part(0.02, 0.02)) for n, d in datas.items()
        }

    used = [
        at for at, b in enumerate(stack.bands) if any(b in d.stack.bands for d in datas.values())
    ]
    scan = survey_map(stack.select(used), run.part(0.02, 0.04), needs)
    gaps = [sentence for sentence, _ in gap_notes(scan.gaps)]
    shared = _shared_folds(list(datas.values()), choices, scan.cells.xy, run)
    folds = dict(zip(datas, shared, strict=True))
    for name in [name for name, own in folds.items() if len(np.unique(own.fold)) < 2]:
        problem = f"The samples of '{name}' all fall in one shared fold"
        if not skip_sparse:
            raise ScorpanError(f"{problem}; map it on its own.")
        feedback.warn(f"{problem}. It is left empty.")
        del datas[name]
    _log_validation(shared[0], choices, feedback)

    groups = [list(whole) for whole in wholes if all(name in datas for name in whole)]
    groups += [[name] for name in datas if not any(name in whole for whole in wholes)]

    outcomes, run = {}, run.part(0.04, 1)
    for at, names in enumerate(groups):
        data, part = datas[names[0]], run.part(at / len(groups), (at + 1) / len(groups))
        map_cells = scan.cells.select([scan.cells.bands.index(band) for band in data.stack.bands])
        targets, own_plans = [datas[name].target for name in names], [plans[n] for n in names]
        found = train_parts(data.cells, targets, own_plans, folds[names[0]], part, map_cells)
        for name, trained in zip(names, found, strict=True):
            trained = _placed(trained, datas[name], survey, choices, run.seed)
            scores = score_test_set(trained, tests[name]) if tests else {}
            trained.model.record["scores"] = {
                row: dict(own) | {f"test_{key}": one for key, one in scores.get(row, {}).items()}
                for row, own in trained.scores.items()
            }
            outcomes[name] = Outcome(datas[name], trained, scores, gaps)
    return {name: outcomes[name] for name in datas if name in outcomes}


def property_of(name: str) -> str:
    """`soc_0_5` and `soc_5_15` are one property, and so share a unit, a title and a scale."""
    return re.sub(r"[\d\W_]", "", name.casefold())


def _usable(
    observed: Mapping[str, Observations],
    wholes: Sequence[Sequence[str]],
    fold_field: str | None,
    feedback: Feedback,
) -> dict[str, Observations]:
    found = dict(observed)
    for whole in wholes:
        found |= as_shares(observed, whole, feedback)
    if not fold_field:
        return found
    return {n: without(o, o.table.codes(fold_field) < 0, "no fold") for n, o in found.items()}


def _choices_for(
    name: str, observed: Mapping[str, Observations], choices: Choices, unit: str | None
) -> Choices:
    """UNIT and TITLE are those of the first target's property."""
    namesakes = [one for one in observed if property_of(one) == property_of(next(iter(observed)))]
    if name not in namesakes:
        choices = replace(choices, unit=None, title=None)
    elif choices.title and len(namesakes) > 1:
        depth = "–".join(re.findall(r"\d+", name))
        choices = replace(choices, title=f"{choices.title}, {depth or name}")
    table = observed[name].table
    unit = unit or choices.unit or stock_meaning(table, name).unit or table.unit(name)
    return replace(choices, unit=unit)


def _log_validation(folds: Folds, choices: Choices, feedback: Feedback) -> None:
    feedback.info(f"Validating with {folds.method}. {folds.why}".strip())
    if folds.is_holdout and choices.folds != Choices.folds:
        feedback.warn("FOLDS has no effect on a hold-out; set VALIDATION to use folds.")
    if choices.holdout and not folds.is_holdout:
        feedback.warn("HOLDOUT has no effect on folds.")
    if choices.settled_recipe.trials and not folds.is_holdout:
        feedback.info("Tuning is repeated inside every fold, so each search's time adds up.")


def _shared_folds(
    datas: Sequence[TrainingData], choices: Choices, map_xy: Array, run: Run
) -> list[Folds]:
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
            map_xy,
            choices.folds,
            recipe.holdout,
            run.seed,
            run.feedback,
        )
    return [folds.take(np.searchsorted(rows, data.used)) for data in datas]


def _placed(
    trained: Trained, data: TrainingData, survey: Survey, choices: Choices, seed: int
) -> Trained:
    """Tie the model to its grid, and record how it was made."""
    model, plan, grid = trained.model, trained.plan, data.stack.grid
    used = [covariate for covariate in data.stack.covariates if covariate.band in model.bands]
    record = {
        "recipe": plan.recipe.title,
        "seed": seed,
        "samples": len(data.used),
        "validation": trained.folds.method,
        "settings": {name: dict(settings) for name, settings in plan.settings.items()},
    }
    stocks = stock_meaning(data.observations.table, model.response.name, data.used)
    if stocks.sentences or stocks.density_error_share:
        record |= {
            "stocks": list(stocks.sentences),
            "density_error_share": stocks.density_error_share,
        }
    model = replace(
        model,
        grid=grid,
        layers_grid=common_grid(used) if used else grid,
        gaps=option("GAPS", choices.gaps, GAPS),
        surveyed=survey.surveyed,
        record=model.record | record,
    )
    return replace(trained, model=model)
