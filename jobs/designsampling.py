"""The `designsampling` tool."""

from contextlib import ExitStack
from pathlib import Path

from ..core.errors import ScorpanError
from ..core.feedback import LOGGED, Feedback
from ..core.options import option
from ..core.staging import PathLike, Staging
from ..rasters.source import MaskLike, Names, RasterLike, Rasters, as_sources
from ..tables.source import VectorLike, as_vector


def designsampling(
    *,
    covariates: Rasters,
    count: int,
    output: PathLike,
    method: str | int = "clhs",
    categorical: Names = None,
    continuous: Names = None,
    mask: MaskLike = None,
    existing: VectorLike | None = None,
    cost: RasterLike | None = None,
    report: PathLike | None = None,
    seed: int = 0,
    threads: int = 0,
    feedback: Feedback = LOGGED,
) -> dict[str, Path]:
    """Choose `count` new places to sample.

    A conditioned Latin hypercube, together with the `existing` samples, covers the covariates for
    training a model. A stratified random design has a `weight` field (hectares) for auditing a map.
    Cheap cells of the `cost` raster are preferred, and its nodata cells are never chosen.
    """
    from ..core.run import Run
    from ..rasters.stack import open_stack
    from ..samples.design import MOST_POINTS, design_sample, design_table, existing_cells
    from ..samples.options import DESIGN_METHODS
    from ..tables.write import check_formats, write_table

    method = option("METHOD", method, DESIGN_METHODS)
    if not 1 <= count <= MOST_POINTS or count != int(count):
        raise ScorpanError(f"COUNT cannot be {count:,}; ask for 1 to {MOST_POINTS:,} points.")
    sources, sampled = as_sources(covariates), None if existing is None else as_vector(existing)
    check_formats(output)
    with ExitStack() as opened:
        inputs = [*sources, mask, sampled, cost]
        staging = opened.enter_context(Staging([output, report], inputs=inputs))
        stack = opened.enter_context(
            open_stack(
                sources,
                categorical=categorical,
                continuous=continuous,
                mask=mask,
                feedback=feedback,
            )
        )
        costs = None
        if cost:
            layer = open_stack(cost, grid=stack.grid, as_covariates=False, feedback=feedback)
            costs = opened.enter_context(layer).select([0])
        taken = existing_cells(sampled, stack.grid, feedback)
        run = Run(seed, threads, feedback)
        design = design_sample(stack, costs, taken, int(count), method, run.part(0, 0.9))
        write_table(staging[output], design_table(design, stack))
        if report:
            from ..reports.design import write_design_report

            write_design_report(staging[report], design, stack)
        feedback.progress(1.0)
    return staging.written(output=output, report=report)
