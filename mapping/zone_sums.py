"""Sums of a model's predictions over zones, tile by tile."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from rasterio.windows import Window
from scipy.sparse import csr_array

from ..core.arrays import Array
from ..core.cells import Cells
from ..core.feedback import Feedback
from ..core.pacing import in_chunks
from ..core.run import Run
from ..models.model import Model
from ..models.uncertainty.blobs import MOMENTS, moments_of
from ..models.uncertainty.totals import ZoneTerms, blocks_per_side
from ..rasters.stack import Stack
from ..rasters.tiles import Tile, run_tiles
from ..rasters.zones import CellAreas, Cover, Zones
from .applying import model_tiling, read_tile


class ZoneSums(NamedTuple):
    """Per zone, in m²: the mapped area, the applicable area, and `totals`.

    `totals` has the area of each class, or area times prediction followed by the sums of the
    trend's basis. The blocks of zone `z` are `moments[starts[z] : starts[z + 1]]`.
    """

    mapped: Array
    applicable: Array
    totals: Array
    moments: Array
    starts: Array

    def terms(self, zone: int) -> ZoneTerms:
        moments = self.moments[self.starts[zone] : self.starts[zone + 1]]
        return ZoneTerms(self.mapped[zone], self.totals[zone, 0], self.totals[zone, 1:], moments)


def sum_zones(model: Model, stack: Stack, zones: Zones, run: Run) -> ZoneSums:
    grid, boxes, uncertainty = zones.grid, zones.boxes, model.uncertainty
    sides = blocks_per_side(
        (boxes[:, 2:] - boxes[:, :2]).max(axis=1) / max(grid.height, grid.width)
    )
    starts = np.append(0, np.cumsum(sides**2 * (uncertainty is not None)))
    job = _ZoneTile(model, stack, zones, CellAreas(grid), sides, starts)
    width = model.response.outputs + (len(uncertainty.process.basis.kinds) if uncertainty else 0)
    tiling = model_tiling(model, stack, model.needs(), 4 + width // 2)
    sums, moments = np.zeros((len(boxes), 2 + width)), np.zeros((starts[-1], MOMENTS))
    for part in run_tiles(job, grid, {}, tiling, run, resume=True) or ():
        sums[part["zones"]] += part["sums"]
        moments[part["blocks"]] += part["moments"]
    return ZoneSums(sums[:, 0], sums[:, 1], sums[:, 2:], moments, starts)


class _CellValues(NamedTuple):
    """`value` is the prediction or the class. The last two are as in `Loadings`."""

    value: Array
    inside: Array
    factor: Array
    basis: Array


@dataclass(frozen=True)
class _ZoneTile:
    model: Model
    stack: Stack
    zones: Zones
    areas: CellAreas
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
        chunks = map(self._values, in_chunks(cells, feedback))
        values = _CellValues(*map(np.concatenate, zip(*chunks, strict=True)))
        valid, areas = valid.ravel(), self.areas.within(window).ravel()
        place, parts = np.cumsum(valid) - 1, []
        for cover in self.zones.cover(window):
            feedback.check()
            if (kept := valid[cover.cell]).any():
                cover = cover if kept.all() else Cover(*(column[kept] for column in cover))
                at, area = place[cover.cell], cover.share * areas[cover.cell]
                blocks = self._moments(cover, window, cells.xy[at], area * values.factor[at])
                parts.append(self._sums(cover.zone, at, area, values) | blocks)
        return Tile({}, parts)

    def _values(self, cells: Cells) -> _CellValues:
        inside = self.model.assess_applicability(cells)[1]
        if self.model.response.labels:
            likeliest = self.model.predict(cells).value.argmax(axis=1)
            return _CellValues(likeliest, inside, 0 * inside, np.zeros((len(cells), 0)))
        distribution = self.model.distribution(cells)
        return _CellValues(distribution.value, inside, *distribution.loadings)

    def _sums(self, zone: Array, at: Array, area: Array, values: _CellValues) -> dict[str, Array]:
        """`at` is the cell of each entry of a cover."""
        is_first = np.append(True, zone[1:] != zone[:-1])
        firsts, classes = np.flatnonzero(is_first), len(self.model.response.labels)
        shape, ends = (len(firsts), len(values.value)), np.append(firsts, len(at))
        by_zone = csr_array((area, at, ends), shape)
        if classes:
            pairs = (np.cumsum(is_first) - 1) * classes + values.value[at]
            totals = [np.bincount(pairs, area, len(firsts) * classes).reshape(-1, classes)]
        else:
            # In float32, since SciPy would otherwise copy the whole basis.
            loaded = csr_array(((area * values.factor[at]).astype(np.float32), at, ends), shape)
            totals = [by_zone @ values.value, loaded @ values.basis]
        sums = [np.add.reduceat(area, firsts), by_zone @ values.inside, *totals]
        return {"zones": zone[firsts], "sums": np.column_stack(sums)}

    def _moments(self, cover: Cover, window: Window, xy: Array, weights: Array) -> dict[str, Array]:
        if self.model.uncertainty is None:
            return {"blocks": np.zeros(0, np.int64), "moments": np.zeros((0, MOMENTS))}
        rows, columns = np.divmod(cover.cell, window.width)
        top, left, bottom, right = self.zones.boxes[cover.zone].T
        side = self.sides[cover.zone]
        down = (rows + window.row_off - top) * side // (bottom - top)
        across = (columns + window.col_off - left) * side // (right - left)
        block = self.starts[cover.zone] + down * side + across
        blocks, moments = moments_of(block, xy - self.model.uncertainty.process.origin, weights)
        return {"blocks": blocks, "moments": moments}
