"""The grid and the area to map, where no raster gives them."""

import math
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace

import numpy as np
import shapely
from affine import Affine
from pyproj import Geod
from pyproj.crs import ProjectedCRS
from pyproj.crs.coordinate_operation import LambertAzimuthalEqualAreaConversion
from rasterio.windows import Window
from scipy import ndimage

from ..core.arrays import Array
from ..core.crs import parse_crs, reproject, unit_size
from ..core.errors import ScorpanError
from ..core.feedback import LOGGED, Feedback
from ..core.grid import Bounds, Grid
from ..core.text import number
from ..tables.datums import WGS84
from ..tables.read import read_table
from ..tables.source import as_vector
from .extent import covering
from .mask import Mask, is_raster, open_mask
from .source import ArraySource, MaskLike, RasterLike, as_source
from .stack import read_grid

MOST_CELLS = 250_000_000

USUAL_CELLS = 100_000
# A chosen grid's bounding box holds at most this many times the cells of its area.
_SPARSEST = 40
# A UTM zone is true within 0.3 % up to this many degrees from its central meridian.
_UTM_REACH = 4.5
_OUTLINE_NODES = 400


@dataclass(frozen=True)
class MapArea:
    """`points_crs` is the CRS that the points were taken to be in."""

    grid: Grid
    mask: Mask
    points_crs: str | None


@contextmanager
def open_area(
    x: Array,
    y: Array,
    crs: str | None,
    name: str,
    *,
    mask: MaskLike = None,
    grid: RasterLike | None = None,
    cell_size: float | None = None,
    grid_crs: str | None = None,
    cells: int = USUAL_CELLS,
    feedback: Feedback = LOGGED,
) -> Iterator[MapArea]:
    """Where to map the finite points of the layer `name`: the mask, else their surroundings.

    The grid is `grid`, or a raster mask's own, or one with about `cells` cells in the area.
    Points without a CRS are in `grid_crs`, else in the grid's or the mask's.
    """
    boundary = (
        None if mask is None or (isinstance(mask, str) and not mask) else _read_boundary(mask)
    )
    given = read_grid(grid) if grid else None
    if given and cell_size:
        raise ScorpanError("GRID and CELL_SIZE both set the size of the cells; give only one.")
    crs = crs or grid_crs or (given.crs if given else None) or (boundary.crs if boundary else None)
    check_coordinates(x, y, crs, name)
    plane = grid_crs if grid_crs and not parse_crs(grid_crs).is_geographic else None
    if boundary:
        boundary = boundary.or_in(crs)
        corners = shapely.get_coordinates(boundary.shapes_in(crs)).T
        plane = plane or fitting_crs(np.append(x, corners[0]), np.append(y, corners[1]), crs)
        if boundary.grid and not (given or cell_size or grid_crs or boundary.grid.is_geographic):
            given = replace(boundary.grid, crs=boundary.crs)
        bounds, size = boundary.extent_around(*reproject(x, y, crs, plane), plane, name)
    else:
        plane = plane or fitting_crs(x, y, crs)
        outline = _Outline.around(*reproject(x, y, crs, plane), plane, name)
        bounds, size = outline.bounds, outline.size

    if given:
        chosen = replace(given, crs=given.crs or crs)
        if not chosen.contains(*reproject(x, y, crs, chosen.crs)).any() and not boundary:
            raise ScorpanError(f"GRID holds no point of '{name}'; check the CRS of both.")
    else:
        box = (bounds[2] - bounds[0]) * (bounds[3] - bounds[1])
        side = math.sqrt(max(size, box / _SPARSEST) / cells) * _metres_per_unit(bounds, plane)
        chosen = grid_over(bounds, plane, cell_size or round_size(side))
    feedback.info(f"The map has {describe_grid(chosen)}.")
    area = open_mask(boundary.source, chosen) if boundary else _OutlineMask(outline, chosen)
    with closing(area):
        yield MapArea(chosen, area, crs)


def surroundings(x: Array, y: Array, grid: Grid) -> Mask:
    """The mask that `open_area` gives without one, for points in the CRS of the grid it chose."""
    return _OutlineMask(_Outline.around(x, y, grid.crs, "the samples"), grid)


