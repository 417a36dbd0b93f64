"""Lines and polygons on a grid in degrees, whose longitudes may run on past 180°."""

import numpy as np
import shapely

from ..core.arrays import Array
from ..core.crs import parse_crs
from ..core.grid import Grid

_COLLECT = (shapely.multipoints, shapely.multilinestrings, shapely.multipolygons)


def in_grid_longitudes(shapes: Array, grid: Grid, origin: str | None = None) -> Array:
    """Shapes in the grid's CRS, each moved by whole turns to where the grid has it.

    One that crosses the seam of a world grid gets a copy on either side. `origin` is the CRS that
    the shapes were converted from.
    """
    if not grid.is_geographic:
        return shapes
    was_projected = origin is not None and parse_crs(origin).is_projected
    west, _, east, _ = grid.bounds()
    bounds = shapely.bounds(shapes)
    moved = np.array(shapes, object)
    is_wide = bounds[:, 2] - bounds[:, 0] > grid.turn / 2
    meets_again = (bounds[:, 0] + grid.turn < east) | (bounds[:, 2] - grid.turn > west)
    for at in np.flatnonzero(is_wide | meets_again):
        parts = list(shapely.get_parts(shapes[at]))
        if was_projected:
            parts = [_unwrapped(part, grid.turn) for part in parts]
        copies = [
            shapely.transform(part, lambda xy, by=(shift, 0): xy + by)
            for part in parts
            for shift in (0, grid.turn, -grid.turn)
            if part.bounds[0] + shift < east and part.bounds[2] + shift > west
        ]
        if copies := copies or parts:
            moved[at] = _COLLECT[int(shapely.get_dimensions(copies).max())](copies)
    return moved


def _unwrapped(part: shapely.Geometry, turn: float) -> shapely.Geometry:
    """A shape from a projected CRS jumps by almost a turn wherever it crosses 180°."""
    x = shapely.get_coordinates(part)[:, 0]
    if np.abs(np.diff(x)).max(initial=0) < turn / 2 or np.ptp(x % turn) > turn / 2:
        return part
    return shapely.transform(part, lambda xy: np.column_stack([xy[:, 0] % turn, xy[:, 1]]))
