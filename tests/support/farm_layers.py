"""A generated farm without rasters: samples, a boundary, a conductivity survey and horizons."""

import numpy as np
import pandas as pd
import shapely
from pyogrio.raw import write
from support.files import CRS, NORTH, WEST, write_raster

WIDTH, HEIGHT = 600, 400


def pattern(x, y):
    return np.sin((x - WEST) / 110) + np.cos((NORTH - y) / 90)


def write_layer(path, shapes, **fields):
    kind, columns = shapes[0].geom_type, [np.asarray(one) for one in fields.values()]
    write(path, shapely.to_wkb(shapes), columns, list(fields), geometry_type=kind, crs=CRS)


def write_farm(folder):
    random = np.random.default_rng(0)
    x, y = WEST + random.uniform(0, WIDTH, 60), NORTH - random.uniform(0, HEIGHT, 60)
    acidity = 6.6 + 0.5 * pattern(x, y) + random.normal(0, 0.1, 60)
    write_layer(folder / "cores.gpkg", shapely.points(x, y), pH=acidity)
    field = shapely.box(WEST, NORTH - HEIGHT, WEST + WIDTH, NORTH)
    write_layer(folder / "boundary.gpkg", [field], name=np.array(["home"], object))

    sites = pd.DataFrame({"profile": np.arange(60), "x": x, "y": y, "effect": pattern(x, y)})
    rows = pd.concat(sites.assign(top=a, bottom=b) for a, b in ((0, 12), (12, 35), (35, 70)))
    rows["soc"] = (20 + 5 * rows.effect) * np.exp(random.normal(-rows.top / 30, 0.08))
    rows["clay"] = 22 + 4 * rows.effect + rows.top / 5 + random.normal(0, 1, len(rows))
    columns = {name: rows[name] for name in ("profile", "top", "bottom", "soc", "clay")}
    write_layer(folder / "horizons.gpkg", shapely.points(rows.x, rows.y), **columns)

    x, y = np.meshgrid(WEST + np.arange(0, WIDTH, 10.0), NORTH - np.arange(0, HEIGHT, 10.0))
    write_raster(folder / "two bands.tif", [pattern(x, y), x - WEST], ["pattern", "easting"])
    x, y = x[::2].ravel(), y[::2].ravel()
    readings = 30 + 8 * pattern(x, y) + random.normal(0, 0.5, len(x))
    speed = random.normal(8, 1, len(x))
    write_layer(folder / "survey.gpkg", shapely.points(x, y), eca=readings, speed=speed)