def fitting_crs(x: Array, y: Array, crs: str | None) -> str | None:
    """`crs` if its lengths are true at these points; else UTM, or an equal-area plane on them."""
    if crs is None or parse_crs(crs).geodetic_crs is None:
        return crs
    known = np.flatnonzero(np.isfinite(x) & np.isfinite(y))
    ends = known[[pick(along[known]) for along in (x, y) for pick in (np.argmin, np.argmax)]]
    some = np.append(known[:: len(known) // 500 + 1], ends)
    x, y = x[some], y[some]
    places = reproject(x, y, crs, WGS84)
    if not parse_crs(crs).is_geographic:
        moved = (reproject(x + east, y + north, crs, WGS84) for east, north in np.eye(2))
        metres = np.array([Geod(ellps="WGS84").inv(*places, *end)[2] for end in moved])
        errors = np.abs(metres / unit_size(crs) - 1).max(axis=0)
        if np.median(errors) <= 0.01 and errors.max() <= 0.05:
            return crs
    longitudes, latitudes = (along[np.isfinite(places[0])] for along in places)
    # The mean on the sphere, which 180° and the poles do not upset.
    around = np.mean(np.cos(np.radians(latitudes)) * np.exp(1j * np.radians(longitudes)))
    longitude = math.degrees(np.angle(around))
    latitude = math.degrees(math.atan2(np.sin(np.radians(latitudes)).mean(), abs(around)))
    zone = int((longitude + 180) // 6) % 60 + 1
    off_meridian = (longitudes - (6 * zone - 183) + 180) % 360 - 180
    if np.abs(off_meridian).max() <= _UTM_REACH and np.abs(latitudes).max() < 80:
        return parse_crs(f"EPSG:{(32600 if latitude >= 0 else 32700) + zone}").to_wkt()
    centre = round(latitude, 1), round(longitude, 1)
    title = "Lambert azimuthal equal area at latitude {:g}, longitude {:g}".format(*centre)
    return ProjectedCRS(LambertAzimuthalEqualAreaConversion(*centre), title).to_wkt()


def grid_over(bounds: Bounds, crs: str | None, cell_size: float) -> Grid:
    """Square cells of `cell_size` metres over bounds in a projected CRS, on its round lattice."""
    if not 0 < cell_size < math.inf:
        raise ScorpanError(f"CELL_SIZE is {cell_size}; give a size in metres, or leave it empty.")
    side = cell_size / _metres_per_unit(bounds, crs)
    cells = ((bounds[2] - bounds[0]) / side + 1) * ((bounds[3] - bounds[1]) / side + 1)
    if cells > MOST_CELLS:
        enough = round_size(cell_size * math.sqrt(cells / MOST_CELLS), up=True)
        raise ScorpanError(
            f"Cells of {cell_size:g} m make a map of {cells:,.0f} cells, and the limit is "
            f"{MOST_CELLS:,}; set CELL_SIZE to {enough:g} or more."
        )
    return covering(Grid(crs, Affine.scale(side, -side), 1, 1), [bounds])


def round_size(metres: float, up: bool = False) -> float:
    """The nearest, or next larger, of 1, 2, 2.5 or 5 times a power of ten."""
    sizes = np.array([1, 2, 2.5, 5, 10]) * 10.0 ** math.floor(math.log10(metres))
    sizes = sizes[sizes >= metres] if up else sizes
    return float(f"{sizes[np.abs(np.log(sizes / metres)).argmin()]:.2g}")


def describe_grid(grid: Grid) -> str:
    system = f" in {parse_crs(grid.crs).name}" if grid.crs else ""
    return f"{grid.width:,} × {grid.height:,} cells of {number(grid.cell_size[0])} m{system}"


def check_coordinates(x: Array, y: Array, crs: str | None, name: str) -> None:
    """Refuse metres that are said to be degrees, and degrees that would be taken for metres."""
    could_be_degrees = (np.abs(x) <= 360) & (np.abs(y) <= 90)
    if crs and parse_crs(crs).is_geographic:
        if not could_be_degrees.all():
            row = could_be_degrees.argmin()
            raise ScorpanError(
                f"'{name}' is in degrees, but has a point at {x[row]:g}, {y[row]:g}; check its "
                "CRS, and that longitude and latitude are not swapped."
            )
    elif could_be_degrees.all() and 0 < max(np.ptp(x), np.ptp(y)) < 5:
        raise ScorpanError(f"The coordinates of '{name}' look like degrees; set its CRS.")


def _metres_per_unit(bounds: Bounds, crs: str | None) -> float:
    x, y = (bounds[0] + bounds[2]) / 2, (bounds[1] + bounds[3]) / 2
    return math.sqrt(math.prod(Grid.over((x, y, x + 1, y + 1), crs).cell_size))


@dataclass(frozen=True)
class _Boundary:
    """A mask's polygons; for a raster, its frame and its grid."""

    source: MaskLike
    shapes: Array
    crs: str | None
    grid: Grid | None = None

    def or_in(self, crs: str | None) -> "_Boundary":
        if self.crs:
            return self
        if isinstance(self.source, ArraySource):
            return replace(
                self, source=replace(self.source, grid=replace(self.source.grid, crs=crs)), crs=crs
            )
        return replace(self, source=replace(self.source, crs=crs), crs=crs)

    def shapes_in(self, crs: str | None) -> Array:
        return shapely.transform(
            self.shapes, lambda xy: np.column_stack(reproject(xy[:, 0], xy[:, 1], self.crs, crs))
        )

    def extent_around(self, x: Array, y: Array, crs: str | None, name: str) -> tuple[Bounds, float]:
        """Bounds and area in the CRS of the points, among which the mask must lie."""
        shapes, hull = self.shapes_in(crs), _hull(x, y)
        if not (
            np.isfinite(shapely.get_coordinates(shapes)).all()
            and shapely.intersects(shapely.make_valid(shapes), hull).any()
        ):
            raise ScorpanError(
                f"The mask '{self.source.name}' misses the points of '{name}'; check that it is "
                "the right area, and the CRS of both."
            )
        return tuple(shapely.total_bounds(shapes)), shapely.area(shapes).sum()


def _read_boundary(mask: MaskLike) -> _Boundary:
    if is_raster(mask):
        grid = read_grid(mask)
        frame = shapely.box(*grid.bounds())
        frame = shapely.segmentize(frame, frame.length / 100)
        return _Boundary(as_source(mask), np.array([frame]), grid.crs, grid)
    table = read_table(mask)
    shapes = table.geometry[shapely.get_dimensions(table.geometry) == 2]
    if not len(shapes):
        raise ScorpanError(f"The mask '{table.name}' has no polygons; give polygons or a raster.")
    return _Boundary(as_vector(mask), shapes, table.crs)


def _hull(x: Array, y: Array) -> shapely.Geometry:
    # As one line, the points cost no geometry object each.
    return shapely.linestrings(np.append(x, x[0]), np.append(y, y[0])).convex_hull


@dataclass(frozen=True)
class _Outline:
    """The morphological closing of points by a disc, with a margin of their mean spacing.

    It fills the gaps between samples or tracks, and leaves out wide bays and the land between
    fields. `depth` is the distance inside it at the nodes of `lattice`, negative outside.
    """

    lattice: Grid
    depth: Array

    @classmethod
    def around(cls, x: Array, y: Array, crs: str | None, name: str) -> "_Outline":
        span = math.hypot(np.ptp(x), np.ptp(y))
        if not 0 < span < math.inf:
            raise ScorpanError(
                f"The points of '{name}' span no area; check their coordinates and CRS."
            )

        def spacing(area: float) -> float:
            return max(math.sqrt(area / len(x)), span / len(x))

        radius = max(4 * spacing(_hull(x, y).area), span / 20)
        step = (span + 2 * radius) / _OUTLINE_NODES
        pad = radius + 2 * step
        box = (x.min() - pad, y.min() - pad, x.max() + pad, y.max() + pad)
        lattice = Grid.over(box, crs).with_cell_size(step, step)
        empty = np.ones((lattice.height, lattice.width), bool)
        empty[tuple(along.astype(np.intp) for along in lattice.position(x, y))] = False
        dilated = ndimage.distance_transform_edt(empty, step) <= radius
        depth = ndimage.distance_transform_edt(dilated, step) - radius
        margin = max(spacing((depth >= 0).sum() * step**2), step)
        return cls(lattice, (depth + margin).astype(np.float32))

    @property
    def size(self) -> float:
        return (self.depth >= 0).sum() * self.lattice.transform.a**2

    @property
    def bounds(self) -> Bounds:
        x, y = self.lattice.coordinates(*np.nonzero(self.depth >= 0))
        step = self.lattice.transform.a
        return x.min() - step, y.min() - step, x.max() + step, y.max() + step


@dataclass(frozen=True)
class _OutlineMask:
    """The mask of the cells among and beside the points."""

    outline: _Outline
    grid: Grid

    def inside(self, window: Window) -> Array:
        lattice = self.outline.lattice
        rows, columns = np.mgrid[window.toslices()]
        x, y = reproject(*self.grid.coordinates(rows, columns), self.grid.crs, lattice.crs)
        nodes = np.nan_to_num(np.array(lattice.position(x, y)) - 0.5, nan=-1, posinf=-1, neginf=-1)
        depth = ndimage.map_coordinates(self.outline.depth, nodes, order=1, cval=-np.inf)
        # However large a cell is, it is inside if it holds a point.
        slack = math.hypot(*self.grid.cell_size) / 2 / unit_size(lattice.crs)
        return (depth >= -slack) & (depth > self.outline.depth.min())

    def close(self) -> None:
        pass
