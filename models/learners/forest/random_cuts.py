"""The search of extra trees: one random cut in each of some columns. All weights are 1.

The columns lie in SIMD lanes, so a pass over a node's samples serves all of them at once.
"""

import numpy as np

from ....core.arrays import Array
from ....core.kernel import kernel
from ....core.lanes import LANES, aligned_zeros, broadcast, if_greater, load, store
from .splitting import NO_SPLIT, between, draw_column, split_score, uniform
from .trees import LEAF

# The rows of `room`. From `_SUMS` on there is one per slot; counts and sums are of the right side.
_LOW, _HIGH, _CUT, _COUNT, _SUMS = range(5)

_ATTEMPTS = 8


def in_rows(matrix: Array) -> Array:
    """The matrix with each row padded to whole sets of lanes."""
    rows = aligned_zeros(len(matrix), -(-matrix.shape[1] // LANES) * LANES)
    rows[:, : matrix.shape[1]] = matrix
    return rows


def room_for_random_cuts(rows: Array, outputs: int) -> Array:
    return aligned_zeros(_SUMS + outputs, rows.shape[1])


@kernel
def random_cut(
    rows: Array,
    members: Array,
    slots: Array,
    weighted: Array,
    total: Array,
    candidates: int,
    leaf_size: int,
    permutation: Array,
    seed: int,
    draws: int,
    room: Array,
) -> tuple[float, np.int64, np.float32]:
    """The score, column and threshold. Cuts are drawn again if all leave too few on one side."""
    _find_ranges(rows, members, room)
    # Values are summed as differences from the node's mean, which float32 holds well.
    mean = total[0] / len(members) if len(total) == 1 else 0.0
    best, best_column, best_threshold = NO_SPLIT, np.int64(LEAF), np.float32(0)
    for attempt in range(1 if leaf_size == 1 else _ATTEMPTS):
        own_seed = seed + np.uint64(attempt)
        drawn = _draw_cuts(candidates, permutation, own_seed, draws, room)
        _sum_right_sides(rows, members, slots, weighted, mean, room)
        for index in range(drawn):
            column = permutation[index]
            count, left_squares, right_squares = np.float64(room[_COUNT, column]), 0.0, 0.0
            for slot in range(len(total)):
                right = room[_SUMS + slot, column] + mean * count
                left_squares += (total[slot] - right) ** 2
                right_squares += right**2
            score = split_score(left_squares, len(members) - count, right_squares, count)
            if leaf_size <= count <= len(members) - leaf_size and score > best:
                best, best_column, best_threshold = score, np.int64(column), room[_CUT, column]
        if best_column != LEAF:
            break
    return best, best_column, best_threshold


@kernel(inline="always")
def _draw_cuts(candidates: int, permutation: Array, seed: int, draws: int, room: Array) -> int:
    """Move the columns to try to the front, each with a cut in `room`, and return their number."""
    drawn, varies = 0, False
    while drawn < len(permutation) and (drawn < candidates or not varies):
        column = np.uint64(draw_column(permutation, drawn, uniform(seed, draws + 2 * drawn)))
        low, high = room[_LOW, column], room[_HIGH, column]
        room[_CUT, column] = between(low, high, uniform(seed, draws + 2 * drawn + 1))
        drawn, varies = drawn + 1, varies or low < high
    return drawn


@kernel
def _find_ranges(rows: Array, members: Array, room: Array) -> None:
    width = rows.shape[1]
    for first in range(0, width, LANES):
        low, high = broadcast(np.inf), broadcast(-np.inf)
        for member in members:
            values = load(rows, member * width + first)
            low, high = if_greater(low, values, values, low), if_greater(values, high, values, high)
        store(room, _LOW * width + first, low)
        store(room, _HIGH * width + first, high)


@kernel
def _sum_right_sides(
    rows: Array, members: Array, slots: Array, weighted: Array, mean: float, room: Array
) -> None:
    width, outputs = rows.shape[1], len(room) - _SUMS
    for first in range(0, width, LANES):
        cuts, counts = load(room, _CUT * width + first), broadcast(0)
        if outputs == 1:
            sums = broadcast(0)
            for member in members:
                values = load(rows, member * width + first)
                counts = counts + if_greater(values, cuts, 1, 0)
                sums = sums + if_greater(values, cuts, weighted[member] - mean, 0)
            store(room, _SUMS * width + first, sums)
        else:
            for slot in range(outputs):
                store(room, (_SUMS + slot) * width + first, 0)
            for member in members:
                goes_right = if_greater(load(rows, member * width + first), cuts, 1, 0)
                counts = counts + goes_right
                at = (_SUMS + slots[member]) * width + first
                store(room, at, load(room, at) + goes_right)
        store(room, _COUNT * width + first, counts)
