"""The short-range detail that a low-rank process leaves, smoothed from the nearest sites."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from ....core.arrays import Array
from ....core.run import Run
from ....core.state import State, checked, require

_COUNTS = (8, 16, 32)
_SHRINKAGES = 2.0 ** np.arange(-2, 9)
_TRIED_SITES = 5000
_CHUNK = 1024
_LEAST_GAIN = 0.005


@dataclass(frozen=True)
class Neighbours:
    """Σ w residual / (shrinkage + Σ w) over the `count` nearest sites within `reach`.

    A site's weight w falls to zero just as it drops out of the set, so the surface has no seams.
    """

    xy: Array
    residuals: Array
    count: int
    reach: float
    shrinkage: float

    @classmethod
    def fit(cls, xy: Array, residuals: Array, run: Run) -> "Neighbours | None":
        """Choose the count and the shrinkage by leaving out each site's own residual.

        `None` if the residuals have no detail that is worth its time.
        """
        tried = np.random.default_rng(run.seed).permutation(len(xy))[:_TRIED_SITES]
        distances, nearest = KDTree(xy).query(xy[tried], max(_COUNTS) + 1)
        others = nearest != tried[:, None]
        residuals = residuals.astype(np.float32)
        options = []
        for count in _COUNTS:
            run.feedback.check()
            reach = 2 * float(np.median(distances[:, count]))
            weights = _taper(distances[:, : count + 1], reach) * others[:, : count + 1]
            sums = np.einsum("cn,cno->co", weights, residuals[nearest[:, : count + 1]])
            for shrinkage in _SHRINKAGES:
                smoothed = sums / (shrinkage + weights.sum(axis=1, keepdims=True))
                error = np.square(residuals[tried] - smoothed).sum()
                options.append((error, count, reach, float(shrinkage)))
        error, count, reach, shrink = min(options)
        is_useful = error < (1 - _LEAST_GAIN) * np.square(residuals[tried]).sum()
        return cls(xy, residuals, count, reach, shrink) if is_useful else None

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.xy)

    def at(self, xy: Array) -> Array:
        """(cell, output)."""
        smoothed = np.empty((len(xy), self.residuals.shape[1]))
        for first in range(0, len(xy), _CHUNK):
            part = slice(first, first + _CHUNK)
            distances, nearest = self._tree.query(xy[part], self.count)
            weights = _taper(distances, self.reach)
            sums = np.einsum("cn,cno->co", weights, self.residuals.take(nearest, 0, mode="clip"))
            smoothed[part] = sums / (self.shrinkage + weights.sum(axis=1, keepdims=True))
        return smoothed

    def state(self) -> State:
        names = ("xy", "residuals", "count", "reach", "shrinkage")
        return {name: getattr(self, name) for name in names}

    @classmethod
    def restore(cls, state: State, outputs: int) -> "Neighbours":
        xy = checked(state, "xy", np.float64, None, 2)
        count, reach, shrinkage = int(state["count"]), state["reach"], state["shrinkage"]
        require(count in _COUNTS and count < len(xy), "the number of neighbours")
        require(0 <= reach < np.inf and 0 < shrinkage < np.inf, "the neighbours' weight")
        residuals = checked(state, "residuals", np.float32, len(xy), outputs)
        return cls(xy, residuals, count, reach, shrinkage)


def _taper(distances: Array, reach: float) -> Array:
    radius = np.clip(distances[:, -1:], 1e-9, max(reach, 1e-9))
    return np.maximum(1 - (distances / radius) ** 2, 0) ** 3
