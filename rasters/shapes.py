"""Lines and polygons on a grid in degrees, whose longitudes may run on past 180°."""

import numpy as np
import shapely

from ..core.arrays import Array
from ..core.grid import Grid

# Only the outline of a whole world has an edge this long, as a share of a full turn.
_WORLD_EDGE = 1 - 1e-9
_COLLECT = (shapely.multipoints, shapely.multilinestrings, shapely.multipolygons)


def in_grid_longitudes(shapes: Array, grid: Grid) -> Array:
    """Shapes in the grid's CRS, each moved by whole turns to where the grid has it.

    One that crosses the seam of a world grid gets a copy on either side.
    """
    if not grid.is_geographic:
        return shapes
    west, _, east, _ = grid.bounds()
    bounds = shapely.bounds(shapes)
    moved = np.array(shapes, object)
    is_wide = bounds[:, 2] - bounds[:, 0] > grid.turn / 2
    meets_again = (bounds[:, 0] + grid.turn < east) | (bounds[:, 2] - grid.turn > west)
    for at in np.flatnonzero(is_wide | meets_again):
        parts = [_unwrapped(part, grid.turn) for part in shapely.get_parts(shapes[at])]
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
    if not (turn * 0.75 < np.abs(np.diff(x)).max(initial=0) < turn * _WORLD_EDGE):
        return part
    return shapely.transform(part, lambda xy: np.column_stack([xy[:, 0] % turn, xy[:, 1]]))
