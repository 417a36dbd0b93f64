"""Training one or several targets on shared folds."""

import operator
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np

from ..core.feedback import Feedback
from ..core.options import option
from ..core.run import Run
from ..models.training import Trained, train_parts
from ..models.validation.metrics import Scores
from ..rasters.catalogue import common_grid
from ..rasters.source import GAPS
from ..rasters.survey import gap_notes, survey_map
from ..samples.observations import Observations
from ..samples.stock_notes import stock_meaning
from ..tables.source import VectorLike
from .choices import Choices
from .composition import as_shares
from .independent import read_test_sets, score_test_set
from .shared_folds import shared_folds
from .survey import Survey
from .training_data import TrainingData, read_targets, without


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
    datas = read_targets(
        observed, stack, needs, run.part(0, 0.02), choices.group_field, skip_sparse
    )
    plans = {n: own[n].plan(n, d.labels, d.target.values, feedback) for n, d in datas.items()}
    for name, plan in plans.items():
        plan.named_covariates(datas[name].stack.bands)
    tests = read_test_sets(test_samples, datas, needs, run.part(0.02, 0.02))

    used = {band for data in datas.values() for band in data.stack.bands}
    in_use = stack.select([at for at, band in enumerate(stack.bands) if band in used])
    area = survey_map(in_use, run.part(0.02, 0.04), needs)
    gaps = [sentence for sentence, _ in gap_notes(area.gaps)]
    folds = shared_folds(datas, choices, area.cells.xy, run, skip_sparse)
    groups = [list(whole) for whole in wholes if set(whole) <= set(folds)]
    groups += [[name] for name in folds if not any(name in whole for whole in wholes)]

    outcomes, run = {}, run.part(0.04, 1)
    for at, names in enumerate(groups):
        data, part = datas[names[0]], run.part(at / len(groups), (at + 1) / len(groups))
        map_cells = area.cells.select([in_use.bands.index(band) for band in data.stack.bands])
        targets, own_plans = [datas[name].target for name in names], [plans[n] for n in names]
        found = train_parts(data.cells, targets, own_plans, folds[names[0]], part, map_cells)
        for name, trained in zip(names, found, strict=True):
            scores = score_test_set(trained, tests[name]) if tests else {}
            outcome = Outcome(datas[name], trained, scores, gaps)
            outcomes[name] = _recorded(outcome, survey, choices, run.seed)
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


def _recorded(outcome: Outcome, survey: Survey, choices: Choices, seed: int) -> Outcome:
    """Tie the model to its grid, and record how it was made."""
    data, trained = outcome.data, outcome.trained
    model, plan, grid = trained.model, trained.plan, data.stack.grid
    used = [covariate for covariate in data.stack.covariates if covariate.band in model.bands]
    record = {
        "recipe": plan.recipe.title,
        "seed": seed,
        "samples": len(data.used),
        "validation": trained.folds.method,
        "settings": {name: dict(settings) for name, settings in plan.settings.items()},
        "scores": {
            row: dict(own) | {f"test_{k}": v for k, v in outcome.test_scores.get(row, {}).items()}
            for row, own in trained.scores.items()
        },
    }
    stocks = stock_meaning(data.observations.table, model.response.name, data.used)
    if stocks.sentences or stocks.density_error_share:
        record["stocks"] = list(stocks.sentences)
        record["density_error_share"] = stocks.density_error_share
    model = replace(
        model,
        grid=grid,
        layers_grid=common_grid(used) if used else grid,
        gaps=option("GAPS", choices.gaps, GAPS),
        surveyed=survey.surveyed,
        record=model.record | record,
    )
    return replace(outcome, trained=replace(trained, model=model))
