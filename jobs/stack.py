"""The `stack` tool."""

from pathlib import Path

from ..core.feedback import LOGGED, Feedback
from ..core.run import Run
from ..core.staging import PathLike, Staging
from ..rasters.export import write_stack
from ..rasters.mask import MaskLike
from ..rasters.source import RasterLike, Rasters, as_sources
from ..rasters.stack import Names, open_stack


def stack(
    *,
    covariates: Rasters,
    output: PathLike,
    categorical: Names = None,
    continuous: Names = None,
    grid: RasterLike | None = None,
    mask: MaskLike = None,
    threads: int = 0,
    feedback: Feedback = LOGGED,
) -> dict[str, Path]:
    """Write all bands of the layers on one grid, with their classes marked."""
    sources = as_sources(covariates)
    with (
        Staging([output], inputs=[*sources, grid, mask]) as staging,
        open_stack(
            sources,
            categorical=categorical,
            continuous=continuous,
            grid=grid,
            mask=mask,
            feedback=feedback,
        ) as opened,
    ):
        write_stack(opened, staging[output], Run(threads=threads, feedback=feedback))
    return staging.written(output=output)
