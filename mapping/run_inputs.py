"""The model, layers and mask behind a file of a run."""

import os
from pathlib import Path

from ..core.errors import ScorpanError
from ..core.runs import RunRecord, find_run
from ..core.staging import PathLike
from ..models.model import Model
from ..rasters.source import MaskLike, Rasters, RasterSource, Source, as_sources
from ..tables.source import VectorSource


def model_inputs(
    model: PathLike | Model, covariates: Rasters | None, mask: MaskLike
) -> tuple[Path | Model, list[Source], MaskLike]:
    """`model` may be any of a run's maps. Without covariates, the run's own and its mask serve."""
    sources = [] if covariates is None else as_sources(covariates)
    if isinstance(model, Model):
        return model, sources, mask
    if not isinstance(model, str | os.PathLike):
        raise ScorpanError(f"An object of the type {type(model).__name__} is no model file's path.")
    if (run := find_run(path := Path(model))) is None:
        return path, sources, mask
    if path.suffix != ".scorpan":
        path = _model_beside(path, run)
    if not sources:
        sources = as_sources(run.sources("covariates", RasterSource))
        if mask is None:
            mask = next(iter(run.sources("mask", RasterSource, VectorSource)), None)
    return path, sources, mask


def _model_beside(file: Path, run: RunRecord) -> Path:
    models = [run.folder / name for name in run.files if name.endswith(".scorpan")]
    beside = [model for model in models if model.parent == file.resolve().parent]
    if len(beside) != 1:
        raise ScorpanError(f"'{file.name}' was not made by one model; give a .scorpan file.")
    return beside[0]
