"""Conformal predictive distributions: held-out errors, divided by the size expected of each."""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from ...core.arrays import Array
from ...core.errors import ScorpanError
from ...core.state import State, checked, require
from ..learners.gp.newton import Loss, newton_minimum

_MOST_KNOTS = 999
_MOST_ROWS_TO_FIT = 20_000
_FARTHEST_LOGIT = 40.0

# The normal prior of the weight of each of `_predictors`.
_PRIOR_MEAN = np.array([1.0, 0.2, 0.0, 0.2, 0.0])
_PRIOR_SD = np.array([0.15, 0.3, 0.2, 0.4, 0.3])
_SHRINKAGE_PRIOR_SD = 0.8


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise ScorpanError(f"LEVEL is {level:g}; give a share between 0 and 1, such as 0.9.")


class Forecasts(NamedTuple):
    """Predictions, with what tells how large their errors may be.

    `variance` is the error process's, `members_sd` the ensemble's own standard deviation, and
    `distance` is to the nearest sample that the model has seen.
    """

    value: Array
    variance: Array
    members_sd: Array
    distance: Array

    def take(self, index: Array | slice) -> "Forecasts":
        return Forecasts(*(column[index] for column in self))


class Loadings(NamedTuple):
    """For totals: a cell's error is `factor` times the error process, whose trend has `basis`."""

    factor: Array
    basis: Array


@dataclass(frozen=True)
class Distribution:
    """What a new sample would measure in each cell: about `centre + scale * z`.

    `rmse` is that of the prediction `value`. In the cells numbered `suspect_cells` there is an
    even chance that the suspect sample's value is true.
    """

    value: Array
    rmse: Array
    centre: Array
    scale: Array
    errors: "ErrorModel"
    loadings: Loadings = Loadings(np.zeros(0), np.zeros((0, 0)))  # noqa: RUF009
    suspect_cells: Array = field(default_factory=lambda: np.zeros(0, np.intp))
    suspect_values: Array = field(default_factory=lambda: np.zeros(0))

    @property
    def sd(self) -> Array:
        sd, cells = self.rmse.copy(), self.suspect_cells
        sd[cells] = np.hypot(sd[cells], self.suspect_values - self.value[cells]) / math.sqrt(2)
        return sd

    def interval(self, level: float) -> tuple[Array, Array]:
        """Equal tails, moved only as far as is needed to hold the prediction itself."""
        errors, tail = self.errors, (1 - level) / 2
        lower, upper = (
            errors.value_at(errors.quantile(share), self.centre, self.scale)
            for share in (tail, 1 - tail)
        )
        if (missed := (self.value < lower) | (self.value > upper)).any():
            centre, scale = self.centre[missed], self.scale[missed]
            below = errors.share_below(errors.z_of(self.value[missed], centre, scale))
            start = np.clip(tail, below - level, below)
            lower[missed], upper[missed] = (
                errors.value_at(errors.quantile(share), centre, scale)
                for share in (start, start + level)
            )
        # One step further out, so that the ends still hold these values in a float32 map.
        for extreme, end, outward in ((np.minimum, lower, -np.inf), (np.maximum, upper, np.inf)):
            reach = np.nextafter(self.suspect_values.astype(np.float32), np.float32(outward))
            extreme.at(end, self.suspect_cells, reach)
            extreme(end, self.value, out=end)
        return lower.clip(*errors.limits), upper.clip(*errors.limits)

    def exceedance(self, threshold: float) -> Array:
        lowest, highest = self.errors.limits
        if not lowest <= threshold < highest:
            return np.full(len(self.value), float(threshold < lowest))
        chance = 1 - self.errors.share_below(self.errors.z_of(threshold, self.centre, self.scale))
        cells = self.suspect_cells
        chance[cells] = (chance[cells] + (self.suspect_values > threshold)) / 2
        return chance


