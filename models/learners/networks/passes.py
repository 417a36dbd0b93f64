"""The forward and backward pass over a batch of `count` samples. BLAS does the products."""

import numpy as np

# Loaded now, or the first product would load it after the limit on BLAS threads was set.
import scipy.linalg.cython_blas  # noqa: F401

from ....core.arrays import Array
from ....core.kernel import REORDER, kernel
from .layers import ELU, LINEAR, RELU, TANH, LayerTables, Workspace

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
def forward(tables: LayerTables, weights: Array, space: Workspace, count: int, key: int) -> Array:
    """The outputs for the inputs at the start of `space.values`. A `key` above 0 draws dropout."""
    values = space.values
    for step in tables.steps:
        rows, pooled_rows, units = count * step.positions, count * step.pooled, step.units
        if step.columns != step.input:
            _gather(step, tables.indices, values, count)
        sums = table(values, count * step.sums, rows, units)
        columns = table(values, count * step.columns, rows, step.fan_in)
        np.dot(columns, table(weights, step.weights, step.fan_in, units), sums)
        outputs = table(values, count * step.output, pooled_rows, units)
        if rows == pooled_rows:
            _add_biases(sums, weights[step.biases :], outputs)
        else:
            # Activations never fall, so pooling may come first, which leaves fewer to compute.
            winners = table(space.winners, count * step.output, pooled_rows, units)
            _pool(step, tables.indices, sums, weights[step.biases :], outputs, winners)
        _activate(outputs.ravel(), step.activation)
        if key and step.dropout:
            _drop(outputs.ravel(), np.float32(step.dropout), key + count * step.output)
    return outputs


@kernel
def backward(
    tables: LayerTables, weights: Array, space: Workspace, count: int, gradient: Array
) -> None:
    """Fill `gradient` after a forward pass with dropout, given the gradients of its outputs."""
    for index in range(len(tables.steps) - 1, -1, -1):
        step = tables.steps[index]
        rows, pooled_rows, units = count * step.positions, count * step.pooled, step.units
        gradients = table(space.gradients, count * step.output, pooled_rows, units)
        outputs = space.values[count * step.output :]
        _gate(gradients.ravel(), outputs, step.activation, np.float32(step.dropout))
        _sum_rows(gradients, gradient[step.biases : step.biases + units])
        if rows != pooled_rows:
            winners = table(space.winners, count * step.output, pooled_rows, units)
            pooled, gradients = gradients, table(space.gradients, count * step.sums, rows, units)
            _unpool(step, tables.indices, pooled, winners, gradients)
        columns = table(space.values, count * step.columns, rows, step.fan_in)
        np.dot(columns.T, gradients, table(gradient, step.weights, step.fan_in, units))
        if index:
            pull_back(step, tables.indices, weights, gradients, space.gradients, count)


@kernel
def pull_back(
    step: np.record, indices: Array, weights: Array, of_sums: Array, gradients: Array, count: int
) -> None:
    """From the gradients of a layer's sums, write those of its input."""
    of_columns = table(gradients, count * step.columns, len(of_sums), step.fan_in)
    np.dot(of_sums, table(weights, step.weights, step.fan_in, step.units).T, of_columns)
    if step.columns == step.input:
        return
    taps = indices[step.taps : step.pools]
    copies = table(gradients, count * step.columns, count * len(taps), step.channels)
    sources = table(gradients, count * step.input, count * step.sources, step.channels)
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
def _sum_rows(gradients: Array, totals: Array) -> None:
    fill(totals, ZERO)
    for row in range(len(gradients)):
        for unit in range(gradients.shape[1]):
            totals[unit] += gradients[row, unit]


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
def _unpool(
    step: np.record, indices: Array, pooled: Array, winners: Array, gradients: Array
) -> None:
    for row in range(len(gradients)):
        sample, position = divmod(row, step.positions)
        pool = sample * step.pooled + indices[step.pools + position]
        for unit in range(gradients.shape[1]):
            own = pooled[pool, unit]
            gradients[row, unit] = own if winners[pool, unit] == np.int32(position) else ZERO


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
def _gate(gradients: Array, outputs: Array, activation: int, dropout: np.float32) -> None:
    """Take gradients back through dropout and the activation. A dropped output is exactly zero."""
    kept = ONE - dropout
    boost = ONE / kept
    for index in range(len(gradients)):
        gate = boost * derivative(activation, outputs[index] * kept)
        gradients[index] *= ZERO if (dropout > 0) & (outputs[index] == 0) else gate
