"""A fitted model's coefficients and fit indices, as JSON values for the report."""

import math
from collections import defaultdict
from collections.abc import Mapping

import numpy as np
from scipy.special import chdtrc

from ....core.state import State
from .estimation import Solution
from .parameters import ParameterTable
from .syntax import COVARIANCE, LOADING


def summarise(
    table: ParameterTable, fitted: Solution, samples: int, owners: Mapping[str, str]
) -> State:
    """`owners` names the covariate behind each variable that is one of several columns."""
    with np.errstate(all="ignore"):
        coefficients = _coefficients(table, fitted)
        arrows = _arrows(table, fitted, [row["standardised"] for row in coefficients], owners)
    variances = [
        value
        for parameter, value in zip(table.parameters, fitted.values, strict=True)
        if parameter.row == parameter.column
    ]
    return {
        "samples": samples,
        "latent": list(table.variables[table.observed :]),
        "coefficients": coefficients,
        "arrows": arrows,
        "degrees_of_freedom": table.degrees_of_freedom,
        "fit": _fit_indices(table, fitted, samples) if table.degrees_of_freedom else {},
        "problems": [
            problem
            for problem, found in {
                "its estimation did not converge": not fitted.converged,
                "it is not identified": fitted.converged and not fitted.identified,
                "it has a negative variance": min(variances, default=0) < 0,
            }.items()
            if found
        ],
    }


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def _coefficients(table: ParameterTable, fitted: Solution) -> list[State]:
    sd = np.sqrt(np.diag(fitted.implied)) * fitted.scales
    residual = sd.copy()
    for parameter, value in zip(table.parameters, fitted.values, strict=True):
        if parameter.row == parameter.column:
            residual[parameter.row] = np.sqrt(value)
    rows = []
    for (operator, row, column, _, _), value, error in zip(
        table.parameters, fitted.values, fitted.errors, strict=True
    ):
        if operator != COVARIANCE:
            unit = sd[row] / sd[column]
        else:
            unit = sd[row] ** 2 if row == column else residual[row] * residual[column]
        left, right = (column, row) if operator == LOADING else (row, column)
        rows.append(
            {
                "left": table.variables[left],
                "operator": operator,
                "right": table.variables[right],
                "estimate": _finite(value),
                "error": _finite(error),
                "p": _finite(math.erfc(abs(value / error) / math.sqrt(2))),
                "standardised": _finite(value / unit),
            }
        )
    return rows


def _arrows(
    table: ParameterTable,
    fitted: Solution,
    standardised: list[float | None],
    owners: Mapping[str, str],
) -> list[State]:
    """One per pair of the user's variables. Several columns give the size of their joint effect."""
    groups: dict[tuple[str, str, str], dict[int, float]] = defaultdict(dict)
    for (operator, row, column, free, value), size in zip(
        table.parameters, standardised, strict=True
    ):
        if row != column and (free is not None or value):
            source = table.variables[column]
            groups[owners.get(source, source), operator, table.variables[row]][column] = size or 0.0
    sd = np.sqrt(np.diag(fitted.implied))
    correlation = fitted.implied / np.outer(sd, sd)
    arrows = []
    for (source, operator, target), sizes in groups.items():
        columns, effects = list(sizes), np.array(list(sizes.values()))
        joint = table.variables[columns[0]] in owners
        together = np.sqrt(effects @ correlation[np.ix_(columns, columns)] @ effects)
        size = _finite(together if joint else effects[0]) or 0.0
        arrows.append(
            {"from": source, "to": target, "operator": operator, "size": size, "joint": joint}
        )
    return arrows


def _fit_indices(table: ParameterTable, fitted: Solution, samples: int) -> State:
    sample, exogenous, freedom = fitted.sample, list(table.exogenous), table.degrees_of_freedom
    chi_square = max(0.0, samples * fitted.discrepancy)
    # The baseline model has no covariances but those among the exogenous variables.
    baseline = samples * (
        np.log(np.delete(np.diag(sample), exogenous)).sum()
        + np.linalg.slogdet(sample[np.ix_(exogenous, exogenous)])[1]
        - np.linalg.slogdet(sample)[1]
    )
    baseline_freedom = table.moments - (table.observed - len(exogenous))
    excess = max(0.0, chi_square - freedom)
    residuals = sample - fitted.implied[: table.observed, : table.observed]
    with np.errstate(all="ignore"):
        baseline_ratio = baseline / np.float64(baseline_freedom)
        indices = {
            "chi_square": chi_square,
            "p": chdtrc(freedom, chi_square),
            "cfi": 1 - excess / max(excess, baseline - baseline_freedom) if excess else 1.0,
            "tli": (baseline_ratio - chi_square / freedom) / (baseline_ratio - 1),
            "rmsea": math.sqrt(excess / (freedom * samples)),
            "srmr": np.sqrt(np.mean(residuals[np.tril_indices(table.observed)] ** 2)),
        }
    return {name: _finite(value) for name, value in indices.items()}