@dataclass(frozen=True)
class ErrorModel:
    """The log of the error's size is linear in five predictors, each within its `span`.

    The distribution's centre is the prediction, drawn towards the mean by `shrinkage`, which nears
    1 if the model has no skill. The held-out errors z have the quantiles `knots`, at probabilities
    with these `logits`. If every sample lay above the lower limit, the lowest by `margin`, values
    below the centre approach that limit exponentially. `size_variance` is the relative variance
    with which the held-out samples estimate the errors' variance.
    """

    typical: Array
    span: Array
    weights: Array
    shrinkage: float
    knots: Array
    logits: Array
    limits: tuple[float, float]
    margin: float
    skewness: float
    size_variance: float

    @classmethod
    def fit(
        cls, forecasts: Forecasts, observed: Array, samples: int, limits: tuple[float, float]
    ) -> "ErrorModel":
        """From held-out predictions of so many `samples`, of which each may have several."""
        step = math.ceil(len(observed) / _MOST_ROWS_TO_FIT)
        forecasts, observed = forecasts.take(slice(0, None, step)), observed[::step]
        value, residuals = forecasts.value, observed - forecasts.value
        # Perfect predictions would leave nothing to take a logarithm of.
        least = 1e-9 * np.abs(observed).max() + 1e-30
        usual = [forecasts.members_sd.mean(), np.median(forecasts.distance), np.abs(value).mean()]
        typical = np.append(least + np.array([*usual, value.std()]), observed.mean())
        predictors = _predictors(forecasts, typical)
        span = np.array([predictors.min(axis=1), predictors.max(axis=1)])
        # The process is what sees beyond the held-out samples.
        span[:, 0] = -4, 2
        weights = _fit_weights(predictors, np.abs(residuals) + least, samples)
        scale = np.exp(weights[0] + weights[1:] @ predictors)
        size = max(math.sqrt(np.mean((residuals / scale) ** 2)), 1e-3)
        weights[0] += math.log(size)
        scale *= size
        shrinkage = _fit_shrinkage((value - typical[-1]) / scale, residuals / scale, samples)
        margin = max(float(observed.min() - limits[0]), 0.0) if math.isfinite(limits[0]) else 0.0
        shape = error_shape(residuals / scale, samples)
        empty = np.zeros(0)
        bare = cls(typical, span, weights, shrinkage, empty, empty, limits, margin, *shape)
        z = bare.z_of(observed, bare.distribution(forecasts).centre, scale)
        knots, logits = _quantiles(z, samples)
        return replace(bare, knots=knots, logits=logits)

    def distribution(self, forecasts: Forecasts, widening: Array | float = 1.0) -> Distribution:
        predictors = _predictors(forecasts, self.typical).clip(*self.span[:, :, None])
        logs = sum(weight * each for weight, each in zip(self.weights[1:], predictors, strict=True))
        rmse, value = np.exp(self.weights[0] + logs), forecasts.value
        centre = value - self.shrinkage * (value - self.typical[-1])
        centre = np.maximum(centre, self.limits[0] + self.margin / 2)
        return Distribution(value, rmse, centre, rmse * widening, self)

    def value_at(self, z: Array, centre: Array, scale: Array) -> Array:
        shift = scale * z
        if self.margin:
            room = centre - self.limits[0]
            shift = np.where(z < 0, room * np.expm1(np.clip(shift / room, -12, 0)), shift)
        return centre + shift

    def z_of(self, value: Array | float, centre: Array, scale: Array) -> Array:
        shift = value - centre
        if self.margin:
            room = centre - self.limits[0]
            shift = np.where(shift < 0, room * np.log(np.maximum(1 + shift / room, 1e-300)), shift)
        return shift / scale

    def quantile(self, share: Array | float) -> Array:
        return np.interp(logit(np.clip(share, 0, 1)), self.logits, self.knots)

    def share_below(self, z: Array) -> Array:
        return expit(np.interp(z, self.knots, self.logits))

    def state(self) -> State:
        return dict(vars(self))

    @classmethod
    def restore(cls, state: State) -> "ErrorModel":
        typical = checked(state, "typical", np.float64, 5)
        knots = checked(state, "knots", np.float64, None)
        logits = checked(state, "logits", np.float64, len(knots))
        span = checked(state, "span", np.float64, 2, 5)
        weights = checked(state, "weights", np.float64, 6)
        low, high = map(float, state["limits"])
        shrinkage, margin = float(state["shrinkage"]), float(state["margin"])
        require((typical[:4] > 0).all() and low <= high and 0 <= shrinkage <= 1, "the error model")
        require(margin == 0 or (margin > 0 and math.isfinite(low + margin)), "the error model")
        skewness, size_variance = float(state["skewness"]), float(state["size_variance"])
        require(abs(skewness) <= 2 and 0 < size_variance < np.inf, "the errors' shape")
        require(len(knots) > 2 and (np.diff([knots, logits]) >= 0).all(), "the errors' quantiles")
        require(abs(weights[0]) + (np.abs(span) @ np.abs(weights[1:])).max() < 200, "the scale")
        return cls(
            typical,
            span,
            weights,
            shrinkage,
            knots,
            logits,
            (low, high),
            margin,
            skewness,
            size_variance,
        )


