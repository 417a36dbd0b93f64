"""The `predict` tool."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from rasterio.windows import Window

from ..core.arrays import Array
from ..core.band import Band
from ..core.cells import Cells
from ..core.errors import ScorpanError
from ..core.feedback import LOGGED, Feedback
from ..core.run import Run
from ..core.staging import PathLike, Staging
from ..mapping.applying import Extent, in_chunks, model_tiling, open_for_model, read_tile
from ..models.model import Model
from ..models.storage.modelfile import load_model
from ..models.uncertainty.intervals import check_level
from ..rasters.cells import to_image
from ..rasters.mask import MaskLike
from ..rasters.source import Rasters, as_sources
from ..rasters.stack import Stack
from ..rasters.styles import Style
from ..rasters.tiles import Tile, run_tiles
from ..rasters.writer import RasterOutput

_VEIL = Style(band=2, colours=("#d9d9d9d0", "#ffffff00"))


def predict(
    *,
    model: PathLike,
    covariates: Rasters,
    output: PathLike,
    mask: MaskLike = None,
    extent: Extent | None = None,
    level: float = 0.9,
    threshold: float | None = None,
    probability: PathLike | None = None,
    interval: PathLike | None = None,
    exceedance: PathLike | None = None,
    members: PathLike | None = None,
    applicability: PathLike | None = None,
    scheduler: str | None = None,
    threads: int = 0,
    feedback: Feedback = LOGGED,
) -> dict[str, Path]:
    """Map a model over the covariates, which are matched to it by name.

    `interval` holds the true value with the probability `level`, and `exceedance` is the
    probability that the value is above `threshold`.
    """
    check_level(level)
    if exceedance and (threshold is None or not math.isfinite(threshold)):
        raise ScorpanError("EXCEEDANCE needs a THRESHOLD; give one in the target's unit.")
    sources = as_sources(covariates)
    asked = {
        "output": output,
        "probability": probability,
        "interval": interval,
        "exceedance": exceedance,
        "members": members,
        "applicability": applicability,
    }
    with Staging(asked.values(), inputs=[model, *sources, mask]) as staging:
        loaded = load_model(model)
        paths = {name: staging[path] for name, path in asked.items() if path}
        with open_for_model(loaded, sources, mask, feedback, extent) as stack:
            run = Run(threads=threads, feedback=feedback)
            written = write_maps(loaded, stack, paths, run, level, threshold, scheduler)
    return staging.written(**{name: asked[name] for name in written})


def write_maps(
    model: Model,
    stack: Stack,
    paths: Mapping[str, Path],
    run: Run,
    level: float = 0.9,
    threshold: float | None = None,
    scheduler: str | None = None,
) -> dict[str, RasterOutput]:
    """Write those of the maps in `paths` that apply to this model, and return them."""
    outputs = {}
    for name, path in paths.items():
        if (output := _describe(model, name, path)) is None:
            kind = "classes" if model.response.labels else "amounts"
            run.feedback.warn(f"{name.upper()} does not apply to {kind}, and is not written.")
        else:
            outputs[name] = output
    job = _MapTile(model, stack, tuple(outputs), level, threshold)
    bands = sum(len(output.bands) for output in outputs.values())
    tiling = model_tiling(model, stack, model.needs("members" in outputs), bands)
    if not run_tiles(job, stack.grid, outputs, tiling, run, scheduler=scheduler, resume=True):
        raise ScorpanError(
            "No cell to map has a value in every covariate; check MASK, EXTENT and the layers."
        )
    return outputs


def _describe(model: Model, name: str, path: Path) -> RasterOutput | None:
    labels, unit = model.response.labels, model.response.unit
    chances = Style("probability", limits=(0, 1))
    if name == "output" and labels:
        band = Band("class", categorical=True, labels=dict(enumerate(labels, 1)))
        return RasterOutput(path, [band], dtype="uint8")
    if name == "output":
        return RasterOutput(path, [Band("prediction", unit)])
    if name == "probability" and labels:
        shown = Style("probability", band=2 if len(labels) == 2 else 1, limits=(0, 1))
        return RasterOutput(path, [Band(label) for label in labels], shown)
    if name == "interval" and not labels:
        bands = [Band(end, unit) for end in ("lower", "upper", "width")]
        return RasterOutput(path, bands, Style("uncertainty", band=3))
    if name == "exceedance" and not labels:
        return RasterOutput(path, [Band("exceedance")], chances)
    if name == "applicability":
        inside = Band("inside", categorical=True, labels={0: "outside", 1: "inside"})
        return RasterOutput(path, [Band("dissimilarity"), inside], _VEIL)
    if name == "members" and len(labels) > 2:
        names = [f"{member}_{label}" for member in model.ensemble.members for label in labels]
        return RasterOutput(path, [Band(name) for name in names], chances)
    if name == "members":
        bands = [Band(member, unit) for member in model.ensemble.members]
        shared = Style(scale_bands=range(1, len(bands) + 1))
        return RasterOutput(path, bands, chances if labels else shared)
    return None


@dataclass(frozen=True)
class _MapTile:
    model: Model
    stack: Stack
    names: tuple[str, ...]
    level: float
    threshold: float | None

    def __call__(self, window: Window, feedback: Feedback) -> Tile | None:
        found = read_tile(self.model, self.stack, window, self.model.needs("members" in self.names))
        if found is None:
            return None
        cells, valid = found
        parts = [self._values(chunk) for chunk in in_chunks(cells, feedback)]
        images = {
            name: to_image(np.concatenate([part[name] for part in parts]), valid)
            for name in self.names
        }
        return Tile(images, summary=len(cells))

    def _values(self, cells: Cells) -> dict[str, Array]:
        uncertain = "interval" in self.names or "exceedance" in self.names
        prediction = self.model.predict(cells, "members" in self.names, sd=uncertain)
        classes = len(self.model.response.labels)
        values = {
            "output": prediction.value.argmax(axis=1) + 1 if classes else prediction.value,
            "probability": prediction.value,
        }
        if "members" in self.names:
            first = 1 if classes == 2 else 0
            values["members"] = np.hstack([one[:, first:] for one in prediction.members.values()])
        if uncertain:
            distribution = self.model.distribution(cells, prediction)
            lower, upper = distribution.interval(self.level)
            values["interval"] = np.column_stack([lower, upper, upper - lower])
            if self.threshold is not None:
                values["exceedance"] = distribution.exceedance(self.threshold)
        if "applicability" in self.names:
            values["applicability"] = np.column_stack(self.model.assess_applicability(cells))
        return values
