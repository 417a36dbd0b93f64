"""Time and peak memory of `interpolate` and `managementzones` as their input grows. Linux only."""

import tempfile
from pathlib import Path

import numpy as np
from raster_growth import apart, measure
from scipy import ndimage

from scorpan.tests.support.farm import survey
from scorpan.tests.support.files import CRS, write_raster


def points(folder, tracks):
    path = folder / f"{tracks}.csv"
    survey(tracks, 6 * tracks + 2, 5 * tracks).to_csv(path, index=False)
    return {"input": path, "fields": "z", "crs": CRS, "output": folder / "map.tif"}


def maps(folder, side):
    random = np.random.default_rng(0)
    coarse = 30 * ndimage.gaussian_filter(random.normal(size=(3, 100, 100)), (0, 6, 6))
    values = [ndimage.zoom(band, side / 100, np.float32, order=1) for band in coarse]
    values = np.stack(values) + random.standard_normal((3, side, side), np.float32) / 3
    path = write_raster(folder / f"{side}.tif", values, tiled=True)
    return {"maps": path, "output": folder / "zones.gpkg"}


if __name__ == "__main__":
    for tool, prepare, sizes in (
        ("interpolate", points, {"100,000 points": 129, "1,000,000 points": 408}),
        ("managementzones", maps, {"1 million cells": 1000, "10 million cells": 3163}),
    ):
        with tempfile.TemporaryDirectory() as folder:
            warm_up = apart(prepare, Path(folder), 50)
            for name, size in sizes.items():
                given = apart(prepare, Path(folder), size)
                spent, peak, pause = apart(measure, tool, warm_up, given)
                print(f"{tool}, {name}: {spent:.1f} s, {peak:.0f} MB, cancel within {pause:.1f} s")
