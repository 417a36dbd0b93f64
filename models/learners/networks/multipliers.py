"""DeepLIFT's backward pass, for cells side by side in SIMD lanes and one reference at a time.

`gradients` is (place, lane), with the places of a workspace of one sample.
"""

from typing import Any, NamedTuple

import numpy as np

from ....core.arrays import Array
from ....core.kernel import REORDER, kernel
from ....core.lanes import LANES, broadcast, if_equal, if_greater, load, store
from .layers import LayerTables
from .passes import ZERO, derivative, fill, table

# Below this difference the ratio is replaced by the derivative, as in the shap library.
CLOSE = 1e-6


class Trace(NamedTuple):
    """Forward passes, laid out as a workspace of one sample: (sample, place) or (place, lane)."""

    values: Array
    winners: Array


@kernel
def compare_by_input(
    tables: LayerTables,
    weights: Array,
    cells: Trace,
    others: Trace,
    seeds: Array,
    gradients: Array,
    owners: Array,
    values: Array,
) -> None:
    """Add to `values` each input's multiplier times its difference from each reference."""
    totals = np.zeros((len(owners), LANES), np.float32)
    for other in range(len(seeds)):
        _multipliers(tables, weights, cells, others, other, seeds, gradients)
        _pull_back(tables.steps[0], tables.indices, weights, gradients)
        for place in range(len(owners)):
            at = place * LANES
            change = load(cells.values, at) - others.values[other, place]
            store(totals, at, load(totals, at) + load(gradients, at) * change)
    for cell in range(len(values)):
        for place in range(len(owners)):
            values[cell, owners[place]] += totals[place, cell]


@kernel(fastmath=REORDER)
def compare_by_owner(
    tables: LayerTables,
    weights: Array,
    cells: Trace,
    others: Trace,
    seeds: Array,
    gradients: Array,
    owners: Array,
    values: Array,
) -> None:
    """As `compare_by_input`, for a first layer of overlapping windows, without going through it.

    Its sums are split into each owner's part, and those are what the multipliers weigh.
    """
    step, covariates = tables.steps[0], values.shape[1]
    size = step.positions * step.units
    parts = np.empty((covariates, size), np.float32)
    weighed, totals = np.empty((covariates, LANES), np.float32), np.zeros((size, LANES), np.float32)
    for other in range(len(seeds)):
        _multipliers(tables, weights, cells, others, other, seeds, gradients)
        _split_sums(step, weights, others.values[other], owners, parts)
        _multiply(parts, gradients, step.sums, weighed, np.int64(0), np.bool_(False))
        for place in range(size):
            at = place * LANES
            store(totals, at, load(totals, at) + load(gradients, step.sums * LANES + at))
        for cell in range(len(values)):
            for owner in range(covariates):
                values[cell, owner] -= weighed[owner, cell]
    for cell in range(len(values)):
        _split_sums(step, weights, cells.values[: step.sums, cell].copy(), owners, parts)
        own = totals[:, cell].copy()
        for owner in range(covariates):
            total = 0.0
            for place in range(size):
                total += own[place] * parts[owner, place]
            values[cell, owner] += total


@kernel(fastmath=REORDER)
def _split_sums(step: np.record, weights: Array, trace: Array, owners: Array, parts: Array) -> None:
    columns = table(trace, step.columns, step.positions, step.fan_in)
    matrix = table(weights, step.weights, step.fan_in, step.units)
    rows = parts.reshape(-1, step.units)
    fill(parts.ravel(), ZERO)
    for channel in range(step.channels):
        for position in range(step.positions):
            row = owners[channel] * step.positions + position
            for place in range(channel, step.fan_in, step.channels):
                value = columns[position, place]
                if value:
                    for unit in range(step.units):
                        rows[row, unit] += value * matrix[place, unit]


@kernel
def _multipliers(
    tables: LayerTables,
    weights: Array,
    cells: Trace,
    others: Trace,
    other: int,
    seeds: Array,
    gradients: Array,
) -> None:
    """From the multipliers of the last layer's sums, write those of the first layer's."""
    units = seeds.shape[1]
    for unit in range(units):
        seed = load(seeds, (other * units + unit) * LANES)
        store(gradients, (tables.steps[-1].sums + unit) * LANES, seed)
    for index in range(len(tables.steps) - 1, 0, -1):
        _pull_back(tables.steps[index], tables.indices, weights, gradients)
        _rescale(tables.steps[index - 1], tables.indices, cells, others, other, gradients)


@kernel
def _pull_back(step: np.record, indices: Array, weights: Array, gradients: Array) -> None:
    overlapping, taps = step.columns != step.input, step.fan_in // step.channels
    for place in range(step.sources * step.channels if overlapping else 0):
        store(gradients, (step.input + place) * LANES, 0.0)
    for tap in range(taps):
        start = step.weights + tap * step.channels * step.units
        matrix = table(weights, start, step.channels, step.units)
        for position in range(step.positions):
            source = step.input + indices[step.taps + position * taps + tap] * step.channels
            _multiply(
                matrix, gradients, step.sums + position * step.units, gradients, source, overlapping
            )


@kernel
def _multiply(
    matrix: Array, vector: Array, start: int, result: Array, place: int, add: bool
) -> None:
    """The matrix times the lanes from `start` on, written or added to those from `place` on."""
    rows = len(matrix)
    for first in range(0, rows, 4):
        # Four sums at once keep the processor busy. Past the last row, that one is repeated.
        second, third, fourth = (
            min(first + 1, rows - 1),
            min(first + 2, rows - 1),
            min(first + 3, rows - 1),
        )
        a = b = c = d = broadcast(0.0)
        for column in range(matrix.shape[1]):
            lanes = load(vector, (start + column) * LANES)
            a, b = a + lanes * matrix[first, column], b + lanes * matrix[second, column]
            c, d = c + lanes * matrix[third, column], d + lanes * matrix[fourth, column]
        for offset, total in enumerate((a, b, c, d)):
            if first + offset < rows:
                at = (place + first + offset) * LANES
                store(result, at, total + load(result, at) if add else total)


@kernel
def _rescale(
    step: np.record, indices: Array, cells: Trace, others: Trace, other: int, gradients: Array
) -> None:
    """A pool's whole difference goes to the position that won it on the side that is higher."""
    theirs, their_winners = others.values[other], others.winners[other]
    pooling, activation, units = step.pooled != step.positions, step.activation, step.units
    for position in range(step.positions):
        sums, outputs = (
            step.sums + position * units,
            step.output + indices[step.pools + position] * units,
        )
        for unit in range(units):
            before, after = np.uint64(sums + unit), np.uint64(outputs + unit)
            run = load(cells.values, (sums + unit) * LANES) - theirs[before]
            rise = load(cells.values, (outputs + unit) * LANES) - theirs[after]
            gradient = _ratio(rise, run, derivative(activation, theirs[after]))
            gradient = gradient * load(gradients, (outputs + unit) * LANES)
            if pooling:
                ours = load(cells.winners, (outputs + unit) * LANES)
                gradient = if_equal(
                    if_greater(rise, 0, ours, their_winners[after]), position, gradient, 0
                )
            store(gradients, (sums + unit) * LANES, gradient)


@kernel
def _ratio(rise: Any, run: Any, tangent: float) -> Any:
    ratio = rise / run
    # No activation has a derivative outside 0 to 1, so anything beyond is rounding.
    ratio = if_greater(ratio, 1, 1, if_greater(ratio, 0, ratio, 0))
    return if_greater(run * run, CLOSE * CLOSE, ratio, tangent)
