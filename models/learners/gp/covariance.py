"""The process's covariance, and its estimation as the mode of the posterior."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import optimize
from scipy.linalg import lapack
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from ....core.arrays import Array
from ....core.run import Run

# The likelihood is exact up to `_EXACT` sites, and past that a product over blocks of sites.
_EXACT, _BLOCK, _MOST_BLOCKS = 360, 256, 8

# The spatial correlation's peak is rounded over the first of these multiples of the sites' spacing.
# A range shorter than the spacing would draw a bull's-eye around each site, and gets the second.
_ROUNDINGS = (0.15, 1.5)

# Noise of at least this share of the correlated variance keeps float32 matrices positive definite.
_NUGGET = 1e-3


class TrainingSites(NamedTuple):
    """`columns` are scaled. `values` is (site, output), centred, with `rank` as its total variance.

    `noise_factor` scales each site's noise.
    """

    columns: Array
    xy: Array
    values: Array
    noise_factor: Array
    rank: int

    def take(self, index: Array | slice) -> "TrainingSites":
        columns, xy, values, noise_factor = (array[index] for array in self[:4])
        return TrainingSites(columns, xy, values, noise_factor, self.rank)


class Hyperparameters(NamedTuple):
    """Variances are shares of the target's, and `decay` is per squared extent of the sites.

    `stretch` and `shear` make the spatial correlation's contours ellipses.
    """

    noise: float
    linear: float
    similar: float
    sill: float
    rough: float
    smooth: float
    decay: float
    stretch: float
    shear: float


# The priors are normal: on the logarithm of each parameter, but on the last two as they are.
_MEDIANS = Hyperparameters(0.2, 0.1, 0.35, 0.3, 0.5, 0.3, 16.0, 0.0, 0.0)
_DEVIATIONS = np.array(Hyperparameters(1.0, 2.0, 2.0, 2.0, 0.5, 1.4, 2.0, 0.4, 0.4))
_SMOOTH_MEDIANS = _MEDIANS._replace(rough=0.0, smooth=0.5)
_FARTHEST = 4.0


@dataclass(frozen=True)
class Covariance:
    """1 + linear Σ share x x′ + similar × `CovariateKernel` + sill × `SpatialKernel` + noise.

    `(xy − origin) @ frame` is in units of the spatial range, as `rounding` is.
    """

    noise: float
    linear: Array
    similar: float
    rough: Array
    smooth: Array
    sill: float
    origin: Array
    frame: Array
    rounding: float


def estimate_covariance(
    sites: TrainingSites, shares: Array, location: bool, smooth: bool, run: Run
) -> Covariance:
    """If `smooth`, the process is infinitely smooth in the covariates."""
    origin, extent = sites.xy.mean(axis=0), np.sqrt(sites.xy.var(axis=0).sum())
    medians = _SMOOTH_MEDIANS if smooth else _MEDIANS
    if not len(shares):
        medians = medians._replace(linear=0.0, similar=0.0, sill=medians.similar + medians.sill)
    if not (location and np.ptp(sites.xy, axis=0).any()):
        medians, extent = medians._replace(sill=0.0), 1.0
    sites = sites._replace(xy=(sites.xy - origin) / extent if medians.sill else 0 * sites.xy)
    spacing, blocks = median_spacing(sites.xy), _blocks(sites.xy, run.seed)
    for rounding in np.multiply(_ROUNDINGS, spacing):
        found = _posterior_mode((sites.take(at) for at in blocks), shares, rounding, medians, run)
        if found.decay * spacing**2 <= 1:
            break
    even = _even_part(found)
    metric = [[even + found.stretch, found.shear], [found.shear, even - found.stretch]]
    return Covariance(
        found.noise + _NUGGET * (found.similar + found.sill),
        found.linear * shares,
        found.similar,
        (found.rough * shares).astype(np.float32),
        (found.smooth * shares).astype(np.float32),
        found.sill,
        origin,
        np.linalg.cholesky(found.decay * np.array(metric)) / extent,
        rounding * np.sqrt(found.decay * even),
    )


def _posterior_mode(
    blocks: Iterable[TrainingSites],
    shares: Array,
    rounding: float,
    medians: Hyperparameters,
    run: Run,
) -> Hyperparameters:
    likelihoods = []
    for block in blocks:
        run.feedback.check()
        likelihoods.append(Likelihood(block, shares, rounding))

    def parameters_at(scores: Array) -> Hyperparameters:
        shifts = scores * _DEVIATIONS
        return Hyperparameters(*(medians[:-2] * np.exp(shifts[:-2])), *shifts[-2:])

    def loss(scores: Array) -> tuple[float, Array]:
        run.feedback.check()
        parameters = parameters_at(scores)
        values, gradients = zip(*(each.loss(parameters) for each in likelihoods), strict=True)
        return sum(values) + scores @ scores / 2, sum(gradients) * _DEVIATIONS + scores

    best = optimize.minimize(
        loss,
        np.zeros(len(medians)),
        jac=True,
        method="L-BFGS-B",
        bounds=[(-_FARTHEST, _FARTHEST)] * len(medians),
        options={"ftol": 1e-4, "maxiter": 40},
    )
    return parameters_at(best.x)


class Likelihood:
    """The marginal likelihood of some sites. Their distances are computed once."""

    def __init__(self, sites: TrainingSites, shares: Array, rounding: float) -> None:
        self._sites = sites
        columns = sites.columns * np.sqrt(shares)
        self._products = columns @ columns.T
        norms = self._products.diagonal()
        self._squares = norms[:, None] + norms - 2 * self._products
        self._gaps = cdist(sites.columns * shares, sites.columns * shares, "cityblock")
        x, y = (axis[:, None] - axis for axis in sites.xy.T)
        self._apart = np.reshape([x * x + y * y + rounding**2, x * x - y * y, 2 * x * y], (3, -1))

    def loss(self, at: Hyperparameters) -> tuple[float, Array]:
        """Minus the log likelihood, and its gradient on the scales of the priors."""
        sites, even = self._sites, _even_part(at)
        similar = at.similar * np.exp(-at.rough * self._gaps - at.smooth * self._squares)
        metric = at.decay * np.array([even, at.stretch, at.shear])
        distance = np.sqrt(metric @ self._apart + 1e-30).reshape(similar.shape)
        near = at.sill / (1 + distance)
        matrix = 1 + at.linear * self._products + similar + near
        noise = at.noise + _NUGGET * (at.similar + at.sill)
        matrix.flat[:: len(matrix) + 1] += noise * sites.noise_factor

        lower = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)[0]
        half_log_determinant = np.log(lower.diagonal()).sum()
        whitener = lapack.dtrtri(lower, lower=True, overwrite_c=True)[0]
        inverse = whitener.T @ whitener
        weights = inverse @ sites.values
        value = sites.rank * half_log_determinant + np.vdot(weights, sites.values) / 2

        by_entry = (sites.rank * inverse - weights @ weights.T) / 2
        by_noise = by_entry.diagonal() @ sites.noise_factor
        by_similar, by_near = by_entry * similar, by_entry * near
        by_metric = self._apart @ (by_near / (distance * (1 + distance))).ravel() / -2
        gradient = Hyperparameters(
            noise=by_noise * at.noise,
            linear=np.vdot(by_entry, self._products) * at.linear,
            similar=by_similar.sum() + by_noise * _NUGGET * at.similar,
            sill=by_near.sum() + by_noise * _NUGGET * at.sill,
            rough=-np.vdot(by_similar, self._gaps) * at.rough,
            smooth=-np.vdot(by_similar, self._squares) * at.smooth,
            decay=by_metric @ metric,
            stretch=at.decay * (by_metric[1] + by_metric[0] * at.stretch / even),
            shear=at.decay * (by_metric[2] + by_metric[0] * at.shear / even),
        )
        return value, np.array(gradient)


def _even_part(parameters: Hyperparameters) -> float:
    """What gives the ellipse the area of the circle."""
    return np.sqrt(1 + parameters.stretch**2 + parameters.shear**2)


def median_spacing(xy: Array) -> float:
    """The median distance from a place to the next."""
    places = np.unique(xy, axis=0)
    if len(places) == 1:
        return 0.0
    some = places[:: len(places) // 5000 + 1]
    return float(np.median(KDTree(places).query(some, [2])[0]))


def _blocks(xy: Array, seed: int) -> list[Array]:
    """Compact blocks show the short range; if some must go, two scattered ones show the long."""
    if len(xy) <= _EXACT:
        return [np.arange(len(xy))]
    rng = np.random.default_rng(seed)
    blocks = _compact_blocks(xy, rng.permutation(len(xy)), -(-len(xy) // _BLOCK))
    if len(blocks) <= _MOST_BLOCKS:
        return blocks
    kept = np.linspace(0, len(blocks) - 1, _MOST_BLOCKS - 2).round().astype(int)
    return [*(blocks[at] for at in kept), *rng.choice(len(xy), (2, _BLOCK), replace=False)]


def _compact_blocks(xy: Array, members: Array, count: int) -> list[Array]:
    if count == 1:
        return [members]
    # Rounded, so that sites on one line of a grid keep their order after a reprojection.
    places = xy[members].round(6)
    members = members[np.argsort(places[:, places.var(axis=0).round(6).argmax()], kind="stable")]
    half = count // 2
    cut = len(members) * half // count
    return _compact_blocks(xy, members[:cut], half) + _compact_blocks(
        xy, members[cut:], count - half
    )
