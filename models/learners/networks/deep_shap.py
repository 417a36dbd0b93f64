"""Deep SHAP (Lundberg & Lee 2017): DeepLIFT's rescale rule, averaged over reference samples.

For a cell and a reference, the backward pass takes each activation's derivative as the ratio of the
differences between the two. A cell's values have the same bits whichever others come with it.
"""

import numpy as np

from ....core.arrays import Array
from ....core.kernel import kernel
from ....core.lanes import LANES, aligned_zeros
from .layers import LayerTables, Network, Workspace
from .multipliers import CLOSE, Trace, compare_by_input, compare_by_owner
from .passes import forward
from .scaling import Head

_REFERENCE_VALUES_AT_ONCE = 2**23


def deep_shap(
    network: Network,
    weights: Array,
    head: Head,
    references: Array,
    inputs: Array,
    outputs: Array,
    owners: Array,
    totals: Array,
) -> Array:
    """Add the cells' values to `totals` (cell, covariate), and return their baselines.

    `references` and `inputs` have a flat row each, and `owners` gives each element's covariate.
    `outputs` names, for each cell, the column of the prediction to explain.
    """
    tables, space = network.tables, network.workspace(1)
    size, last = len(space.values), slice(-head.units, None)
    overlapping = tables.steps[0]["columns"] != tables.steps[0]["input"]
    compare = compare_by_owner if overlapping else compare_by_input
    cells, gradients = Trace(*aligned_zeros(2, size, LANES)), aligned_zeros(size, LANES)
    values, baselines = np.zeros_like(totals), np.zeros(head.classes or 1)
    group = max(1, _REFERENCE_VALUES_AT_ONCE // size)
    for start in range(0, len(references), group):
        some = references[start : start + group]
        others = Trace(*np.empty((2, len(some), size), np.float32))
        _trace(tables, weights, space, some, *(part.ravel() for part in others), size, 1)
        their_scores = head.scores(others.values[:, last])
        theirs = head.predict(their_scores)
        baselines += theirs.sum(axis=0)
        seeds = np.zeros((len(some), head.units, LANES), np.float32)
        for top in range(0, len(inputs), LANES):
            block = slice(top, top + LANES)
            rows = np.ascontiguousarray(inputs[block])
            _trace(tables, weights, space, rows, *(part.ravel() for part in cells), 1, LANES)
            scores = head.scores(np.ascontiguousarray(cells.values[last, : len(rows)].T))
            ends = (scores, head.predict(scores), their_scores, theirs)
            if head.classes:
                _seed_classes(*ends, outputs[block].astype(np.int64), seeds)
            else:
                _seed_continuous(*ends, head.sd, seeds)
            compare(tables, weights, cells, others, seeds, gradients, owners, values[block])
    totals += values / len(references)
    return baselines[outputs] / len(references)


@kernel
def _trace(
    tables: LayerTables,
    weights: Array,
    space: Workspace,
    inputs: Array,
    values: Array,
    winners: Array,
    sample_stride: int,
    place_stride: int,
) -> None:
    """One sample at a time, because BLAS rounds a row by its place in the batch."""
    for sample in range(len(inputs)):
        for place in range(inputs.shape[1]):
            space.values[place] = inputs[sample, place]
        forward(tables, weights, space, np.int64(1), np.int64(0))
        for place in range(len(space.values)):
            values[sample * sample_stride + place * place_stride] = space.values[place]
            winners[sample * sample_stride + place * place_stride] = space.winners[place]


@kernel
def _seed_continuous(
    scores: Array, limited: Array, their_scores: Array, theirs: Array, unit: float, seeds: Array
) -> None:
    """The rescale rule for the limits on a continuous target."""
    for other in range(len(seeds)):
        for cell in range(len(scores)):
            rise, run = (
                limited[cell, 0] - theirs[other, 0],
                scores[cell, 0] - their_scores[other, 0],
            )
            gradient = rise / run if run else 1.0 * (limited[cell, 0] == scores[cell, 0])
            seeds[other, 0, cell] = unit * gradient


@kernel
def _seed_classes(
    logits: Array, shares: Array, their_logits: Array, theirs: Array, wanted: Array, seeds: Array
) -> None:
    """The rescale rule along p[c] = 1 / sum(exp(z[k] - z[c])). For two classes, the sigmoid's."""
    classes, units = logits.shape[1], seeds.shape[1]
    gradients = np.empty(classes)
    for other in range(len(seeds)):
        for cell in range(len(logits)):
            own, total = wanted[cell], 0.0
            own_run = logits[cell, own] - their_logits[other, own]
            for rival in range(classes):
                run = logits[cell, rival] - their_logits[other, rival] - own_run
                here = shares[cell, rival] * theirs[other, own]
                there = theirs[other, rival] * shares[cell, own]
                gradients[rival] = (there - here) / run if abs(run) > CLOSE else -here
                total += gradients[rival]
            gradients[own] -= total
            for unit in range(units):
                gradient = gradients[classes - units + unit]
                # Anything smaller would turn into denormal numbers, which are very slow.
                seeds[other, unit, cell] = gradient if abs(gradient) > 1e-15 else 0.0
