"""The `summarizezones` tool."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ..core.arrays import Array
from ..core.errors import ScorpanError
from ..core.feedback import LOGGED, Feedback
from ..core.grid import Grid
from ..core.run import Run
from ..core.staging import PathLike, Staging
from ..core.text import count
from ..mapping.applying import open_for_model
from ..mapping.zone_sums import ZoneSums, sum_zones
from ..models.model import Model
from ..models.storage.modelfile import load_model
from ..models.uncertainty.intervals import check_level
from ..models.uncertainty.totals import SumErrors
from ..models.units import per_area
from ..rasters.mask import MaskLike
from ..rasters.source import Rasters, as_sources
from ..rasters.zones import CellAreas, Zones
from ..tables.read import read_table
from ..tables.source import VectorLike, as_vector
from ..tables.table import Table, free_name
from ..tables.write import check_formats, write_table

_HECTARE = 1e4
# A zone with less of its area mapped is named in the log, since its total is short.
_WHOLLY_MAPPED = 0.99


def summarizezones(
    *,
    model: PathLike,
    covariates: Rasters,
    zones: VectorLike,
    output: PathLike,
    mask: MaskLike = None,
    level: float = 0.9,
    threads: int = 0,
    feedback: Feedback = LOGGED,
) -> dict[str, Path]:
    """Write the zones with the model's mean in each, or with the area of each class.

    A unit per area, such as t/ha, also gives totals. Intervals hold with the probability `level`.
    """
    check_level(level)
    check_formats(output)
    sources, run = as_sources(covariates), Run(threads=threads, feedback=feedback)
    with Staging([output], inputs=[model, *sources, as_vector(zones), mask]) as staging:
        loaded, table = load_model(model), read_table(zones, feedback)
        with open_for_model(loaded, sources, mask, feedback) as stack:
            grid = replace(stack.grid, crs=stack.grid.crs or table.crs)
            shapes = _placed(table, grid)
            errors = loaded.uncertainty and SumErrors.fit(loaded.uncertainty.residuals)
            origin = errors.origin if errors else np.zeros(2)
            sums = sum_zones(loaded, stack, shapes, CellAreas(grid), origin, run.part(0, 0.9))
        _check_mapped(table, shapes.areas, sums.mapped, feedback)
        mapped = np.where(sums.mapped > 0, sums.mapped, np.nan)
        columns: dict[str, object] = {
            "area_ha": shapes.areas / _HECTARE,
            "mapped_ha": np.minimum(sums.mapped, shapes.areas) / _HECTARE,
            "share_applicable": sums.applicable / mapped,
        }
        if errors:
            columns |= _amounts(loaded, errors, sums, level, feedback.part(0.9, 1))
        for label, areas in zip(loaded.response.labels, sums.amounts.T, strict=False):
            columns[free_name(f"area_{label}_ha", columns)] = areas / _HECTARE
        write_table(
            staging[output], replace(table, crs=table.crs or grid.crs).with_columns(columns)
        )
        feedback.progress(1.0)
    return staging.written(output=output)


def _placed(table: Table, grid: Grid) -> Zones:
    zones = Zones(table.geometry, table.crs, grid)
    if not zones.areas.any():
        raise ScorpanError(f"'{table.name}' has no polygons; give the zones as polygons.")
    if not (zones.boxes[:, 2:] > zones.boxes[:, :2]).all(axis=1).any():
        raise ScorpanError(f"No zone of '{table.name}' overlaps the covariates; check its CRS.")
    return zones


def _check_mapped(table: Table, areas: Array, mapped: Array, feedback: Feedback) -> None:
    if not mapped.any():
        raise ScorpanError(
            f"No cell in the zones of '{table.name}' has a value in every covariate; check MASK "
            "and the layers."
        )
    if (short := (mapped < _WHOLLY_MAPPED * areas) | (mapped == 0)).any():
        feedback.warn(
            f"Not wholly mapped: {count(int(short.sum()), 'zone')}, the first in row "
            f"{table.frame.index[short.argmax()]}. Means and totals cover only mapped_ha."
        )


def _amounts(
    model: Model, errors: SumErrors, sums: ZoneSums, level: float, feedback: Feedback
) -> dict[str, object]:
    density_share = float(model.record.get("density_error_share", 0))
    if density_share:
        feedback.info(f"The intervals include {density_share:.1%} error from estimated densities.")
    means = np.full((3, len(sums.mapped)), np.nan)
    for zone in np.flatnonzero(sums.mapped):
        feedback.progress(zone / len(sums.mapped))
        area, moments = sums.mapped[zone], sums.moments[sums.starts[zone] : sums.starts[zone + 1]]
        mean = sums.amounts[zone, 0] / area
        below, above = errors.margins(moments, area, level, density_share * mean)
        means[:, zone] = mean, mean - below, mean + above
    means = means.clip(*model.limits)
    columns: dict[str, object] = dict(zip(("mean", "mean_lower", "mean_upper"), means, strict=True))
    unit = model.response.unit
    if not (total := per_area(unit)):
        feedback.info(
            f"The unit of '{model.response.name}' ({unit or 'not given'}) is not per area, so the "
            "zones get means and no totals."
        )
        return columns
    totals = means * sums.mapped / total.square_metres
    columns |= dict(zip(("total", "total_lower", "total_upper"), totals, strict=True))
    return columns | {"total_unit": np.full(len(sums.mapped), total.total_unit, object)}
