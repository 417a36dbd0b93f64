"""What the guided dialog runs. Covariates that must be made first end up as ticked layers."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from qgis.core import QgsMapLayer, QgsProcessing, QgsProcessingOutputLayerDefinition, QgsProject

from ..algorithms.base.project import layers_of, numbered, place, switch
from .form import Form


class Step(NamedTuple):
    """`then` takes the results. The last step, which makes the map, has none."""

    tool: str
    values: dict[str, Any]
    then: Callable[[dict[str, Any]], None] | None = None


def next_step(form: Form) -> Step:
    values = form.values()
    for key, fields in values["SENSORS"].items():
        return _grid(form, key, fields)
    return map_step(form)


def map_step(form: Form) -> Step:
    tool, values = form.page.tool, form.values()
    own = {key: value for key, value in values.items() if tool.parameterDefinition(key)}
    own |= {"COVARIATES_BANDS": values["COVARIATES_BANDS"]}
    return Step(tool.name(), own | {"OUTPUT": _new_path(values["OUTPUT"], form.page.name())})


def _grid(form: Form, key: str, fields: list[str]) -> Step:
    project, values = QgsProject.instance(), form.values()
    name = f"{project.mapLayer(key).name()} grid"
    output = QgsProcessingOutputLayerDefinition(_new_path(values["OUTPUT"], name, ".tif"), project)
    output.destinationName = name

    def tick(results: dict[str, Any]) -> None:
        others = {other: own for other, own in values["SENSORS"].items() if other != key}
        grids = layers_of(project, [results["OUTPUT"]])
        place(grids, project.layerTreeRoot())
        for grid in grids:
            switch(grid, False)
        _tick(form, grids, SENSORS=others)

    inputs = {"INPUT": key, "FIELDS": fields, "MASK": values["MASK"]}
    return Step("interpolate", inputs | {"OUTPUT": output}, tick)


def _tick(form: Form, layers: list[QgsMapLayer], **changes: Any) -> None:
    made = [layer.id() for layer in layers]
    form.set_values({"COVARIATES": [*form.covariates.ticked(), *made], **changes})


def _new_path(folder: str, name: str, suffix: str = "") -> str:
    """The folder is remembered, so a run must never replace an earlier one's results."""
    if not folder:
        return QgsProcessing.TEMPORARY_OUTPUT
    paths = (Path(folder, one + suffix) for one in numbered(re.sub(r"\W+", "_", name), "{}_{}"))
    return str(next(path for path in paths if not (path.is_file() or any(path.glob("*")))))
