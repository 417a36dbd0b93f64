"""Legends without layers' and bands' technical names."""

from collections.abc import Sequence

from qgis.core import (
    QgsLayerTreeLayer,
    QgsLayoutItemLegend,
    QgsLayoutItemMap,
    QgsLegendRenderer,
    QgsLegendStyle,
    QgsMapLayer,
    QgsMapLayerLegendUtils,
    QgsRasterLayer,
)
from qgis.PyQt.QtCore import QRectF, QSizeF

from ..resources import tr
from .page import Page

_MOST_COLUMNS = 12


def add_legend(
    page: Page,
    title: str,
    item: QgsLayoutItemMap,
    layers: Sequence[tuple[str, QgsMapLayer]],
    box: QRectF,
) -> tuple[QgsLayoutItemLegend, QSizeF]:
    """A legend of (role, layer) in as few columns as suit the box, and the size that it needs."""
    for points, columns in [(8.5, 1), *((7, count) for count in range(1, _MOST_COLUMNS + 1))]:
        legend = _legend(page, title, layers, box, points, columns)
        size = QgsLegendRenderer(legend.model(), legend.legendSettings()).minimumSize() / page.zoom
        if size.height() <= box.height():
            break
    legend.setLinkedMap(item)
    return page.add(legend, "legend", QRectF(box.topLeft(), size)), size


def _legend(
    page: Page,
    title: str,
    layers: Sequence[tuple[str, QgsMapLayer]],
    box: QRectF,
    points: float,
    columns: int,
) -> QgsLayoutItemLegend:
    legend, parts = QgsLayoutItemLegend(page.layout), QgsLegendStyle.Style
    heading, text = page.text_format(points + 0.5, bold=True), page.text_format(points)
    legend.setAutoUpdateModel(False)
    legend.setTitle("\n".join(page.lines(title, heading, box.width() - 2)))
    legend.rstyle(parts.Title).setTextFormat(heading)
    legend.rstyle(parts.Title).setMargin(QgsLegendStyle.Side.Bottom, 0.5 * page.zoom)
    legend.rstyle(parts.SymbolLabel).setTextFormat(text)
    legend.setStyleMargin(parts.Symbol, QgsLegendStyle.Side.Top, points / 7 * page.zoom)
    legend.setStyleMargin(parts.Hidden, QgsLegendStyle.Side.Top, 2 * page.zoom)
    legend.setSymbolWidth(5.5 * page.zoom)
    legend.setSymbolHeight(0.42 * points * page.zoom)
    legend.setBoxSpace(0)
    legend.setBackgroundEnabled(False)
    legend.setColumnCount(columns)
    legend.setSplitLayer(True)
    model, width = legend.model(), max(box.width() / columns - 10, 22)
    model.rootGroup().removeAllChildren()
    for role, layer in layers:
        node = model.rootGroup().addLayer(layer)
        QgsLegendRenderer.setNodeLegendStyle(node, parts.Hidden)
        labels = [one.data(0) or "" for one in model.layerOriginalLegendNodes(node)]
        if isinstance(layer, QgsRasterLayer):
            _tidy_raster(page, node, role, labels, min(38, box.height() - 22))
        for at, label in enumerate(labels):
            wrapped = "\n".join(page.lines(label, text, width))
            QgsMapLayerLegendUtils.setLegendNodeUserLabel(node, at, wrapped)
        model.refreshLayerLegend(node)
    return legend


def _tidy_raster(
    page: Page, node: QgsLayerTreeLayer, role: str, labels: list[str], ramp_height: float
) -> None:
    """The first entry names the band. Of the veil's two classes, only the first can be seen."""
    entries = list(range(1, len(labels)))
    kind = node.layer().renderer().type()
    if role == "applicability" and kind == "paletted":
        entries, labels[1] = [1], tr("Unlike the samples: the accuracy does not hold")
    elif kind == "singlebandpseudocolor" and len(entries) == 1:
        size = QSizeF(5.5, max(ramp_height, 14)) * page.zoom
        QgsMapLayerLegendUtils.setLegendNodeSymbolSize(node, 1, size)
    QgsMapLayerLegendUtils.setLegendNodeOrder(node, entries)
