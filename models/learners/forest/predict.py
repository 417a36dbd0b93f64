"""A forest's predictions.

Cells go through a tree in blocks. The tree's head, the splits that many cells pass, is decided for
the whole block in SIMD lanes, without a branch or a gather; a small tree is all head. The cells
that are not yet at a leaf then step down side by side, which hides the latency of their loads.
"""

from dataclasses import dataclass

import numpy as np

from ....core.arrays import Array
from ....core.kernel import kernel
from ....core.lanes import LANES, broadcast, if_equal, if_greater, in_blocks, load, store
from .trees import LEAF, Trees

_BLOCK = 512
_SPLITS_IN_SMALL_TREE = 96
_LEAST_SHARE_IN_HEAD = 1 / 24
_STEPS_PER_ROUND = 4

# Trees are taken in groups that stay in the cache while all blocks pass through them.
_NODES_PER_GROUP = 8192


@dataclass(frozen=True)
class Predictor:
    """The trees, prepared for mapping, with nodes numbered through the whole forest.

    `offsets` says where a split's column starts in a block. A leaf is its own child, and no value
    exceeds its threshold, so a step needs no branch. `heads` lists the nodes of the trees' heads.
    """

    trees: Trees
    offsets: Array
    thresholds: Array
    children: Array
    head_starts: Array
    heads: Array

    @classmethod
    def of(cls, trees: Trees) -> "Predictor":
        sizes, is_split = np.diff(trees.starts), trees.columns != LEAF
        lefts = np.repeat(trees.starts[:-1], sizes) + trees.links
        is_large = sizes // 2 > _SPLITS_IN_SMALL_TREE
        least_cover = trees.covers[trees.starts[:-1]] * _LEAST_SHARE_IN_HEAD * is_large
        heads = np.flatnonzero(is_split & (trees.covers >= np.repeat(least_cover, sizes)))
        return cls(
            trees,
            np.maximum(trees.columns, 0).astype(np.uint32) * np.uint32(_BLOCK),
            np.where(is_split, trees.thresholds, np.float32(np.inf)),
            np.where(is_split, lefts, np.arange(len(lefts))).astype(np.uint32),
            np.searchsorted(heads, trees.starts),
            heads.astype(np.uint32),
        )

    def mean(self, matrix: Array, values: Array | None = None) -> Array:
        """(cell, output): the mean row of `values`, or of the trees' own, at each cell's leaves."""
        trees = self.trees
        values = trees.values if values is None else values
        blocks = in_blocks(matrix, _BLOCK)
        sums = np.zeros((len(matrix), values.shape[1]))
        _add_trees(
            *(trees.starts, self.offsets, self.thresholds, self.children),
            *(self.head_starts, self.heads, trees.links.view(np.uint32), values),
            *(blocks.reshape(len(blocks), matrix.shape[1] * _BLOCK), sums),
        )
        return sums / len(trees)


def mean_of_trees(trees: Trees, matrix: Array) -> Array:
    return Predictor.of(trees).mean(matrix)


@kernel
def _add_trees(
    starts: Array,
    offsets: Array,
    thresholds: Array,
    children: Array,
    head_starts: Array,
    heads: Array,
    rows: Array,
    values: Array,
    blocks: Array,
    sums: Array,
) -> None:
    in_tree, nodes = np.zeros(_BLOCK, np.float32), np.zeros(_BLOCK, np.uint32)
    moving, at = np.zeros(_BLOCK, np.uint32), np.zeros(_BLOCK, np.uint32)
    group = max(1, _NODES_PER_GROUP * (len(starts) - 1) // starts[-1])
    for first in range(0, len(starts) - 1, group):
        for block in range(len(blocks)):
            cells, own_sums = blocks[block], sums[block * _BLOCK : (block + 1) * _BLOCK]
            count = len(own_sums)
            for tree in range(first, min(first + group, len(starts) - 1)):
                root, head = starts[tree], heads[head_starts[tree] : head_starts[tree + 1]]
                _pass_head(offsets, thresholds, children, cells, count, root, head, in_tree)
                for cell in range(count):
                    nodes[cell] = root + np.int32(in_tree[cell])
                if 2 * len(head) + 1 < starts[tree + 1] - root:
                    _pass_rest(offsets, thresholds, children, cells, count, moving, at, nodes)
                _add_leaves(rows, values, nodes, own_sums)


@kernel
def _pass_head(
    offsets: Array,
    thresholds: Array,
    children: Array,
    cells: Array,
    count: int,
    root: int,
    head: Array,
    in_tree: Array,
) -> None:
    """Find each cell's node after `head`, counted from the root. Parents come first in `head`."""
    for cell in range(0, count, 2 * LANES):
        # Two sets of lanes, so that one need not wait for the other's choice.
        one, two = broadcast(0), broadcast(0)
        for node in head:
            offset, threshold = offsets[node] + cell, thresholds[node]
            own, left = node - root, broadcast(children[node] - root)
            child = if_greater(load(cells, offset), threshold, left + 1, left)
            one = if_equal(one, own, child, one)
            child = if_greater(load(cells, offset + LANES), threshold, left + 1, left)
            two = if_equal(two, own, child, two)
        store(in_tree, cell, one)
        store(in_tree, cell + LANES, two)


@kernel
def _pass_rest(
    offsets: Array,
    thresholds: Array,
    children: Array,
    cells: Array,
    count: int,
    moving: Array,
    at: Array,
    nodes: Array,
) -> None:
    """Move `nodes` on to the leaves. After each round, the cells that have arrived drop out."""
    for cell in range(count):
        moving[cell], at[cell] = cell, nodes[cell]
    while count:
        for _ in range(_STEPS_PER_ROUND):
            for index in range(count):
                node = at[index]
                value = cells[offsets[node] + moving[index]]
                at[index] = children[node] + np.uint64(value > thresholds[node])
        still = np.uint64(0)
        for index in range(count):
            cell, node = moving[index], at[index]
            nodes[cell], moving[still], at[still] = node, cell, node
            still += np.uint64(children[node] != node)
        count = np.int64(still).item()


@kernel
def _add_leaves(rows: Array, values: Array, nodes: Array, sums: Array) -> None:
    outputs, flat, flat_sums = values.shape[1], values.reshape(-1), sums.reshape(-1)
    if outputs == 1:
        for cell in range(len(sums)):
            flat_sums[cell] += flat[rows[nodes[cell]]]
    elif outputs == 2:
        for cell in range(len(sums)):
            row = rows[nodes[cell]]
            one, two = values[row, 0], values[row, 1]
            flat_sums[2 * cell] += one
            flat_sums[2 * cell + 1] += two
    else:
        for cell in range(len(sums)):
            row = rows[nodes[cell]]
            if row < outputs:  # A shared row, so a single class.
                sums[cell, row] += 1.0
            else:
                for output in range(outputs):
                    sums[cell, output] += values[row, output]
