"""Attributes of a cell and its eight neighbours. Heights come with a halo of one cell."""

import math
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from ...core.arrays import Array
from ...core.kernel import kernel
from .dem import CellSizes

_CURVATURES = ("curvature", "plan_curvature", "profile_curvature")
NAMES = frozenset(
    {"slope", "aspect", "northness", "eastness", "hillshade", *_CURVATURES, "convergence", "tri"}
)

_SUN_AZIMUTH, _SUN_HEIGHT = math.radians(315), math.radians(45)
_SIDES = ((1, 0), (0, 1), (-1, 0), (0, -1))
_CORNERS = ((1, 1), (1, -1), (-1, -1), (-1, 1))


class Gradient(NamedTuple):
    """Metres of rise per metre."""

    east: Array
    north: Array

    def tangent(self) -> Array:
        return np.sqrt(self.east * self.east + self.north * self.north)


class Neighbourhood:
    """The rise from each cell to its neighbours, and the surface of Zevenbergen & Thorne (1987)."""

    def __init__(self, heights: Array, cells: CellSizes) -> None:
        self._heights = heights
        self._has_gaps = np.isnan(heights.min())
        self._sides: dict[tuple[int, int], Array] = {}
        self.width, self.height = cells.width[:, None], cells.height[:, None]
        self.gradient = Gradient(
            (self.rise(1, 0) - self.rise(-1, 0)) / (2 * self.width),
            (self.rise(0, 1) - self.rise(0, -1)) / (2 * self.height),
        )

    def measured_rise(self, east: int, north: int) -> Array:
        """NaN where either cell has no height."""
        rows, columns = self._heights.shape
        neighbour = self._heights[1 - north : rows - 1 - north, 1 + east : columns - 1 + east]
        return neighbour - self._heights[1:-1, 1:-1]

    def rise(self, east: int, north: int) -> Array:
        """Where the neighbour is missing, the slope from the other side goes on."""
        if (east, north) in self._sides:
            return self._sides[east, north]
        rise = self.measured_rise(east, north)
        if self._has_gaps:
            np.negative(self.measured_rise(-east, -north), out=rise, where=np.isnan(rise))
            on_plane = self.rise(east, 0) + self.rise(0, north) if east and north else 0
            np.copyto(rise, on_plane, where=np.isnan(rise))
        if not (east and north):
            self._sides[east, north] = rise
        return rise


def attributes(around: Neighbourhood, wanted: Collection[str]) -> Iterator[tuple[str, Array]]:
    east, north = around.gradient
    tangent = around.gradient.tangent()
    if "slope" in wanted:
        yield "slope", np.arctan(tangent) * (180 / math.pi)
    if "aspect" in wanted:
        aspect = 180 + np.arctan2(east, north) * (180 / math.pi)
        yield "aspect", np.where((tangent > 0) & (aspect > 0) & (aspect < 360), aspect, 0)
    for name, uphill in (("northness", north), ("eastness", east)):
        if name in wanted:
            yield name, ratio(-uphill, tangent)
    if "hillshade" in wanted:
        yield "hillshade", _incidence(around.gradient)
    if any(name in wanted for name in _CURVATURES):
        yield from zip(_CURVATURES, _curvatures(around), strict=True)
    if "convergence" in wanted:
        yield "convergence", _convergence(around)
    if "tri" in wanted:
        yield "tri", _ruggedness(around)


def ratio(part: Array, whole: Array, otherwise: float = 0.0) -> Array:
    with np.errstate(all="ignore"):
        shares = part / whole
    np.copyto(shares, otherwise, where=whole == 0)
    return shares


def _incidence(gradient: Gradient) -> Array:
    """The angle between the ground's normal and the sun, by a formula that is exact near zero."""
    sine, cosine = math.sin(_SUN_AZIMUTH), math.cos(_SUN_AZIMUTH)
    towards = gradient.east * sine + gradient.north * cosine
    across = gradient.east * cosine - gradient.north * sine
    up, level = math.sin(_SUN_HEIGHT), math.cos(_SUN_HEIGHT)
    return np.arctan2(np.sqrt(across**2 + (level + up * towards) ** 2), up - level * towards)


def _curvatures(around: Neighbourhood) -> Array:
    twist = around.rise(1, 1) + around.rise(-1, -1) - around.rise(1, -1) - around.rise(-1, 1)
    sides = tuple(around.rise(*side) for side in _SIDES)
    return _bend(*sides, twist, around.width.ravel(), around.height.ravel())


@kernel
def _bend(
    east: Array, north: Array, west: Array, south: Array, twist: Array, widths: Array, talls: Array
) -> Array:
    """General, plan and profile curvature, positive where the ground is convex."""
    curvatures = np.empty((3, east.shape[0], east.shape[1]), np.float32)
    for row in range(east.shape[0]):
        across, up = 1 / np.float64(widths[row]), 1 / np.float64(talls[row])
        for column in range(east.shape[1]):
            at = row, column
            x, xx = (east[at] - west[at]) * across / 2, (east[at] + west[at]) * across**2
            y, yy = (north[at] - south[at]) * up / 2, (north[at] + south[at]) * up**2
            mixed, square = x * y * twist[at] * across * up / 2, x * x + y * y
            plan = (mixed - xx * y * y - yy * x * x) / (square * math.sqrt(square))
            stretch = (1 + square) * math.sqrt(1 + square)
            profile = -(mixed + xx * x * x + yy * y * y) / (square * stretch)
            curvatures[0, row, column] = -(xx + yy)
            curvatures[1, row, column] = plan if square > 0 else 0.0
            curvatures[2, row, column] = profile if square > 0 else 0.0
    return curvatures


def _convergence(around: Neighbourhood) -> Array:
    """Köthe & Lehmeier (1996): how far the four blocks of 2 × 2 cells face away from the cell."""
    total, count = np.zeros((2, *around.gradient.east.shape), np.float32)
    for east, north in _CORNERS:
        corner = around.rise(east, north)
        sideways = around.rise(east, 0) - around.rise(0, north)
        # The block's gradient, with both axes pointing away from the cell.
        x, y = (corner + sideways) / around.width, (corner - sideways) / around.height
        outwards = x * around.width + y * around.height
        angle = np.arctan2(np.abs(x * around.height - y * around.width), outwards)
        sloping = (x != 0) | (y != 0)
        total += (angle - math.pi / 2) * sloping
        count += sloping
    return ratio(total, count) * (200 / math.pi)


def _ruggedness(around: Neighbourhood) -> Array:
    """The root mean square rise over the cell itself and its four nearest neighbours."""
    total = np.zeros_like(around.gradient.east)
    count = np.ones_like(total)
    for side in _SIDES:
        square = around.measured_rise(*side) ** 2
        total += np.fmax(square, 0)
        count += square >= 0
    return np.sqrt(total / count)
