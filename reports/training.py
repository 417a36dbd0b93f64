"""The report on a training run."""

from collections.abc import Sequence

import numpy as np

from ..core.crs import parse_crs
from ..core.feedback import Feedback
from ..core.text import count, number, tally
from ..mapping.fitting import Outcome
from ..mapping.training_data import TrainingData
from ..mapping.verdict import cautions, title_of, verdict
from .learners import learner_sections
from .page import Block, Caution, DataTable, Section
from .scores import score_blocks
from .uncertainty import uncertainty_blocks


def training_sections(
    outcome: Outcome,
    feedback: Feedback,
    maps: Sequence[Section] = (),
    later: Sequence[Section] = (),
) -> list[Section]:
    """`maps` come right after the summary, and `later` after the scores."""
    data, trained = outcome.data, outcome.trained
    sections = [
        Section("Summary", [*map(Caution, cautions(trained)), verdict(trained)]),
        *maps,
    ]
    sections.append(Section("How good the model is", score_blocks(trained)))
    feedback.check()
    sections.append(Section("The errors", uncertainty_blocks(trained)))
    feedback.check()
    sections += [*later, *learner_sections(trained.model.ensemble)]
    feedback.check()
    return [
        *sections,
        Section("What went in", _inputs(outcome)),
        Section("What was left out", _left_out(data)),
    ]


def _inputs(outcome: Outcome) -> list[Block]:
    data, trained = outcome.data, outcome.trained
    grid, response, plan = data.stack.grid, trained.model.response, trained.plan
    crs = parse_crs(grid.crs).name if grid.crs else "no CRS"
    width, height = grid.cell_size
    values = data.target.values
    if data.labels:
        sizes = zip(data.labels, np.bincount(values).tolist(), strict=True)
        spread = "Its classes are " + ", ".join(f"{label} ({size:,})" for label, size in sizes)
    else:
        low, middle, high = map(number, np.percentile(values, [0, 50, 100]))
        spread = (
            f"It runs from {low} to {high} {response.unit}".strip() + f", with a median of {middle}"
        )
    scale = ", on the log scale" if response.log else ""
    return [
        f"{count(len(values), 'sample')} of '{response.name}' from "
        f"'{data.observations.table.name}'. {spread}.",
        f"The grid has {grid.width:,} × {grid.height:,} cells of {number(width)} × "
        f"{number(height)} m ({crs}). The recipe is '{plan.recipe.title}'{scale}, with seed "
        f"{trained.model.record['seed']}.",
        DataTable(
            ["covariate", "layer", "taken as", "lowest", "highest", "unit"],
            [
                [
                    covariate.band.name,
                    ", ".join(dict.fromkeys(layer.name for layer, _ in covariate.parts)),
                    count(len(np.unique(column)), "class", "classes")
                    if covariate.band.categorical
                    else "continuous",
                    *(
                        [None] * 2
                        if covariate.band.categorical
                        else [float(column.min()), float(column.max())]
                    ),
                    covariate.band.unit,
                ]
                for covariate, column in zip(
                    data.stack.covariates, data.cells.values.T, strict=True
                )
            ],
            "The covariates, with their range at the samples.",
        ),
        DataTable(
            ["learner", "settings"],
            [
                [
                    title_of(name),
                    ", ".join(
                        f"{key} {value}" for key, value in one.items() if value not in (None, "")
                    ),
                ]
                for name, one in plan.settings.items()
            ],
            "Settings before any tuning.",
        ),
    ]


def _left_out(data: TrainingData) -> list[Block]:
    reasons = tally(data.observations.reasons)
    rows = count(len(data.observations.reasons), "row")
    blocks: list[Block] = [
        f"{sum(times for _, times in reasons):,} of {rows} had to be left out."
        if reasons
        else f"All {rows} were used."
    ]
    if reasons:
        blocks.append(DataTable(["reason", "rows"], reasons))
    if data.dropped:
        blocks.append(f"Covariates dropped as constant or empty: {', '.join(data.dropped)}.")
    return blocks
