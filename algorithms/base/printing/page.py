"""One page of a layout, and the items that go on it. Lengths are millimetres on A4."""

import base64
import math
from collections.abc import Sequence
from typing import Any

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsLayout,
    QgsLayoutItemLabel,
    QgsLayoutItemMap,
    QgsLayoutItemMapGrid,
    QgsLayoutItemPage,
    QgsLayoutItemPicture,
    QgsLayoutItemScaleBar,
    QgsLayoutMeasurement,
    QgsLayoutPoint,
    QgsLayoutSize,
    QgsLayoutUtils,
    QgsMapLayer,
    QgsRectangle,
    QgsTextFormat,
    QgsTextRenderer,
)
from qgis.PyQt.QtCore import QRectF, Qt
from qgis.PyQt.QtGui import QColor

from ..resources import RESOURCES

INK, GREY = "#222222", "#666666"


class Page:
    """`zoom` enlarges everything, for a larger paper."""

    def __init__(self, layout: QgsLayout, width: float, height: float, zoom: float) -> None:
        self.layout, self.width, self.height, self.zoom = layout, width, height, zoom
        self._number = layout.pageCollection().pageCount()
        page = QgsLayoutItemPage(layout)
        page.setPageSize(QgsLayoutSize(width * zoom, height * zoom))
        layout.pageCollection().addPage(page)

    def add(self, item: Any, name: str, box: QRectF) -> Any:
        item.setId(name)
        self.layout.addLayoutItem(item)
        self.move(item, box)
        return item

    def move(self, item: Any, box: QRectF) -> None:
        x, y, width, height = (length * self.zoom for length in box.getRect())
        item.attemptResize(QgsLayoutSize(width, height))
        item.attemptMove(QgsLayoutPoint(x, y), page=self._number)

    def text_format(self, points: float, bold: bool = False, colour: str = INK) -> QgsTextFormat:
        text = QgsTextFormat()
        text.setSize(points * self.zoom)
        text.setForcedBold(bold)
        text.setColor(QColor(colour))
        return text

    def label(self, name: str, text: str, box: QRectF, look: QgsTextFormat) -> QgsLayoutItemLabel:
        label = QgsLayoutItemLabel(self.layout)
        # A label would evaluate [% … %] in a user's text.
        label.setText(text.replace("[%", "[% '[' %]%"))
        label.setTextFormat(look)
        label.setMargin(0)
        label.setHAlign(Qt.AlignmentFlag.AlignLeft)
        return self.add(label, name, box)

    def lines(self, text: str, look: QgsTextFormat, width: float) -> list[str]:
        """The text broken to that width, also in scripts that have no spaces."""
        context = QgsLayoutUtils.createRenderContextForLayout(self.layout, None)
        most = width * self.zoom * context.scaleFactor()

        lines = []
        rest = " ".join(text.split())
        while rest:
            end = len(rest)
            while (
                end > 1 and (wide := QgsTextRenderer.textWidth(context, look, [rest[:end]])) > most
            ):
                end = max(1, min(end - 1, int(end * most / wide) + 1))
            if end < len(rest) and (space := rest.rfind(" ", end // 2, end + 1)) > 0:
                end = space
            lines.append(rest[:end])
            rest = rest[end:].lstrip()
        return lines

    def paragraph(self, text: str, look: QgsTextFormat, width: float) -> tuple[str, float]:
        """The wrapped text and its height."""
        # With room to spare: a label breaks again any line that it measures as too long.
        lines = self.lines(text, look, 0.95 * width)
        return "\n".join(lines), len(lines) * look.size() / self.zoom * 0.5

    def map(
        self,
        name: str,
        layers: Sequence[QgsMapLayer],
        view: tuple[QgsCoordinateReferenceSystem, QgsRectangle],
        box: QRectF,
    ) -> QgsLayoutItemMap:
        item = self.add(QgsLayoutItemMap(self.layout), name, box)
        item.setCrs(view[0])
        item.setLayers(layers)
        item.setKeepLayerSet(True)
        item.zoomToExtent(view[1].scaled(1.05))
        item.setFrameEnabled(True)
        item.setFrameStrokeColor(QColor(GREY))
        item.setFrameStrokeWidth(QgsLayoutMeasurement(0.2 * self.zoom))
        return item

    def coordinates(self, item: QgsLayoutItemMap, crs: QgsCoordinateReferenceSystem) -> None:
        """Ticks on the frame, in `crs`, with their numbers at the left and below."""
        kind, grid = QgsLayoutItemMapGrid, item.grid()
        transform = QgsCoordinateTransform(item.crs(), crs, self.layout.project())
        transform.setBallparkTransformsAreAppropriate(True)
        extent = transform.transformBoundingBox(item.extent())
        per_millimetre = extent.height() / item.rect().height() * self.zoom
        step, decimals = _round_step(32 * per_millimetre)
        grid.setEnabled(True)
        grid.setCrs(crs)
        grid.setStyle(kind.GridStyle.FrameAnnotationsOnly)
        grid.setIntervalX(step)
        grid.setIntervalY(step)
        grid.setFrameStyle(kind.FrameStyle.InteriorTicks)
        grid.setFrameWidth(1.5 * self.zoom)
        grid.setFramePenSize(0.2 * self.zoom)
        grid.setAnnotationEnabled(True)
        grid.setAnnotationPrecision(decimals)
        grid.setAnnotationTextFormat(self.text_format(7, colour=GREY))
        if crs.isGeographic():
            grid.setAnnotationFormat(kind.AnnotationFormat.DecimalWithSuffix)
        sides, show = kind.BorderSide, kind.DisplayMode
        grid.setAnnotationDirection(kind.AnnotationDirection.Vertical, sides.Left)
        grid.setAnnotationDisplay(show.LatitudeOnly, sides.Left)
        grid.setAnnotationDisplay(show.LongitudeOnly, sides.Bottom)
        grid.setAnnotationDisplay(show.HideAll, sides.Top)
        grid.setAnnotationDisplay(show.HideAll, sides.Right)
        item.updateBoundingRect()

    def scale_bar(self, item: QgsLayoutItemMap, box: QRectF) -> None:
        bar = self.add(QgsLayoutItemScaleBar(self.layout), "scale bar", box)
        bar.setLinkedMap(item)
        # Scorpan takes coordinates without a CRS for metres.
        crs, units = item.crs(), Qgis.DistanceUnit
        bar.setUnits(units.Meters if crs.isValid() else units.Unknown)
        metres_across = item.extent().width()
        if crs.isValid():
            metres_across = item.scale() * item.rect().width() / 1000
        # Steps are at most 2.5 times the length asked for, and the last number needs room.
        step, _ = _round_step(metres_across / item.rect().width() * self.zoom * box.width() / 6.5)
        bar.setUnitsPerSegment(step)
        bar.setMapUnitsPerScaleBarUnit(1000 if step >= 1000 else 1)
        bar.setUnitLabel("km" if step >= 1000 else "m")
        bar.setNumberOfSegmentsLeft(0)
        bar.setNumberOfSegments(2)
        bar.setTextFormat(self.text_format(8))
        bar.setHeight(1.6 * self.zoom)
        bar.setLabelBarSpace(1.2 * self.zoom)
        bar.setBoxContentSpace(0)
        self.move(bar, box)  # It had grown to suit its first font.
        bar.resizeToMinimumWidth()

    def north_arrow(self, item: QgsLayoutItemMap, box: QRectF) -> None:
        arrow = self.add(QgsLayoutItemPicture(self.layout), "north arrow", box)
        # Embedded, so that the layout opens on a machine without the plugin.
        picture = base64.b64encode((RESOURCES / "icons" / "north.svg").read_bytes()).decode()
        arrow.setPicturePath(f"base64:{picture}", QgsLayoutItemPicture.Format.FormatSVG)
        arrow.setLinkedMap(item)
        arrow.setNorthMode(QgsLayoutItemPicture.NorthMode.TrueNorth)


def view_of(layer: QgsMapLayer) -> tuple[QgsCoordinateReferenceSystem, QgsRectangle]:
    """The CRS and extent in which to draw it. Degrees would distort, and have no one scale."""
    crs, extent = layer.crs(), layer.extent()
    if not crs.isGeographic():
        return crs, extent
    centre = extent.center()
    local = QgsCoordinateReferenceSystem.fromProj(
        f"+proj=laea +lat_0={centre.y():.4f} +lon_0={centre.x():.4f} +datum=WGS84"
    )
    transform = QgsCoordinateTransform(crs, local, layer.transformContext())
    return local, transform.transformBoundingBox(extent)


def _round_step(least: float) -> tuple[float, int]:
    """The next of 1, 2, 5, 10, … and the decimals that it needs."""
    power = math.floor(math.log10(least))
    step = next(step * 10.0**power for step in (1, 2, 5, 10) if step * 10.0**power >= least)
    return step, max(0, -math.floor(math.log10(step) + 1e-9))
