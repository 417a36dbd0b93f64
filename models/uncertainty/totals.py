"""The uncertainty of a sum over many cells, whose errors are correlated in space.

A cell's error is the error process times the cell's loading, so the variance of a sum is a block
kriging variance. To need neither all pairs of cells nor a random draw of them (Wadoux & Heuvelink
2023), a zone is cut into a few blocks, and each block is taken as a blob.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import stdtrit

from ...core.arrays import Array
from ..model import Model
from .blobs import MOMENTS, moments_of
from .errors import Uncertainty
from .intervals import Distribution

_MOST_BLOCKS_PER_SIDE = 24
# The Laplace approximation understates how uncertain a variance is, and no held-out sample can
# check a total. This factor and the next were measured on generated fields.
_LAPLACE_CORRECTION = 2.5
# No map weighs its samples as well as block kriging would.
_SUBOPTIMALITY = 1.15


class ZoneTerms(NamedTuple):
    """Sums over a zone's cells: of the area, and of area times prediction.

    `basis` and the blocks' `moments` are weighted by area times loading.
    """

    area: float
    total: float
    basis: Array
    moments: Array


class ZoneMean(NamedTuple):
    """`trusted` is about what the mean would be if the suspect samples' values were true."""

    value: float
    lower: float
    upper: float
    trusted: float


def blocks_per_side(share_of_map: Array) -> Array:
    """Into how many rows and columns of blocks to cut zones that span this share of the map."""
    return np.ceil(32 * share_of_map).clip(4, _MOST_BLOCKS_PER_SIDE).astype(np.int64)


def total_sums(uncertainty: Uncertainty, xy: Array, errors: Distribution, areas: Array) -> Array:
    """The terms of a whole map's cells as one array, which adds up over tiles."""
    process, side = uncertainty.process, _MOST_BLOCKS_PER_SIDE
    xy, weights = xy - process.origin, areas * errors.loadings.factor
    block = (side * xy / np.maximum(process.extent, 1e-9)).clip(0, side - 1).astype(np.int64)
    moments = np.zeros((side**2, MOMENTS))
    occurs, found = moments_of(block @ [side, 1], xy, weights)
    moments[occurs] = found
    basis = np.einsum("c,cf->f", weights, errors.loadings.basis)
    return np.concatenate([[areas.sum(), (areas * errors.value).sum()], basis, moments.ravel()])


def terms_in(sums: Array) -> ZoneTerms:
    """Of `total_sums`."""
    cut = len(sums) - _MOST_BLOCKS_PER_SIDE**2 * MOMENTS
    return ZoneTerms(sums[0], sums[1], sums[2:cut], sums[cut:].reshape(-1, MOMENTS))


def zone_mean(model: Model, uncertainty: Uncertainty, terms: ZoneTerms, level: float) -> ZoneMean:
    """The error of estimated bulk densities is one more error, which all cells have in common."""
    process, errors, mean = uncertainty.process, uncertainty.errors, terms.total / terms.area
    parts, weights = process.block_kriging(terms.moments, terms.basis)
    own = _SUBOPTIMALITY * parts.sum() / terms.area**2 + 1e-300
    variance = own + (model.record.get("density_error_share", 0) * mean) ** 2
    relative = process.components.relative_variance(parts / (parts.sum() + 1e-300))
    relative = _LAPLACE_CORRECTION * relative + errors.size_variance
    # Student's t with Satterthwaite's degrees of freedom.
    reach = stdtrit(max(2 / (relative * (own / variance) ** 2 + 1e-6), 2), (1 + level) / 2)
    # The errors' skewness leans the interval (Cornish-Fisher), and fades as they average out.
    loading = terms.moments[:, 0].sum() / terms.area
    remaining = min(1, 2.5 * math.sqrt(own / uncertainty.tested_variance) / loading)
    lean = errors.skewness * remaining * own / variance * min(max(reach**2 - 1, 0) / 6, reach / 3)
    lower, upper = (mean + math.sqrt(variance) * (lean + end) for end in (-reach, reach))

    trusted = mean
    if suspects := model.suspects:
        group = cdist(suspects.xy - process.origin, process.groups.centres).argmin(axis=1)
        influence = (weights / process.groups.counts)[group] / (loading * terms.area)
        trusted += influence @ (suspects.values - suspects.used)
    low, high = model.limits
    return ZoneMean(*(min(max(each, low), high) for each in (mean, lower, upper, trusted)))
