"""The `summarizezones` tool."""

from pathlib import Path
from typing import TYPE_CHECKING

from ..core.errors import ScorpanError
from ..core.feedback import LOGGED, Feedback
from ..core.staging import PathLike, Staging
from ..rasters.source import MaskLike, Names, RasterLike, Rasters
from ..tables.source import VectorLike

if TYPE_CHECKING:
    from ..models.model import Model


def summarizezones(
    *,
    model: "PathLike | Model",
    output: PathLike,
    covariates: Rasters | None = None,
    zones: VectorLike | None = None,
    zone_raster: RasterLike | None = None,
    mask: MaskLike = None,
    scenario: Names = None,
    level: float = 0.9,
    threads: int = 0,
    feedback: Feedback = LOGGED,
) -> dict[str, Path]:
    """Write the model's mean in each zone, or the area of each class.

    Zones are polygons, the classes of `zone_raster`, or else the whole map. A unit per area, such
    as t/ha, also gives totals. Intervals hold with the probability `level`. A run's model needs no
    `covariates`.
    """
    from ..core.run import Run
    from ..mapping.applying import open_model
    from ..mapping.run_inputs import model_inputs
    from ..mapping.zone_table import summarize_classes, summarize_map, summarize_polygons
    from ..models.uncertainty.intervals import check_level
    from ..tables.read import read_table
    from ..tables.write import check_formats, write_table

    check_level(level)
    check_formats(output)
    if zones is not None and zone_raster is not None:
        raise ScorpanError("Both ZONES and ZONE_RASTER are given; keep one of them.")
    model, sources, mask = model_inputs(model, covariates, mask)
    run = Run(threads=threads, feedback=feedback)
    with (
        Staging([output], inputs=[model, sources, zones, zone_raster, mask]) as staging,
        open_model(model, sources, mask, feedback, scenario=scenario) as (loaded, stack),
    ):
        if zones is not None:
            table = summarize_polygons(loaded, stack, read_table(zones, feedback), level, run)
        elif zone_raster is not None:
            table = summarize_classes(loaded, stack, zone_raster, level, run)
        else:
            table = summarize_map(loaded, stack, level, run)
        write_table(staging[output], table)
        feedback.progress(1.0)
    return staging.written(output=output)
