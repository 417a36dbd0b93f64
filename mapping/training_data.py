"""From observations and a stack to the cells and target that a model is fitted on."""

from collections.abc import Iterable, Mapping, Sequence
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


class _TooFewSamples(ScorpanError):
    """A target has too few usable samples, or too few different values."""


@dataclass(frozen=True)
class SampleCells:
    """`cells` are those of the table's `rows`. Rows in one cell share one of `cell_numbers`."""

    rows: Array
    cells: Cells
    cell_numbers: Array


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


def read_targets(
    observed: Mapping[str, Observations],
    stack: Stack,
    needs: Needs,
    run: Run,
    group_field: str | None = None,
    skip_sparse: bool = False,
) -> dict[str, TrainingData]:
    """With `skip_sparse`, a target with too few samples is left out, unless all are."""
    if not any((one.reasons == "").any() for one in observed.values()):
        name, first = next(iter(observed.items()))
        _require_enough(first, name, first.reasons)
    read = read_sample_cells(observed.values(), stack, needs, run)
    datas, refusals = {}, []
    for name, one in observed.items():
        try:
            datas[name] = _training_data(one, name, stack, read, run.feedback, group_field)
        except _TooFewSamples as refusal:
            refusals.append(refusal)
            if not skip_sparse or len(refusals) == len(observed):
                raise refusals[0] from None
            run.feedback.warn(f"{refusal} It is left empty.")
    return datas


def read_sample_cells(
    observed: Iterable[Observations], stack: Stack, needs: Needs, run: Run
) -> SampleCells:
    """Read the covariates once, for several targets of one table."""
    first, *_ = observed = list(observed)
    x, y, grid = first.x, first.y, stack.grid
    rows = np.flatnonzero(np.any([one.reasons == "" for one in observed], axis=0))
    down, across = (np.floor(along).astype(np.int64) for along in grid.position(x[rows], y[rows]))
    if stack.bands:
        down, across = down.clip(0, grid.height - 1), across.clip(0, grid.width - 1)
        cells = sample_cells(stack, down, across, needs, run)
    else:
        # No cell's values are read, so a sample keeps its own place, be it beyond the map.
        cells = Cells((), np.empty((len(rows), 0), np.float32), grid.to_metres(x[rows], y[rows]))
    numbers = np.full(len(x), -1)
    numbers[rows] = np.unique(down + 1j * across, return_inverse=True)[1]
    return SampleCells(rows, cells, numbers)


def _training_data(
    observations: Observations,
    name: str,
    stack: Stack,
    read: SampleCells,
    feedback: Feedback,
    group_field: str | None,
) -> TrainingData:
    """One target's samples. What no model could be made of is refused."""
    reasons = observations.reasons.copy()
    placed = np.flatnonzero(reasons == "")
    _require_enough(observations, name, reasons)
    cells = read.cells.take(np.searchsorted(read.rows, placed))

    low, high = np.fmin.reduce(cells.values), np.fmax.reduce(cells.values)
    kept = np.flatnonzero(high > low).tolist()
    dropped = [band.name for place, band in enumerate(stack.bands) if place not in kept]
    for covariate in dropped:
        feedback.warn(f"'{covariate}' is constant or empty at the samples, and is dropped.")
    if stack.bands and not kept:
        raise ScorpanError(
            f"No covariate varies among the {count(len(placed), 'sample')} of '{name}'; "
            "check that the samples lie on the layers' data."
        )
    cells = cells.select(kept)
    if kept:
        reasons[placed] = _holes(cells, feedback)
    _require_enough(observations, name, reasons)
    used = np.flatnonzero(reasons == "")
    if len(used) < len(reasons):
        feedback.info(f"Left out {_tally(reasons)}.")
    feedback.info(
        f"Using {count(len(used), 'sample')} of '{name}' and {count(len(kept), 'covariate')}."
    )

    own_groups = [observations.table.codes(group_field)] if group_field else []
    groups = join_groups(read.cell_numbers, *own_groups)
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
        raise _TooFewSamples(
            f"'{name}' has {samples}{left_out}; at least {FEWEST_SAMPLES} are needed."
        )
    if values.min() == values.max():
        what = (
            f"one class, '{observations.labels[int(values[0])]}'"
            if observations.labels
            else f"one value, {values[0]:g}"
        )
        raise _TooFewSamples(
            f"'{name}' has only {what}, in its {samples}; choose a field that varies."
        )


def _tally(reasons: Array) -> str:
    rows = count(len(reasons), "row")
    return f"{np.count_nonzero(reasons != ''):,} of {rows}: {tally_in_words(reasons)}"


def without(observations: Observations, left_out: Array, reason: str) -> Observations:
    """A row that is already left out keeps its own reason."""
    reasons = observations.reasons
    return replace(observations, reasons=np.where(left_out & (reasons == ""), reason, reasons))
