"""Where a projected grid lies in longitude and latitude."""

import math
from functools import lru_cache

import pyproj

from ..core.crs import WGS84
from ..core.grid import Bounds, Grid, padded


def widened(grid: Grid, metres: float) -> Grid:
    return grid.subgrid(padded(grid.window, math.ceil(metres / min(grid.cell_size))))


@lru_cache(64)
def degree_boxes(grid: Grid) -> list[Bounds]:
    """One box, or one on each side of 180°."""
    # PROJ notices a pole or 180° within the bounds.
    to_degrees = pyproj.Transformer.from_crs(grid.crs, WGS84, always_xy=True)
    west, south, east, north = to_degrees.transform_bounds(*grid.bounds(), densify_pts=500)
    spans = [(west, east)] if west < east else [(west, 180.0), (-180.0, east)]
    return [(first, south, last, north) for first, last in spans]


def tile_corners(grid: Grid, degrees: int) -> list[dict[str, str]]:
    """The south-west corners of the tiles under the grid, as in `N05` and `W120`."""

    def starts(low: float, high: float, origin: int) -> range:
        return range(
            math.floor((low - origin) / degrees) * degrees + origin, math.ceil(high), degrees
        )

    corners = {
        (latitude, longitude)
        for west, south, east, north in degree_boxes(grid)
        for latitude in starts(south, north, -90)
        for longitude in starts(west, east, -180)
    }
    return [
        {"latitude": f"{'NS'[y < 0]}{abs(y):02}", "longitude": f"{'EW'[x < 0]}{abs(x):03}"}
        for y, x in sorted(corners)
    ]
