"""Samples gathered into a bounded number of compact groups, which bounds the work of kriging."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from ...core.arrays import Array
from ...core.state import State, checked, require
from .blobs import MOMENTS, blobs_of, moments_of

MOST_GROUPS = 128


def group_labels(xy: Array) -> Array:
    """By farthest-point sampling (Gonzalez 1985), so an isolated sample stays on its own."""
    x, y = xy.T.copy()
    label, squares = np.zeros(len(xy), np.int64), np.full(len(xy), np.inf)
    for group in range(MOST_GROUPS):
        # The tolerance settles ties on a sampling grid the same way after a reprojection.
        if not (farthest := squares.max()):
            break
        centre = np.argmax(squares >= farthest * (1 - 1e-4))
        own = (x - x[centre]) ** 2 + (y - y[centre]) ** 2
        label[own < squares * (1 - 1e-4)] = group
        np.minimum(squares, own, out=squares)
    return label


def group_means(label: Array, values: Array) -> Array:
    """For the labels that occur."""
    _, group, counts = np.unique(label, return_inverse=True, return_counts=True)
    return csr_array((1 / counts[group], (group, np.arange(len(label))))) @ values


@dataclass(frozen=True)
class SampleGroups:
    """`basis` is each group's mean of the `TrendBasis`, and `scatter` its sum of squares within."""

    blobs: Array
    basis: Array
    scatter: Array

    @classmethod
    def of(cls, label: Array, xy: Array, basis: Array) -> "SampleGroups":
        labels, moments = moments_of(label, xy, np.ones(len(xy)))
        means = group_means(label, basis)
        within = basis - means[np.searchsorted(labels, label)]
        return cls(blobs_of(moments), means, within.T @ within)

    @property
    def counts(self) -> Array:
        return self.blobs[:, 0]

    @property
    def centres(self) -> Array:
        return self.blobs[:, 1:3]

    def state(self) -> State:
        return dict(vars(self))

    @classmethod
    def restore(cls, state: State, functions: int) -> "SampleGroups":
        blobs = checked(state, "blobs", np.float64, None, MOMENTS)
        require(0 < len(blobs) <= MOST_GROUPS and (blobs[:, [0, 6]] > 0).all(), "a group of sites")
        return cls(
            blobs,
            checked(state, "basis", np.float64, len(blobs), functions),
            checked(state, "scatter", np.float64, functions, functions),
        )
