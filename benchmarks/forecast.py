"""CPU seconds of whole `mapsoil` runs, beside what `ui/forecast.py` expects of them."""

import tempfile
import time
from pathlib import Path

from region import Region

from scorpan import jobs
from scorpan.core.feedback import Feedback
from scorpan.ui.forecast import Workload

SIDE = 700
# Samples and covariates.
CASES = {
    "best": [(100, 0), (2000, 0), (100, 8), (100, 30), (2500, 8), (2500, 30)],
    "pittman": [(100, 30), (1000, 8)],
    "beucher": [(300, 8)],
}


def cpu_seconds(region, recipe, samples, covariates):
    layers = region.layers[:covariates]
    area = {"covariates": layers} if layers else {"grid": region.layers[0]}
    survey = {"samples": region.samples(samples), "target": "stock_t_ha", "recipe": recipe}
    quietly = {"output": region.folder / "run", "threads": 1, "feedback": Feedback().quiet()}
    started = time.process_time()
    jobs.mapsoil(**survey, **area, **quietly)
    return time.process_time() - started


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        small, region = (Region(Path(scratch, str(side)), side, 30) for side in (40, SIDE))
        for recipe, cases in CASES.items():
            cpu_seconds(small, recipe, 40, 4)  # Loads the kernels.
            for case in cases:
                took = cpu_seconds(region, recipe, *case)
                expected = Workload(recipe, *case, SIDE**2, True).cpu_seconds()
                print(recipe, *case, f"{took:.1f} s, forecast {expected:.1f} s", flush=True)
