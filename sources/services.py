"""The services, in the order of their option numbers. Imports no heavy library."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import urlsplit

from ..core.band import Band


class Storage(NamedTuple):
    """How a service's files are laid out, from which a download is estimated.

    `metres` is the size of a cell, and `coarsest` that in the last overview. A block has `block`
    cells a side, and a cell takes `bytes_per_cell` when compressed, over all files on a place.
    """

    metres: float
    coarsest: float
    block: int
    bytes_per_cell: float


@dataclass(frozen=True)
class Service:
    """`addresses` are tried in turn for each tile and each key of `bands`.

    A tile has `tile_degrees` a side and is named by its south-west corner. `nodata` holds
    besides the files' own, and `sea` is the value where there is no tile.
    """

    title: str
    credit: str
    addresses: tuple[str, ...]
    bands: Mapping[str, Band]
    storage: Storage
    tile_degrees: int = 360
    nodata: float | None = None
    sea: float = math.nan
    colours: tuple[str, ...] = ()

    @property
    def hosts(self) -> list[str]:
        return [urlsplit(address).netloc for address in self.addresses]


def _copernicus(metres: int) -> str:
    tile = f"Copernicus_DSM_COG_{metres // 3}_{{latitude}}_00_{{longitude}}_00_DEM"
    return f"https://copernicus-dem-{metres}m.s3.amazonaws.com/{tile}/{tile}.tif"


DEM = Service(
    title="Copernicus DEM",
    credit="Produced using Copernicus WorldDEM-30 © DLR e.V. 2010-2014 and © Airbus Defence and "
    "Space GmbH 2014-2018 provided under COPERNICUS by the European Union and ESA; all rights "
    "reserved",
    # A few countries are withheld from the 30 m set.
    addresses=(_copernicus(30), _copernicus(90)),
    bands={"": Band("elevation", "m", "relief")},
    storage=Storage(30, 240, 1024, 3),
    tile_degrees=1,
    sea=0,
)

_COVER_CLASSES = {
    10: ("Trees", "#006400"),
    20: ("Shrubland", "#ffbb22"),
    30: ("Grassland", "#ffff4c"),
    40: ("Cropland", "#f096ff"),
    50: ("Built-up", "#fa0000"),
    60: ("Bare or sparse vegetation", "#b4b4b4"),
    70: ("Snow and ice", "#f0f0f0"),
    80: ("Permanent water", "#0064c8"),
    90: ("Herbaceous wetland", "#0096a0"),
    95: ("Mangroves", "#00cf75"),
    100: ("Moss and lichen", "#fae6a0"),
}
LAND_COVER = Service(
    title="ESA WorldCover",
    credit="© ESA WorldCover project 2021 / Contains modified Copernicus Sentinel data (2021) "
    "processed by ESA WorldCover consortium",
    addresses=(
        "https://esa-worldcover.s3.eu-central-1.amazonaws.com/v200/2021/map/"
        "ESA_WorldCover_10m_2021_v200_{latitude}{longitude}_Map.tif",
    ),
    bands={
        "": Band(
            "land_cover",
            factor="vegetation",
            categorical=True,
            labels={code: label for code, (label, _) in _COVER_CLASSES.items()},
        )
    },
    storage=Storage(9, 590, 1024, 0.1),
    tile_degrees=3,
    nodata=0,
    colours=tuple(colour for _, colour in _COVER_CLASSES.values()),
)

CLIMATE = Service(
    title="CHELSA",
    credit="CHELSA 2.1, 1981–2010: Karger et al. (2017), Scientific Data 4, 170122",
    addresses=(
        "https://os.unil.cloud.switch.ch/chelsa02/chelsa/global/bioclim/{key}/1981-2010/"
        "CHELSA_{key}_1981-2010_V.2.1.tif",
    ),
    bands={
        key: Band(f"{key}_{name}", unit, "climate")
        for key, name, unit in (
            ("bio01", "temperature", "°C"),
            ("bio04", "temperature_seasonality", "°C/100"),
            ("bio05", "warmest_month", "°C"),
            ("bio06", "coldest_month", "°C"),
            ("bio12", "precipitation", "mm"),
            ("bio15", "precipitation_seasonality", "%"),
        )
    },
    storage=Storage(900, 900, 512, 5),
)

DATES_PER_PLACE = 12
SENTINEL_2 = Service(
    title="Sentinel-2",
    credit="Contains modified Copernicus Sentinel data",
    # The catalogue, and the buckets that its items point to.
    addresses=(
        "https://earth-search.aws.element84.com/v1/search",
        "https://e84-earth-search-sentinel-data.s3.us-west-2.amazonaws.com",
        "https://sentinel-cogs.s3.us-west-2.amazonaws.com",
    ),
    bands={
        asset: Band(role, "reflectance", "vegetation")
        for asset, role in (
            ("blue", "blue"),
            ("green", "green"),
            ("red", "red"),
            ("nir", "nir"),
            ("swir16", "swir1"),
            ("swir22", "swir2"),
        )
    },
    storage=Storage(10, 160, 1024, DATES_PER_PLACE * 6 * 1.5),
    nodata=0,
)

SERVICES = {"dem": DEM, "land_cover": LAND_COVER, "climate": CLIMATE, "sentinel_2": SENTINEL_2}
SOURCES = tuple(SERVICES)