def error_shape(z: Array, samples: int) -> tuple[float, float]:
    """The `skewness` and `size_variance` of standardised errors."""
    z = (z - z.mean()) / (z.std() or 1)
    return float(np.clip(np.mean(z**3), -1.5, 1.5)), max(float(np.mean(z**4)) - 1, 2) / samples


def _predictors(forecasts: Forecasts, typical: Array) -> Array:
    """The prediction enters twice: by its size, and by its place among the others, as for pH."""
    value, variance, members_sd, distance = forecasts
    usual_sd, usual_distance, size, sd, mean = typical
    return np.array(
        [
            np.log(variance) / 2,
            np.log(members_sd / usual_sd + 0.1),
            distance / (distance + usual_distance),
            np.log(np.abs(value) / size + 0.1),
            np.tanh(0.8 * (value - mean) / sd),
        ]
    )


def _fit_weights(predictors: Array, sizes: Array, samples: int) -> Array:
    """An intercept and the predictors' weights. A Laplace likelihood keeps outliers from ruling."""
    centre, unit = predictors.mean(axis=1), sizes.mean()
    design = np.vstack([np.ones(len(sizes)), predictors - centre[:, None]])
    prior, precision = np.append(0, _PRIOR_MEAN), np.append(1e-6, _PRIOR_SD**-2) / samples

    def loss(weights: Array) -> Loss:
        logs, moved = weights @ design, weights - prior
        ratios = sizes / unit * np.exp(-logs)
        return (
            (ratios + logs).mean() + precision @ moved**2 / 2,
            design @ (1 - ratios) / len(sizes) + precision * moved,
            (design * ratios) @ design.T / len(sizes) + np.diag(precision),
        )

    weights = newton_minimum(loss, prior, reach=5, tolerance=1e-4)
    weights[1:] = weights[1:].clip([0, -1.5, -4, -2, -2], [2, 1.5, 4, 2, 2])
    weights[0] += math.log(unit) - weights[1:] @ centre
    return weights


def _fit_shrinkage(departures: Array, residuals: Array, samples: int) -> float:
    """By ridge regression of the residuals on the predictions' departures from the mean."""
    ridge = _SHRINKAGE_PRIOR_SD**-2 * len(residuals) / samples
    return float(np.clip(-departures @ residuals / (departures @ departures + ridge), 0, 1))


def _quantiles(z: Array, samples: int) -> tuple[Array, Array]:
    """The i-th of n errors has i / (n + 1) of new errors below it; the tails are exponential."""
    ranks = np.linspace(1, samples, min(samples, _MOST_KNOTS))
    knots = np.interp((ranks - 0.5) / samples * len(z) - 0.5, np.arange(len(z)), np.sort(z))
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
