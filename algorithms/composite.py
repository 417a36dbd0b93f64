from .base import Algorithm, Group, RasterDestination, Rasters
from .indices import SENSOR
from .shared import THREADS


class CompositeScenes(Algorithm):
    title = "Composite of scenes"
    section = Group.COVARIATES
    keywords = "Landsat, Sentinel-2, satellite, median, cloud mask, mosaic, reflectance"
    summary = (
        "Takes each band's median over the cloud-free observations of several satellite scenes."
    )
    parameters = (
        Rasters(
            "SCENES",
            "Scenes",
            "A multiband raster per date, all with the same bands.",
            required=True,
        ),
        Rasters(
            "QUALITY",
            "Cloud masks",
            "One per scene, in the same order. Without them, a scene's own band named QA_PIXEL or "
            "SCL is used.",
        ),
        SENSOR,
        THREADS,
        RasterDestination(
            "OUTPUT", "Composite", "The median of each band, and clear_count.", required=True
        ),
    )
