"""From observations and a stack to the cells and target that a model is fitted on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..core.arrays import Array
from ..core.cells import Cells, Needs
from ..core.errors import ScorpanError
from ..core.feedback import Feedback
from ..core.run import Run
from ..core.text import count, tally_in_words
from ..models.learners.base import Target
from ..models.validation.folds import join_groups
from ..rasters.cells import sample_cells
from ..rasters.stack import Stack
from ..samples.observations import Observations

FEWEST_SAMPLES = 10
# A covariate whose holes cost a larger share of the samples gets a warning.
_COSTLY_SHARE = 0.05


@dataclass(frozen=True)
class TrainingData:
    """`used` are the observations' rows without a reason; `stack` has the covariates that vary.

    `labels` are the classes among those rows, and `dropped` the covariates that were left out.
    """

    observations: Observations
    used: Array
    stack: Stack
    cells: Cells
    target: Target
    labels: tuple[str, ...]
    dropped: Sequence[str]


def read_training_data(
    observations: Observations,
    name: str,
    stack: Stack,
    needs: Needs,
    run: Run,
    group_field: str | None = None,
) -> TrainingData:
    """Read the covariates at the samples, and refuse what no model could be made of."""
    reasons = observations.reasons.copy()
    placed = np.flatnonzero(reasons == "")
    _require_enough(observations, name, reasons)
    on_grid = stack.grid.contains(observations.x, observations.y)
    position = stack.grid.position(observations.x, observations.y)
    rows, columns = (np.where(on_grid, along, -1).astype(np.int64) for along in position)
    cells = sample_cells(stack, rows[placed], columns[placed], needs, run)

    low, high = np.fmin.reduce(cells.values), np.fmax.reduce(cells.values)
    kept = np.flatnonzero(high > low).tolist()
    dropped = [band.name for place, band in enumerate(stack.bands) if place not in kept]
    for covariate in dropped:
        run.feedback.warn(f"'{covariate}' is constant or empty at the samples, and is dropped.")
    if not kept:
        raise ScorpanError(
            f"No covariate varies among the {count(len(placed), 'sample')} of '{name}'; "
            "check that the samples lie on the layers' data."
        )
    cells = cells.select(kept)
    reasons[placed] = _holes(cells, run.feedback)
    _require_enough(observations, name, reasons)
    used = np.flatnonzero(reasons == "")
    if len(used) < len(reasons):
        run.feedback.info(f"Left out {_tally(reasons)}.")
    run.feedback.info(
        f"Using {count(len(used), 'sample')} of '{name}' and {count(len(kept), 'covariate')}."
    )

    own_groups = [observations.table.codes(group_field)] if group_field else []
    groups = join_groups(np.where(on_grid, rows * stack.grid.width + columns, -1), *own_groups)
    values, labels = observations.values[used], observations.labels
    if labels:
        present, values = np.unique(values.astype(np.int64), return_inverse=True)
        labels = tuple(labels[code] for code in present)
    return TrainingData(
        replace(observations, reasons=reasons),
        used,
        stack.select(kept),
        cells.take(np.flatnonzero(reasons[placed] == "")),
        Target(values, groups[used], len(labels)),
        labels,
        dropped,
    )


def _holes(cells: Cells, feedback: Feedback) -> Array:
    """Each sample's reason to be left out, which names the first covariate that it lacks."""
    missing = np.isnan(cells.values)
    for band, lost in zip(cells.bands, missing.sum(axis=0).tolist(), strict=True):
        if lost:
            say = feedback.warn if lost > _COSTLY_SHARE * len(cells) else feedback.info
            say(f"'{band.name}' has no data at {lost:,} of {count(len(cells), 'sample')}.")
    texts = np.array([f"nodata in '{band.name}'" for band in cells.bands], object)
    return np.where(missing.any(axis=1), texts[missing.argmax(axis=1)], "")


def _require_enough(observations: Observations, name: str, reasons: Array) -> None:
    values = observations.values[reasons == ""]
    samples = count(len(values), "usable sample")
    if len(values) < FEWEST_SAMPLES:
        left_out = f" (left out {_tally(reasons)})" if len(values) < len(reasons) else ""
        raise ScorpanError(
            f"'{name}' has {samples}{left_out}; at least {FEWEST_SAMPLES} are needed."
        )
    if values.min() == values.max():
        what = (
            f"one class, '{observations.labels[int(values[0])]}'"
            if observations.labels
            else f"one value, {values[0]:g}"
        )
        raise ScorpanError(
            f"'{name}' has only {what}, in its {samples}; choose a field that varies."
        )


def _tally(reasons: Array) -> str:
    rows = count(len(reasons), "row")
    return f"{np.count_nonzero(reasons != ''):,} of {rows}: {tally_in_words(reasons)}"
