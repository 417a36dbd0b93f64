"""Gradient descent over many batches in one compiled call, since a step takes microseconds."""

from typing import NamedTuple

import numpy as np

from ....core.arrays import Array
from ....core.kernel import REORDER, kernel
from .layers import LayerTables, Workspace
from .passes import ONE, ZERO, backward, forward, table, uniform

EPSILON = np.float32(1e-7)
# Smaller numbers become zero. A dead unit's would decay into denormals, which are very slow.
TINY = np.float32(1e-15)


class Examples(NamedTuple):
    """Samples, each seen in one or more views. Example e is view e % views of sample e // views.

    `targets` is float32: values, or the numbers of `classes`. Input i of view v is
    `inputs[sample, sources[v, i]] * signs[v, i]`.
    """

    inputs: Array
    targets: Array
    classes: int
    sources: Array
    signs: Array

    @classmethod
    def plain(cls, inputs: Array, targets: Array, classes: int) -> "Examples":
        sources = np.arange(inputs.shape[1], dtype=np.uint32)[None]
        return cls(inputs, targets, classes, sources, np.ones(sources.shape, np.float32))


class Rule(NamedTuple):
    """The memory of the gradient's mean and of its square; if that is 0, steps are not scaled.

    `decay` shrinks the weights at each step. `noise` is the standard deviation added to inputs.
    """

    momentum: float
    memory: float
    decay: float
    noise: float


@kernel
def descend(
    tables: LayerTables,
    state: Array,
    space: Workspace,
    examples: Examples,
    rule: Rule,
    order: Array,
    edges: Array,
    rates: Array,
    keys: Array,
) -> Array:
    """Take a step on each batch `order[edges[b]:edges[b + 1]]`, and return their summed losses.

    The rows of `state` are the weights, their last gradient, and its two running moments.
    """
    losses = np.empty(len(rates))
    for index in range(len(rates)):
        batch = order[edges[index] : edges[index + 1]]
        losses[index] = assess(tables, state[0], space, examples, batch, keys[index], rule.noise)
        backward(tables, state[0], space, len(batch), state[1])
        _update(state[0], state[1], state[2], state[3], rule, np.float32(rates[index]))
    return losses


@kernel
def assess(
    tables: LayerTables,
    weights: Array,
    space: Workspace,
    examples: Examples,
    batch: Array,
    key: int,
    noise: float,
) -> float:
    """The batch's summed loss. Leaves the gradients of its mean by the outputs in the workspace."""
    count, (views, width) = len(batch), examples.sources.shape
    inputs = space.values[: count * width]
    samples, sources, signs = examples.inputs, examples.sources, examples.signs
    for row in range(count):
        sample, view = divmod(batch[row], views)
        start = np.uint64(row * width)
        for place in range(np.uint64(width)):
            inputs[start + place] = samples[sample, sources[view, place]] * signs[view, place]
    if noise:
        noise_width = np.float32(noise * np.sqrt(12))
        for index in range(len(inputs)):
            inputs[index] += noise_width * (uniform(key + index) - np.float32(0.5))
    outputs = forward(tables, weights, space, count, key)
    gradients = table(space.gradients, count * tables.steps[-1].output, count, outputs.shape[1])
    total = 0.0
    for row in range(count):
        target = examples.targets[batch[row] // views]
        if examples.classes:
            total += _cross_entropy(outputs, gradients, row, int(target))
        else:
            error = outputs[row, 0] - target
            gradients[row, 0] = 2 * error / count
            total += error * error
    return total


@kernel
def _cross_entropy(logits: Array, gradients: Array, row: int, target: int) -> float:
    """With two classes there is one logit, the second's; the first's is zero."""
    count, units = logits.shape
    top = 0.0 if units == 1 else -np.inf
    for unit in range(units):
        top = max(top, logits[row, unit])
    total = np.exp(-top) if units == 1 else 0.0
    for unit in range(units):
        gradients[row, unit] = np.exp(logits[row, unit] - top)
        total += gradients[row, unit]
    wanted = target - (units == 1)
    for unit in range(units):
        partial = (gradients[row, unit] / total - (unit == wanted)) / count
        gradients[row, unit] = partial if abs(partial) > TINY else 0.0
    return np.log(total) + top - (logits[row, wanted] if wanted >= 0 else 0.0)


@kernel(fastmath=REORDER)
def _update(
    weights: Array, gradient: Array, means: Array, squares: Array, rule: Rule, rate: np.float32
) -> None:
    momentum, memory = np.float32(rule.momentum), np.float32(rule.memory)
    to_mean, to_square = np.float32(1 - rule.momentum), np.float32(1 - rule.memory)
    shrink = np.float32(1 - rule.decay * rate)
    for index in range(len(weights)):
        partial = _flushed(gradient[index])
        mean = _flushed(momentum * means[index] + to_mean * partial)
        square = max(memory * squares[index] + to_square * partial * partial, TINY * TINY)
        scale = np.sqrt(square) + EPSILON if memory else ONE
        means[index], squares[index] = mean, square
        weights[index] = _flushed(shrink * weights[index] - rate * mean / scale)


@kernel
def _flushed(value: np.float32) -> np.float32:
    return ZERO if abs(value) < TINY else value
