"""The `multiscale` tool."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from rasterio.windows import Window

from ..core.band import Band
from ..core.errors import ScorpanError
from ..core.feedback import LOGGED, Feedback
from ..core.limits import check_limit
from ..core.mean_filters import PAPER_SIZES, image_means
from ..core.options import listed
from ..core.run import Run
from ..core.staging import PathLike, Staging
from ..models.learners.features import LARGEST_SCALE
from ..rasters.source import Rasters, as_sources
from ..rasters.stack import Names, Stack, open_stack
from ..rasters.tiles import Tile, run_tiles
from ..rasters.writer import RasterOutput


def multiscale(
    *,
    covariates: Rasters,
    output: PathLike,
    sizes: str | Iterable[int] = PAPER_SIZES,
    categorical: Names = None,
    continuous: Names = None,
    threads: int = 0,
    feedback: Feedback = LOGGED,
) -> dict[str, Path]:
    """Write each covariate's mean over squares of several sizes, as `name_mean3` and so on.

    `sizes` are odd numbers of cells. Size 1 is the covariate itself, under its own name. Classes
    have no mean, and are written once as they are.
    """
    sources, wanted = as_sources(covariates), _read_sizes(sizes)
    with (
        Staging([output], inputs=sources) as staging,
        open_stack(
            sources, categorical=categorical, continuous=continuous, feedback=feedback
        ) as stack,
    ):
        bands = [
            replace(band, name=f"{band.name}_mean{size}") if size > 1 else band
            for band in stack.bands
            for size in _sizes_for(band, wanted)
        ]
        check_limit("covariates", len(bands), "The output, with every size,")
        run_tiles(
            partial(_tile, stack, wanted),
            stack.grid,
            {"means": RasterOutput(staging[output], bands)},
            stack.tiling(4 * len(bands) + 40, halo=wanted[-1] // 2),
            Run(threads=threads, feedback=feedback),
        )
    return staging.written(output=output)


def _read_sizes(given: str | Iterable[int]) -> list[int]:
    texts = listed(given)
    allowed = {str(size) for size in range(1, LARGEST_SCALE + 1, 2)}
    if not texts or not allowed.issuperset(texts):
        raise ScorpanError(
            f"SIZES is '{','.join(texts)}'; give odd numbers of cells from 1 to {LARGEST_SCALE}, "
            "such as 1,3,9."
        )
    return sorted(set(map(int, texts)))


def _sizes_for(band: Band, sizes: Sequence[int]) -> Sequence[int]:
    return [1] if band.categorical else sizes


def _tile(stack: Stack, sizes: Sequence[int], window: Window, feedback: Feedback) -> Tile | None:
    halo = sizes[-1] // 2
    images = stack.read(window, halo)
    if np.isnan(images).all():
        return None
    means = [
        image_means(image, band, _sizes_for(band, sizes), halo)
        for image, band in zip(images, stack.bands, strict=True)
    ]
    return Tile({"means": np.concatenate(means)})
