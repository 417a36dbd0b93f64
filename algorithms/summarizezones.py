from .base import Algorithm, ByValue, FeatureSource, Group, Raster, TableOutput
from .shared import LEVEL, MASK, MODEL, MODEL_COVARIATES, SCENARIO, THREADS


class SummarizeZones(Algorithm):
    title = "Summarize zones"
    section = Group.MAPS
    keywords = "zonal statistics, field, farm, region, mean, total, carbon accounting, area"
    summary = (
        "Estimates the mean of each field, region or class, or of the whole map, with limits that "
        "allow for errors which neighbouring cells share.\n\n"
        "A unit per area, such as t/ha, also gives totals. Classes give the area of each."
    )
    parameters = (
        MODEL,
        MODEL_COVARIATES,
        FeatureSource(
            "ZONES", "Zones", "Polygons, in any CRS. Empty: the whole map.", shape="Polygon"
        ),
        Raster("ZONE_RASTER", "Zones as a raster", "In place of polygons: a zone per class."),
        MASK,
        LEVEL,
        SCENARIO,
        THREADS,
        TableOutput(
            "OUTPUT",
            "Zone summaries",
            "The zones with their areas, means and limits.",
            shape="Polygon",
            style=ByValue("mean"),
            required=True,
        ),
    )
