"""What the two searches for a node's split share.

Gini impurity is the squared error of the classes' indicators, so one criterion serves both tasks:
a sample adds a number to one slot, which is its weight to its class or its weighted target to
slot 0. A split's score is the sum over both sides of |slots|² / weight; higher is better.

As in scikit-learn, constant columns count as candidates, but a search goes on until one varies.
"""

import numpy as np

from ....core.arrays import Array
from ....core.kernel import kernel

NO_SPLIT = -1.0


@kernel
def uniform(seed: int, draw: int) -> float:
    """The `draw`-th number in [0, 1) of the SplitMix64 sequence that starts at `seed`."""
    mixed = seed + np.uint64(draw) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((mixed ^ (mixed >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@kernel
def draw_column(permutation: Array, drawn: int, chance: float) -> np.int64:
    """One step of a Fisher-Yates shuffle, of which `drawn` steps are done."""
    pick = drawn + int(chance * (len(permutation) - drawn))
    permutation[pick], permutation[drawn] = permutation[drawn], permutation[pick]
    return np.int64(permutation[drawn])


@kernel
def split_score(left_squares: float, left: float, right_squares: float, right: float) -> float:
    return max(0.0, (left_squares * right + right_squares * left) / (left * right))


@kernel
def between(low: np.float32, high: np.float32, share: float) -> np.float32:
    """A float32 from `low` up to but not including `high`."""
    threshold = np.float32(np.float64(low) + share * (np.float64(high) - np.float64(low)))
    return threshold if threshold < high else low
