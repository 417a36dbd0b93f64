"""The attributes that need the whole DEM: their steps run first, and leave rasters on disk."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from rasterio.windows import Window

from ...core.arrays import Array
from ...core.errors import ScorpanError
from ...core.feedback import Feedback
from ...core.run import Run
from .cellwise import MOST_CELLS
from .channels import base_level, find_channels
from .dem import CellSizes, Dem
from .fill import drain_flats, fill
from .flow import Drainage, catchment_areas, find_exits, order_cells
from .local import Neighbourhood, ratio
from .spill import Spill, spill_framed
from .suction import apply_suction, catchment_slopes_and_areas, depths_below_catchment

_OF_AREA = frozenset({"catchment_area", "twi", "ls_factor", "stream_power"})
_OF_BOTH_HEIGHTS = frozenset({"normalized_height", "standardized_height", "mid_slope_position"})
_ON_FILLED = _OF_AREA | {"depression_depth", "channel_height"}
_ON_UNFILLED = _OF_BOTH_HEIGHTS | {"saga_wetness", "valley_depth", "slope_height"}
NAMES = _ON_FILLED | _ON_UNFILLED

# Keeps the wetness indices finite on level ground.
_LEAST_SLOPE = math.radians(0.1)


@dataclass(frozen=True)
class Hydrology:
    rasters: dict[str, Spill]
    lowest: float

    def attributes(
        self, window: Window, heights: Array, cells: CellSizes, wanted: frozenset[str]
    ) -> Iterator[tuple[str, Array]]:
        def read(name: str) -> Array:
            return self.rasters[name].read(window)

        if wanted & _ON_FILLED:
            filled = self.rasters["filled"].read(window, 1)
            yield "depression_depth", filled[1:-1, 1:-1] - heights
            if "channel_height" in wanted:
                yield "channel_height", filled[1:-1, 1:-1] - read("base_level")
            if wanted & _OF_AREA:
                yield from _of_area(read("area"), Neighbourhood(filled, cells), wanted)
        if "saga_wetness" in wanted:
            specific = read("modified_area") / np.sqrt(cells.width * cells.height)[:, None]
            slope = np.minimum(read("catchment_slope") + _LEAST_SLOPE, math.pi / 2 - 1e-6)
            yield "saga_wetness", np.log(specific / np.tan(slope))
        relative = {
            name: np.sqrt(read(name))
            for name in ("slope_height", "valley_depth")
            if name in self.rasters
        }
        yield from relative.items()
        if wanted & _OF_BOTH_HEIGHTS:
            above, below = relative.values()
            share = ratio(above, above + below, 0.5)
            yield "normalized_height", share
            yield "standardized_height", self.lowest + share * (heights - self.lowest)
            yield "mid_slope_position", np.abs(2 * share - 1)


def _of_area(
    area: Array, around: Neighbourhood, wanted: Collection[str]
) -> Iterator[tuple[str, Array]]:
    """The indices of Moore et al. (1991), from the area per metre of contour."""
    yield "catchment_area", area
    east, north = around.gradient
    tangent = around.gradient.tangent()
    contour = ratio(np.abs(north) * around.width + np.abs(east) * around.height, tangent)
    specific = area / np.where(tangent > 0, contour, np.sqrt(around.width * around.height))
    if "twi" in wanted:
        yield "twi", np.log(specific / np.maximum(tangent, math.tan(_LEAST_SLOPE)))
    if "ls_factor" in wanted:
        sine = tangent / np.sqrt(1 + tangent**2)
        yield "ls_factor", 1.4 * (specific / 22.13) ** 0.4 * (sine / 0.0896) ** 1.3
    yield "stream_power", specific * tangent


def route_flow(dem: Dem, wanted: frozenset[str], folder: Path, run: Run) -> Hydrology:
    """Each step is serial, so the filled and the unfilled DEM get a thread each."""
    if (dem.grid.height + 2) * (dem.grid.width + 2) > MOST_CELLS:
        raise ScorpanError(
            f"The DEM '{dem.name}' has more than the {MOST_CELLS:,} cells that flow routing takes; "
            f"clip it, or leave out {', '.join(sorted(wanted & NAMES))}."
        )
    router = _Router(dem, wanted, folder)
    branches = [(router.on_unfilled, _ON_UNFILLED), (router.on_filled, _ON_FILLED)]
    needed = [branch for branch, names in branches if wanted & names]
    run.map(lambda branch, part: branch(part.feedback), needed)
    return Hydrology(router.rasters, router.lowest)


class _Router:
    """Every array is dropped as soon as it is stored, which sets the peak of memory."""

    def __init__(self, dem: Dem, wanted: frozenset[str], folder: Path) -> None:
        self._dem, self._wanted, self._folder = dem, wanted, folder
        self._cells = dem.cells(np.arange(-1, dem.grid.height + 1))
        self.rasters: dict[str, Spill] = {}
        self.lowest = math.nan

    def on_filled(self, feedback: Feedback) -> None:
        heights = self._dem.read_all(feedback)
        fill(heights, feedback)
        self._store("filled", heights, feedback)
        if self._wanted & _ON_FILLED == {"depression_depth"}:
            return
        exits = find_exits(heights, feedback)
        drain_flats(heights, exits, feedback)
        drainage = order_cells(heights, self._cells, exits, self._folder / "filled.order", feedback)
        if self._wanted & _OF_AREA:
            self._store("area", catchment_areas(drainage, feedback.part(0.4, 0.6)), feedback)
        if "channel_height" in self._wanted:
            channels = find_channels(drainage, feedback.part(0.6, 0.8))
            del drainage, exits
            width, height = self._dem.grid.cell_size
            self._store(
                "base_level", base_level(heights, channels, width / height, feedback), feedback
            )

    def on_unfilled(self, feedback: Feedback) -> None:
        heights = self._dem.read_all(feedback)
        self.lowest = float(np.nanmin(heights))
        exits = find_exits(heights, feedback)
        drainage = order_cells(heights, self._cells, exits, self._folder / "order", feedback)
        del exits
        if "saga_wetness" in self._wanted:
            self._wetness(drainage, feedback.part(0.1, 0.3))
        if self._wanted & (_OF_BOTH_HEIGHTS | {"valley_depth"}):
            self._squared_depth("valley_depth", drainage, feedback.part(0.4, 0.6))
        if self._wanted & (_OF_BOTH_HEIGHTS | {"slope_height"}):
            drainage = drainage.inverted(feedback)
            self._squared_depth("slope_height", drainage, feedback.part(0.7, 0.9))

    def _wetness(self, drainage: Drainage, feedback: Feedback) -> None:
        slopes, areas = catchment_slopes_and_areas(drainage, feedback)
        self._store("catchment_slope", slopes, feedback)
        del slopes
        self._store("modified_area", apply_suction(areas, drainage, feedback), feedback)

    def _squared_depth(self, name: str, drainage: Drainage, feedback: Feedback) -> None:
        depths = depths_below_catchment(drainage, feedback)
        self._store(
            name, apply_suction(np.square(depths, out=depths), drainage, feedback), feedback
        )

    def _store(self, name: str, framed: Array, feedback: Feedback) -> None:
        self.rasters[name] = spill_framed(self._folder / name, framed, feedback)
