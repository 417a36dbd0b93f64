"""Small runs on the sample data, only to compile or load the kernels. They need no QGIS."""

import sys
import tempfile
from pathlib import Path

from .. import jobs
from ..core.feedback import Feedback
from ..dependencies.libraries import Libraries

FIRST_MAP_READY = "The first map's kernels are compiled."

_DATA = Path(__file__).parents[1] / "resources" / "meuse"


def rehearse_map(target: str, feedback: Feedback) -> None:
    with tempfile.TemporaryDirectory() as folder:
        jobs.mapsoil(
            samples=_DATA / "samples.gpkg",
            target=target,
            covariates=sorted(_DATA.glob("covariates/*.tif")),
            output=folder,
            threads=1,
            feedback=feedback,
        )


def compile_kernels(profile: Path) -> None:
    """In the order in which a new user is likely to need them."""
    Libraries(profile).load("mapsoil")
    silent = Feedback().quiet()
    rehearse_map("om", silent)
    print(FIRST_MAP_READY)
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "terrain.tif")
        jobs.terrain(dem=_DATA / "covariates/elevation.tif", output=output, feedback=silent)
    rehearse_map("lime", silent)


if __name__ == "__main__":
    compile_kernels(Path(sys.argv[1]))
