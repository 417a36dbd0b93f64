"""The first and second default run in a new desktop profile, with nothing compiled at its start."""

import json
import os
import sys
from pathlib import Path

from harness import Row
from region import Region

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "tests"))
from support.desktop import new_profile, run_desktop  # noqa: E402


def rows(folder):
    region, meuse = Region(folder, 200, 10, seed=200), ROOT / "resources/meuse"
    surveys = {
        "the sample data": (meuse / "samples.gpkg", "zinc", sorted(meuse.glob("covariates/*.tif"))),
        "500 samples, 40,000 cells": (region.samples(500), "stock_t_ha", region.layers),
    }
    environment = os.environ | {"SCORPAN_CACHE": str(folder / "cache")}
    for number, (name, (samples, target, layers)) in enumerate(surveys.items()):
        desktop = folder / f"desktop{number}"
        new_profile(desktop, ROOT)
        given = {
            "SAMPLES": samples,
            "TARGET": target,
            "COVARIATES": layers,
            "OUTPUT": desktop / "m",
        }
        (desktop / "runs.json").write_text(json.dumps([["mapsoil", given]] * 2, default=str))
        noted = run_desktop("timed_runs", desktop, environment)
        if not number:
            yield Row("compiling in the background, once", noted["compiling"])
            yield Row("loading while the dialog is open", noted["loading"])
        first, second = (run[2 if os.environ.get("SCORPAN_CLOCK") else 1] for run in noted["runs"])
        yield Row(f"second run, {name}", second, "first run", first)
