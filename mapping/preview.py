"""A look at the target and the covariates before any model is made, for the guided dialog."""

from dataclasses import dataclass

import numpy as np

from ..core.cells import Needs
from ..core.feedback import LOGGED, Feedback
from ..core.run import Run
from ..rasters.cells import sample_cells
from ..rasters.source import Rasters, as_sources
from ..rasters.stack import Stack, open_stack
from ..samples.observations import read_target
from ..samples.placing import read_points, single_points
from ..tables.read import read_table
from ..tables.source import VectorLike


@dataclass(frozen=True)
class TargetPreview:
    """`counts` are per class in `labels`, or per bin between `edges` for amounts."""

    rows: int
    counts: list[int]
    labels: tuple[str, ...] = ()
    edges: tuple[float, ...] = ()


@dataclass(frozen=True)
class CovariatePreview:
    """`layers` are places among the layers given. `lost` counts the samples without a value."""

    name: str
    layers: tuple[int, ...]
    categorical: bool
    lost: int | None


def preview_target(
    samples: VectorLike, target: str, task: str = "auto", feedback: Feedback = LOGGED
) -> TargetPreview:
    table = single_points(read_table(samples, feedback))
    values, labels = read_target(table, target, task, np.ones(len(table), bool), feedback)
    known = values[np.isfinite(values)]
    if labels:
        return TargetPreview(len(table), np.bincount(known.astype(int)).tolist(), labels)
    counts, edges = np.histogram(known, int(np.clip(np.sqrt(len(known)) * 1.5, 5, 40)))
    return TargetPreview(len(table), counts.tolist(), edges=tuple(edges.tolist()))


def preview_covariates(
    covariates: Rasters,
    samples: VectorLike | None = None,
    feedback: Feedback = LOGGED,
) -> list[CovariatePreview]:
    """The covariates as training would take them. Constant and empty bands are not among them."""
    sources = as_sources(covariates)
    with open_stack(sources, feedback=feedback) as stack:
        losses = _losses(stack, samples, feedback) if samples else [None] * len(stack.bands)
        return [
            CovariatePreview(
                covariate.band.name,
                tuple(sources.index(layer.source) for layer, _ in covariate.parts),
                covariate.band.categorical,
                lost,
            )
            for covariate, lost in zip(stack.covariates, losses, strict=True)
        ]


def _losses(stack: Stack, samples: VectorLike, feedback: Feedback) -> list[int | None]:
    _, x, y = read_points(samples, stack.grid, feedback)
    with np.errstate(invalid="ignore"):
        inside = stack.grid.contains(x, y)
    rows, columns = (along.astype(np.int64) for along in stack.grid.position(x[inside], y[inside]))
    cells = sample_cells(stack, rows, columns, Needs(), Run(threads=1, feedback=feedback))
    outside = np.count_nonzero(np.isfinite(x) & ~inside)
    return (np.isnan(cells.values).sum(axis=0) + outside).tolist()
