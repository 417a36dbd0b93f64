"""From the state of an older file to today's. Each step changes the state in place."""

import numpy as np

from ...core.state import State
from ..site_check import evenly
from ..suspects import Suspects


def migrate(state: State, version: int) -> State:
    for step in _STEPS[version - 1 :]:
        step(state)
    return state


def _from_format_1(state: State) -> None:
    state.update(gaps="keep", suspects=Suspects.none().state(), surveyed=None)
    state["site_check"] = _site_check_of_format_1(state["ensemble"])
    for ensemble in (state["ensemble"], *state["other_parts"]):
        ensemble["response"]["title"] = ""
        ensemble["combiner"] = {key: ensemble.pop(key) for key in ("mapped", "calibration")}
        ensemble["combiner"]["floor"] = None


def _site_check_of_format_1(ensemble: State) -> State | None:
    """Only a Gaussian process with a field kept its sites' places and covariates side by side."""
    process = ensemble["members"].get("gp")
    if not process or not process["field"]:
        return None
    field, centres = process["field"], process["trend"]["centres"]
    scaling, rows = process["trend"]["scaling"], evenly(len(centres))
    values = {
        ensemble["covariates"][covariate]: np.interp(
            centres[rows, column], scaling["levels"][column], scaling["knots"][column]
        ).astype(np.float32)
        for column, (covariate, size, kind, _) in enumerate(scaling["columns"])
        if size == 1 and kind == "value"
    }
    xy = field["origin"] + field["centres"][rows] @ np.linalg.inv(field["frame"])
    return {"xy": xy, "values": values}


_STEPS = (_from_format_1,)
