"""From the user's point cloud files to a canopy raster."""

from dataclasses import replace
from pathlib import Path

from ...core.crs import parse_crs
from ...core.errors import ScorpanError
from ...core.run import Run
from ...core.staging import PathLike
from ...rasters.source import RasterLike
from ...rasters.stack import read_grid
from .clouds import Cloud
from .lidar import grid_around, write_canopy


def write_from_points(
    files: list[PathLike], grid: RasterLike | None, metres: float, unit: str, path: Path, run: Run
) -> None:
    clouds = []
    for file in dict.fromkeys(Path(file).resolve() for file in files):
        run.feedback.check()
        clouds.append(Cloud.open(file, unit, run.feedback))
    if not (clouds := [cloud for cloud in clouds if cloud.count]):
        raise ScorpanError(f"'{Path(files[0]).name}' holds no points; pick another file.")
    cells = read_grid(grid) if grid else grid_around(clouds, metres)
    crs = cells.crs or next((cloud.crs for cloud in clouds if cloud.crs), None)
    if lacking := [cloud.path.name for cloud in clouds if not cloud.crs]:
        taken = f"'{parse_crs(crs).name}'" if crs else "local metres"
        run.feedback.warn(f"Taken to be in {taken}, for want of a CRS: {', '.join(lacking)}.")
    write_canopy(clouds, replace(cells, crs=crs), path, run)
