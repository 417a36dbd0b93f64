"""Usage: raster_growth.py [TOOL...]. Time and peak memory from 7 to 70 million cells. Linux only.

Each run has a process of its own, and two threads. The large input is the small one ten times.
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import rasterio
from bench_canopy import write_cloud
from bench_ensemble import OUTPUTS, members
from bench_imagery import SENSOR, scene
from harness import clock
from rasterio.windows import Window
from terra_peer import write_input

from scorpan import jobs
from scorpan.core.feedback import Feedback

SIDE = 2646
SIZES = {"warm-up": (1, 1, 64), "7": (1, 1, SIDE), "70": (5, 2, SIDE)}


def write_repeated(path, values, down, across):
    with rasterio.open(write_input(path, values[:, :1, :1])) as raster:
        side = values.shape[-1]
        size = {"width": across * side, "height": down * side, "compress": "zstd", "zstd_level": 1}
        profile = raster.profile | size | {"bigtiff": "yes"}
    with rasterio.Env(GDAL_CACHEMAX=256), rasterio.open(path, "w", **profile) as raster:
        for row in range(down):
            for index, band in enumerate(values, 1):
                raster.write(
                    np.tile(band, across), index, Window(0, row * side, across * side, side)
                )
    return path


def prepare(tool, folder, down, across, side):
    """Write the tool's input, and return its parameters."""
    output = {"output": folder / "output.tif"}
    if tool == "canopy":
        south, east = np.indices((side, side)).reshape(2, -1) + 0.5
        classes = np.random.default_rng(0).choice([2, 5], side * side)
        files = [
            write_cloud(
                folder / f"{row}_{column}.las",
                east + column * side,
                1000 - south - row * side,
                east / 9 + classes,
                classes,
                point_format=0,
            )
            for row, column in np.ndindex(down, across)
        ]
        return output | {"points": files, "cell_size": 1}
    values = (
        members(side)[: 1 if tool == "multiscale" else None]
        if tool in ("ensemble", "multiscale")
        else scene(side, 0)
    )
    path = write_repeated(folder / "input.tif", values, down, across)
    return {
        "ensemble": {"maps": path} | {name: folder / f"{name}.tif" for name in OUTPUTS},
        "multiscale": output | {"covariates": path},
        "composite": output | {"scenes": [path] * 3, "sensor": SENSOR},
        "indices": output | {"input": path, "sensor": SENSOR},
        "change": output | {"before": path, "after": path, "sensor": SENSOR},
    }[tool]


def measure(tool, warm_up, parameters):
    getattr(jobs, tool)(**warm_up, feedback=Feedback().quiet())
    asked = [time.perf_counter()]
    feedback = Feedback(is_cancelled=lambda: asked.append(time.perf_counter())).quiet()
    start = clock()
    getattr(jobs, tool)(**parameters, threads=2, feedback=feedback)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return clock() - start, peak / 1e6, np.diff(asked).max()


def apart(work, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def report(tool, scratch):
    given = {}
    for name, size in SIZES.items():
        (scratch / name).mkdir()
        given[name] = apart(prepare, tool, scratch / name, *size)
    small, large = (apart(measure, tool, given["warm-up"], given[name]) for name in ("7", "70"))
    print(
        f"{tool}: {small[0]:.1f} s and {large[0]:.1f} s, {large[0] / small[0]:.1f}×; peak "
        f"{small[1]:.0f} MB and {large[1]:.0f} MB; cancel checked every {large[2]:.1f} s",
        flush=True,
    )


if __name__ == "__main__":
    tools = ("ensemble", "multiscale", "composite", "indices", "change", "canopy")
    for chosen in sys.argv[1:] or tools:
        with tempfile.TemporaryDirectory() as temporary:
            report(chosen, Path(temporary))
