"""Weighted sets of points as Gaussian blobs, whose mean correlations have a closed form.

A set is first summed to its moments, which add up over tiles: with w the weight, Σw, Σwx, Σwy,
Σwx², Σwy², Σwxy and Σw². Its blob is Σw, the centre, the variances in x and y, their covariance,
and Σw² / (Σw)², which is one over the number of points if they weigh the same.
"""

import math

import numpy as np

from ...core.arrays import Array
from ...core.kernel import kernel

MOMENTS = 7


def moments_of(label: Array, xy: Array, weights: Array) -> tuple[Array, Array]:
    """The labels that occur, and their moments. Places far from the origin lose precision."""
    first = label.min()
    occurs = np.bincount(label - first) > 0
    moments = np.zeros((occurs.sum(), MOMENTS))
    _add_moments((occurs.cumsum() - 1)[label - first], np.ascontiguousarray(xy), weights, moments)
    return first + np.flatnonzero(occurs), moments


def blobs_of(moments: Array, widening: float = 1.0) -> Array:
    """Of the sets that have any weight, with their variances multiplied by `widening`."""
    blobs = moments[moments[:, 0] > 0]
    blobs[:, 1:] /= blobs[:, :1]
    blobs[:, 6] /= blobs[:, 0]
    blobs[:, 3:6] = widening * (blobs[:, 3:6] - blobs[:, [1, 2, 1]] * blobs[:, [1, 2, 2]])
    return blobs


def correlations_among(blobs: Array, lengths: Array) -> Array:
    """(length, blob, blob). A blob smears its points, but each of them still matches itself."""
    matrices, each = correlations(blobs, blobs, lengths), np.arange(len(blobs))
    matrices[:, each, each] += (1 - matrices[:, each, each]) * blobs[:, 6]
    return matrices


@kernel
def correlations(one: Array, two: Array, lengths: Array) -> Array:
    """(length, blob, blob): the mean of exp(−h² / 2 length²) over pairs, for rising lengths."""
    matrices = np.zeros((len(lengths), len(one), len(two)))
    for a in range(len(one)):
        for b in range(len(two)):
            x, y = one[a, 1] - two[b, 1], one[a, 2] - two[b, 2]
            xy = one[a, 5] + two[b, 5]
            for index in range(len(lengths) - 1, -1, -1):
                base = lengths[index] ** 2
                xx, yy = base + one[a, 3] + two[b, 3], base + one[a, 4] + two[b, 4]
                determinant = max(xx * yy - xy * xy, base * base)
                exponent = (yy * x * x - 2 * xy * x * y + xx * y * y) / (2 * determinant)
                if exponent > 20:
                    break
                matrices[index, a, b] = base / math.sqrt(determinant) * math.exp(-exponent)
    return matrices


@kernel
def _add_moments(label: Array, xy: Array, weights: Array, moments: Array) -> None:
    for point in range(len(label)):
        x, y, weight, row = xy[point, 0], xy[point, 1], weights[point], label[point]
        for index, term in enumerate((1.0, x, y, x * x, y * y, x * y, weight)):
            moments[row, index] += weight * term
