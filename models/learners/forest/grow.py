"""Growing trees by scikit-learn's rules, many to a call and without the GIL."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ....core.arrays import Array
from ....core.kernel import kernel
from ....core.run import Run
from ..base import Target
from .best_cuts import Sorted, best_cut, room_for_best_cuts
from .random_cuts import in_rows, random_cut, room_for_random_cuts
from .splitting import NO_SPLIT, uniform
from .trees import LEAF, Trees

# Samples x candidates x trees in one call: a few hundredths of a second.
_WORK_PER_BATCH = 300_000


class Rules(NamedTuple):
    """Extra trees use all samples and random cuts; others a bootstrap and the best cuts.

    Nodes of up to `node_size` samples are not split. A random cut leaves `leaf_size` on each side.
    """

    candidates: int
    node_size: int
    extra: bool
    leaf_size: int = 1


class Grower:
    """Tree number `n` depends only on the data, the rules, the seed and `n`."""

    def __init__(self, matrix: Array, target: Target, rules: Rules) -> None:
        self._by_column = np.ascontiguousarray(matrix.T, np.float32)
        self._sorted = Sorted.of(self._by_column[: 0 if rules.extra else None])
        self._rows = in_rows(matrix[: None if rules.extra else 0])
        self._rules, self._outputs = rules, target.outputs
        if target.classes:
            self._slots, self._centre, self._scale = target.values.astype(np.uint8), 0.0, 1.0
            self._targets = np.ones(len(target))
        else:
            self._slots, self._centre = np.zeros(len(target), np.uint8), target.values.mean()
            self._scale = np.ptp(target.values) or 1.0
            self._targets = (target.values - self._centre) / self._scale

    def forest(self, count: int, run: Run) -> tuple[Trees, Array]:
        """The first `count` trees, and each column's share of the impurity that they remove."""
        parts, gains = zip(*self.grow(range(count), run), strict=True)
        return Trees.join(parts), shares(np.sum(gains, axis=0))

    def grow(self, numbers: range, run: Run) -> Iterator[tuple[Trees, Array]]:
        """Batches of these trees, each with its trees' summed shares of impurity per column."""
        seeds = np.random.SeedSequence(run.seed).generate_state(numbers.stop, np.uint64)
        size = max(1, _WORK_PER_BATCH // (len(self._slots) * self._rules.candidates))
        batches = [seeds[first : first + size] for first in numbers[::size]]
        for done, batch in enumerate(run.stream(self._batch, batches), 1):
            run.feedback.progress(done / len(batches))
            yield batch

    def _batch(self, seeds: Array) -> tuple[Trees, Array]:
        width, samples = self._by_column.shape
        room, shared = len(seeds) * 2 * samples, self._outputs if self._outputs > 1 else 0
        starts = np.zeros(len(seeds) + 1, np.int64)
        nodes = [np.empty(room, kind) for kind in (np.int32, np.float32, np.int32, np.float32)]
        values = np.empty((shared + room // 2, self._outputs))
        values[:shared] = np.eye(shared, self._outputs)
        gains = np.zeros((len(seeds), width))
        rows = _grow(
            *(self._by_column, self._sorted, room_for_best_cuts(samples, self._outputs)),
            *(self._rows, room_for_random_cuts(self._rows, self._outputs)),
            *(self._slots, self._targets, *self._rules, seeds),
            *(starts, *nodes, values, shared, gains),
        )
        columns, thresholds, links, covers = (array[: starts[-1]].copy() for array in nodes)
        values = values[:rows] * self._scale + self._centre
        trees = Trees(starts, columns, thresholds, links, covers, values)
        return trees, shares(gains).sum(axis=0)


def shares(gains: Array) -> Array:
    """The last axis scaled to a sum of 1, or left at zero."""
    sums = gains.sum(axis=-1, keepdims=True)
    return gains / np.where(sums > 0, sums, 1)


@kernel
def _grow(
    by_column: Array,
    sorting: Sorted,
    best_room: tuple[Array, Array, Array, Array],
    by_row: Array,
    random_room: Array,
    slots: Array,
    targets: Array,
    candidates: int,
    node_size: int,
    extra: bool,
    leaf_size: int,
    seeds: Array,
    starts: Array,
    columns: Array,
    thresholds: Array,
    links: Array,
    covers: Array,
    values: Array,
    shared_rows: int,
    gains: Array,
) -> int:
    """Fill the arrays from `starts` on, and return how many rows of `values` are in use."""
    width, samples = by_column.shape
    weights, weighted = np.zeros(samples), np.zeros(samples)
    total, bag = np.zeros(values.shape[1]), np.zeros(samples, np.uint32)
    firsts, ends = np.zeros(2 * samples, np.uint32), np.zeros(2 * samples, np.uint32)
    permutation = np.zeros(width, np.uint32)
    rows = shared_rows
    for tree in range(len(seeds)):
        seed, root = seeds[tree], starts[tree]
        for column in range(width):
            permutation[column] = column
        ends[0] = _fill_bag(seed, extra, targets, weights, weighted, bag)
        node, count = 0, 1
        while node < count:
            members = bag[firsts[node] : ends[node]]
            weight, pure = _add_up(members, slots, targets, weighted, weights, total)
            # Each node has its own stretch of the tree's random numbers, after the bootstrap's.
            draws = samples + 1 + 2 * width * node
            if pure or len(members) <= max(node_size, 2 * leaf_size - 1):
                best, best_column, best_threshold = NO_SPLIT, LEAF, np.float32(0)
            elif extra:
                best, best_column, best_threshold = random_cut(
                    by_row, members, slots, weighted, total,
                    candidates, leaf_size, permutation, seed, draws, random_room,
                )  # fmt: skip
            else:
                best, best_column, best_threshold = best_cut(
                    sorting, members, slots, weighted, weights, total, weight,
                    candidates, permutation, seed, draws, best_room,
                )  # fmt: skip

            at = root + node
            columns[at], thresholds[at], covers[at] = best_column, best_threshold, weight
            if best_column != LEAF:
                for slot in range(len(total)):
                    best -= total[slot] ** 2 / weight
                gains[tree, best_column] += max(best, 0.0)
                middle = firsts[node] + _partition(by_column, best_column, best_threshold, members)
                firsts[count], ends[count] = firsts[node], middle
                firsts[count + 1], ends[count + 1] = middle, ends[node]
                links[at] = count
                count += 2
            elif pure and shared_rows:
                links[at] = slots[members[0]]
            else:
                for slot in range(len(total)):
                    values[rows, slot] = total[slot] / weight
                links[at] = rows
                rows += 1
            node += 1
        starts[tree + 1] = root + count
    return rows


@kernel
def _fill_bag(
    seed: int, take_all: bool, targets: Array, weights: Array, weighted: Array, bag: Array
) -> int:
    """Weigh each sample by how often it is drawn, list those drawn, and return their number."""
    for sample in range(len(bag)):
        weights[sample] = 0.0
    for draw in range(len(bag)):
        weights[draw if take_all else int(uniform(seed, draw + 1) * len(bag))] += 1.0
    count = 0
    for sample in range(len(bag)):
        weighted[sample] = weights[sample] * targets[sample]
        bag[count] = sample
        count += weights[sample] > 0
    return count


@kernel(inline="always")
def _add_up(
    members: Array, slots: Array, targets: Array, weighted: Array, weights: Array, total: Array
) -> tuple[float, bool]:
    """Fill `total`, and return the members' weight and whether they are all alike."""
    for slot in range(len(total)):
        total[slot] = 0.0
    first, weight, pure = members[0], 0.0, True
    for member in members:
        total[slots[member]] += weighted[member]
        weight += weights[member]
        pure &= (slots[member] == slots[first]) & (targets[member] == targets[first])
    return weight, pure


@kernel(inline="always")
def _partition(by_column: Array, column: int, threshold: float, members: Array) -> int:
    """Move the members that go left to the front, and return their number."""
    count = 0
    for index in range(len(members)):
        member = members[index]
        members[index], members[count] = members[count], member
        count += by_column[column, member] <= threshold
    return count
