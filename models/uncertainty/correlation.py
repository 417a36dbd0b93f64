"""How the errors of a map are correlated in space, learned from held-out residuals."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist, pdist

from ...core.arrays import Array
from ...core.blas import single_threaded_blas
from ...core.state import State, checked, indices, require
from ..validation.spatial_folds import tree_of

MOST_RESIDUALS = 20_000

_BLOCK, _MOST_BLOCKS = 64, 24
_MOST_LENGTHS = 14
_FEWEST_PAIRS = 40
# Shares of a correlogram at its longest length and at each half of it, from smooth to rough.
_SHAPES = ((1.0,), (0.5, 0.5), (0.3, 0.35, 0.2, 0.15))
_SPATIAL_SHARES = np.array([0.03, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.97])


@dataclass(frozen=True)
class Residuals:
    """Held-out residuals divided by their `scale`. Those of one `fit` are errors of one map.

    Rows come in random order. Those marked `primary` are one per sample, of `samples` in all.
    """

    xy: Array
    z: Array
    scale: Array
    fit: Array
    primary: Array
    samples: int

    def variogram(self) -> tuple[Array, Array]:
        """Mean lags and semivariances of pairs from one fit, in bins that widen with the lag."""
        lags, halves = (
            np.concatenate([pdist(values[rows], metric) for rows in _by_fit(self, 500)])
            for values, metric in ((self.xy, "euclidean"), (self.z[:, None], "sqeuclidean"))
        )
        order = np.argsort(lags, kind="stable")[: math.ceil(0.6 * len(lags))]
        ends = np.unique(np.geomspace(_FEWEST_PAIRS, max(_FEWEST_PAIRS, len(order)), 12).round())
        ends = ends[np.diff(ends, prepend=-_FEWEST_PAIRS) >= _FEWEST_PAIRS].astype(int)
        bins = [part for part in np.split(order, ends[:-1]) if len(part)]
        return (
            np.array([lags[part].mean() for part in bins]),
            np.array([halves[part].mean() / 2 for part in bins]),
        )

    def state(self) -> State:
        return dict(vars(self))

    @classmethod
    def restore(cls, state: State) -> "Residuals":
        z = checked(state, "z", np.float64, None)
        residuals = cls(
            checked(state, "xy", np.float64, len(z), 2),
            z,
            checked(state, "scale", np.float64, len(z)),
            indices(state, "fit", 2**31 - 1, len(z)),
            checked(state, "primary", np.bool_, len(z)),
            int(state["samples"]),
        )
        require(len(z) <= MOST_RESIDUALS and residuals.primary.any(), "the list of residuals")
        require(residuals.samples > 0 and np.abs(residuals.xy).max() < 1e15, "a residual")
        return residuals


@dataclass(frozen=True)
class Correlogram:
    """Candidates for the covariance of standardised errors, and the `chances` of each.

    A candidate is a row of `variances`: first the nugget's, then that of a Gaussian kernel
    exp(−h² / 2l²) for each of the `lengths`. A few hundred residuals never settle on one
    candidate, and an interval that ignored this would be too narrow.
    """

    lengths: Array
    variances: Array
    chances: Array

    @classmethod
    @single_threaded_blas()
    def fit(cls, residuals: Residuals) -> "Correlogram":
        lengths = _lengths(residuals.xy)
        shapes = np.array(list(_shapes(len(lengths))))
        squares, logs = np.zeros((2, len(shapes), len(_SPATIAL_SHARES)))
        blocks = list(_blocks(residuals))
        for rows in blocks:
            lags = cdist(residuals.xy[rows], residuals.xy[rows])
            values, vectors = np.linalg.eigh(np.tensordot(shapes, _kernels(lags, lengths), 1))
            mixed = 1 + _SPATIAL_SHARES[:, None] * (values[:, None] - 1)
            squares += ((residuals.z[rows] @ vectors)[:, None] ** 2 / mixed).sum(axis=2)
            logs += np.log(mixed).sum(axis=2)
        used = np.concatenate(blocks)
        sills = squares / len(used) + 1e-12
        # A sample that stands in several blocks counts once.
        fresh = len(np.unique(residuals.xy[used], axis=0)) / len(used)
        likelihoods = -fresh * (len(used) * np.log(sills) + logs).ravel() / 2
        chances = np.exp(likelihoods - likelihoods.max())
        spatial = shapes[:, None] * _SPATIAL_SHARES[:, None]
        shares = np.dstack([1 - spatial.sum(axis=2), spatial])
        # Where the blocks hold only some of the residuals, all of them set the level.
        sills *= np.mean(residuals.z**2) / (np.mean(residuals.z[used] ** 2) + 1e-12)
        variances = (sills[..., None] * shares).reshape(len(chances), -1)
        return cls(lengths, variances, chances / chances.sum())

    def semivariance(self, lags: Array) -> Array:
        expected = self.chances @ self.variances
        return expected.sum() - expected[1:] @ _kernels(lags, self.lengths)


def _kernels(lags: Array, lengths: Array) -> Array:
    return np.exp(-np.minimum(np.multiply.outer(1 / lengths, lags) ** 2 / 2, 60))


def _lengths(xy: Array) -> Array:
    """Doubling, from well below the samples' spacing to a quarter of their extent."""
    places = np.unique(xy, axis=0)
    if len(places) < 2:
        return np.ones(1)
    spacing = np.median(tree_of(places).query(places, k=2)[0][:, 1])
    longest = math.hypot(*np.ptp(places, axis=0)) / 4
    steps = np.clip(round(math.log2(4 * longest / spacing)) + 1, 1, _MOST_LENGTHS)
    return longest / 2.0 ** np.arange(steps)[::-1]


def _shapes(lengths: int) -> Iterator[Array]:
    """What would lie below the shortest length is left to the nugget."""
    for longest in range(lengths):
        for shape in _SHAPES:
            shares = np.zeros(lengths)
            shares[longest::-1][: len(shape)] = shape[: longest + 1]
            yield shares


def _by_fit(residuals: Residuals, most: int = MOST_RESIDUALS) -> list[Array]:
    """The rows of the largest fits.

    Residuals of different fits are never paired: each of the two samples helped to predict the
    other, which makes their errors disagree where those of a map would agree.
    """
    fits, sizes = np.unique(residuals.fit, return_counts=True)
    largest = fits[np.argsort(-sizes, kind="stable")][:_MOST_BLOCKS]
    return [np.flatnonzero(residuals.fit == fit)[:most] for fit in largest]


def _blocks(residuals: Residuals) -> Iterator[Array]:
    """Sets of errors of one map. A large set gives one thin and wide part, and compact parts."""
    fits = _by_fit(residuals)
    for rows in fits:
        yield rows[:_BLOCK]
        rest = rows[_BLOCK:]
        for _ in range(_MOST_BLOCKS // len(fits) - 1):
            if len(rest):
                near = np.argsort(cdist(residuals.xy[rest[:1]], residuals.xy[rest])[0])[:_BLOCK]
                yield rest[near]
                rest = np.delete(rest, near)
