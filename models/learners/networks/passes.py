"""The forward and backward pass over a batch of `count` samples. BLAS does the products."""

import numpy as np

# Loaded now, or the first product would load it after the limit on BLAS threads was set.
import scipy.linalg.cython_blas  # noqa: F401

from ....core.arrays import Array
from ....core.kernel import REORDER, kernel
from .layers import ELU, LINEAR, RELU, TANH, Plan, Workspace

ZERO, ONE = np.float32(0), np.float32(1)


@kernel
def table(buffer: Array, start: int, rows: int, columns: int) -> Array:
    return buffer[start : start + rows * columns].reshape(rows, columns)


@kernel
def uniform(counter: int) -> np.float32:
    """A number in [0, 1) from a hash of the counter, so that loops over it vectorise."""
    bits = np.uint32(np.uint32(counter) * np.uint32(0x9E3779B1))
    bits = np.uint32(np.uint32(bits ^ (bits >> np.uint32(16))) * np.uint32(0x85EBCA6B))
    bits = np.uint32(np.uint32(bits ^ (bits >> np.uint32(13))) * np.uint32(0xC2B2AE35))
    return np.float32(np.int32(bits >> np.uint32(8))) * np.float32(2.0**-24)


@kernel
def derivative(activation: int, output: np.float32) -> np.float32:
    """An activation's derivative, from its output."""
    if activation == TANH:
        return ONE - output * output
    if activation == LINEAR or output > 0:
        return ONE
    return output + ONE if activation == ELU else ZERO


@kernel
def forward(plan: Plan, weights: Array, space: Workspace, count: int, key: int) -> Array:
    """The outputs for the inputs at the start of `space.values`. A `key` above 0 draws dropout."""
    values = space.values
    for step in plan.steps:
        rows, pooled_rows, units = count * step.positions, count * step.pooled, step.units
        if step.columns != step.input:
            _gather(step, plan.indices, values, count)
        sums = table(values, count * step.sums, rows, units)
        columns = table(values, count * step.columns, rows, step.fan_in)
        np.dot(columns, table(weights, step.weights, step.fan_in, units), sums)
        outputs = table(values, count * step.output, pooled_rows, units)
        if rows == pooled_rows:
            _add_biases(sums, weights[step.biases :], outputs)
        else:
            # Activations never fall, so pooling may come first, which leaves fewer to compute.
            winners = table(space.winners, count * step.output, pooled_rows, units)
            _pool(step, plan.indices, sums, weights[step.biases :], outputs, winners)
        _activate(outputs.ravel(), step.activation)
        if key and step.dropout:
            _drop(outputs.ravel(), np.float32(step.dropout), key + count * step.output)
    return outputs


@kernel
def backward(plan: Plan, weights: Array, space: Workspace, count: int, gradient: Array) -> None:
    """Fill `gradient` after a forward pass with dropout, given the slopes of its outputs."""
    for index in range(len(plan.steps) - 1, -1, -1):
        step = plan.steps[index]
        rows, pooled_rows, units = count * step.positions, count * step.pooled, step.units
        slopes = table(space.slopes, count * step.output, pooled_rows, units)
        outputs = space.values[count * step.output :]
        _gate(slopes.ravel(), outputs, step.activation, np.float32(step.dropout))
        _sum_rows(slopes, gradient[step.biases : step.biases + units])
        if rows != pooled_rows:
            winners = table(space.winners, count * step.output, pooled_rows, units)
            pooled, slopes = slopes, table(space.slopes, count * step.sums, rows, units)
            _unpool(step, plan.indices, pooled, winners, slopes)
        columns = table(space.values, count * step.columns, rows, step.fan_in)
        np.dot(columns.T, slopes, table(gradient, step.weights, step.fan_in, units))
        if index:
            pull_back(step, plan.indices, weights, slopes, space.slopes, count)


