from ..covariates.spectral.names import INDICES
from .base import Algorithm, BandNumber, Group, MultipleChoice, Raster, RasterDestination
from .shared import SENSOR, THREADS

_BANDS = {
    "BLUE": "Blue",
    "GREEN": "Green",
    "RED": "Red",
    "NIR": "Near infrared",
    "SWIR1": "Shortwave infrared 1",
    "SWIR2": "Shortwave infrared 2",
}


class Indices(Algorithm):
    title = "Spectral indices"
    section = Group.COVARIATES
    keywords = "NDVI, MNDWI, EVI, SAVI, NDMI, BSI, vegetation, bare soil, Landsat, Sentinel-2"
    summary = "Computes indices of vegetation, moisture and bare soil from a satellite image."
    parameters = (
        Raster("INPUT", "Image", "Surface reflectance, such as a composite.", required=True),
        SENSOR,
        MultipleChoice(
            "INDICES",
            "Indices",
            "None chosen: all that the image's bands allow.",
            options={name: name for name in INDICES},
        ),
        *(
            BandNumber(
                name, label, "The band, if the sensor does not tell.", of="INPUT", advanced=True
            )
            for name, label in _BANDS.items()
        ),
        THREADS,
        RasterDestination("OUTPUT", "Indices", "A named band per index.", required=True),
    )
