"""Results as styled layers in the project."""

from collections.abc import Iterable, Sequence
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from qgis.core import (
    QgsMapLayer,
    QgsProcessingContext,
    QgsProcessingLayerPostProcessorInterface,
    QgsProcessingUtils,
)
from qgis.PyQt import sip

from .origin import Origin
from .symbols import Symbols


class _Styler(QgsProcessingLayerPostProcessorInterface):
    """Processing loads a result without the style that lies beside it."""

    def __init__(self, style: Path | Symbols, origin: Origin | None, shown: bool) -> None:
        super().__init__()
        self._style = style
        self._origin = origin
        self._shown = shown

    def postProcessLayer(self, layer: QgsMapLayer, context: Any, feedback: Any) -> None:
        if isinstance(self._style, Symbols):
            self._style.apply(layer)
        else:
            layer.loadNamedStyle(str(self._style))
        layer.triggerRepaint()
        if self._origin:
            self._origin.attach(layer)
        project = layer.project()
        if not self._shown and project and (node := project.layerTreeRoot().findLayer(layer)):
            node.setItemVisibilityChecked(False)
            node.setExpanded(False)


# QGIS crashes on a post-processor that is shared, or that Python has collected.
_stylers: list[_Styler] = []


def style_on_loading(
    context: QgsProcessingContext,
    path: str,
    origin: Origin | None,
    shown: bool = True,
    symbols: Symbols | None = None,
) -> None:
    """Call it in the main thread."""
    styler = _Styler(symbols or Path(path).with_suffix(".qml"), origin, shown)
    for layer in _layers_of(context, path):
        # It would go on showing the file that has just been replaced.
        layer.setDataSource(layer.source(), layer.name(), layer.providerType())
        styler.postProcessLayer(layer, context, None)
    if context.willLoadLayerOnCompletion(path):
        _stylers[:] = [styler, *(other for other in _stylers if not sip.isdeleted(other))]
        context.layerToLoadOnCompletionDetails(path).setPostProcessor(styler)


def _layers_of(context: QgsProcessingContext, path: str | Path) -> list[QgsMapLayer]:
    layers = context.project().mapLayers().values() if context.project() else ()
    return [layer for layer in layers if Path(layer.source()) == Path(path).absolute()]


def skip_loading(context: QgsProcessingContext, paths: Iterable[str]) -> None:
    """For outputs that were asked for, but do not apply and were not written."""
    if unwritten := {path for path in paths if context.willLoadLayerOnCompletion(path)}:
        loading = context.layersToLoadOnCompletion()
        context.setLayersToLoadOnCompletion(
            {path: details for path, details in loading.items() if path not in unwritten}
        )


class GroupMember(NamedTuple):
    name: str
    path: Path
    origin: Origin | None
    shown: bool


def load_group(context: QgsProcessingContext, title: str, members: Sequence[GroupMember]) -> None:
    """A group of these rasters, the first on top. It is new unless they replace its files."""
    if (project := context.project()) is None:
        return
    titles = (f"{title} ({number})" if number > 1 else title for number in count(1))
    is_rerun = any(_layers_of(context, member.path) for member in members)
    group = next(one for one in titles if is_rerun or not project.layerTreeRoot().findGroup(one))
    for place, member in enumerate(members):
        details = QgsProcessingContext.LayerDetails(
            member.name, project, "", QgsProcessingUtils.LayerHint.Raster
        )
        details.forceName = True
        details.groupName = group
        details.layerSortKey = len(members) - place
        context.addLayerToLoadOnCompletion(str(member.path), details)
        style_on_loading(context, str(member.path), member.origin, member.shown)
