"""A forest as flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from ....core.arrays import Array
from ....core.state import State, checked, require

LEAF = -1

# Node numbers travel in float32 lanes. A tree of a million samples has an eighth of this.
_MOST_NODES = 2**24


@dataclass(frozen=True)
class Trees:
    """Tree `t` is the nodes `starts[t]:starts[t + 1]`, breadth first with siblings adjacent.

    A split sends a cell to the tree's node `links[node] + (x[columns[node]] > thresholds[node])`.
    At a leaf the column is `LEAF` and the link is a row of `values`, which is (row, output).
    For classes the first rows are the identity matrix, shared by all leaves of a single class.
    `covers` is the weight of the training samples that reached each node.
    """

    starts: Array
    columns: Array
    thresholds: Array
    links: Array
    covers: Array
    values: Array

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def outputs(self) -> int:
        return self.values.shape[1]

    @property
    def shared_rows(self) -> int:
        return self.outputs if self.outputs > 1 else 0

    @property
    def tree_of_node(self) -> Array:
        return np.repeat(np.arange(len(self)), np.diff(self.starts))

    @classmethod
    def join(cls, parts: Sequence["Trees"]) -> "Trees":
        shared = parts[0].shared_rows
        starts, links, values = [parts[0].starts[:1]], [], [parts[0].values[:shared]]
        added_rows = 0
        for part in parts:
            starts.append(part.starts[1:] + starts[-1][-1])
            has_own_row = (part.columns == LEAF) & (part.links >= shared)
            links.append(part.links + has_own_row * np.int32(added_rows))
            values.append(part.values[shared:])
            added_rows += len(values[-1])
        return cls(
            np.concatenate(starts),
            np.concatenate([part.columns for part in parts]),
            np.concatenate([part.thresholds for part in parts]),
            np.concatenate(links),
            np.concatenate([part.covers for part in parts]),
            np.concatenate(values),
        )

    def state(self) -> State:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def restore(cls, state: State, width: int, outputs: int) -> "Trees":
        """Accept only proper binary trees over `width` columns."""
        columns = checked(state, "columns", np.int32, None)
        trees = cls(
            checked(state, "starts", np.int64, None),
            columns,
            checked(state, "thresholds", np.float32, len(columns)),
            checked(state, "links", np.int32, len(columns)),
            checked(state, "covers", np.float32, len(columns)),
            checked(state, "values", np.float64, None, outputs),
        )
        starts, links, is_split = trees.starts, trees.links, columns != LEAF
        require(len(starts) > 1 and starts[0] == 0 and starts[-1] == len(columns), "starts")
        require((starts[1:] > starts[:-1]).all() and np.diff(starts).max() < _MOST_NODES, "starts")
        require(columns.min() >= LEAF and columns.max() < width, "columns")
        require((trees.covers > 0).all(), "covers")
        shared = trees.shared_rows
        require(np.array_equal(trees.values[:shared], np.eye(shared, outputs)), "values")

        splits_before = np.concatenate([[0], np.cumsum(is_split)])
        require((np.diff(starts) == 2 * np.diff(splits_before[starts]) + 1).all(), "a tree's size")
        root = starts[trees.tree_of_node]
        first_child = 2 * (splits_before[:-1] - splits_before[root]) + 1
        goes_down = (links == first_child) & (root + links > np.arange(len(links)))
        names_a_row = (links >= 0) & (links < len(trees.values))
        require(np.where(is_split, goes_down, names_a_row).all(), "links")
        return trees
