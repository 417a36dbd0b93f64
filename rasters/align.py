"""Reading a layer on another grid.

GDAL's warper gives values that depend on the window asked for. Here a cell's value is a function
of its row and column alone, so that a sample and the map agree to the last bit.
"""

import math
from collections.abc import Sequence

import numpy as np
from rasterio.windows import Window

from ..core.arrays import Array
from ..core.band import Band
from ..core.crs import reproject, same_crs
from ..core.grid import Grid, clipped, windows, within
from .layer import Layer
from .resample import resample

# Between CRSs, every n-th cell is projected exactly and the rest interpolated.
_LATTICE = 16
_MOST_SOURCE_VALUES = 2**22

Places = dict[tuple[Grid, Window], tuple[Array, Array, Window] | None]


class AlignedLayer:
    """Some bands of a layer: the mean when coarsening, bilinear when refining, mode for classes."""

    def __init__(
        self, layer: Layer, indexes: Sequence[int], bands: Sequence[Band], grid: Grid
    ) -> None:
        self.layer, self.indexes, self.bands, self.grid = layer, indexes, bands, grid
        self.offset = grid.offset_in(layer.grid)
        self._reach = (0.5, 0.5) if self.offset else self._measure_reach()

    def read(self, window: Window, places: Places | None = None) -> Array:
        """Layers on one grid that are given the same `places` work out their geometry once."""
        if self.offset:
            top, left = window.row_off + self.offset[0], window.col_off + self.offset[1]
            return self.layer.read(self.indexes, Window(left, top, window.width, window.height))
        places = {} if places is None else places
        values = np.full((len(self.indexes), window.height, window.width), np.nan, np.float32)
        per_cell = len(self.indexes) * 4 * math.prod(self._reach)
        side = max(1, int(math.sqrt(_MOST_SOURCE_VALUES / per_cell)))
        for part in windows(window, side, max(side, side * side // window.height)):
            if (key := (self.layer.grid, part)) not in places:
                places[key] = self._place(part)
            if place := places[key]:
                self._resample(*place, values[:, *within(part, window)])
        return values

    def _place(self, window: Window) -> tuple[Array, Array, Window] | None:
        """Each cell's row and column in the source, NaN if off it, and the window under them."""
        rows, columns = self._positions(window)
        source = self.layer.grid
        on = (rows >= 0) & (rows < source.height) & (columns >= 0) & (columns < source.width)
        if not on.any():
            return None
        rows, columns = (np.where(on, along, np.nan).ravel() for along in (rows, columns))
        (top, bottom), (left, right) = (
            (
                math.floor(np.fmin.reduce(along) - reach),
                math.floor(np.fmax.reduce(along) + reach) + 1,
            )
            for along, reach in zip((rows, columns), self._reach, strict=True)
        )
        under = clipped(Window(left, top, right - left, bottom - top), source)
        return rows, columns, under

    def _resample(self, rows: Array, columns: Array, under: Window, values: Array) -> None:
        where = (rows, columns, under.row_off, under.col_off, *self._reach)
        images = self.layer.read(self.indexes, under)
        for band, image, out in zip(self.bands, images, values, strict=True):
            if band.direction == "angle":
                east, north = (
                    resample(f(np.radians(image)), False, *where) for f in (np.sin, np.cos)
                )
                found = np.degrees(np.arctan2(east, north)) % 360
            else:
                found = resample(image, band.categorical, *where)
            out[:] = found.reshape(out.shape)

    def _exact_positions(self, rows: Array, columns: Array) -> tuple[Array, Array]:
        source = self.layer.grid
        x, y = self.grid.coordinates(rows[:, None], columns[None, :])
        with np.errstate(invalid="ignore"):
            return source.position(*reproject(x, y, self.grid.crs, source.crs))

    def _positions(self, window: Window) -> tuple[Array, Array]:
        """Where the window's cell centres lie in the source, in its rows and columns."""
        rows, columns = (np.arange(*span) for span in window.toranges())
        if same_crs(self.grid.crs, self.layer.grid.crs):
            return self._exact_positions(rows, columns)
        knots = (np.arange(v[0] // _LATTICE, v[-1] // _LATTICE + 2) for v in (rows, columns))
        down, across = self._exact_positions(*(knot * _LATTICE for knot in knots))
        with np.errstate(invalid="ignore"):
            return _interpolate(down, rows, columns), _interpolate(across, rows, columns)

    def _measure_reach(self) -> tuple[float, float]:
        """Half of a cell's height and width in source cells, and at least half a source cell."""
        source = self.layer.grid
        centre = source.coordinates(np.array([source.height / 2]), np.array([source.width / 2]))
        row, column = self.grid.position(*reproject(*centre, source.crs, self.grid.crs))
        row, column = (
            np.clip(np.nan_to_num(along[0]), 0, end)
            for along, end in ((row, self.grid.height), (column, self.grid.width))
        )
        down, across = (
            math.hypot(along[1, 0] - along[0, 0], along[0, 1] - along[0, 0]) / 2
            for along in self._exact_positions(row + np.arange(2), column + np.arange(2))
        )
        # Cells of nearly the same size count as the same.
        return (
            down if 0.51 < down < math.inf else 0.5,
            across if 0.51 < across < math.inf else 0.5,
        )


def _interpolate(knots: Array, rows: Array, columns: Array) -> Array:
    """From the points of the lattice to the cells between them."""
    for cells in (columns, rows):
        before, share = cells // _LATTICE - cells[0] // _LATTICE, cells % _LATTICE / _LATTICE
        knots = (knots[:, before] * (1 - share) + knots[:, before + 1] * share).T
    return np.ascontiguousarray(knots)
