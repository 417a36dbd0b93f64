"""The area to map, from polygons or from a raster."""

import os
from typing import TYPE_CHECKING, Protocol

import numpy as np
import rasterio
import shapely
from rasterio.errors import RasterioError
from rasterio.features import geometry_mask
from rasterio.windows import Window

from ..core.arrays import Array
from ..core.band import Band
from ..core.errors import ScorpanError
from ..core.grid import Grid, padded
from .align import AlignedLayer
from .locate import gdal_path, open_quietly
from .opening import open_layer
from .shapes import in_grid_longitudes
from .source import ArraySource, MaskLike, RasterSource

if TYPE_CHECKING:
    from ..tables.table import Table


class Mask(Protocol):
    def inside(self, window: Window) -> Array: ...

    def close(self) -> None: ...


def open_mask(mask: MaskLike, grid: Grid) -> Mask:
    return RasterMask(mask, grid) if is_raster(mask) else PolygonMask(mask, grid)


def is_raster(mask: MaskLike) -> bool:
    if not isinstance(mask, str | os.PathLike):
        return isinstance(mask, RasterSource | ArraySource)
    try:
        with open_quietly(gdal_path(os.fspath(mask), "mask")) as dataset:
            return dataset.count > 0
    except (RasterioError, ScorpanError):
        return False


def is_given(mask: MaskLike) -> bool:
    return mask is not None and not (isinstance(mask, str) and not mask)


def read_polygons(mask: MaskLike) -> "Table":
    from ..tables.read import read_table  # Brings pandas, which raster tools can do without.

    table = read_table(mask)
    has_area = (shapely.get_dimensions(table.geometry) == 2) & ~shapely.is_empty(table.geometry)
    if not has_area.any():
        raise ScorpanError(f"The mask '{table.name}' has no polygons; give polygons or a raster.")
    return table.take(np.flatnonzero(has_area))


class RasterMask:
    """Cells of the first band that are neither nodata nor zero."""

    def __init__(self, mask: MaskLike, grid: Grid) -> None:
        layer = open_layer(mask)
        if not grid.overlaps(layer.grid):
            raise _misses_the_covariates(layer.name)
        self._reader = AlignedLayer(layer, layer.indexes[:1], [Band("", categorical=True)], grid)

    def inside(self, window: Window) -> Array:
        return np.abs(self._reader.read(window)[0]) > 0

    def close(self) -> None:
        self._reader.layer.close()


class PolygonMask:
    """Cells whose centre lies in a polygon."""

    def __init__(self, mask: MaskLike, grid: Grid) -> None:
        table = read_polygons(mask)
        shapes = in_grid_longitudes(table.geometry_in(grid.crs), grid, table.crs)
        shapes = shapely.get_parts(shapely.make_valid(shapely.get_parts(shapes)))
        self._polygons = shapely.STRtree(shapes[shapely.get_dimensions(shapes) == 2])
        self._grid = grid
        if not len(self._polygons.query(shapely.box(*grid.bounds()), "intersects")):
            raise _misses_the_covariates(table.name)

    def inside(self, window: Window) -> Array:
        box = self._grid.subgrid(padded(window, 1)).bounds()
        near = self._polygons.geometries[self._polygons.query(shapely.box(*box))]
        shapes = [shape for shape in shapely.clip_by_rect(near, *box) if not shape.is_empty]
        if not shapes:
            return np.zeros((window.height, window.width), bool)
        # Nudged, so that rounding never decides about a centre that lies exactly on an edge.
        part = self._grid.subgrid(window).transform * rasterio.Affine.translation(1e-6, 1.7e-6)
        return geometry_mask(shapes, (window.height, window.width), part, invert=True)

    def close(self) -> None:
        pass


def _misses_the_covariates(name: str) -> ScorpanError:
    return ScorpanError(f"The mask '{name}' does not overlap the covariates; check its CRS.")
