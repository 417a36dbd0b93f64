"""Empirical variograms, and the fitted models that are drawn with them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import pdist

from ...core.arrays import Array

_BINS, _FEWEST_PAIRS = 15, 30
# By lag over range. The exponential and Gaussian models reach 95 % of their sill at the range.
_MODELS = {
    "spherical": lambda h: np.where(h < 1, 1.5 * h - 0.5 * h**3, 1),
    "exponential": lambda h: 1 - np.exp(-3 * h),
    "Gaussian": lambda h: 1 - np.exp(-3 * h**2),
}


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


def variogram_of(xy: Array, values: Array) -> EmpiricalVariogram:
    """From all pairs, up to half the longest distance."""
    lags = pdist(xy)
    kept = (lags > 0) & (lags <= lags.max(initial=0) / 2)
    return empirical_variogram(lags[kept], pdist(values[:, None], "sqeuclidean")[kept] / 2)


def fit_variogram(empirical: EmpiricalVariogram) -> tuple[str, FittedVariogram]:
    """The best of the usual models, by least squares weighted with pairs / lag², as in gstat.

    It needs three lags. A shorter range than the third would rest on too few of them.
    """
    from scipy.optimize import nnls

    lags, semivariances, pairs = empirical
    weights, unit = np.sqrt(pairs) * lags[0] / lags, semivariances.max()
    fits = []
    for name, model in _MODELS.items():
        for reach in np.geomspace(lags[2], 3 * lags[-1], 80):
            design = np.column_stack([weights, weights * model(lags / reach)])
            variances, misfit = nnls(design, weights * semivariances / unit)
            fits.append((round(misfit, 9), reach, name, *unit * variances))
    _, reach, name, nugget, partial = min(fits)
    if not partial:  # Without any rise, the shortest lags deserve no more weight than the others.
        nugget = float(np.average(semivariances, weights=pairs))
        flat = FittedVariogram(lambda lags: np.full(len(lags), nugget), nugget, nugget, 0.0)
        return "pure nugget", flat
    return name, FittedVariogram(
        lambda lags: nugget + partial * _MODELS[name](lags / reach), nugget, nugget + partial, reach
    )
