"""Usage: terrain_agreement.py [FOLDER]. Prints how `terrain` agrees with SAGA, and with itself.

SAGA's grids are kept in FOLDER, and used again by the next run. `terrain` differs from SAGA 8.5
on purpose in these places:

- Plan and profile curvature: SAGA takes half of the two pure second derivatives and all of the
  mixed one, so a cone's value changes with the direction. The published formulas give 1/r.
- Level cells: SAGA has no aspect, and a general curvature of 0 also on a symmetric peak.
- Edges: in SAGA a missing neighbour counts as level in the convergence index, openness has holes,
  and in Böhner's indices water runs along the edge. Here the slope goes on, and water leaves.
- Flats: Sink Removal leaves some rivers to end on flats, and Wang & Liu's default slope of 0.1°
  buries plains that are flatter. Here they are filled level, and always drained.
- `twi` on level ground: SAGA keeps tan β at 1e-7 or more, and Scorpan β at 0.1°.
- Horizons: SAGA takes the nearest cell at steps of one cell width, so its diagonals are off.
- Base level: SAGA stops at a change of 1 m, which leaves it lower than a fixed number of sweeps.
- Böhner's heights: SAGA also smooths where suction did not act.
"""

import sys
from pathlib import Path

import numpy as np
import rasterio
import saga
from harness import DATA
from rasterio.warp import Resampling, reproject
from run import RESULTS, line
from scipy import ndimage, stats

from scorpan import jobs
from scorpan.covariates.terrain import local
from scorpan.covariates.terrain.attributes import ATTRIBUTES

DEMS = {
    "White Mountains": DATA / "dem" / "dem_utm.tif",
    "Pennsylvania": DATA / "landsat_two_dates" / "dem.tif",
    "Ebergoetzen": DATA / "ebergoetzen" / "covariates" / "dem.tif",
    "Edgeroi": DATA / "edgeroi" / "covariates" / "dem.tif",
}
EXACT = local.NAMES | {"tpi", "depression_depth"}
ON_FILLED = ["catchment_area", "twi", "ls_factor", "stream_power", "channel_height"]


def derive(dem, output, radius=None):
    jobs.terrain(dem=dem, output=output, radius=radius)
    with rasterio.open(output) as raster:
        return dict(zip(raster.descriptions, raster.read(), strict=True))


def rank_correlation(one, two):
    both = np.isfinite(one + two)
    return f"{stats.spearmanr(one[both], two[both]).statistic:.3f}"


def largest_difference(name, ours, theirs):
    """Over the cells with eight neighbours, relative where SAGA's value is above one."""
    difference = (ours - theirs + 180) % 360 - 180 if name == "aspect" else ours - theirs
    inner = ndimage.binary_erosion(np.isfinite(ours), np.ones((3, 3)))
    return f"{np.nanmax(np.abs(difference / np.maximum(np.abs(theirs), 1))[inner]):.0e}"


def table(first, rows):
    print()
    for cells in ([first, *DEMS], ["---"] * (len(DEMS) + 1), *rows):
        line(cells)


def against_saga(folder):
    exact, ranked = {}, {}
    for place, dem in DEMS.items():
        ours = derive(dem, folder / f"{place}.tif")
        theirs = saga.attributes(dem, folder / place, ATTRIBUTES)
        for name in sorted(theirs, key=ATTRIBUTES.index):
            if name in EXACT:
                found = largest_difference(name, ours[name], theirs[name])
                exact.setdefault(f"`{name}`", []).append(found)
            else:
                ranked.setdefault(f"`{name}`", []).append(
                    rank_correlation(ours[name], theirs[name])
                )
        for name in ("plan_curvature", "profile_curvature"):
            found = rank_correlation(ours[name], saga.read(folder / place, name))
            ranked.setdefault(f"`{name}`, SAGA 8's own", []).append(found)
        for number, fill in enumerate(list(saga.FILLS)[1:]):
            refilled = saga.attributes(dem, folder / place / f"fill{number}", ON_FILLED, fill)
            for name, values in refilled.items():
                found = rank_correlation(ours[name], values)
                ranked.setdefault(f"`{name}`, {fill}", []).append(found)
            found = rank_correlation(theirs["catchment_area"], refilled["catchment_area"])
            ranked.setdefault(f"SAGA with itself: `catchment_area`, {fill}", []).append(found)
    table("largest difference", [[name, *cells] for name, cells in exact.items()])
    table("rank correlation", [[name, *cells] for name, cells in ranked.items()])


def degrees_against_utm(folder):
    derive(DATA / "dem" / "dem_degrees.tif", folder / "degrees.tif", radius=900)
    print()
    line(["degrees against UTM", "rank correlation", "ratio of medians", "ratio of maxima"])
    line(["---"] * 4)
    with (
        rasterio.open(folder / "degrees.tif") as degrees,
        rasterio.open(folder / "White Mountains.tif") as utm,
    ):
        for name in ("slope", "tpi", "catchment_area", "twi", "positive_openness"):
            index = ATTRIBUTES.index(name) + 1
            expected, found = utm.read([index])[0], np.full(utm.shape, np.nan, np.float32)
            where = {"dst_transform": utm.transform, "dst_crs": utm.crs, "dst_nodata": np.nan}
            reproject(rasterio.band(degrees, index), found, resampling=Resampling.nearest, **where)
            ratios = (f(np.abs(found)) / f(np.abs(expected)) for f in (np.nanmedian, np.nanmax))
            line([f"`{name}`", rank_correlation(found, expected), *(f"{r:.3f}" for r in ratios)])


if __name__ == "__main__":
    kept = Path(sys.argv[1] if len(sys.argv) > 1 else RESULTS / "saga").resolve()
    against_saga(kept)
    degrees_against_utm(kept)
