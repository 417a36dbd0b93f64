"""Choosing where to sample."""

from dataclasses import dataclass

import numpy as np

from ..core.arrays import Array
from ..core.blas import single_threaded_blas
from ..core.errors import ScorpanError
from ..core.feedback import Feedback
from ..core.grid import HECTARE, Grid
from ..core.run import Run
from ..core.text import count as counted
from ..rasters.stack import Stack
from ..rasters.zones import CellAreas
from ..tables.source import VectorLike
from ..tables.table import Table, free_name
from .placing import read_points
from .pool import Drawn, Pool, draw_pool

MOST_POINTS = 10_000
_POOL_CELLS = 100_000
_POOL_VALUES = 8_000_000


@dataclass(frozen=True, eq=False)
class Design:
    """`fields` are the method's own, such as `weight`."""

    pool: Pool
    points: Drawn
    fields: dict[str, Array]


def existing_cells(existing: VectorLike | None, grid: Grid, feedback: Feedback) -> Array:
    if existing is None:
        return np.empty(0, np.int64)
    _, x, y = read_points(existing, grid, feedback)
    with np.errstate(invalid="ignore"):
        inside = grid.contains(x, y)
    rows, columns = np.floor(grid.position(x[inside], y[inside])).astype(np.int64)
    feedback.info(f"{counted(len(x), 'existing sample')}, {inside.sum():,} on the rasters.")
    return rows * grid.width + columns


def design_sample(
    stack: Stack, cost: Stack | None, existing: Array, count: int, method: str, run: Run
) -> Design:
    size = max(2 * count, min(_POOL_CELLS, _POOL_VALUES // len(stack.bands)))
    pool = draw_pool(stack, cost, existing, size, run.part(0, 0.6))
    if pool is None or len(pool.free.cells) < count:
        room = len(pool.free.cells) if pool else 0
        raise ScorpanError(
            f"COUNT is {count:,}, but only {counted(room, 'cell')} can take a point (inside the "
            "mask, with all covariates and a cost); ask for fewer or widen the area."
        )
    free = pool.free
    if free.cost.min() < 0:
        raise ScorpanError("The COST layer has negative values; give costs of zero or more.")
    if len(existing):
        run.feedback.info(f"Existing samples take {counted(len(pool.existing.cells), 'cell')}.")
    categorical = np.array([band.categorical for band in stack.bands])
    search = run.part(0.6, 1)
    fields = {}
    if method == "clhs":
        from .hypercube import latin_hypercube

        given = (pool.area.values, free.values, pool.existing.values, free.cost, categorical)
        with single_threaded_blas():
            chosen = latin_hypercube(*given, count, search)
    else:
        from .stratified import stratified_sample

        with single_threaded_blas():
            chosen, strata, shares = stratified_sample(
                free.values, free.cost, categorical, count, search
            )
        hectares = pool.free_count * CellAreas(stack.grid).of(free.cells[chosen]) / HECTARE
        fields = {"stratum": strata + 1, "weight": shares * hectares}
    if cost:
        fields["cost"] = free.cost[chosen]
    order = np.argsort(free.cells[chosen])
    return Design(pool, free.take(chosen[order]), {k: v[order] for k, v in fields.items()})


def design_table(design: Design, stack: Stack) -> Table:
    """The points at their cells' centres, with their covariates."""
    fields = {"id": np.arange(1, len(design.points.cells) + 1), **design.fields}
    for band, values in zip(stack.bands, design.points.values.T, strict=True):
        name = free_name(band.name, fields)
        fields[name] = values.astype(np.int64) if band.categorical else values
    x, y = stack.grid.coordinates(*np.divmod(design.points.cells, stack.grid.width))
    return Table.from_points(x, y, stack.grid.crs, fields)
