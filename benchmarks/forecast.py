"""CPU seconds of each recipe's fit, map and explanation, to which `ui/forecast.py` is fitted."""

import tempfile
import time
from pathlib import Path

from region import Region

from scorpan import jobs
from scorpan.core.feedback import Feedback

SIDE = 150
CASES = {
    "best": [(100, 0), (2000, 0), (100, 8), (100, 30), (500, 8), (2500, 8), (2500, 30)],
    "pittman": [(100, 8), (100, 30), (1000, 8)],
    "beucher": [(100, 8), (1000, 8)],
}


def cpu_seconds(job, **arguments):
    started = time.process_time()
    job(**arguments, threads=1, feedback=Feedback().quiet())
    return time.process_time() - started


def measure(region, recipe, samples, covariates):
    """The fit's seconds, and those of the map and its explanation per million cells."""
    folder, layers = region.folder, region.layers[:covariates] or None
    model = {"model": folder / "model.scorpan", "covariates": layers}
    inputs = {"samples": region.samples(samples), "target": "stock_t_ha", "recipe": recipe}
    grid = {} if layers else {"grid": region.layers[0]}
    fit = cpu_seconds(jobs.train, **model, **inputs, **grid)
    maps = {name: folder / f"{name}.tif" for name in ("output", "interval", "applicability")}
    mapped = cpu_seconds(jobs.predict, **model, **maps) * 1e6 / SIDE**2
    if not layers:
        return fit, mapped, 0
    cells = (SIDE // 3) ** 2
    explained = cpu_seconds(jobs.explain, **model, shap=folder / "shap.tif", max_cells=cells)
    return fit, mapped, explained * 1e6 / cells


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        region = Region(Path(scratch), SIDE, 30)
        for recipe, cases in CASES.items():
            measure(region, recipe, 40, 4)  # Loads the kernels.
            for case in cases:
                print(
                    recipe,
                    *case,
                    *(f"{one:.1f}" for one in measure(region, recipe, *case)),
                    flush=True,
                )
