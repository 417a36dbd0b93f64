"""The correlations between cells and a process's centres, in float32 and SIMD lanes.

Cells come as (block, column, lane). Every lane goes through the same arithmetic, so a cell's
result does not depend on its place among the others.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ....core.arrays import Array
from ....core.kernel import kernel
from ....core.lanes import LANES, broadcast, if_greater, load, store
from .scaling import from_blocks

MOST_CENTRES = 5000

# Correlations held at once: half a megabyte, which stays in the processor's cache.
_CHUNK = 2**17


class Kernel(ABC):
    centres: Array

    @abstractmethod
    def _fill(self, blocks: Array, out: Array) -> None:
        """Write the correlations to `out`, as (block, centre, lane)."""

    def _chunks(self, blocks: Array) -> Iterator[tuple[slice, Array]]:
        size = max(1, _CHUNK // (len(self.centres) * LANES))
        room = np.empty((size, len(self.centres), LANES), np.float32)
        for first in range(0, len(blocks), size):
            part = slice(first, first + size)
            out = room[: len(blocks[part])]
            self._fill(blocks[part], out)
            yield part, out

    def matrix(self, blocks: Array, cells: int) -> Array:
        """(cell, centre)."""
        out = np.empty((len(blocks), len(self.centres), LANES), np.float32)
        self._fill(blocks, out)
        return from_blocks(out, cells)

    def sums(self, blocks: Array, cells: int, weights: Array) -> Array:
        """`matrix @ weights`."""
        sums = np.empty((len(blocks), weights.shape[1], LANES), np.float32)
        for part, correlations in self._chunks(blocks):
            _weigh(correlations, weights, sums[part])
        return from_blocks(sums, cells)


@dataclass(frozen=True)
class CovariateKernel(Kernel):
    """exp(−Σ (rough |Δ| + smooth Δ²)) over the scaled columns: a product over covariates."""

    centres: Array
    rough: Array
    smooth: Array

    @cached_property
    def columns(self) -> Array:
        """Those that count."""
        return np.flatnonzero(self.rough + self.smooth)

    @cached_property
    def compact(self) -> tuple[Array, Array, Array]:
        """`centres`, `rough` and `smooth` of the columns that count."""
        centres, rough, smooth = (
            a.take(self.columns, -1) for a in (self.centres, self.rough, self.smooth)
        )
        return centres, rough, smooth

    @cached_property
    def _per_centre(self) -> tuple[Array, Array]:
        centres, rough, smooth = self.compact
        pulls = smooth * centres
        return pulls, ((rough + pulls) * centres).sum(axis=1)

    def _fill(self, blocks: Array, out: Array) -> None:
        if len(self.columns) < len(self.rough):
            blocks = blocks.take(self.columns, 1)
        _covariate_correlations(blocks, *self.compact, *self._per_centre, out)


@dataclass(frozen=True)
class SpatialKernel(Kernel):
    """1 / (1 + √(d² + rounding²)), for a distance d in units of the range."""

    centres: Array
    rounding: float

    def _fill(self, blocks: Array, out: Array) -> None:
        _spatial_correlations(blocks, self.centres, np.float32(self.rounding**2), out)


def weighted_sums(blocks: Array, cells: int, weights: Array) -> Array:
    """The cells' columns @ weights. Not by BLAS, whose rounding depends on the other rows."""
    sums = np.empty((len(blocks), weights.shape[1], LANES), np.float32)
    _weigh(blocks, weights, sums)
    return from_blocks(sums, cells)


@kernel
def decay(distance: Any) -> Any:
    """exp(−distance) of lanes, to about 2e-7, as (1 + a short series of exp(x / 32) − 1) ** 32."""
    x = if_greater(distance, 16.0, 16.0, distance) * (-1 / 32)
    less_one = x + x * x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120))))
    for _ in range(5):
        less_one = less_one * (less_one + 2.0)
    return less_one + 1.0


@kernel
def _covariate_correlations(
    blocks: Array,
    centres: Array,
    rough: Array,
    smooth: Array,
    pulls: Array,
    offsets: Array,
    out: Array,
) -> None:
    """|x − z| = x + z − 2 min(x, z) and (x − z)² = x² + z² − 2 x z leave 3 operations a pair."""
    count, width = centres.shape
    for block in range(len(blocks)):
        start = block * width * LANES
        own = broadcast(0.0)
        for column in range(width):
            x = load(blocks, start + column * LANES)
            own = own + x * (x * smooth[column] + rough[column])
        # Two centres at a time keep four sums in flight. An odd last one is done twice.
        for one in range(0, count, 2):
            two = min(one + 1, count - 1)
            low_one = low_two = dot_one = dot_two = broadcast(0.0)
            for column in range(width):
                x = load(blocks, start + column * LANES)
                z_one, z_two = centres[one, column], centres[two, column]
                low_one = low_one + if_greater(x, z_one, z_one, x) * rough[column]
                low_two = low_two + if_greater(x, z_two, z_two, x) * rough[column]
                dot_one = dot_one + x * pulls[one, column]
                dot_two = dot_two + x * pulls[two, column]
            at = block * count * LANES
            store(out, at + one * LANES, own + offsets[one] - (low_one + dot_one) * 2.0)
            store(out, at + two * LANES, own + offsets[two] - (low_two + dot_two) * 2.0)
    for at in range(0, out.size, LANES):
        store(out, at, decay(load(out, at)))


@kernel
def _spatial_correlations(blocks: Array, centres: Array, floor: float, out: Array) -> None:
    one, lanes = np.float32(1), out.shape[2]
    for block in range(len(blocks)):
        for centre in range(len(centres)):
            x, y = centres[centre, 0], centres[centre, 1]
            for lane in range(lanes):
                across, along = blocks[block, 0, lane] - x, blocks[block, 1, lane] - y
                distance = np.sqrt(across * across + along * along + floor)
                out[block, centre, lane] = one / (one + distance)


@kernel
def _weigh(correlations: Array, weights: Array, sums: Array) -> None:
    """Fill `sums` with a row per column of `weights`."""
    count, outputs = weights.shape
    for block in range(len(correlations)):
        for output in range(outputs):
            total = broadcast(0.0)
            for centre in range(count):
                value = load(correlations, (block * count + centre) * LANES)
                total = total + value * weights[centre, output]
            store(sums, (block * outputs + output) * LANES, total)
