"""The part of a process that depends on the covariates, and its Shapley values."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ....core.arrays import Array
from ....core.band import Band
from ....core.cells import Cells
from ....core.kernel import kernel
from ....core.lanes import LANES, broadcast, if_greater, in_blocks, load, store
from ....core.state import State, checked, require
from .kernels import MOST_CENTRES, CovariateKernel, decay, weighted_sums
from .scaling import Scaling, from_blocks

# The centres that stand for the values which an absent covariate may take.
_BACKGROUND = 512

# Exact for 8 covariates. With more, the integrand is still so smooth that only rounding is left.
_MOST_NODES = 4


@dataclass(frozen=True)
class CovariateTrend:
    """intercept + columns @ slopes + similarities @ weights, in the target's unit."""

    scaling: Scaling
    intercept: Array
    slopes: Array
    kernel: CovariateKernel
    weights: Array

    def predict(self, cells: Cells) -> Array:
        """(cell, output)."""
        if not len(self.slopes):
            return np.tile(self.intercept, (len(cells), 1))
        blocks = self.scaling.blocks(cells)
        linear = weighted_sums(blocks, len(cells), self.slopes)
        return self.intercept + linear + self.kernel.sums(blocks, len(cells), self.weights)

    def explain(self, cells: Cells, output: int) -> tuple[Array, float]:
        """Shapley values as (cell, covariate), and their baseline.

        An absent covariate takes the values of the background, independently of the others.
        """
        if not len(self.slopes):
            return np.zeros((len(cells), 0)), self.intercept[output]
        features, blocks = self.scaling.features, self.scaling.blocks(cells)
        columns, weights = self.kernel.columns, self.weights[:, output].copy()
        players, owners = np.unique(features.owners[columns], return_inverse=True)
        count = np.clip((len(players) + 1) // 2, 1, _MOST_NODES)
        nodes, shares = np.polynomial.legendre.leggauss(count)
        quadrature = np.array([(nodes + 1) / 2, shares / 2], np.float32)
        curved = np.zeros((len(blocks), len(players), LANES), np.float32)
        _shapley(
            *(blocks.take(columns, 1), *self.kernel.compact, owners),
            *(self._when_absent.take(players, 1), weights, quadrature, curved),
        )
        usual, slopes = self._background.mean(axis=0, dtype=np.float64), self.slopes[:, output]
        values = features.by_covariate((from_blocks(blocks, len(cells)) - usual) * slopes)
        expected = self._when_absent.prod(axis=1, dtype=np.float64) @ weights
        baseline = self.intercept[output] + usual @ slopes + expected
        values[:, players] += from_blocks(curved, len(cells))
        return values, baseline

    @cached_property
    def _background(self) -> Array:
        centres = self.kernel.centres
        return centres[np.random.default_rng(0).permutation(len(centres))[:_BACKGROUND]]

    @cached_property
    def _when_absent(self) -> Array:
        """(centre, covariate): the mean over the background of that covariate's factor."""
        whole, features, background = self.kernel, self.scaling.features, self._background
        owners = features.owners
        means = np.ones((len(whole.centres), features.covariates), np.float32)
        evenly = np.full((len(background), 1), 1 / len(background), np.float32)
        for covariate in np.unique(owners[whole.columns]):
            own = owners == covariate
            factor = CovariateKernel(
                background.compress(own, 1), whole.rough[own], whole.smooth[own]
            )
            blocks = in_blocks(whole.centres[:, own], LANES)
            means[:, covariate] = factor.sums(blocks, len(means), evenly)[:, 0]
        return means

    def state(self) -> State:
        return {
            "scaling": self.scaling.state(),
            "intercept": self.intercept,
            "slopes": self.slopes,
            "centres": self.kernel.centres,
            "rough": self.kernel.rough,
            "smooth": self.kernel.smooth,
            "weights": self.weights,
        }

    @classmethod
    def restore(cls, state: State, bands: Sequence[Band], outputs: int) -> "CovariateTrend":
        scaling = Scaling.restore(state["scaling"], bands)
        width = len(scaling.features)
        centres = checked(state, "centres", np.float32, None, width)
        rates = [checked(state, key, np.float32, width) for key in ("rough", "smooth")]
        require(0 < len(centres) <= MOST_CENTRES, "the number of centres")
        require(np.min(rates, initial=0) >= 0, "the covariance")
        return cls(
            scaling,
            checked(state, "intercept", np.float64, outputs),
            checked(state, "slopes", np.float32, width, outputs),
            CovariateKernel(centres, *rates),
            checked(state, "weights", np.float32, len(centres), outputs),
        )


@kernel
def _shapley(
    blocks: Array,
    centres: Array,
    rough: Array,
    smooth: Array,
    owners: Array,
    absent: Array,
    weights: Array,
    quadrature: Array,
    out: Array,
) -> None:
    """A centre gives covariate i its weight × (sᵢ − aᵢ) ∫₀¹ Π_{j≠i} (aⱼ + t (sⱼ − aⱼ)) dt.

    s is a covariate's factor of the similarity when it is present, and a when it is absent.
    """
    width, players = centres.shape[1], absent.shape[1]
    gaps = np.empty(players * LANES, np.float32)
    before = np.empty(players * LANES, np.float32)
    for block in range(len(blocks)):
        for centre in range(len(centres)):
            for player in range(players):
                store(gaps, player * LANES, 0.0)
            for column in range(width):
                x, z = load(blocks, (block * width + column) * LANES), centres[centre, column]
                gap, at = if_greater(x, z, x - z, z - x), owners[column] * LANES
                store(gaps, at, load(gaps, at) + gap * (gap * smooth[column] + rough[column]))
            for player in range(players):
                at = player * LANES
                store(gaps, at, decay(load(gaps, at)) - absent[centre, player])

            for node in range(quadrature.shape[1]):
                t, product = quadrature[0, node], broadcast(quadrature[1, node] * weights[centre])
                for player in range(players):
                    gap = load(gaps, player * LANES)
                    store(before, player * LANES, product * gap)
                    product = product * (gap * t + absent[centre, player])
                product = broadcast(1.0)
                for player in range(players - 1, -1, -1):
                    at, to = player * LANES, (block * players + player) * LANES
                    store(out, to, load(out, to) + load(before, at) * product)
                    product = product * (load(gaps, at) * t + absent[centre, player])
