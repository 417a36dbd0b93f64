"""Readings that are faults of the sensor. Extremes that their neighbours confirm are kept."""

import numpy as np

from ...core.arrays import Array
from ...core.feedback import Feedback
from ...core.kdtree import tree_of
from .readings import Readings, first_of_each

GLOBAL, LOCAL, DROPOUT = "global outlier", "local outlier", "zero or negative"

_NEIGHBOURS = 21
_MOST_DEVIATIONS = 3.5
_MAD_TO_SD = 1.4826
# In interdecile ranges from the median. Not even a whole patch of such values is believed.
_ABSURD = 20
_CHUNK = 20_000


def find_outliers(readings: Readings, feedback: Feedback) -> Array:
    """Why each reading is to be left out, or ""."""
    values = readings.values
    reasons = np.full(len(values), "", object)
    # Of the distinct values, so that a common code such as 9999 does not widen the range.
    low, middle, high = np.percentile(np.unique(values), [10, 50, 90])
    reasons[np.abs(values - middle) > _ABSURD * (high - low)] = GLOBAL

    kept = np.flatnonzero(reasons == "")
    if _has_dropouts(values[kept]):
        around, _ = _local_median_and_sd(readings, kept, feedback)
        # Dropouts lie among usual readings. Zeros in a bare patch are as real as any value.
        if np.median(around[values[kept] <= 0]) > np.median(values[kept]) / 3:
            reasons[kept[(values[kept] < 0) | ((values[kept] == 0) & (around > 0))]] = DROPOUT
        kept = np.flatnonzero(reasons == "")

    # Hampel's identifier, in a moving neighbourhood.
    around, sd = _local_median_and_sd(readings, kept, feedback)
    residuals = np.abs(values[kept] - around)
    steps = np.diff(np.unique(values[kept]))
    least = max(_MAD_TO_SD * np.median(residuals), np.median(steps) if len(steps) else 0)
    odd = kept[residuals > _MOST_DEVIATIONS * np.maximum(sd, least)]
    lower, upper = np.percentile(values[kept], [25, 75])
    far_out = np.abs(values[odd] - (lower + upper) / 2) > 3.5 * (upper - lower)  # Tukey's fences.
    reasons[odd] = np.where(far_out, GLOBAL, LOCAL)
    return reasons


def _has_dropouts(values: Array) -> bool:
    """Whether a positive quantity has a heap of readings at or below zero.

    Where values merely cross zero, those just above it outnumber those as far below.
    """
    faults = values <= 0
    if not 0 < faults.mean() < 0.3:
        return False
    reach = max(-values.min(), np.median(values) / 10, values[~faults].min())
    is_shallow = -values.min() < np.median(values) / 2
    return is_shallow and faults.sum() > 1.5 * (values[~faults] <= reach).sum()


def _local_median_and_sd(
    readings: Readings, kept: Array, feedback: Feedback
) -> tuple[Array, Array]:
    """Around each kept reading. One reading votes per bin, so a track cannot vouch for itself."""
    some = readings.take(kept)
    bins = some.bins(readings.resolution)
    voters = some.take(first_of_each(bins))
    tree, count = tree_of(voters.xy), min(_NEIGHBOURS, len(voters))
    medians, deviations = np.empty((2, len(voters)))
    for first in range(0, len(voters), _CHUNK):
        feedback.check()
        part = slice(first, first + _CHUNK)
        near = voters.values[tree.query(voters.xy[part], count)[1].reshape(-1, count)]
        medians[part] = np.sort(near)[:, count // 2]
        deviations[part] = np.sort(np.abs(near - medians[part, None]))[:, count // 2]
    return medians[bins], _MAD_TO_SD * deviations[bins]
