"""A look at the target and the covariates before any model is made, for the guided dialog."""

from dataclasses import dataclass

import numpy as np
from rasterio.windows import Window

from ..core.cells import Needs
from ..core.feedback import LOGGED, Feedback
from ..core.run import Run
from ..rasters.cells import sample_cells
from ..rasters.source import MaskLike, Rasters, as_sources
from ..rasters.stack import Stack, open_stack
from ..samples.observations import read_target
from ..samples.placing import read_points, single_points
from ..tables.read import read_table
from ..tables.source import VectorLike

_PROBES = 10


@dataclass(frozen=True)
class TargetPreview:
    """`counts` are per class in `labels`, or per bin between `edges` for a continuous target."""

    rows: int
    counts: list[int]
    labels: tuple[str, ...] = ()
    edges: tuple[float, ...] = ()


@dataclass(frozen=True)
class CovariatePreview:
    """`parts` are (place among the layers, band number). `lost` counts samples without a value."""

    name: str
    parts: tuple[tuple[int, int], ...]
    categorical: bool
    lost: int | None


@dataclass(frozen=True)
class StackPreview:
    """`cells` estimates how many lie in the area to map."""

    covariates: list[CovariatePreview]
    cells: int


def preview_target(
    samples: VectorLike, target: str, task: str = "auto", feedback: Feedback = LOGGED
) -> TargetPreview:
    table = single_points(read_table(samples, feedback, wanted=[target]))
    values, labels = read_target(table, target, task, np.ones(len(table), bool), feedback)
    known = values[np.isfinite(values)]
    if labels:
        return TargetPreview(len(table), np.bincount(known.astype(int)).tolist(), labels)
    counts, edges = np.histogram(known, int(np.clip(np.sqrt(len(known)) * 1.5, 5, 40)))
    return TargetPreview(len(table), counts.tolist(), edges=tuple(edges.tolist()))


def preview_covariates(
    covariates: Rasters,
    samples: VectorLike | None = None,
    mask: MaskLike = None,
    feedback: Feedback = LOGGED,
) -> StackPreview:
    """The covariates as training would take them. Constant and empty bands are not among them."""
    sources = as_sources(covariates)
    with open_stack(sources, mask=mask, feedback=feedback) as stack:
        losses = _losses(stack, samples, feedback) if samples else [None] * len(stack.bands)
        previews = [
            CovariatePreview(
                covariate.band.name,
                tuple((sources.index(layer.source), index) for layer, index in covariate.parts),
                covariate.band.categorical,
                lost,
            )
            for covariate, lost in zip(stack.covariates, losses, strict=True)
        ]
        return StackPreview(previews, _cells(stack, feedback))


def _cells(stack: Stack, feedback: Feedback) -> int:
    """From a lattice of small windows, which costs the same on any grid."""
    grid, mapped = stack.grid, []
    first, side = stack.select([0]), min(8, grid.width, grid.height)
    for row in np.linspace(0, grid.height - side, _PROBES).astype(int).tolist():
        for column in np.linspace(0, grid.width - side, _PROBES).astype(int).tolist():
            feedback.check()
            window = Window(column, row, side, side)
            inside = stack.inside(window)
            mapped.append(
                (inside & np.isfinite(first.read(window)[0])).mean() if inside.any() else 0
            )
    return round(np.mean(mapped) * grid.width * grid.height)


def _losses(stack: Stack, samples: VectorLike, feedback: Feedback) -> list[int | None]:
    _, x, y = read_points(samples, stack.grid, feedback)
    with np.errstate(invalid="ignore"):
        inside = stack.grid.contains(x, y)
    rows, columns = (along.astype(np.int64) for along in stack.grid.position(x[inside], y[inside]))
    cells = sample_cells(stack, rows, columns, Needs(), Run(threads=1, feedback=feedback))
    outside = np.count_nonzero(np.isfinite(x) & ~inside)
    return (np.isnan(cells.values).sum(axis=0) + outside).tolist()
