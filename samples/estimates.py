"""A mean change with its interval, and what a survey of this size can detect."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from ..core.arrays import Array

LEVEL = 0.9
POWER = 0.8


@dataclass(frozen=True)
class MeanChange:
    """`sd` is that of one site's change, or of the difference of one site from each survey."""

    n: int
    mean: float
    standard_error: float
    degrees_of_freedom: float
    sd: float

    @classmethod
    def paired(cls, changes: Array) -> "MeanChange":
        """Student's t."""
        n, sd = len(changes), float(np.std(changes, ddof=1))
        return cls(n, float(np.mean(changes)), sd / math.sqrt(n), n - 1, sd)

    @classmethod
    def unpaired(cls, before: Array, after: Array) -> "MeanChange":
        """Welch's t, with Satterthwaite's degrees of freedom."""
        sizes = np.array([len(before), len(after)])
        variances = np.array([np.var(before, ddof=1), np.var(after, ddof=1)])
        of_means = variances / sizes
        total = float(of_means.sum())
        freedom = total**2 / np.sum(of_means**2 / (sizes - 1)) if total else sizes.sum() - 2
        mean, sd = float(np.mean(after) - np.mean(before)), math.sqrt(variances.sum())
        return cls(int(sizes.sum()), mean, math.sqrt(total), float(freedom), sd)

    @property
    def interval(self) -> tuple[float, float]:
        reach = self._errors((1 + LEVEL) / 2)
        return self.mean - reach, self.mean + reach

    @property
    def detectable(self) -> float:
        """The true change for which the interval leaves out zero with the probability `POWER`."""
        return self._errors((1 + LEVEL) / 2) + self._errors(POWER)

    def samples_needed(self, change: float) -> float:
        """Sites per survey that make `change` detectable, with Guenther's correction for t."""
        if abs(change) < 1e-9:
            return math.nan
        z = ndtri((1 + LEVEL) / 2)
        return max(2, math.ceil(((z + ndtri(POWER)) * self.sd / change) ** 2 + z**2 / 2))

    def _errors(self, probability: float) -> float:
        return float(stdtrit(self.degrees_of_freedom, probability)) * self.standard_error
