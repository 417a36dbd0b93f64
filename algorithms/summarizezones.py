from .base import Algorithm, FeatureSource, Group, TableOutput
from .shared import LEVEL, MASK, MODEL, MODEL_COVARIATES, THREADS


class SummarizeZones(Algorithm):
    title = "Summarize zones"
    section = Group.MAPS
    keywords = "zonal statistics, field, farm, region, mean, total, carbon accounting, area"
    summary = (
        "Estimates the mean of each field or region, with limits that allow for errors which "
        "neighbouring cells share.\n\n"
        "A unit per area, such as t/ha, also gives totals. Classes give the area of each."
    )
    parameters = (
        MODEL,
        MODEL_COVARIATES,
        FeatureSource("ZONES", "Zones", "Polygons, in any CRS.", shape="Polygon", required=True),
        MASK,
        LEVEL,
        THREADS,
        TableOutput(
            "OUTPUT",
            "Zones",
            "The zones with their areas, means and limits.",
            shape="Polygon",
            required=True,
        ),
    )