@kernel
def pull_back(
    step: np.record, indices: Array, weights: Array, of_sums: Array, slopes: Array, count: int
) -> None:
    """From the slopes of a layer's sums, write those of its input."""
    of_columns = table(slopes, count * step.columns, len(of_sums), step.fan_in)
    np.dot(of_sums, table(weights, step.weights, step.fan_in, step.units).T, of_columns)
    if step.columns == step.input:
        return
    taps = indices[step.taps : step.pools]
    copies = table(slopes, count * step.columns, count * len(taps), step.channels)
    sources = table(slopes, count * step.input, count * step.sources, step.channels)
    fill(sources.ravel(), ZERO)
    for sample in range(count):
        for tap in range(len(taps)):
            source, copy = sample * step.sources + taps[tap], sample * len(taps) + tap
            for channel in range(step.channels):
                sources[source, channel] += copies[copy, channel]


@kernel
def _gather(step: np.record, indices: Array, values: Array, count: int) -> None:
    taps = indices[step.taps : step.pools]
    copies = table(values, count * step.columns, count * len(taps), step.channels)
    sources = table(values, count * step.input, count * step.sources, step.channels)
    for sample in range(count):
        for tap in range(len(taps)):
            source, copy = sample * step.sources + taps[tap], sample * len(taps) + tap
            for channel in range(step.channels):
                copies[copy, channel] = sources[source, channel]


@kernel
def fill(values: Array, value: np.float32) -> None:
    for index in range(len(values)):
        values[index] = value


@kernel
def _add_biases(sums: Array, biases: Array, outputs: Array) -> None:
    for row in range(len(sums)):
        for unit in range(sums.shape[1]):
            outputs[row, unit] = sums[row, unit] + biases[unit]


@kernel
def _sum_rows(slopes: Array, totals: Array) -> None:
    fill(totals, ZERO)
    for row in range(len(slopes)):
        for unit in range(slopes.shape[1]):
            totals[unit] += slopes[row, unit]


@kernel
def _pool(
    step: np.record, indices: Array, sums: Array, biases: Array, outputs: Array, winners: Array
) -> None:
    """Of equal values, the first wins."""
    fill(outputs.ravel(), np.float32(-np.inf))
    for row in range(len(sums)):
        sample, position = divmod(row, step.positions)
        pool = sample * step.pooled + indices[step.pools + position]
        for unit in range(sums.shape[1]):
            value, best, winner = (
                sums[row, unit] + biases[unit],
                outputs[pool, unit],
                winners[pool, unit],
            )
            winners[pool, unit] = np.int32(position) if value > best else winner
            outputs[pool, unit] = max(best, value)


@kernel
def _unpool(step: np.record, indices: Array, pooled: Array, winners: Array, slopes: Array) -> None:
    for row in range(len(slopes)):
        sample, position = divmod(row, step.positions)
        pool = sample * step.pooled + indices[step.pools + position]
        for unit in range(slopes.shape[1]):
            slope = pooled[pool, unit]
            slopes[row, unit] = slope if winners[pool, unit] == np.int32(position) else ZERO


@kernel(fastmath=REORDER)
def _activate(values: Array, activation: int) -> None:
    if activation == RELU:
        for index in range(len(values)):
            values[index] = max(values[index], ZERO)
    elif activation == ELU:
        for index in range(len(values)):
            values[index] = max(values[index], ZERO) + (np.exp(min(values[index], ZERO)) - ONE)
    elif activation == TANH:
        for index in range(len(values)):
            values[index] = ONE - (ONE + ONE) / (np.exp(values[index] + values[index]) + ONE)


@kernel
def _drop(values: Array, rate: np.float32, key: int) -> None:
    boost = ONE / (ONE - rate)
    for index in range(len(values)):
        values[index] *= ZERO if uniform(key + index) < rate else boost


@kernel
def _gate(slopes: Array, outputs: Array, activation: int, dropout: np.float32) -> None:
    """Take slopes back through dropout and the activation. A dropped output is exactly zero."""
    kept = ONE - dropout
    boost = ONE / kept
    for index in range(len(slopes)):
        gate = boost * derivative(activation, outputs[index] * kept)
        slopes[index] *= ZERO if (dropout > 0) & (outputs[index] == 0) else gate
