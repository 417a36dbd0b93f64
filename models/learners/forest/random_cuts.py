"""The search of extra trees: one random cut in each of some columns. All weights are 1.

The columns lie in SIMD lanes, so a pass over a node's samples serves all of them at once.
"""

import numpy as np

from ....core.arrays import Array
from ....core.kernel import kernel
from ....core.lanes import LANES, aligned_zeros, if_greater, load, spread, store
from .splitting import NO_SPLIT, between, deal, split_score, uniform
from .trees import LEAF

# The rows of `room`. From `_SUMS` on there is one per slot; counts and sums are of the right side.
_LOW, _HIGH, _CUT, _COUNT, _SUMS = range(5)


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
    amounts: Array,
    total: Array,
    candidates: int,
    deck: Array,
    seed: int,
    draws: int,
    room: Array,
) -> tuple[float, np.int64, np.float32]:
    """The score, column and threshold."""
    _find_ranges(rows, members, room)
    dealt, varies = 0, False
    while dealt < len(deck) and (dealt < candidates or not varies):
        column = np.uint64(deal(deck, dealt, uniform(seed, draws + 2 * dealt)))
        low, high = room[_LOW, column], room[_HIGH, column]
        room[_CUT, column] = between(low, high, uniform(seed, draws + 2 * dealt + 1))
        dealt, varies = dealt + 1, varies or low < high

    # Amounts are summed as differences from the node's mean, which float32 holds well.
    mean = total[0] / len(members) if len(total) == 1 else 0.0
    _sum_right_sides(rows, members, slots, amounts, mean, room)
    best, best_column, best_threshold = NO_SPLIT, np.int64(LEAF), np.float32(0)
    for index in range(dealt):
        column = deck[index]
        count, left_squares, right_squares = np.float64(room[_COUNT, column]), 0.0, 0.0
        for slot in range(len(total)):
            right = room[_SUMS + slot, column] + mean * count
            left_squares += (total[slot] - right) ** 2
            right_squares += right**2
        score = split_score(left_squares, len(members) - count, right_squares, count)
        if count > 0 and score > best:
            best, best_column, best_threshold = score, np.int64(column), room[_CUT, column]
    return best, best_column, best_threshold


@kernel
def _find_ranges(rows: Array, members: Array, room: Array) -> None:
    width = rows.shape[1]
    for first in range(0, width, LANES):
        low, high = spread(np.inf), spread(-np.inf)
        for member in members:
            values = load(rows, member * width + first)
            low, high = if_greater(low, values, values, low), if_greater(values, high, values, high)
        store(room, _LOW * width + first, low)
        store(room, _HIGH * width + first, high)


@kernel
def _sum_right_sides(
    rows: Array, members: Array, slots: Array, amounts: Array, mean: float, room: Array
) -> None:
    width, outputs = rows.shape[1], len(room) - _SUMS
    for first in range(0, width, LANES):
        cuts, counts = load(room, _CUT * width + first), spread(0)
        if outputs == 1:
            sums = spread(0)
            for member in members:
                values = load(rows, member * width + first)
                counts = counts + if_greater(values, cuts, 1, 0)
                sums = sums + if_greater(values, cuts, amounts[member] - mean, 0)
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
