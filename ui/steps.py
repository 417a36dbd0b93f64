"""What the guided dialog runs. Covariates that must be made first end up as ticked layers."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from qgis.core import QgsMapLayer, QgsProcessing, QgsProcessingOutputLayerDefinition, QgsProject

from ..algorithms.base.project import layers_of, numbered, place, switch
from ..algorithms.base.runs import show_run
from ..core.runs import read_run
from .form import Form

# In metres, so that samples on the boundary get a covariate too.
_SENSOR_MARGIN = 20


class Step(NamedTuple):
    """`then` takes the results, and returns any warnings. The last step, the map, has none."""

    tool: str
    values: dict[str, Any]
    then: Callable[[dict[str, Any]], list[str]] | None = None


def next_step(form: Form) -> Step:
    values = form.values()
    if form.download.wanted.isChecked():
        return _download(form)
    for key, fields in values["SENSORS"].items():
        return _grid(form, key, fields)
    return map_step(form)


def map_step(form: Form) -> Step:
    tool, values = form.page.tool, form.values()
    own = {key: value for key, value in values.items() if tool.parameterDefinition(key)}
    own |= {"COVARIATES_BANDS": values["COVARIATES_BANDS"]}
    return Step(tool.name(), own | {"OUTPUT": _new_path(values["OUTPUT"], form.page.name())})


def _download(form: Form) -> Step:
    def tick(results: dict[str, Any]) -> list[str]:
        run = read_run(results["OUTPUT"])
        form.download.wanted.setChecked(False)
        _tick(form, list(show_run(QgsProject.instance(), run).values()))
        return list(run.results.get("failed", {}).values())

    output = _new_path(form.values()["OUTPUT"], "open covariates")
    return Step("fetchcovariates", form.download_values() | {"OUTPUT": output}, tick)


def _grid(form: Form, key: str, fields: list[str]) -> Step:
    project, values = QgsProject.instance(), form.values()
    name = f"{project.mapLayer(key).name()} grid"
    output = QgsProcessingOutputLayerDefinition(_new_path(values["OUTPUT"], name, ".tif"), project)

    def tick(results: dict[str, Any]) -> list[str]:
        others = {other: own for other, own in values["SENSORS"].items() if other != key}
        grids = layers_of(project, [results["OUTPUT"]])
        place(grids, project.layerTreeRoot())
        for grid in grids:
            grid.setName(name)
            switch(grid, False)
        _tick(form, grids, SENSORS=others)
        return []

    inputs = {"INPUT": key, "FIELDS": fields, "MASK": values["MASK"], "MARGIN": _SENSOR_MARGIN}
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
