"""A random pool of an area's cells, drawn in one pass with bounded memory."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from rasterio.windows import Window

from ..core.arrays import Array
from ..core.feedback import Feedback
from ..core.run import Run
from ..rasters.stack import Stack
from ..rasters.tiles import Tile, run_tiles
from ..rasters.zones import CellAreas

_PREVIEW_SIDE = 400


class Drawn(NamedTuple):
    """Cells by `row * width + column`, with (cell, covariate) values."""

    cells: Array
    keys: Array
    values: Array
    cost: Array

    def take(self, index: Array | slice) -> "Drawn":
        return Drawn(*(part[index] for part in self))


@dataclass(frozen=True, eq=False)
class Pool:
    """`area` stands for all cells with data, `free` for those that can take a new point.

    Both are in random order. `free_count` counts the cells that `free` is drawn from, and
    `preview` holds the cells and the first covariate of a coarse lattice.
    """

    area: Drawn
    free: Drawn
    existing: Drawn
    preview: Drawn
    free_count: int


def preview_step(stack: Stack) -> int:
    return -(-max(stack.grid.width, stack.grid.height) // _PREVIEW_SIDE)


def draw_pool(
    stack: Stack, cost: Stack | None, existing: Array, size: int, run: Run
) -> Pool | None:
    """Each cell's key depends only on the seed and the cell, and the lowest keys are kept."""
    salt = np.random.SeedSequence(run.seed).generate_state(1, np.uint64)
    job = _PoolTile(stack, cost, existing, salt, size)
    pool = run_tiles(job, stack.grid, {}, stack.tiling(64), run, combine=partial(_join, job))
    if pool is None:
        return None
    area, free, found = (
        drawn.take(np.lexsort((drawn.cells, drawn.keys)))
        for drawn in (pool.area, pool.free, pool.existing)
    )
    # On a grid in degrees, cells differ in size: large ones repeat and small ones drop out.
    ends = CellAreas(stack.grid).of(area.cells).cumsum()
    evenly = np.searchsorted(ends, (np.arange(len(ends)) + 0.5) * ends[-1] / len(ends))
    return Pool(area.take(evenly), free, found, pool.preview, pool.free_count)


class _PoolTile:
    def __init__(
        self,
        stack: Stack,
        cost: Stack | None,
        existing: Array,
        salt: Array,
        size: int,
    ) -> None:
        self.stack, self.cost, self.existing = stack, cost, np.divmod(existing, stack.grid.width)
        self.salt, self.size = salt, size
        # No cell with a higher key can be among the lowest of `area`, and of `free`, any more.
        self.highest = [np.inf, np.inf]

    def __call__(self, window: Window, feedback: Feedback) -> Tile | None:
        valid = self.stack.inside(window)
        if not valid.any():
            return None
        values = self.stack.read(window)
        for band in values:
            valid &= np.isfinite(band)
        if not valid.any():
            return None
        rows = np.arange(window.height)[:, None] + window.row_off
        columns = np.arange(window.width) + window.col_off
        cells = rows * self.stack.grid.width + columns
        keys = _uniform(cells, self.salt)
        cost = self.cost.read(window)[0] if self.cost else np.zeros(valid.shape, np.float32)
        taken = np.zeros(valid.shape, bool)
        down, across = self.existing[0] - window.row_off, self.existing[1] - window.col_off
        here = (down >= 0) & (down < window.height) & (across >= 0) & (across < window.width)
        taken[down[here], across[here]] = True
        free = valid & ~taken & np.isfinite(cost)

        def drawn(where: Array, bands: int | None = None, most: int | None = None) -> Drawn:
            index = np.flatnonzero(where)
            if most and len(index) > most:
                index = index[np.argpartition(keys.ravel()[index], most)[:most]]
            picked = values.reshape(len(values), -1)[:bands, index].T
            return Drawn(cells.ravel()[index], keys.ravel()[index], picked, cost.ravel()[index])

        step = preview_step(self.stack)
        return Tile(
            {},
            Pool(
                drawn(valid & (keys <= self.highest[0]), most=self.size),
                drawn(free & (keys <= self.highest[1]), most=self.size),
                drawn(valid & taken),
                drawn(valid & (rows % step == 0) & (columns % step == 0), bands=1),
                int(free.sum()),
            ),
        )


def _join(job: _PoolTile, one: Pool, two: Pool) -> Pool:
    pairs = [(one.area, two.area), (one.free, two.free)]
    pairs += [(one.existing, two.existing), (one.preview, two.preview)]
    area, free, existing, preview = (
        Drawn(*map(np.concatenate, zip(*pair, strict=True))) for pair in pairs
    )
    area, free = _lowest(area, job.size), _lowest(free, job.size)
    job.highest = [d.keys.max() if len(d.keys) == job.size else np.inf for d in (area, free)]
    return Pool(area, free, existing, preview, one.free_count + two.free_count)


def _lowest(drawn: Drawn, size: int) -> Drawn:
    return drawn.take(np.argpartition(drawn.keys, size)[:size]) if len(drawn.keys) > size else drawn


def _uniform(cells: Array, salt: Array) -> Array:
    """A number in [0, 1) for each cell: the SplitMix64 generator, jumped to that cell."""
    bits = cells.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + salt
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    return (bits >> np.uint64(11)).astype(np.int64) * 2.0**-53
