"""The table of `summarizezones`, and the total of a whole map."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely

from ..core.arrays import Array
from ..core.errors import ScorpanError
from ..core.feedback import Feedback
from ..core.grid import HECTARE
from ..core.run import Run
from ..core.text import count
from ..models.model import Model
from ..models.uncertainty.totals import terms_in, zone_mean
from ..models.units import per_area
from ..rasters.class_zones import open_class_zones
from ..rasters.source import RasterLike
from ..rasters.stack import Stack
from ..rasters.zones import PolygonZones, WholeMap
from ..tables.table import Table, free_name
from .zone_sums import ZoneSums, sum_zones

# A zone with less of its area mapped is named in the log, since its total is short.
_WHOLLY_MAPPED = 0.99


class MapTotal(NamedTuple):
    """`trusted` is about what the total would be if the suspect samples' values were true."""

    value: float
    lower: float
    upper: float
    trusted: float | None
    unit: str
    area_ha: float


def map_total(model: Model, sums: Array, level: float) -> MapTotal | None:
    """From the added-up `total_sums` of a map; `None` unless the target's unit is per area."""
    if not (unit := per_area(model.response.unit)) or model.uncertainty is None:
        return None
    terms = terms_in(sums)
    means = zone_mean(model, model.uncertainty, terms, level)
    value, lower, upper, trusted = (float(m * terms.area / unit.square_metres) for m in means)
    if_any = trusted if _confines_suspects(model) else None
    return MapTotal(value, lower, upper, if_any, unit.total_unit, float(terms.area / HECTARE))


def summarize_polygons(model: Model, stack: Stack, table: Table, level: float, run: Run) -> Table:
    grid = replace(stack.grid, crs=stack.grid.crs or table.crs)
    zones = PolygonZones(table.geometry, table.crs, grid)
    if not zones.areas.any():
        raise ScorpanError(f"'{table.name}' has no polygons; give the zones as polygons.")
    if not (zones.boxes[:, 2:] > zones.boxes[:, :2]).all(axis=1).any():
        raise ScorpanError(f"No zone of '{table.name}' overlaps the covariates; check its CRS.")
    sums = sum_zones(model, stack, zones, run.part(0, 0.9))
    return _filled(replace(table, crs=table.crs or grid.crs), zones.areas, model, sums, level, run)


def summarize_classes(
    model: Model, stack: Stack, raster: RasterLike, level: float, run: Run
) -> Table:
    """A row without geometry for each class of the raster."""
    with open_class_zones(raster, stack.grid, run.part(0, 0.05)) as zones:
        sums = sum_zones(model, stack, zones, run.part(0.05, 0.9))
    frame = pd.DataFrame({"zone": zones.codes, "label": zones.labels})
    frame.index += 1
    table = Table(frame, np.full(len(frame), None), None, zones.name)
    return _filled(table, zones.areas, model, sums, level, run)


def summarize_map(model: Model, stack: Stack, level: float, run: Run) -> Table:
    """One row, with the grid's outline."""
    sums = sum_zones(model, stack, WholeMap(stack.grid), run.part(0, 0.9))
    outline = np.array([shapely.box(*stack.grid.bounds())])
    table = Table(pd.DataFrame({"zone": ["whole map"]}), outline, stack.grid.crs, "the map")
    return _filled(table, sums.mapped, model, sums, level, run)


def _filled(
    table: Table, areas: Array, model: Model, sums: ZoneSums, level: float, run: Run
) -> Table:
    _check_mapped(table, areas, sums.mapped, run.feedback)
    columns: dict[str, object] = {
        "area_ha": areas / HECTARE,
        "mapped_ha": np.minimum(sums.mapped, areas) / HECTARE,
        "share_applicable": sums.applicable / np.where(sums.mapped > 0, sums.mapped, np.nan),
    }
    for label, class_areas in zip(model.response.labels, sums.totals.T, strict=False):
        columns[free_name(f"area_{label}_ha", columns)] = class_areas / HECTARE
    return table.with_columns(columns | _means(model, sums, level, run.feedback.part(0.9, 1)))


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


def _means(model: Model, sums: ZoneSums, level: float, feedback: Feedback) -> dict[str, object]:
    """With their intervals, and the totals if the unit is per area."""
    if model.uncertainty is None:
        return {}
    if density_share := model.record.get("density_error_share"):
        feedback.info(f"The intervals include {density_share:.1%} error from estimated densities.")
    means = np.full((4, len(sums.mapped)), np.nan)
    for zone in np.flatnonzero(sums.mapped).tolist():
        feedback.progress(zone / len(sums.mapped))
        means[:, zone] = zone_mean(model, model.uncertainty, sums.terms(zone), level)
    endings = ("", "_lower", "_upper", "_trusted")[: 4 if _confines_suspects(model) else 3]
    columns: dict[str, object] = {f"mean{end}": means[at] for at, end in enumerate(endings)}
    unit = model.response.unit
    if not (total := per_area(unit)):
        feedback.info(
            f"The unit of '{model.response.name}' ({unit or 'not given'}) is not per area, so the "
            "zones get means and no totals."
        )
        return columns
    totals = means * sums.mapped / total.square_metres
    columns |= {f"total{end}": totals[at] for at, end in enumerate(endings)}
    return columns | {"total_unit": np.full(len(sums.mapped), total.total_unit, object)}


def _confines_suspects(model: Model) -> bool:
    return bool((model.suspects.values != model.suspects.used).any())
