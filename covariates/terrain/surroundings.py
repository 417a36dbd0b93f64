"""Attributes of the ground within a radius. Heights come with a halo that covers it."""

import math
from collections.abc import Collection, Iterator

import numpy as np

from ...core.arrays import Array
from ...core.feedback import Feedback
from ...core.kernel import kernel
from .dem import CellSizes
from .local import Gradient

HORIZON_NAMES = frozenset({"positive_openness", "negative_openness", "sky_view"})
NAMES = HORIZON_NAMES | {"tpi"}

# Keeps a cell that lies exactly on the circle inside it, whatever the rounding.
_ROOM = 1 + 1e-5
_DIRECTIONS = 8
# Heights are summed as integers, so that a sum has the same bits wherever the tile starts.
_STEPS_PER_METRE = 2.0**20


def halo_for(radius: float, cell_metres: float) -> int:
    return max(1, math.ceil(radius / cell_metres / _ROOM))


def position_index(heights: Array, halo: int, cells: CellSizes, radius: float) -> Array:
    """The height above the mean of the cells within the radius."""
    return _above_mean(heights, halo, cells.width, cells.height, radius * _ROOM)


@kernel
def _above_mean(heights: Array, halo: int, widths: Array, talls: Array, radius: float) -> Array:
    sums = np.zeros((heights.shape[0], heights.shape[1] + 1), np.int64)
    counts = np.zeros(sums.shape, np.int32)
    for row in range(heights.shape[0]):
        total, count = 0, 0
        for column in range(heights.shape[1]):
            height = heights[row, column]
            if height == height:
                total += int(height * _STEPS_PER_METRE)
                count += 1
            sums[row, column + 1], counts[row, column + 1] = total, count

    columns = heights.shape[1] - 2 * halo
    above = np.empty((len(widths), columns), np.float32)
    for row in range(len(widths)):
        totals, cells = np.zeros(columns, np.int64), np.zeros(columns, np.int32)
        reach = min(halo, int(radius / talls[row]))
        for down in range(-reach, reach + 1):
            chord = math.sqrt(max(0.0, radius**2 - (down * talls[row]) ** 2))
            half = min(halo, int(chord / widths[row]))
            _add_spans(sums[row + halo + down, halo - half :], 2 * half + 1, totals)
            _add_spans(counts[row + halo + down, halo - half :], 2 * half + 1, cells)
        for column in range(columns):
            own = int(heights[row + halo, column + halo] * _STEPS_PER_METRE)
            above[row, column] = (own - totals[column] / cells[column]) / _STEPS_PER_METRE
    return above


@kernel(inline="always")
def _add_spans(running: Array, length: int, totals: Array) -> None:
    ahead = running[length:]
    for column in range(len(totals)):
        totals[column] += ahead[column] - running[column]


def horizons(
    heights: Array,
    halo: int,
    cells: CellSizes,
    gradient: Gradient,
    radius: float,
    wanted: Collection[str],
    feedback: Feedback,
) -> Iterator[tuple[str, Array]]:
    """Openness (Yokoyama et al. 2002) and the sky view factor (Dozier & Frew 1990)."""
    upwards, downwards, sky = np.zeros((3, *gradient.east.shape), np.float32)
    for direction in range(_DIRECTIONS):
        feedback.check()
        azimuth = 2 * math.pi * direction / _DIRECTIONS
        east, north = math.sin(azimuth), math.cos(azimuth)
        rise = gradient.east * east + gradient.north * north
        highest, lowest = _sight_lines(
            heights, halo, cells.width, cells.height, east, north, radius * _ROOM, rise
        )
        if "negative_openness" in wanted:
            downwards += np.arctan(lowest)
        angle = np.arctan(highest)
        upwards += angle
        if "sky_view" in wanted:
            tangent, zenith = np.maximum(highest, 0), math.pi / 2 - np.maximum(angle, 0)
            sky += (1 + rise * tangent) / (1 + tangent**2) - rise * zenith
    yield "positive_openness", math.pi / 2 - upwards / _DIRECTIONS
    yield "negative_openness", math.pi / 2 + downwards / _DIRECTIONS
    yield "sky_view", sky / (_DIRECTIONS * np.sqrt(1 + gradient.east**2 + gradient.north**2))


@kernel
def _sight_lines(
    heights: Array,
    halo: int,
    widths: Array,
    talls: Array,
    east: float,
    north: float,
    radius: float,
    own_rise: Array,
) -> tuple[Array, Array]:
    """The steepest and the least steep tangent to the ground; `own_rise` where none is seen."""
    highest, lowest = np.empty_like(own_rise), np.empty_like(own_rise)
    columns = own_rise.shape[1]
    for row in range(len(widths)):
        high, low, own = highest[row], lowest[row], heights[row + halo, halo:]
        high[:], low[:] = -np.inf, np.inf
        # A step crosses one row or one column. Unless cells are square, it ends between two.
        across, down = east / widths[row], -north / talls[row]
        stride = 1 / max(abs(across), abs(down))
        for step in range(1, min(halo, max(1, int(radius / stride))) + 1):
            y, y_share = _split(step * stride * down)
            x, x_share = _split(step * stride * across)
            near = heights[row + halo + y, halo + x :]
            far = heights[row + halo + y + (y_share > 0), halo + x + (x_share > 0) :]
            share, per_metre = np.float32(y_share + x_share), np.float32(1 / (step * stride))
            for column in range(columns):
                rise = near[column] - own[column] + share * (far[column] - near[column])
                tangent = rise * per_metre
                high[column] = tangent if tangent > high[column] else high[column]
                low[column] = tangent if tangent < low[column] else low[column]
        for column in range(columns):
            if high[column] < low[column]:
                high[column] = low[column] = own_rise[row, column]
    return highest, lowest


@kernel(inline="always")
def _split(cells: float) -> tuple[int, float]:
    """Whole cells and the rest, which is nothing if it is mere rounding."""
    whole = math.floor(cells + 1e-3)
    return whole, cells - whole if cells - whole > 1e-3 else 0.0
