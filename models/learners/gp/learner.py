"""A Gaussian process: a trend in the covariates, a field in space, and noise.

Settings:
    location  whether there is a field.
    sizes     the mean filters, in cells, at which each covariate is given.
    smooth    a plainer trend, without kinks, in which all covariates count alike.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from ....core.arrays import Array
from ....core.band import Band
from ....core.blas import single_threaded_blas
from ....core.cells import Cells, Needs
from ....core.pacing import in_chunks
from ....core.run import Run
from ....core.state import State, require
from ..base import Attribution, Learner, Operations, Settings, Target
from .covariance import Covariance, TrainingSites, estimate_covariance
from .field import SpatialField, in_frame
from .kernels import CovariateKernel, SpatialKernel
from .neighbours import Neighbours
from .relevance import Shares, even_shares, relevant_shares
from .scaling import Scaling
from .trend import CovariateTrend
from .weights import solve


@dataclass(frozen=True)
class GaussianProcess(Learner):
    """Classes are fitted as indicators that share one covariance. `noise` is a variance."""

    defaults: ClassVar[Settings] = {"location": True, "sizes": (1, 5, 15, 29), "smooth": False}

    trend: CovariateTrend
    field: SpatialField | None
    noise: float

    @classmethod
    def needs_to_fit(cls, settings: Settings, tuned: bool) -> Needs:
        return Needs(frozenset(settings["sizes"]) - {1})

    @classmethod
    def fit(cls, cells: Cells, target: Target, settings: Settings, run: Run) -> Self:
        with single_threaded_blas():
            scaling = Scaling.fit(cells, settings["sizes"])
            shares = Shares(*[even_shares(scaling.features)] * 2)
            if cells.bands and not settings["smooth"]:
                shares = relevant_shares(scaling, cells, target, run.part(0, 0.05))
            cells, values, counts = _merge_repeats(cells, target)
            rank = max(1, int(values.any(axis=0).sum()) - 1)
            mean, unit = values.mean(axis=0), float(np.sqrt(values.var(axis=0).sum() / rank)) or 1.0
            # Repeats share the variation that is too fine to map; only the rest averages out.
            noise_factor = (1 + 1 / counts) / 2
            sites = TrainingSites(
                scaling.matrix(cells), cells.xy, (values - mean) / unit, noise_factor, rank
            )
            covariance = estimate_covariance(
                sites, shares, settings["location"], settings["smooth"], run
            )
            centres, weights = solve(sites, covariance, run.part(0.2, 0.95))
            process = cls._from_weights(scaling, covariance, centres, weights * unit, mean, unit)
        if process.field is None or len(weights) == len(cells):
            return process
        fitted = np.vstack([process._scores(part) for part in in_chunks(cells, run.feedback)])
        detail = Neighbours.fit(cells.xy, values - fitted, run)
        return replace(process, field=replace(process.field, detail=detail))

    @classmethod
    def _from_weights(
        cls,
        scaling: Scaling,
        covariance: Covariance,
        centres: TrainingSites,
        weights: Array,
        mean: Array,
        unit: float,
    ) -> Self:
        field = None
        if covariance.sill:
            places = in_frame(centres.xy, covariance.origin, covariance.frame)
            field = SpatialField(
                covariance.origin,
                covariance.frame,
                SpatialKernel(places, covariance.rounding),
                np.ascontiguousarray(covariance.sill * weights, np.float32),
                covariance.sill * unit**2,
            )
        trend = CovariateTrend(
            scaling,
            mean + weights.sum(axis=0) + (field.level if field else 0),
            np.ascontiguousarray((centres.columns * covariance.linear).T @ weights, np.float32),
            CovariateKernel(centres.columns, covariance.rough, covariance.smooth),
            np.ascontiguousarray(covariance.similar * weights, np.float32),
        )
        return cls(trend, field, covariance.noise * unit**2)

    @property
    def needs(self) -> Needs:
        return Needs(self.trend.scaling.features.sizes)

    @property
    def uses_location(self) -> bool:
        return self.field is not None

    def predict(self, cells: Cells) -> Array:
        return _as_prediction(self._scores(cells))

    def _scores(self, cells: Cells) -> Array:
        scores = self.trend.predict(cells)
        return scores + self.field.predict(cells.xy) if self.field else scores

    def operations(self, samples: int) -> Operations:
        centres, columns = self.trend.kernel.compact[0].shape
        players = self.trend.scaling.features.covariates
        train = 0.01 * samples * centres**2 + 1e5 * min(samples, 2000)
        return Operations(
            train,
            10 * columns + centres * (0.8 + 0.07 * columns),
            30 * columns + centres * (2 + 0.2 * columns + 0.7 * players),
        )

    def explain(self, cells: Cells, outputs: Array) -> Attribution:
        """Rounding, and the step from class scores to probabilities, are shared by size."""
        values = np.zeros((len(cells), self.trend.scaling.features.covariates + 1))
        baseline, each = np.empty(len(cells)), np.arange(len(cells))
        for output in np.unique(outputs):
            chosen = outputs == output
            values[chosen, :-1], baseline[chosen] = self.trend.explain(cells.take(chosen), output)
        scores = self.trend.predict(cells)
        if self.field:
            local = self.field.predict(cells.xy)
            scores, values[:, -1] = scores + local, local[each, outputs]
        moved = _as_prediction(scores)[each, outputs] - baseline - values.sum(axis=1)
        sizes = np.abs(values)
        values += moved[:, None] * sizes / np.maximum(sizes.sum(axis=1, keepdims=True), 1e-300)
        return Attribution(values[:, :-1], baseline, values[:, -1] if self.field else None)

    def state(self) -> State:
        field = self.field and self.field.state()
        return {"trend": self.trend.state(), "field": field, "noise": self.noise}

    @classmethod
    def restore(cls, state: State, bands: Sequence[Band], outputs: int) -> Self:
        noise = float(state["noise"])
        require(0 < noise < np.inf, "the noise")
        field = SpatialField.restore(state["field"], outputs) if state["field"] else None
        return cls(CovariateTrend.restore(state["trend"], bands, outputs), field, noise)


def _merge_repeats(cells: Cells, target: Target) -> tuple[Cells, Array, Array]:
    """One site for samples with the same place and covariates: its mean values, and their count."""
    rows = np.column_stack([cells.xy, cells.values])
    keys = np.ascontiguousarray(rows).view(f"V{rows.shape[1] * rows.itemsize}")[:, 0]
    _, first, same = np.unique(keys, return_index=True, return_inverse=True)
    first, site = np.unique(first[same], return_inverse=True)
    sums, counts = np.zeros((len(first), target.outputs)), np.bincount(site)
    if target.classes:
        np.add.at(sums, (site, target.values), 1)
    else:
        np.add.at(sums[:, 0], site, target.values)
    return cells.take(first), sums / counts[:, None], counts


def _as_prediction(scores: Array) -> Array:
    """For classes the nearest point of the simplex, which can only lower the Brier score."""
    if scores.shape[1] == 1:
        return scores
    sums = np.cumsum(-np.sort(-scores, axis=1), axis=1)
    cut = ((sums - 1) / np.arange(1, scores.shape[1] + 1)).max(axis=1, keepdims=True)
    return np.clip(scores - cut, 0, 1)
