"""For layers of every kind, name, grid and CRS, `train` and `predict` equal `mapsoil`."""

import numpy as np
import pandas as pd
import pyproj
import pytest
import rasterio.shutil
from affine import Affine
from support.files import read_bands, write_raster
from support.scene import smooth_field

from scorpan import jobs

# A CRS and the longitude and latitude of the map's middle.
PLACES = [("EPSG:32632", 9, 50), ("EPSG:32760", 180, -17), ("EPSG:3031", 0, -90)]
PLACES += [("EPSG:2263", -74, 40.7), ("EPSG:4326", 260, 40), ("EPSG:3413", 0, 90)]
NAMES = ["aspect", "aspect_class", "northness", "Höhe 1", "soil", "clay", "x"]
SIDE, METRES = 24, 4000


def classes(field, codes):
    return np.asarray(codes)[np.digitize(field, [-0.7, 0, 0.7])]


def filled(values, fill):
    values[::5, ::7] = fill
    return values


KINDS = [
    lambda field: 500 + 80 * field,
    lambda field: (500 + 80 * field).astype(np.int16),
    lambda field: filled((50 + 9 * field).astype(np.uint8), 255),
    lambda field: filled(field, 1e20),
    lambda field: field % (2 * np.pi),
    lambda field: 60 * field % 360,
    lambda field: classes(field, [3, 1, 4, 2]).astype(np.uint8),
    lambda field: classes(field, 2**25 + np.array([2, 0, 3, 1])).astype(np.int32),
]


def around(crs, longitude, latitude, cell, side):
    to_crs = pyproj.Transformer.from_crs("EPSG:4326", crs, always_xy=True)
    x, y = to_crs.transform(longitude, latitude)
    cell /= {"EPSG:4326": 1e5, "EPSG:2263": 0.3048}.get(crs, 1)
    return Affine(cell, 0, x - cell * side / 2, 0, -cell, y + cell * side / 2)


def generate(folder, random, place, count=4):
    """Layers on the map's grid, on shifted finer and coarser ones, and over the whole world."""
    crs = place[0]
    own = crs, around(*place, METRES, SIDE), (SIDE, SIDE)
    others = [
        own,
        (crs, around(*place, METRES / 2.5, 75), (75, 75)),
        (
            crs,
            around(*place, METRES * 1.7, 17) * Affine.translation(0, 17) * Affine.scale(1, -1),
            (17, 17),
        ),
        ("EPSG:4326", Affine(0.5, 0, random.choice([-180, 0]), 0, -0.5, 90), (360, 720)),
    ]
    grids = [own, *(others[at] for at in random.choice(4, count - 1, replace=False))]
    kinds = random.choice(len(KINDS), count, replace=False)
    paths = []
    for name, kind, (crs, transform, shape) in zip(
        random.choice(NAMES, count, replace=False), kinds, grids, strict=True
    ):
        values = KINDS[kind](smooth_field(random, shape, 1.5))
        paths.append(write_raster(folder / f"{name}.tif", values, transform=transform, crs=crs))
        if random.random() < 0.3:
            paths[-1] = paths[-1].with_suffix(".img")
            rasterio.shutil.copy(paths[-1].with_suffix(".tif"), paths[-1], driver="HFA")
    return paths, own[1]


@pytest.mark.parametrize("seed", range(len(PLACES)))
def test_train_then_predict_equals_mapsoil(tmp_path, seed):
    random = np.random.default_rng(seed)
    layers, transform = generate(tmp_path, random, PLACES[seed % len(PLACES)])
    given = {"covariates": layers, "grid": layers[0], "threads": 1}
    stack = read_bands(jobs.stack(output=tmp_path / "stack.tif", **given)["output"])
    ranks = pd.DataFrame({name: image.ravel() for name, image in stack.items()}).rank(pct=True)
    truth = ranks.sum(axis=1, skipna=False).to_numpy().reshape(SIDE, SIDE)
    rows, columns = np.divmod(random.choice(SIDE**2, 150, replace=False), SIDE)
    x, y = transform * (columns + 0.5, rows + 0.5)
    samples = pd.DataFrame({"x": x, "y": y, "v": truth[rows, columns]})
    samples.to_csv(tmp_path / "samples.csv", index=False)
    given |= {"samples": tmp_path / "samples.csv", "target": "v"}

    jobs.mapsoil(output=tmp_path / "run", explain=False, **given)
    model = jobs.train(model=tmp_path / "v.scorpan", **given)["model"]
    jobs.predict(model=model, covariates=layers[::-1], output=tmp_path / "map.tif", threads=1)
    found, expected = (
        read_bands(tmp_path / name)["prediction"] for name in ("map.tif", "run/prediction.tif")
    )
    np.testing.assert_array_equal(found, expected)
    known = np.isfinite(truth)
    assert np.corrcoef(found[known], truth[known])[0, 1] > 0.7
