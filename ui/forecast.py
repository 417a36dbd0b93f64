"""Roughly how long a run will take."""

import math
import os
from dataclasses import dataclass

from ..algorithms.base.resources import tr

# CPU seconds, fitted to `benchmarks/forecast.py`: for any fit, for each sample in it, and for
# mapping and for explaining a million cells.
_COSTS = {
    "best": (0.3, 0.0008, 0.8, 6),
    "pittman": (0.3, 0.006, 2, 50),
    "beucher": (30, 0.04, 2, 500),
}
_REPORT = 1.5
_MOST_EXPLAINED, _MOST_USEFUL_CORES = 250_000, 4


@dataclass(frozen=True)
class Workload:
    """Of one target."""

    recipe: str
    samples: int
    covariates: int
    cells: int
    explain: bool

    def cpu_seconds(self) -> float:
        fit, per_sample, mapping, explaining = _COSTS[self.recipe]
        # Trees deepen with the samples, until their size is capped.
        per_cell = (
            (1 + self.covariates / 20) * (1 + math.sqrt(min(self.samples, 10_000)) / 25) / 1e6
        )
        explained = min(self.cells, _MOST_EXPLAINED) if self.explain and self.covariates else 0
        to_map = fit + per_sample * self.samples + per_cell * mapping * self.cells
        # A paper's recipe explains only as many cells as fit into the time of the rest.
        most = math.inf if self.recipe == "best" else to_map
        return to_map + min(per_cell * explaining * explained, most)

    def seconds(self) -> float:
        return _REPORT + self.cpu_seconds() / min(os.cpu_count() or 1, _MOST_USEFUL_CORES) ** 0.8


def in_words(seconds: float) -> str:
    """No finer than the forecast is."""
    if seconds < 45:
        return tr("under a minute")
    if seconds < 240:
        return tr("a few minutes")
    if seconds < 3000:
        minutes = min((5, 10, 20, 40), key=lambda one: abs(seconds / 60 - one))
        return tr("about {} minutes").format(minutes)
    if seconds < 9000:
        return tr("an hour or two")
    return tr("about {} hours").format(round(seconds / 3600))
