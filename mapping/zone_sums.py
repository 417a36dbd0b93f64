"""Sums of a model's predictions over zones, tile by tile."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from rasterio.windows import Window

from ..core.arrays import Array
from ..core.cells import Cells
from ..core.feedback import Feedback
from ..core.run import Run
from ..models.model import Model
from ..models.uncertainty.totals import MOMENTS, block_moments, blocks_per_side
from ..rasters.stack import Stack
from ..rasters.tiles import Tile, run_tiles
from ..rasters.zones import CellAreas, Cover, Zones
from .applying import in_chunks, model_tiling, read_tile


class ZoneSums(NamedTuple):
    """Per zone, in m²: the mapped area, the applicable area, and `amounts`.

    `amounts` has a column of area times prediction, or the area of each class. The blocks of zone
    `z`, from which its sum's variance follows, are `moments[starts[z] : starts[z + 1]]`.
    """

    mapped: Array
    applicable: Array
    amounts: Array
    moments: Array
    starts: Array


def sum_zones(
    model: Model, stack: Stack, zones: Zones, areas: CellAreas, origin: Array, run: Run
) -> ZoneSums:
    """The moments are about `origin`, on the model's plane."""
    grid, boxes = stack.grid, zones.boxes
    sides = blocks_per_side(
        (boxes[:, 2:] - boxes[:, :2]).max(axis=1) / max(grid.height, grid.width)
    )
    starts = np.append(0, np.cumsum(sides**2 * (model.uncertainty is not None)))
    job = _ZoneTile(model, stack, zones, areas, origin, sides, starts)
    tiling = model_tiling(model, stack, model.needs(), 4)
    sums = np.zeros((len(zones), 2 + model.response.outputs))
    moments = np.zeros((starts[-1], MOMENTS))
    for part in run_tiles(job, grid, {}, tiling, run, resume=True) or ():
        sums[part["zones"]] += part["sums"]
        moments[part["blocks"]] += part["moments"]
    return ZoneSums(sums[:, 0], sums[:, 1], sums[:, 2:], moments, starts)


@dataclass(frozen=True)
class _ZoneTile:
    model: Model
    stack: Stack
    zones: Zones
    areas: CellAreas
    origin: Array
    sides: Array
    starts: Array

    def __call__(self, window: Window, feedback: Feedback) -> Tile | None:
        wanted = np.zeros((window.height, window.width), bool)
        for cover in self.zones.cover(window):
            feedback.check()
            wanted.reshape(-1)[cover.cell] = True
        found = read_tile(self.model, self.stack, window, self.model.needs(), wanted)
        if found is None:
            return None
        cells, valid = found
        values = np.hstack([self._values(chunk) for chunk in in_chunks(cells, feedback)])
        valid, areas = valid.ravel(), self.areas.within(window).ravel()
        place, xy = np.cumsum(valid) - 1, cells.xy - self.origin
        parts = []
        for cover in self.zones.cover(window):
            feedback.check()
            if (kept := valid[cover.cell]).any():
                cover = cover if kept.all() else Cover(*(column[kept] for column in cover))
                at, area = place[cover.cell], cover.share * areas[cover.cell]
                value, inside, scale = values[:, at]
                blocks = self._moments(cover, window, xy[at], area * scale)
                parts.append(self._sums(cover.zone, area, value, inside) | blocks)
        return Tile({}, parts)

    def _values(self, cells: Cells) -> Array:
        """The prediction or the class, whether the score applies, and the error's scale."""
        inside = self.model.assess_applicability(cells)[1]
        if self.model.response.labels:
            return np.array([self.model.predict(cells).value.argmax(axis=1), inside, 0 * inside])
        distribution = self.model.distribution(cells)
        return np.array([distribution.value, inside, distribution.scale])

    def _sums(self, zone: Array, area: Array, value: Array, inside: Array) -> dict[str, Array]:
        is_first = np.append(True, zone[1:] != zone[:-1])
        firsts, classes = np.flatnonzero(is_first), len(self.model.response.labels)
        if classes:
            pairs = (np.cumsum(is_first) - 1) * classes + value
            amounts = np.bincount(pairs, area, len(firsts) * classes).reshape(-1, classes)
        else:
            amounts = np.add.reduceat(area * value, firsts)
        mapped, applicable = (np.add.reduceat(each, firsts) for each in (area, area * inside))
        return {"zones": zone[firsts], "sums": np.column_stack([mapped, applicable, amounts])}

    def _moments(self, cover: Cover, window: Window, xy: Array, weights: Array) -> dict[str, Array]:
        if not self.starts[-1]:
            return {"blocks": np.zeros(0, np.int64), "moments": np.zeros((0, MOMENTS))}
        rows, columns = np.divmod(cover.cell, window.width)
        top, left, bottom, right = self.zones.boxes[cover.zone].T
        side = self.sides[cover.zone]
        down = (rows + window.row_off - top) * side // (bottom - top)
        across = (columns + window.col_off - left) * side // (right - left)
        blocks, moments = block_moments(self.starts[cover.zone] + down * side + across, xy, weights)
        return {"blocks": blocks, "moments": moments}
