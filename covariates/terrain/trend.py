"""The regional surface that `detrended` takes away: planes fitted around a lattice, and blended.

A mean would do inside the DEM, but at its edges it bends a tilted plane.
"""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from rasterio.windows import Window

from ...core.arrays import Array
from ...core.kernel import kernel
from ...core.run import Run
from .dem import Dem, strips
from .spill import Spill

_BLOCKS_PER_RADIUS = 8
_LARGEST_BLOCK = 128


@dataclass(frozen=True)
class TrendSurface:
    """`blocks` holds each block's valid cells: their count, and mean row, column and height."""

    dem: Dem
    radius: float
    side: int
    blocks: Spill

    def detrended(self, window: Window, heights: Array) -> Array:
        middle = (self.side - 1) / 2
        (top, bottom), (left, right) = (
            (math.floor((start - middle) / self.side), math.floor((stop - middle) / self.side) + 2)
            for start, stop in window.toranges()
        )
        cells = self.dem.cells(np.arange(top, bottom) * self.side + self.side // 2)
        reach = math.ceil(self.radius / (self.side * min(cells.width.min(), cells.height.min())))
        reach = min(reach + 1, max(self.blocks.shape[:2]))
        blocks = self.blocks.read(Window(left, top, right - left, bottom - top), reach)
        planes = _fit_planes(
            blocks, reach, self.side, cells.height / self.radius, cells.width / self.radius
        )
        first = (
            window.row_off - top * self.side - middle,
            window.col_off - left * self.side - middle,
        )
        return _above_planes(np.ascontiguousarray(heights), planes, self.side, *first)


def fit_trend(dem: Dem, radius: float, folder: Path, run: Run) -> TrendSurface:
    side = int(np.clip(radius / max(dem.grid.cell_size) / _BLOCKS_PER_RADIUS, 1, _LARGEST_BLOCK))
    height, width = dem.grid.height, dem.grid.width
    blocks = Spill(folder / "trend", (math.ceil(height / side), math.ceil(width / side), 4))
    parts = strips(height, width, side)
    for done, rows in enumerate(run.stream(lambda s: _block_means(dem.read(s), side), parts), 1):
        blocks.append(rows)
        run.feedback.progress(done / len(parts))
    return TrendSurface(dem, radius, side, blocks)


@kernel
def _block_means(heights: Array, side: int) -> Array:
    """Rows and columns count from the block's centre."""
    rows, columns = heights.shape
    means = np.empty((-(-rows // side), -(-columns // side), 4), np.float32)
    middle = (side - 1) / 2
    for i in range(means.shape[0]):
        for j in range(means.shape[1]):
            count, down, across, total = 0, 0, 0, 0.0
            for row in range(min(side, rows - i * side)):
                for column in range(min(side, columns - j * side)):
                    height = heights[i * side + row, j * side + column]
                    if height == height:
                        count, down, across = count + 1, down + row, across + column
                        total += height
            means[i, j, 0], means[i, j, 3] = count, total / count
            means[i, j, 1], means[i, j, 2] = down / count - middle, across / count - middle
    return means


@kernel
def _fit_planes(blocks: Array, reach: int, side: int, talls: Array, widths: Array) -> Array:
    """At each block's centre, the height and the rise per row and column. Sizes are in radii."""
    planes = np.zeros((len(talls), blocks.shape[1] - 2 * reach, 3))
    for i in range(planes.shape[0]):
        for j in range(planes.shape[1]):
            n = y = x = z = yy = xx = xy = yz = xz = 0.0
            for row in range(2 * reach + 1):
                for column in range(2 * reach + 1):
                    block = blocks[i + row, j + column]
                    down, across = (
                        (row - reach) * side + block[1],
                        (column - reach) * side + block[2],
                    )
                    nearness = 1 - (down * talls[i]) ** 2 - (across * widths[i]) ** 2
                    if nearness > 0:
                        weight = block[0] * nearness**2
                        wy, wx = weight * down, weight * across
                        n, y, x, z = n + weight, y + wy, x + wx, z + weight * block[3]
                        yy, xx, xy = yy + wy * down, xx + wx * across, xy + wy * across
                        yz, xz = yz + wy * block[3], xz + wx * block[3]
            if n == 0:
                continue
            y, x, z = y / n, x / n, z / n
            # The small term levels the plane in a direction in which the blocks do not spread.
            yy, xx = yy / n - y * y + 1e-6, xx / n - x * x + 1e-6
            xy, yz, xz = xy / n - x * y, yz / n - y * z, xz / n - x * z
            determinant = yy * xx - xy * xy
            per_row, per_column = (
                (yz * xx - xz * xy) / determinant,
                (xz * yy - yz * xy) / determinant,
            )
            planes[i, j, 0] = z - per_row * y - per_column * x
            planes[i, j, 1], planes[i, j, 2] = per_row, per_column
    return planes


@kernel
def _above_planes(heights: Array, planes: Array, side: int, top: float, left: float) -> Array:
    """`top` and `left` are the first cell's rows and columns from the first plane's centre."""
    above = np.empty_like(heights)
    lines = np.empty((planes.shape[1], 2))
    for row in range(heights.shape[0]):
        i = int((top + row) / side)
        down = top + row - i * side
        for j in range(len(lines)):
            upper, lower = planes[i, j], planes[i + 1, j]
            lines[j, 0] = _blend(upper[0], upper[1], lower[0], lower[1], down, side)
            lines[j, 1] = _blend(upper[2], 0.0, lower[2], 0.0, down, side)
        for column in range(heights.shape[1]):
            j = int((left + column) / side)
            across = left + column - j * side
            level = _blend(lines[j, 0], lines[j, 1], lines[j + 1, 0], lines[j + 1, 1], across, side)
            above[row, column] = heights[row, column] - level
    return above


@kernel(inline="always")
def _blend(one: float, rise: float, two: float, next_rise: float, at: float, side: int) -> float:
    """From the line through `one` at 0 to the line through `two` at `side`."""
    first, second = one + rise * at, two + next_rise * (at - side)
    return first + (second - first) * at / side
