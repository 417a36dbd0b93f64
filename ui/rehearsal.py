"""Small runs on the sample data, only to compile or load the kernels. They need no QGIS."""

import math
import sys
from pathlib import Path

from .. import jobs
from ..core.feedback import Feedback
from ..dependencies.libraries import Libraries

FIRST_MAP_READY = "The first map's kernels are compiled."

_DATA = Path(__file__).parents[1] / "resources" / "meuse"
_SAMPLES, _DEM = _DATA / "samples.gpkg", _DATA / "covariates" / "elevation.tif"
# Not the layers' own, so that they are resampled as a user's would be.
_CELL_METRES = 100


def rehearse_map(target: str, folder: Path, feedback: Feedback) -> None:
    jobs.mapsoil(
        samples=_SAMPLES,
        target=target,
        covariates=sorted(_DEM.parent.glob("*.tif")),
        cell_size=_CELL_METRES,
        output=folder,
        threads=1,
        feedback=feedback,
    )


def compile_kernels(folder: Path) -> None:
    """In the order in which a new user is likely to need them."""
    silent, raster = Feedback().quiet(), folder / "raster.tif"
    rehearse_map("om", folder, silent)
    print(FIRST_MAP_READY)
    jobs.terrain(dem=_DEM, output=raster, feedback=silent)
    survey = _write_survey(folder / "survey.csv")
    jobs.interpolate(input=survey, fields="ec", crs="EPSG:28992", output=raster, feedback=silent)
    jobs.distance(features=_SAMPLES, grid=_DEM, output=raster, feedback=silent)
    rehearse_map("lime", folder, silent)


def _write_survey(path: Path) -> Path:
    """A sensor's readings along twenty tracks."""
    places = ((x, y) for x in range(0, 200, 10) for y in range(0, 200, 4))
    rows = (f"{180_000 + x},{331_000 + y},{20 + math.sin(x / 30 + y / 50):.1f}" for x, y in places)
    path.write_text("\n".join(["x,y,ec", *rows]), "utf-8")
    return path


if __name__ == "__main__":
    Libraries(Path(sys.argv[1])).load("mapsoil")
    compile_kernels(Path(sys.argv[2]))
