"""Says in words when the sampling design leaves the map's error in doubt."""

import numpy as np

from ...core.arrays import Array

# A set of places is a line if its width is at most this share of its length.
_THIN = 0.05
_FEW_CLUSTERS = 8
_MUCH_UNTESTED = 0.25


def design_caution(sites: Array, map_xy: Array, map_distances: Array, tested: Array) -> str:
    """`map_distances` and `tested` are to the nearest sample, from the map and the held-out."""
    from scipy.cluster.hierarchy import single

    if len(sites) < 3:
        return ""
    consequence = "the error on the map is partly extrapolated, and may well be larger or smaller"
    if _width(sites) < _THIN < _width(map_xy) / 2:
        return f"The samples lie along one line, so {consequence}."
    clusters = 1 + np.count_nonzero(single(sites)[:, 2] > np.median(map_distances) / 2)
    if 1 < clusters <= min(_FEW_CLUSTERS, len(sites) / 3):
        return f"The samples lie in only {clusters} tight clusters, so {consequence}."
    if (untested := np.mean(map_distances > np.quantile(tested, 0.95))) > _MUCH_UNTESTED:
        return (
            f"About {untested:.0%} of the map lies farther from the samples than validation could "
            f"test, so {consequence}."
        )
    return ""


def _width(xy: Array) -> float:
    """As a share of the length."""
    across, along = np.linalg.eigvalsh(np.cov(xy.T, bias=True)).clip(1e-30)
    return float(np.sqrt(across / along))
