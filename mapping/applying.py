"""What the tools that apply a model to rasters have in common."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from rasterio.windows import Window

from ..core.arrays import Array
from ..core.cells import Cells, Needs
from ..core.errors import ScorpanError
from ..core.feedback import Feedback
from ..core.grid import Grid, clipped
from ..core.lanes import LANES
from ..models.model import Model
from ..rasters.cells import tile_cells
from ..rasters.mask import MaskLike
from ..rasters.source import Rasters
from ..rasters.stack import Stack, open_stack
from ..rasters.tiling import Tiling

# West, south, east and north in the map's CRS, or followed by their own CRS.
Extent = Sequence[float | str]

_SECONDS_PER_CHUNK = 0.8


@contextmanager
def open_for_model(
    model: Model,
    covariates: Rasters,
    mask: MaskLike,
    feedback: Feedback,
    extent: Extent | None = None,
) -> Iterator[Stack]:
    """The model's covariates among the layers, on the grid that the model is applied on."""

    def choose(layers_grid: Grid) -> Grid:
        grid = _grid_for(model, layers_grid, feedback)
        return _cropped(grid, extent) if extent else grid

    with open_stack(
        covariates, bands=model.bands, grid=choose, mask=mask, feedback=feedback
    ) as stack:
        yield stack


def read_tile(
    model: Model, stack: Stack, window: Window, needs: Needs, wanted: Array | None = None
) -> tuple[Cells, Array] | None:
    """The window's cells to map and where they are, or `None`; a masked window is not read."""
    inside = stack.inside(window) if wanted is None else stack.inside(window) & wanted
    if not inside.any():
        return None
    cells, valid = tile_cells(stack, window, inside, needs, model.grid or stack.grid)
    return (cells, valid) if len(cells) else None


@dataclass
class Pace:
    """Cuts work into chunks between which a cancel is heard.

    A cell costs from a microsecond to a tenth of a second, so chunks are sized by the clock. That
    is safe because no learner's result for a cell depends on which others come with it.
    """

    size: int
    largest: int
    _quickest: float = math.inf

    def chunks(self, count: int, feedback: Feedback) -> Iterator[slice]:
        start = 0
        while start < count:
            feedback.check()
            end, began = start + self.size, time.perf_counter()
            yield slice(start, end)
            if end <= count:
                self._record(time.perf_counter() - began)
            start = end

    def _record(self, seconds: float) -> None:
        # A huge forest needs longer than a chunk's time to prepare, however few the cells.
        self._quickest = min(self._quickest, seconds)
        factor = max(_SECONDS_PER_CHUNK, 2 * self._quickest) / (seconds + 1e-9)
        self.size = max(1, int(min(self.largest, self.size * min(8, factor))) // LANES) * LANES


def in_chunks(cells: Cells, feedback: Feedback) -> Iterator[Cells]:
    """The cells in parts that are quick enough to predict."""
    return map(cells.take, Pace(8192, 32_768).chunks(len(cells), feedback))


def model_tiling(model: Model, stack: Stack, needs: Needs, output_bands: int) -> Tiling:
    copies = 2 + len(needs.mean_sizes)
    per_output = 24 * model.response.outputs + 16 * output_bands
    return stack.tiling(4 * copies * len(stack.bands) + per_output + 64, needs.halo)


def _grid_for(model: Model, layers_grid: Grid, feedback: Feedback) -> Grid:
    if model.grid is None or model.layers_grid is None:
        return layers_grid
    if layers_grid.matches(model.layers_grid):
        return model.grid
    scale = np.divide(model.grid.cell_size, layers_grid.cell_size)
    if not model.needs(all_members=True).halo or np.abs(scale - 1).max() < 0.02:
        return layers_grid
    width, height = model.grid.cell_size
    feedback.info(
        f"The model uses neighbourhoods, so the layers are resampled to its cells of "
        f"{width:.4g} × {height:.4g} m."
    )
    if layers_grid.overlaps(model.grid):
        return model.grid.subgrid(model.grid.window_over(layers_grid.bounds(model.grid.crs)))
    transform = layers_grid.transform
    return layers_grid.with_cell_size(transform.a * scale[0], -transform.e * scale[1])


def _cropped(grid: Grid, extent: Extent) -> Grid:
    west, south, east, north = map(float, extent[:4])
    window = None
    if east > west and north > south:
        crs = str(extent[4]) if len(extent) > 4 and extent[4] else None
        bounds = Grid.over((west, south, east, north), crs).bounds(grid.crs)
        window = clipped(grid.window_over(bounds), grid) if np.isfinite(bounds).all() else None
    if window is None:
        raise ScorpanError("EXTENT does not overlap the covariates; check it and its CRS.")
    return grid.subgrid(window)
