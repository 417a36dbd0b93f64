"""Maps from points alone, beside gstat's global ordinary kriging."""

import numpy as np
import pandas as pd
import rasterio
from harness import DATA, Row, run_r, seconds
from tasks import shuffled_folds

from scorpan import jobs
from scorpan.tests.support.files import CELL, CRS, NORTH, WEST, write_raster, write_samples

PEER = "gstat"
SIDE, POINTS = 280, 470


def gstat(folder, samples, places):
    """The seconds, and the prediction with the ends of its 90 % interval."""
    paths = [folder / name for name in ("known.csv", "places.csv", "kriged.csv")]
    samples.to_csv(paths[0])
    places[["x", "y"]].to_csv(paths[1])
    took = run_r("kriging.R", *paths)[0]
    kriged = pd.read_csv(paths[2])
    value, half = (
        kriged["var1.pred"].to_numpy(),
        1.645 * np.sqrt(kriged["var1.var"].clip(0).to_numpy()),
    )
    return took, np.array([value, value - half, value + half])


def ours(samples, places):
    from fields import train_default

    from scorpan.core.cells import Cells
    from scorpan.models.learners.base import Target

    known, new = (
        Cells.from_table(np.zeros((len(each), 0)), each[["x", "y"]].to_numpy())
        for each in (samples, places)
    )
    target = Target.ungrouped(samples["value"].to_numpy())
    distribution = train_default(known, target, new).model.distribution(new)
    return np.array([distribution.value, *distribution.interval(0.9)])


def splits():
    """Per task, pairs of training and test points."""
    table = pd.read_csv(DATA / "sic2004" / "samples.csv").rename(columns={"routine": "value"})
    yield "sic2004 routine", [(table[table.set == "train"], table[table.set == "test"])]
    for field in ("zinc", "om"):
        table = pd.read_csv(DATA / "meuse" / "samples.csv").rename(columns={field: "value"})
        table = table[["x", "y", "value"]].dropna()
        fold = shuffled_folds(len(table), 0)
        yield f"Meuse {field}", [(table[fold != one], table[fold == one]) for one in range(5)]


def accuracy_rows(folder):
    for name, pairs in splits():
        measured = np.concatenate([test["value"] for _, test in pairs])
        both = [
            np.hstack([ours(*pair) for pair in pairs]),
            np.hstack([gstat(folder, *pair)[1] for pair in pairs]),
        ]
        rmse = [np.sqrt(np.mean((value - measured) ** 2)) for value, _, _ in both]
        held = [100 * np.mean((low <= measured) & (measured <= high)) for _, low, high in both]
        yield Row(f"points alone, {name}: error", rmse[0], PEER, rmse[1], unit="RMSE")
        yield Row(f"points alone, {name}: in the 90 % interval", held[0], PEER, held[1], unit="%")


def speed_rows(folder):
    random = np.random.default_rng(0)
    rows, columns = np.divmod(random.choice(SIDE**2, POINTS, replace=False), SIDE)
    value = np.sin(rows / 25) + np.cos(columns / 18) + random.normal(10, 0.3, POINTS)
    samples = write_samples(folder / "points.csv", rows, columns, value=value)
    grid = write_raster(folder / "grid.tif", np.ones((SIDE, SIDE), np.uint8), crs=CRS)
    given = {"samples": samples, "target": "value", "grid": grid, "mask": grid, "threads": 1}
    model, maps = folder / "model.scorpan", {"output": folder / "map.tif"}

    def train_and_predict():
        jobs.train(model=model, **given)
        jobs.predict(model=model, mask=grid, interval=folder / "interval.tif", threads=1, **maps)

    down, across = np.indices((SIDE, SIDE)).reshape(2, -1) + 0.5
    places = pd.DataFrame({"x": WEST + CELL * across, "y": NORTH - CELL * down})
    known = places.iloc[rows * SIDE + columns].assign(value=value)
    theirs = gstat(folder, known, places)[0]
    work = f"{POINTS} points to {SIDE**2:,} cells with intervals"
    yield Row(f"{work}, train and predict", seconds(train_and_predict), PEER, theirs, 10)
    with rasterio.open(maps["output"]) as raster:
        assert raster.shape == (SIDE, SIDE)
    whole = seconds(lambda: jobs.mapsoil(output=folder / "run", **given))
    yield Row(f"{work}, mapsoil with its report", whole, PEER, theirs, 10)


def rows(folder):
    yield from speed_rows(folder)
    yield from accuracy_rows(folder)
