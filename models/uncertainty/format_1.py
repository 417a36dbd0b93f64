"""Rebuilds the uncertainty of a model of format 1 from the held-out residuals that it kept."""

import math

import numpy as np

from ...core.blas import single_threaded_blas
from ...core.cells import Cells
from ...core.state import State, checked, indices, require
from .intervals import error_shape
from .process import ProcessSamples

_MOST_FITS = 5


@single_threaded_blas()
def rebuilt_from_format_1(state: State) -> State:
    """The process is fitted to the standardised residuals, since the file has no measured values.

    The errors keep their quantiles and their weights. But the ensemble's standard deviation then
    included a guess at the kriging variance, so its weight goes to the process's variance.
    """
    old, residuals = state["errors"], state["residuals"]
    sites = checked(state["sites"], "xy", np.float64, None, 2)
    z = checked(residuals, "z", np.float64, None)
    primary = checked(residuals, "primary", np.bool_, len(z))
    xy = checked(residuals, "xy", np.float64, len(z), 2)[primary]
    fit, z = indices(residuals, "fit", 2**31 - 1, len(z))[primary], z[primary]
    require(len(z) and len(sites) and np.abs([*xy, *sites]).max() < 1e15, "a residual")

    places = np.vstack([xy, sites])
    cells = Cells.from_table(np.zeros((len(places), 0)), places)
    process = ProcessSamples.of(cells.take(slice(len(xy))), places).fit(z)
    samples = ProcessSamples.of(cells.take(slice(len(xy), None)), places)
    logs = []
    for own in (xy[fit == one] for one in np.unique(fit)[:_MOST_FITS]):
        seen = ~np.isin(sites @ [1, 1j], own @ [1, 1j])
        without = samples.conditioned(process, seen if seen.any() else ~seen)
        logs.append(np.log(without.variance(own, np.ones((len(own), 1)))))
    tested = np.concatenate(logs).mean()

    intercept, by_sd, *others = checked(old, "weights", np.float64, 5)
    span = np.column_stack([[-4, 2], checked(old, "span", np.float64, 2, 4)])
    # That predictor was log(sd / its mean + 0.1).
    weights = [intercept + by_sd * (math.log(1.1) - tested / 2), by_sd, 0, *others]
    errors = old | {"span": span, "weights": np.array(weights), "shrinkage": 0, "margin": 0}
    return {
        "sites": sites,
        "process": samples.conditioned(process, np.ones(len(sites), bool)).state(),
        "errors": errors
        | dict(zip(("skewness", "size_variance"), error_shape(z, len(z)), strict=True)),
        "tested_variance": math.exp(tested),
    }
