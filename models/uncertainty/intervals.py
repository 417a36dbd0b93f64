"""Conformal predictive distributions: held-out errors, rescaled to how sure each prediction is."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.special import expit, logit

from ...core.arrays import Array
from ...core.errors import ScorpanError
from ...core.state import State, checked, require
from ..validation.spatial_folds import tree_of

_MOST_KNOTS = 999
_MOST_ROWS_TO_FIT = 20_000
_FARTHEST_LOGIT = 40.0

# What is expected of the weight of each of `_signs` before any error is seen.
_PRIOR = np.array([0.5, 0.4, 0.2, 0.0])
_PRIOR_DEVIATION = np.array([0.3, 0.5, 0.4, 0.3])
_BOUNDS = [(None, None), (0.05, 1.5), (0.05, 4.0), (-2.0, 2.0), (-2.0, 2.0)]
# Errors fall with about this power of the number of samples.
_LEARNING_RATE = 0.1


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise ScorpanError(f"LEVEL is {level:g}; give a share between 0 and 1, such as 0.9.")


@dataclass(frozen=True)
class Sites:
    """The places of the samples that a model was fitted on."""

    xy: Array

    @classmethod
    def of(cls, xy: Array) -> "Sites":
        places = np.unique(xy[:, 0] + 1j * xy[:, 1])
        return cls(np.column_stack([places.real, places.imag]))

    @cached_property
    def _tree(self) -> KDTree:
        return tree_of(self.xy)

    def distances(self, xy: Array) -> Array:
        """To the nearest site. A place that the model's plane cannot hold is very far."""
        return self._tree.query(np.nan_to_num(xy, nan=1e12, posinf=1e12, neginf=-1e12))[0]

    def state(self) -> State:
        return {"xy": self.xy}

    @classmethod
    def restore(cls, state: State) -> "Sites":
        xy = checked(state, "xy", np.float64, None, 2)
        require(len(xy) and np.abs(xy).max() < 1e15, "the list of sites")
        return cls.of(xy)


class Evidence(NamedTuple):
    """A row per prediction of a sample by a model that had not seen it.

    `distance` is to that model's nearest sample. A sample can have several rows.
    """

    sample: Array
    observed: Array
    value: Array
    spread: Array
    distance: Array

    def take(self, index: Array | slice) -> "Evidence":
        return Evidence(*(column[index] for column in self))


@dataclass(frozen=True)
class Distribution:
    """Per cell, the amount is `value + scale * z`, with z distributed as in `errors`."""

    value: Array
    scale: Array
    errors: "ErrorModel"

    @property
    def sd(self) -> Array:
        """The root mean square error of the prediction."""
        return self.scale

    def interval(self, level: float) -> tuple[Array, Array]:
        """Equal tails, moved only as far as is needed to hold the prediction itself."""
        below = float(self.errors.share_below(0.0))
        start = np.clip((1 - level) / 2, below - level, below)
        low, high = self.errors.quantile(np.array([start, start + level]))
        return self._at(min(low, 0)), self._at(max(high, 0))

    def exceedance(self, threshold: float) -> Array:
        lowest, highest = self.errors.limits
        if not lowest <= threshold < highest:
            return np.full(len(self.value), float(threshold < lowest))
        return 1 - self.errors.share_below((threshold - self.value) / self.scale)

    def _at(self, z: float) -> Array:
        return np.clip(self.value + self.scale * z, *self.errors.limits)


