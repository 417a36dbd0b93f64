"""Opening the samples together with the layers, or with a grid of their own."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass

import numpy as np
import shapely

from ..core.arrays import Array
from ..core.crs import reproject
from ..core.errors import ScorpanError
from ..core.feedback import Feedback
from ..core.grid import Grid
from ..rasters.area import fitting_crs, grid_over, open_area
from ..rasters.extent import covering
from ..rasters.source import Rasters, as_sources
from ..rasters.stack import Stack, open_stack
from ..samples.observations import Observations, read_observations
from ..samples.placing import single_points
from ..tables.read import read_table
from ..tables.source import VectorLike
from ..tables.table import Table
from .choices import Choices, parse_factors


@dataclass(frozen=True)
class Survey:
    """Each target's observations, all of one table, and the stack to map them on.

    `surveyed` holds the points whose surroundings are the area, if no layer or mask gives one.
    """

    observed: Mapping[str, Observations]
    stack: Stack
    surveyed: Array | None = None


@contextmanager
def open_survey(
    samples: VectorLike | Table,
    targets: Sequence[str],
    covariates: Rasters | None,
    choices: Choices,
    feedback: Feedback,
) -> Iterator[Survey]:
    """The samples are read once, however many targets there are."""
    sources = [] if covariates is None else as_sources(covariates)
    with ExitStack() as opened:
        surveyed = None
        if sources:
            stack = opened.enter_context(_open_layers(sources, choices, feedback))
            stack = stack.with_factors(parse_factors(choices.factors))
            table, reach = read_table(samples, feedback, wanted=targets), stack.grid
        else:
            table = single_points(read_table(samples, feedback, wanted=targets))
            points = shapely.get_coordinates(table.geometry)
            area = opened.enter_context(
                open_area(
                    *points.T,
                    table.crs,
                    table.name,
                    mask=choices.mask,
                    grid=choices.grid,
                    cell_size=choices.cell_size,
                    feedback=feedback,
                )
            )
            stack = Stack([], area.grid, area.mask)
            points = np.column_stack(reproject(*points.T, table.crs, area.grid.crs))
            reach = _reaching(area.grid, points)
            surveyed = points if choices.mask is None else None
        observed = {
            name: read_observations(table, name, choices.task, reach, feedback) for name in targets
        }
        yield Survey(observed, stack, surveyed)


def _open_layers(
    sources: Rasters, choices: Choices, feedback: Feedback
) -> AbstractContextManager[Stack]:
    cell_size = choices.cell_size
    if cell_size is not None and choices.grid is not None:
        raise ScorpanError("GRID and CELL_SIZE both set the size of the cells; give only one.")

    def resized(grid: Grid) -> Grid:
        return grid if cell_size is None else _with_cell_size(grid, cell_size)

    return open_stack(
        sources,
        categorical=choices.categorical,
        continuous=choices.continuous,
        grid=resized if choices.grid is None else choices.grid,
        mask=choices.mask,
        gaps=choices.gaps,
        feedback=feedback,
    )


def _with_cell_size(grid: Grid, cell_size: float) -> Grid:
    """The same area in square cells of `cell_size` metres, projected if it is in degrees."""
    corners = np.meshgrid([0, grid.height - 1], [0, grid.width - 1])
    crs = fitting_crs(*grid.coordinates(*map(np.ravel, corners)), grid.crs)
    return grid_over(grid.bounds(crs), crs, cell_size)


def _reaching(grid: Grid, points: Array) -> Grid:
    """The grid, widened to hold the points: samples beyond the mask still inform the map."""
    points = points[np.isfinite(points).all(axis=1)]
    margin = grid.transform.a
    around = (*(points.min(axis=0) - margin), *(points.max(axis=0) + margin))
    return covering(grid, [grid.bounds(), around])
