"""A random forest's search: the best cut in each of some columns."""

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe import numbers

from ....core.arrays import Array
from ....core.kernel import kernel
from .splitting import NO_SPLIT, between, draw_column, split_score, uniform
from .trees import LEAF

trailing_zeros: Any = numbers.trailing_zeros

_ONE, _SIX, _LOW_BITS = np.uint64(1), np.uint64(6), np.uint64(63)


class Sorted(NamedTuple):
    """Each (column, sample or place): the sample's place, and the sample and value at a place."""

    places: Array
    samples: Array
    values: Array

    @classmethod
    def of(cls, by_column: Array) -> "Sorted":
        samples = np.argsort(by_column, axis=1, kind="stable").astype(np.uint32)
        places = np.empty_like(samples)
        np.put_along_axis(places, samples, np.arange(samples.shape[1], dtype=np.uint32), axis=1)
        return cls(places, samples, np.take_along_axis(by_column, samples, axis=1))


@kernel(inline="always")
def best_cut(
    sorting: Sorted,
    members: Array,
    slots: Array,
    weighted: Array,
    weights: Array,
    total: Array,
    weight: float,
    candidates: int,
    permutation: Array,
    seed: int,
    draws: int,
    room: tuple[Array, Array, Array, Array],
) -> tuple[float, int, np.float32]:
    """The score, column and threshold. `room` comes from `room_for_best_cuts`."""
    bits, words, ordered, left = room
    best, best_column, best_threshold = NO_SPLIT, LEAF, np.float32(0)
    for tried in range(len(permutation)):
        if tried >= candidates and best_column != LEAF:
            break
        column = draw_column(permutation, tried, uniform(seed, draws + tried))
        _sort(sorting.places, column, members, bits, words, ordered)
        score, threshold = _scan(
            sorting.samples, sorting.values, column, ordered[: len(members)],
            slots, weighted, weights, total, weight, left,
        )  # fmt: skip
        if score > best:
            best, best_column, best_threshold = score, column, threshold
    return best, best_column, best_threshold


def room_for_best_cuts(samples: int, outputs: int) -> tuple[Array, Array, Array, Array]:
    bits, words = (np.zeros(samples // size + 1, np.uint64) for size in (64, 64 * 64))
    return bits, words, np.zeros(samples, np.uint32), np.zeros(outputs)


@kernel(inline="always")
def _sort(
    places: Array, column: int, members: Array, bits: Array, words: Array, ordered: Array
) -> None:
    """Write the members' places in ascending order, by marking them in a bitmap and reading it.

    `words` marks the words of `bits` in use. Both are left empty, as they were found.
    """
    for member in members:
        place = np.uint64(places[column, member])
        word = place >> _SIX
        bits[word] |= _ONE << (place & _LOW_BITS)
        words[word >> _SIX] |= _ONE << (word & _LOW_BITS)
    count = np.uint64(0)
    for group in range(len(words)):
        in_use, words[group] = words[group], 0
        while in_use:
            word = (np.uint64(group) << _SIX) + trailing_zeros(in_use)
            in_use &= in_use - _ONE
            marked, bits[word] = bits[word], 0
            while marked:
                ordered[count] = (word << _SIX) + trailing_zeros(marked)
                marked &= marked - _ONE
                count += _ONE


@kernel(inline="always")
def _scan(
    samples: Array,
    values: Array,
    column: int,
    ordered: Array,
    slots: Array,
    weighted: Array,
    weights: Array,
    total: Array,
    weight: float,
    left: Array,
) -> tuple[float, float]:
    """The score and threshold of the best cut between two of the `ordered` places."""
    left_squares, right_squares, left_weight = 0.0, 0.0, 0.0
    for slot in range(len(total)):
        left[slot] = 0.0
        right_squares += total[slot] ** 2
    best, cut = NO_SPLIT, 0
    for index in range(len(ordered) - 1):
        place = ordered[index]
        sample = samples[column, place]
        slot, added = slots[sample], weighted[sample]
        before = left[slot]
        left[slot] = before + added
        left_squares += added * (2 * before + added)
        right_squares -= added * (2 * (total[slot] - before) - added)
        left_weight += weights[sample]
        score = split_score(left_squares, left_weight, right_squares, weight - left_weight)
        score = score if values[column, place] < values[column, ordered[index + 1]] else NO_SPLIT
        cut = index if score > best else cut
        best = max(best, score)
    return best, between(values[column, ordered[cut]], values[column, ordered[cut + 1]], 0.5)
