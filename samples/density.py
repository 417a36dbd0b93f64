"""Bulk density from organic carbon, by published pedotransfer functions."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array
from ..core.feedback import Feedback
from ..core.text import count

# An assumption for a function used away from its own soils: 0.2 g/cm³ in a common mineral soil.
ASSUMED_ERROR = 0.15
_ENOUGH_TO_CALIBRATE = 10


class Pedotransfer(NamedTuple):
    """`density` is g/cm³ from carbon in %, and is not used above `most_carbon`."""

    source: str
    density: Callable[[Array], Array]
    most_carbon: float


def _adams(carbon: Array) -> Array:
    matter = np.minimum(1.724 * carbon, 100)
    return 100 / (matter / 0.244 + (100 - matter) / 1.64)


FUNCTIONS = {
    "manrique_jones": Pedotransfer(
        "Manrique & Jones 1991", lambda carbon: 1.660 - 0.318 * np.sqrt(carbon), 12.0
    ),
    "adams": Pedotransfer("Adams 1973, with the constants of Post & Kwon 2000", _adams, 100.0),
    "hossain": Pedotransfer(
        "Hossain et al. 2015", lambda carbon: 0.071 + 1.322 * np.exp(-0.071 * carbon), 100.0
    ),
}


class DensityEstimate(NamedTuple):
    """`values` are NaN outside the function's range, and `error` is their relative sd."""

    values: Array
    error: float
    method: str


def estimate_density(
    name: str, carbon: Array, measured: Array, feedback: Feedback
) -> DensityEstimate:
    """Where enough densities were measured, a ratio estimator calibrates the function on them.

    One factor keeps the function's shape, so it stays sensible beyond the measured range of carbon.
    """
    function = FUNCTIONS[name]
    estimate = function.density(np.where(carbon <= function.most_carbon, carbon, np.nan))
    both = np.isfinite(measured + estimate)
    pairs, error, method = int(both.sum()), ASSUMED_ERROR, function.source
    if pairs >= _ENOUGH_TO_CALIBRATE:
        factor = measured[both].sum() / estimate[both].sum()
        estimate = estimate * factor
        misses = measured[both] / estimate[both] - 1
        error = float(np.sqrt(np.sum(misses**2) / (pairs - 1) * (1 + 1 / pairs)))
        method += f", calibrated by a factor of {factor:.2f} on {count(pairs, 'measured horizon')}"
    basis = "from those horizons" if pairs >= _ENOUGH_TO_CALIBRATE else "assumed"
    feedback.info(f"Density is estimated after {method}; error {error:.0%} ({basis}).")
    return DensityEstimate(estimate, error, method)
