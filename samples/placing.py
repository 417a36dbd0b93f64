"""Putting a layer's points on a grid, and explaining why they miss it."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import shapely

from ..core.arrays import Array
from ..core.crs import parse_crs, reproject
from ..core.errors import ScorpanError
from ..core.feedback import Feedback
from ..core.grid import Grid
from ..tables.coordinates import WGS84
from ..tables.read import read_table
from ..tables.source import VectorLike
from ..tables.table import Table


def read_points(
    source: VectorLike | Table, grid: Grid, feedback: Feedback, wanted: Collection[str] = ()
) -> tuple[Table, Array, Array]:
    """A row per point, with x and y in the grid's CRS, NaN for a row without a point."""
    table = single_points(read_table(source, feedback, wanted=wanted))
    x, y = shapely.get_x(table.geometry), shapely.get_y(table.geometry)

    def hits(x: Array, y: Array, crs: str | None) -> int:
        with np.errstate(invalid="ignore"):
            return int(grid.contains(*reproject(x, y, crs, grid.crs)).sum())

    placed = hits(x, y, table.crs)
    if not placed and not table.crs and table.is_sheet and hits(x, y, WGS84):
        feedback.warn(f"'{table.name}' states no CRS; it fits the rasters as WGS 84 degrees.")
        table = replace(table, crs=parse_crs(WGS84).to_wkt())
        placed = hits(x, y, table.crs)
    if 2 * placed < np.isfinite(x).sum():
        swapped = max(hits(y, x, crs) for crs in (table.crs, table.crs or WGS84))
        if swapped > 2 * placed:
            raise ScorpanError(
                f"The points of '{table.name}' lie on the rasters only with longitude and "
                "latitude (x and y) swapped; swap the two coordinates."
            )
    if not placed:
        raise _off_the_grid(table, grid, x, y)
    x, y = reproject(x, y, table.crs, grid.crs)
    return replace(table, crs=table.crs or grid.crs), x, y


def single_points(table: Table) -> Table:
    """The table with a row for each point of a multipoint. Other shapes are refused."""
    if not len(table):
        raise ScorpanError(f"'{table.name}' has no rows; choose a layer with samples.")
    if not table.has_geometry:
        raise ScorpanError(
            f"'{table.name}' has no points, and no coordinates among its fields "
            f"({', '.join(table.frame.columns[:20])}); name them x and y, or give X_FIELD and "
            "Y_FIELD to preparesamples."
        )
    kinds = shapely.get_type_id(table.geometry)
    shapes = ~np.isin(kinds, (-1, shapely.GeometryType.POINT, shapely.GeometryType.MULTIPOINT))
    if shapes.any():
        raise ScorpanError(
            f"'{table.name}' holds a {table.geometry[shapes.argmax()].geom_type} in row "
            f"{table.frame.index[shapes.argmax()]}; give points, such as the shapes' centroids."
        )
    if (kinds != shapely.GeometryType.MULTIPOINT).all():
        return table
    rows = np.repeat(np.arange(len(table)), shapely.get_num_geometries(table.geometry).clip(1))
    geometry = np.full(len(rows), None)
    geometry[kinds[rows] >= 0] = shapely.get_parts(table.geometry)
    geometry[shapely.is_empty(geometry)] = None
    return replace(table.take(rows), geometry=geometry)


def _off_the_grid(table: Table, grid: Grid, x: Array, y: Array) -> ScorpanError:
    first = np.isfinite(x).argmax()
    point = f"{x[first]:.10g}, {y[first]:.10g}"
    if grid.crs and not table.crs:
        return ScorpanError(
            f"'{table.name}' has no CRS, and its coordinates (such as {point}) do not fit the "
            f"rasters in {parse_crs(grid.crs).name}; set its CRS."
        )
    if table.crs and not grid.crs:
        return ScorpanError(
            f"The rasters have no CRS, and their coordinates do not fit those of '{table.name}' "
            f"(such as {point}); set the rasters' CRS."
        )
    return ScorpanError(
        f"All points of '{table.name}' (such as {point}) are outside the rasters; check that "
        "they cover the same area and that each layer's CRS is right."
    )
