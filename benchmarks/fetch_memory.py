"""Usage: fetch_memory.py [CELLS …]. The peak memory of `fetchcovariates` on two threads.

All four sources come from the tests' mirror, which runs in this process; the tool runs in another.
The area is 32 km across, and the cell size follows from the number of cells. Linux only.
"""

import math
import multiprocessing
import os
import re
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyogrio
import shapely

from scorpan import jobs
from scorpan.sources import cache

MIDDLE, ZONE, SIDE = (9.5, 47.5), 32632, 31_680


def write_area(path):
    west, south = 537_660 - SIDE / 2, 5_260_860 - SIDE / 2
    box = shapely.to_wkb([shapely.box(west, south, west + SIDE, south + SIDE)])
    pyogrio.raw.write(path, box, [], [], geometry_type="Polygon", crs=f"EPSG:{ZONE}")


def measure(folder, cells, mirror):
    os.environ["SCORPAN_MIRROR"] = mirror
    cache.cache_folder = lambda: folder / f"cache {cells}"
    area = folder / "area.gpkg"
    start = time.process_time()
    size = SIDE / math.sqrt(cells)
    jobs.fetchcovariates(area=area, output=folder / "out", cell_size=size, start=2023, threads=2)
    peak = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024
    print(f"{cells:,} cells: {time.process_time() - start:.0f} s of processor, {peak / 1e6:.0f} MB")


if __name__ == "__main__":
    sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
    from support.mirror import serve

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_area(folder / "area.gpkg")
        with serve(folder / "server", coarse=1, block=1024) as mirror:
            mirror.elevation = lambda x, y: 500 + 80 * np.sin(x * 150) * np.cos(y * 200) + 300 * x
            for month in range(1, 13):
                day = f"2023-{month:02}-01"
                mirror.add_scene(day, MIDDLE, ZONE, side=SIDE + 600, is_ploughed=month < 4)
            for cells in map(int, sys.argv[1:] or (1_000_000, 4_000_000, 10_000_000)):
                tool = multiprocessing.get_context("spawn").Process(
                    target=measure, args=(folder, cells, mirror.prefix)
                )
                tool.start()
                tool.join()
