"""Asks each live service for one small window, and checks that its values are plausible.

It contacts the hosts in docs/open-covariates.md, and downloads some tens of megabytes.
"""

import logging
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
import rasterio

from scorpan import jobs
from scorpan.core.errors import ScorpanError

# Farmland in the Beauce, France. Each band's median must lie in its range.
AREA = "longitude,latitude\n1.60,48.25\n1.62,48.26\n"
PERIOD = {"start": "2023-09-04", "end": "2023-09-10"}
EXPECTED = {
    "dem": {"elevation": (100, 180)},
    "land_cover": {"land_cover": (40, 40)},
    "climate": {
        "bio01_temperature": (9, 13),
        "bio04_temperature_seasonality": (400, 700),
        "bio05_warmest_month": (20, 28),
        "bio06_coldest_month": (-3, 4),
        "bio12_precipitation": (500, 900),
        "bio15_precipitation_seasonality": (5, 30),
    },
    "sentinel_2": {"blue": (0.02, 0.14), "nir": (0.15, 0.45), "ndvi": (0.05, 0.9)},
}


def faults(source: str, folder: Path) -> list[str]:
    """What is wrong with one source."""
    area, output = folder / "area.csv", folder / source
    area.write_text(AREA)
    try:
        # A cache of its own, so that the service is really asked.
        with patch("scorpan.sources.cache.cache_folder", lambda: folder / "cache"):
            jobs.fetchcovariates(area=area, sources=source, cell_size=30, output=output, **PERIOD)
    except ScorpanError as error:
        return [str(error)]
    with rasterio.open(output / f"{source}.tif") as raster:
        medians = dict(zip(raster.descriptions, map(np.nanmedian, raster.read()), strict=True))
    return [
        f"{band} is {medians[band]:g}, not {low:g} to {high:g}"
        for band, (low, high) in EXPECTED[source].items()
        if not low <= medians[band] <= high
    ]


def main() -> bool:
    logging.getLogger("scorpan").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as folder:
        found = {source: faults(source, Path(folder)) for source in EXPECTED}
    for source, own in found.items():
        print(f"{source}: {'; '.join(own) or 'ok'}")
    return any(found.values())


if __name__ == "__main__":
    sys.exit(main())
