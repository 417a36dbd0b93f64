"""Empirical variograms, and the fitted models that are drawn with them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...core.arrays import Array

_BINS, _FEWEST_PAIRS = 15, 30


class EmpiricalVariogram(NamedTuple):
    """Per bin: the mean lag in metres, the semivariance and the number of pairs."""

    lags: Array
    semivariances: Array
    pairs: Array


class FittedVariogram(NamedTuple):
    """`curve` gives the semivariance at lags. `sill` includes the nugget, and `range` is in m."""

    curve: Callable[[Array], Array]
    nugget: float
    sill: float
    range: float


def empirical_variogram(lags: Array, half_squares: Array) -> EmpiricalVariogram:
    """Matheron's estimator, from each pair's lag and half its squared difference.

    Bins widen with the lag, since the shortest lags matter most. A thin bin joins the next.
    """
    order = np.argsort(lags, kind="stable")
    edges = lags.max(initial=0) * np.linspace(0, 1, _BINS + 1)[1:-1] ** 1.5
    starts = [0]
    for start in np.searchsorted(lags[order], edges):
        if min(start - starts[-1], len(lags) - start) >= _FEWEST_PAIRS:
            starts.append(start)
    bins = [pairs for pairs in np.split(order, starts[1:]) if len(pairs)]
    return EmpiricalVariogram(
        np.array([lags[pairs].mean() for pairs in bins]),
        np.array([half_squares[pairs].mean() for pairs in bins]),
        np.array([len(pairs) for pairs in bins]),
    )