@dataclass(frozen=True)
class ErrorModel:
    """The log of an error's scale is linear in four signs of doubt, within their known `span`.

    The scale is set so that the held-out errors, divided by it, have a mean square of 1. Their
    quantiles are `knots`, at probabilities with these `logits`.
    """

    typical: Array
    span: Array
    weights: Array
    knots: Array
    logits: Array
    limits: tuple[float, float]

    @classmethod
    def fit(cls, evidence: Evidence, limits: tuple[float, float]) -> "ErrorModel":
        residuals = evidence.observed - evidence.value
        # Perfect predictions would leave nothing to take a logarithm of.
        least = 1e-9 * np.abs(evidence.observed).max() + 1e-30
        value = evidence.value
        usual = [evidence.spread.mean(), np.median(evidence.distance), np.abs(value).mean()]
        typical = np.append(least + np.array([*usual, value.std()]), value.mean())
        signs = _signs(evidence.value, evidence.spread, evidence.distance, typical)
        span = np.array([signs.min(axis=1), signs.max(axis=1)])
        span[1, 1] = 1.0
        samples = len(np.unique(evidence.sample))
        weights = _fit_weights(signs, np.abs(residuals) + least, samples)
        z = residuals / np.exp(weights[0] + weights[1:] @ signs)
        size = max(math.sqrt(np.mean(z**2)), 1e-3)
        weights[0] += math.log(size)
        return cls(typical, span, weights, *_quantile_curve(z / size, samples), limits)

    def refitted(self, share: float) -> "ErrorModel":
        """For a model of all samples, if the errors are those of models of this share of them."""
        return replace(self, knots=self.knots * share**_LEARNING_RATE)

    def distribution(self, value: Array, spread: Array, distance: Array) -> Distribution:
        signs = _signs(value, spread, distance, self.typical).clip(*self.span[:, :, None])
        logs = sum(weight * sign for weight, sign in zip(self.weights[1:], signs, strict=True))
        return Distribution(value, np.exp(self.weights[0] + logs), self)

    def around(self, evidence: Evidence) -> Distribution:
        return self.distribution(evidence.value, evidence.spread, evidence.distance)

    def quantile(self, share: Array) -> Array:
        return np.interp(logit(share), self.logits, self.knots)

    def share_below(self, z: Array | float) -> Array:
        return expit(np.interp(z, self.knots, self.logits))

    def state(self) -> State:
        return dict(vars(self))

    @classmethod
    def restore(cls, state: State) -> "ErrorModel":
        typical = checked(state, "typical", np.float64, 5)
        knots = checked(state, "knots", np.float64, None)
        logits = checked(state, "logits", np.float64, len(knots))
        low, high = map(float, state["limits"])
        require((typical[:4] > 0).all() and low <= high, "the error model")
        require(len(knots) > 1 and (np.diff([knots, logits]) >= 0).all(), "the errors' quantiles")
        span, weights = (
            checked(state, "span", np.float64, 2, 4),
            checked(state, "weights", np.float64, 5),
        )
        require(abs(weights[0]) + (np.abs(span) @ np.abs(weights[1:])).max() < 200, "the scale")
        return cls(typical, span, weights, knots, logits, (low, high))


def _signs(value: Array, spread: Array, distance: Array, typical: Array) -> Array:
    """The prediction enters twice: by its size, and by its place among the others, as for pH."""
    usual_spread, usual_distance, size, deviation, mean = typical
    return np.array(
        [
            np.log(spread / usual_spread + 0.1),
            distance / (distance + usual_distance),
            np.log(np.abs(value) / size + 0.1),
            np.tanh(0.8 * (value - mean) / deviation),
        ]
    )


def _fit_weights(signs: Array, sizes: Array, samples: int) -> Array:
    """An intercept and the signs' weights. A Laplace likelihood keeps outliers from ruling."""
    from scipy.optimize import minimize

    step = math.ceil(len(sizes) / _MOST_ROWS_TO_FIT)
    centre, unit = signs.mean(axis=1), sizes.mean()
    design = np.vstack([np.ones(len(sizes)), signs - centre[:, None]])[:, ::step]
    sizes = sizes[::step] / unit
    prior, stiffness = np.append(0, _PRIOR), np.append(0, _PRIOR_DEVIATION**-2) / samples

    def loss(weights: Array) -> tuple[float, Array]:
        logs, moved = weights @ design, weights - prior
        ratios = sizes * np.exp(-logs)
        gradient = design @ (1 - ratios) / len(sizes) + stiffness * moved
        return (ratios + logs).mean() + stiffness @ moved**2 / 2, gradient

    weights = minimize(loss, prior, jac=True, bounds=_BOUNDS).x
    weights[0] += math.log(unit) - weights[1:] @ centre
    return weights


def _quantile_curve(z: Array, samples: int) -> tuple[Array, Array]:
    """The i-th of n errors has i / (n + 1) of new errors below it; the tails are exponential."""
    ranks = np.linspace(1, samples, min(samples, _MOST_KNOTS))
    knots = np.quantile(z, (ranks - 0.5) / samples, method="hazen")
    logits = logit(ranks / (samples + 1))
    # Each tail goes on with its mean slope from the quartile. A handful of errors may lie close
    # together by chance, so the fewer they are, the larger the least slope.
    quartiles = np.interp([-1.1, 1.1], logits, knots)
    run = max(logits[-1] - 1.1, 0.5)
    rises = np.array([quartiles[0] - knots[0], knots[-1] - quartiles[1]])
    slopes = np.maximum(rises / run, 0.1 + 3 / samples)
    beyond = slopes * (_FARTHEST_LOGIT - logits[-1])
    return (
        np.concatenate([[knots[0] - beyond[0]], knots, [knots[-1] + beyond[1]]]),
        np.concatenate([[-_FARTHEST_LOGIT], logits, [_FARTHEST_LOGIT]]),
    )
