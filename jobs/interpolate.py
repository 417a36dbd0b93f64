"""The `interpolate` tool."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

from ..core.feedback import LOGGED, Feedback
from ..core.options import listed
from ..core.staging import PathLike, Staging
from ..rasters.source import MaskLike, RasterLike
from ..tables.source import VectorLike, as_vector


def interpolate(
    *,
    input: VectorLike,
    fields: str | Iterable[str],
    output: PathLike,
    mask: MaskLike = None,
    grid: RasterLike | None = None,
    cell_size: float | None = None,
    crs: str | None = None,
    clean: bool = True,
    rejected: PathLike | None = None,
    report: PathLike | None = None,
    threads: int = 0,
    feedback: Feedback = LOGGED,
) -> dict[str, Path]:
    """Grid the fields of dense sensor or yield points by local kriging, a band for each.

    `cell_size` is in metres. `crs` is the map's, and that of points which state none. With
    `clean`, outliers are left out; `rejected` lists them.
    """
    from ..core.band import Band
    from ..core.run import Run
    from ..mapping.interpolation import (
        SensorPoints,
        check_cover,
        fit_surfaces,
        rejection_reasons,
        surface_tile,
    )
    from ..rasters.area import USUAL_CELLS, open_area
    from ..rasters.tiles import run_tiles
    from ..rasters.tiling import Tiling
    from ..rasters.writer import RasterOutput
    from ..tables.read import read_table
    from ..tables.write import check_formats, write_rejected

    source, names, run = as_vector(input), listed(fields), Run(threads=threads, feedback=feedback)
    check_formats(rejected)
    with Staging([rejected, report], inputs=[source, mask, grid], rasters=[output]) as staging:
        points = SensorPoints.read(read_table(source, feedback, wanted=names), names, feedback)
        table = points.table
        with open_area(
            points.x,
            points.y,
            table.crs,
            table.name,
            mask=mask,
            grid=grid,
            cell_size=cell_size,
            grid_crs=crs,
            cells=max(USUAL_CELLS, len(points.x)),
            feedback=feedback,
        ) as area:
            surfaces = fit_surfaces(points, area, clean, run.part(0, 0.3))
            cells = run_tiles(
                partial(surface_tile, [surface.kriging for surface in surfaces], area),
                area.grid,
                {"surfaces": RasterOutput(staging[output], [Band(one.name) for one in surfaces])},
                Tiling(bytes_per_cell=150 + 4 * len(surfaces)),
                run.part(0.3, 1),
            )
        check_cover(surfaces, cells, feedback)
        if rejected:
            write_rejected(staging[rejected], table, rejection_reasons(points, surfaces))
        if report:
            from ..reports.interpolation import write_interpolation_report

            write_interpolation_report(staging[report], table.name, surfaces, staging[output])
    return staging.written(output=output, rejected=rejected, report=report)
