"""A run's folder as a group of named, styled and credited layers."""

from pathlib import Path
from typing import Any, NamedTuple

from qgis.core import QgsLayerTreeGroup, QgsMapLayer, QgsProject, QgsRasterLayer, QgsVectorLayer

from ...core.runs import RunRecord, find_run
from .bands import label_legend
from .project import below_points, file_of, layers_of, node_of, numbered, place, switch
from .resources import tr
from .symbols import Suspects

RUN_GROUP = "scorpan/run"

# What a file can be to its target, in the order of the layers from the top.
ROLES = {
    "residuals": "Samples",
    "applicability": "Area of applicability",
    "prediction": "Prediction",
    "mean": "Mean of the learners",
    "probability": "Probability",
    "confidence": "Confidence",
    "exceedance": "Chance of exceeding",
    "interval": "Prediction interval",
    "lower": "Lower limit",
    "upper": "Upper limit",
    "sd": "Standard deviation",
    "dominant": "Dominant covariate",
    "shap": "SHAP values",
    "members": "Each learner's map",
    "spread": "Spread of the learners",
    "deciles": "Deciles",
    "decile_spread": "Spread of the deciles",
}
# These lie over the map. The area of applicability is a veil where the scores do not hold.
OVERLAYS = ("residuals", "applicability")


class RunFile(NamedTuple):
    """`target` is a key of the run's targets. A run without any, as of covariates, has no roles."""

    path: Path
    name: str
    role: str = ""
    target: str = ""


def targets_of(run: RunRecord) -> dict[str, dict[str, Any]]:
    """Each mapped field's `title`, `unit`, `accuracy` and `files` by role."""
    targets = run.results.get("targets")
    # Any project layer may lie beside a run.json that someone has edited.
    found = targets.items() if isinstance(targets, dict) else ()
    return {
        target: {"unit": "", "accuracy": ""} | about | {"title": str(about.get("title") or target)}
        for target, about in found
        if isinstance(about, dict) and isinstance(about.get("files"), dict)
    }


def layer_files(run: RunRecord) -> list[RunFile]:
    if not (targets := targets_of(run)):
        rasters = (run.folder / name for name in run.files if name.endswith(".tif"))
        return [RunFile(path, path.stem) for path in rasters if path.is_file()]
    return [
        RunFile(path, layer_name(about["title"], role), role, target)
        for role in ROLES
        for target, about in targets.items()
        if (path := run.path(about["files"].get(role, ""))) and path.is_file()
    ]


def layer_name(title: str, role: str) -> str:
    return title if role == "prediction" else f"{tr(ROLES[role])}: {title}"


def run_of(layer: QgsMapLayer | None) -> tuple[RunRecord, RunFile] | None:
    """The run that wrote the layer's file, wherever its folder lies now."""
    path = None if layer is None else file_of(layer)
    if path is None or (run := find_run(path)) is None:
        return None
    return next(((run, file) for file in layer_files(run) if file.path == path), None)


def dress(layer: QgsMapLayer) -> None:
    """Give a new or replaced file's layer its style, and what its run says about it."""
    if isinstance(layer, QgsRasterLayer) and (path := file_of(layer)):
        if path.with_suffix(".qml").is_file():
            layer.loadNamedStyle(str(path.with_suffix(".qml")))
        label_legend(layer)
    if found := run_of(layer):
        run, file = found
        layer.setName(file.name)
        credit(layer, run)
        if file.role == "residuals":
            Suspects().apply(layer)
    layer.triggerRepaint()


def credit(layer: QgsMapLayer, run: RunRecord) -> None:
    """Where a layout's `map_credits` finds them."""
    metadata = layer.metadata()
    metadata.setRights(credits_of(run))
    layer.setMetadata(metadata)


def credits_of(run: RunRecord) -> list[str]:
    return [*run.credits, tr("Made with Scorpan {}").format(run.versions.get("scorpan", ""))]


def show_run(project: QgsProject, run: RunRecord) -> dict[RunFile, QgsMapLayer]:
    """Put the run in one group, with only its first map switched on. Loaded layers are reused."""
    layers = {file: run_layer(project, file) for file in layer_files(run)}
    if not layers:
        return {}
    targets = targets_of(run)
    group = _group(project, run, list(layers.values()))
    place(list(dict.fromkeys(layers.values())), group)  # Targets may share their samples.
    first = next(file for file in layers if file.role not in OVERLAYS)
    overlays = [file for file in layers if file.role in OVERLAYS and file.target == first.target]
    for layer in layers.values():
        switch(layer, any(layer is layers[file] for file in (first, *overlays)))
        label_legend(layer)
    group.setItemVisibilityChecked(bool(targets))
    group.setExpanded(bool(targets))
    return layers


def run_layer(project: QgsProject, file: RunFile) -> QgsMapLayer:
    """The project's layer of this file. A new one is not yet in the tree."""
    if loaded := layers_of(project, [file.path]):
        return loaded[0]
    kind = QgsVectorLayer if file.role == "residuals" else QgsRasterLayer
    layer = kind(str(file.path), file.name, options=kind.LayerOptions(loadDefaultStyle=False))
    dress(layer)
    return project.addMapLayer(layer, addToLegend=False) or layer


def run_title(run: RunRecord) -> str:
    titles = [about["title"] for about in targets_of(run).values()]
    return tr("Soil map of {}").format(", ".join(titles)) if titles else tr("Open covariates")


def _is_group_of(group: QgsLayerTreeGroup, run: RunRecord) -> bool:
    """Processing adds a new layer beside the selected one, which may be in another run's group."""
    if not group.customProperty(RUN_GROUP):
        return False
    found = (run_of(node.layer()) for node in group.findLayers())
    return all(other.folder == run.folder for other, _ in filter(None, found))


def _group(project: QgsProject, run: RunRecord, layers: list[QgsMapLayer]) -> QgsLayerTreeGroup:
    root, title = project.layerTreeRoot(), run_title(run)
    parents = (node.parent() for node in map(node_of, layers) if node is not None)
    group = next((one for one in parents if _is_group_of(one, run)), None)
    if group is None:
        has_samples = any(isinstance(layer, QgsVectorLayer) for layer in layers)
        group = root.insertGroup(0 if has_samples else below_points(root, layers), "")
    if group.customProperty(RUN_GROUP) != title:
        group.setName(next(name for name in numbered(title) if root.findGroup(name) is None))
        group.setCustomProperty(RUN_GROUP, title)
    return group
