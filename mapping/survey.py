"""Opening the samples together with the layers, or with a grid of their own."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace

import numpy as np
import shapely

from ..core.arrays import Array
from ..core.crs import reproject
from ..core.errors import ScorpanError
from ..core.feedback import Feedback
from ..core.grid import Grid
from ..rasters.area import check_coordinates, fitting_crs, grid_over, open_area
from ..rasters.extent import covering
from ..rasters.source import Rasters, as_sources
from ..rasters.stack import Stack, open_stack
from ..samples.observations import OUTSIDE, Observations, read_observations
from ..samples.placing import STRAY, find_strays, single_points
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
    if covariates is None or not (sources := as_sources(covariates)):
        with _open_points(
            read_table(samples, feedback, wanted=targets), targets, choices, feedback
        ) as survey:
            yield survey
        return
    with _open_layers(sources, choices, feedback) as layers:
        stack = layers.with_factors(parse_factors(choices.factors))
        table = read_table(samples, feedback, wanted=targets)
        yield Survey(_observe(table, targets, choices, stack.grid, feedback), stack)


def _observe(
    table: Table, targets: Sequence[str], choices: Choices, grid: Grid, feedback: Feedback
) -> dict[str, Observations]:
    return {name: read_observations(table, name, choices.task, grid, feedback) for name in targets}


@contextmanager
def _open_points(
    table: Table, targets: Sequence[str], choices: Choices, feedback: Feedback
) -> Iterator[Survey]:
    table = single_points(table)
    x, y = shapely.get_coordinates(table.geometry).T
    check_coordinates(x, y, table.crs, table.name)
    # One mistyped coordinate would stretch the map until the survey is a single cell.
    kept = ~find_strays(x, y, table.crs, trim=0.06, widths=20)
    place = {"mask": choices.mask, "grid": choices.grid, "cell_size": choices.cell_size}
    with open_area(x[kept], y[kept], table.crs, table.name, **place, feedback=feedback) as area:
        points = np.column_stack(reproject(x[kept], y[kept], area.points_crs, area.grid.crs))
        table = replace(table, crs=area.points_crs)
        observed = _observe(table, targets, choices, _reaching(area.grid, points), feedback)
        observed = {
            name: replace(one, reasons=np.where(one.reasons == OUTSIDE, STRAY, one.reasons))
            for name, one in observed.items()
        }
        stack = Stack([], area.grid, area.mask)
        yield Survey(observed, stack, points if choices.mask is None else None)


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
