"""A page per target: title, map, legend, insets of the uncertainty, accuracy and credits."""

from collections.abc import Mapping
from typing import Any

from qgis.core import Qgis, QgsLayoutExporter, QgsMapLayer, QgsPrintLayout, QgsProject
from qgis.PyQt.QtCore import QRectF

from ....core.errors import ScorpanError
from ....core.runs import RunRecord
from ....core.staging import Staging
from ....core.text import with_unit
from ..bands import band_label, bands_of, depths_of, shown_band
from ..project import layers_of, numbered
from ..resources import tr
from ..runs import OVERLAYS, ROLES, credits_of, layer_files, run_title, show_run, targets_of
from .legend import add_legend
from .page import GREY, Page, view_of

# The long side, the short side, and how much larger than on A4 things are drawn.
PAPERS = {"a4": (297, 210, 1), "a3": (420, 297, 2**0.5), "letter": (279.4, 215.9, 1)}

_MARGIN, _GAP, _COLUMN, _STRIP = 12, 6, 58, 62
# The first of these that a target has are its insets.
_UNCERTAINTY = (("interval",), ("confidence",), ("lower", "upper"), ("sd",), ("probability",))


def make_layout(project: QgsProject, run: RunRecord, paper: str) -> QgsPrintLayout:
    """It draws the project's layers as they are styled now, and adds those that are missing."""
    files = layer_files(run)
    if not any(file.role == "prediction" for file in files):
        raise ScorpanError(f"'{run.folder}' holds no soil map; give the folder of a mapping run.")
    if not all(layers_of(project, [file.path]) for file in files):
        show_run(project, run)
    layout, manager = QgsPrintLayout(project), project.layoutManager()
    layout.setName(
        next(name for name in numbered(run_title(run)) if not manager.layoutByName(name))
    )
    for target, about in targets_of(run).items():
        own = (file for file in files if file.target == target)
        layers = {file.role: layers_of(project, [file.path])[0] for file in own}
        if "prediction" in layers:
            _add_page(layout, paper, about, layers, credits_of(run))
    manager.addLayout(layout)
    return layout


def export(layout: QgsPrintLayout, output: str) -> None:
    settings = QgsLayoutExporter.PdfExportSettings()
    settings.textRenderFormat = Qgis.TextRenderFormat.AlwaysText
    with Staging([output]) as staging:
        result = QgsLayoutExporter(layout).exportToPdf(str(staging[output]), settings)
        if result != QgsLayoutExporter.ExportResult.Success:
            raise ScorpanError(f"'{output}' could not be written; choose another file.")


def _add_page(
    layout: QgsPrintLayout,
    paper: str,
    about: Mapping[str, Any],
    layers: Mapping[str, QgsMapLayer],
    credits: list[str],
) -> None:
    prediction = layers["prediction"]
    view, band = view_of(prediction), _band(prediction)
    aspect = view[1].width() / view[1].height()
    long, short, zoom = PAPERS[paper]
    sides = (long, short) if aspect > 0.72 else (short, long)
    page = Page(layout, sides[0] / zoom, sides[1] / zoom, zoom)
    title = about["title"] + (f", {band_label(band['name'])}" if depths_of(band["name"]) else "")
    accuracy = about["accuracy"]
    accuracy = accuracy if isinstance(accuracy, str) else accuracy.get(band["name"], "")
    crs = prediction.crs()
    system = [tr("Coordinates: {}").format(crs.userFriendlyIdentifier())] if crs.isValid() else []
    body = _add_texts(page, title, accuracy, " · ".join([*system, *credits]))

    roles = next((roles for roles in _UNCERTAINTY if set(roles) <= set(layers)), ())
    frame, scale, key, insets = _divide(body, aspect, len(roles))
    shown = [(role, layers[role]) for role in (*OVERLAYS, "prediction") if role in layers]
    main = page.map("map", [layer for _, layer in shown], view, frame)
    page.coordinates(main, crs)
    page.scale_bar(main, scale.adjusted(12, 3, 0, 0))
    if crs.isValid():
        page.north_arrow(main, QRectF(scale.x(), scale.y(), 8, scale.height()))
    heading = with_unit(tr("Prediction"), band["unit"]) if depths_of(band["name"]) else ""
    legend, size = add_legend(page, heading or _heading("", band), main, shown[::-1], key)
    if size.width() > key.width() + 2 or size.height() > key.height() + 2:
        layout.removeLayoutItem(legend)
        page.label("legend's place", tr("Legend: see the next page."), key, page.text_format(8.5))
        overleaf = Page(layout, page.width, page.height, zoom)
        add_legend(overleaf, title, main, shown[::-1], _printable(overleaf))
    for role, box in zip(roles, insets, strict=True):
        _add_inset(page, role, layers[role], view, box)


def _printable(page: Page) -> QRectF:
    return QRectF(_MARGIN, _MARGIN, page.width - 2 * _MARGIN, page.height - 2 * _MARGIN)


def _add_texts(page: Page, title: str, accuracy: str, credits: str) -> QRectF:
    """The title goes above and the rest below. Returns the room between."""
    room = _printable(page)
    for points in (20, 16, 13):
        look = page.text_format(points, bold=True)
        text, height = page.paragraph(title, look, room.width())
        if "\n" not in text:
            break
    page.label("title", text, QRectF(room.x(), room.y(), room.width(), height), look)
    room.setTop(room.top() + height + 3)
    for name, words, look in (
        ("credits", credits, page.text_format(7, colour=GREY)),
        ("accuracy", accuracy, page.text_format(10)),
    ):
        text, height = page.paragraph(words, look, room.width())
        page.label(name, text, QRectF(room.x(), room.bottom() - height, room.width(), height), look)
        room.setBottom(room.bottom() - height - 2)
    return room


def _divide(
    body: QRectF, aspect: float, insets: int
) -> tuple[QRectF, QRectF, QRectF, list[QRectF]]:
    """Room for the map, its scale, its legend and the insets: beside it, or below a wide one."""
    frame = body.adjusted(4, 0, 0, -6)  # For the coordinates.
    if aspect > 2:
        frame.setBottom(frame.bottom() - _STRIP - 2)
        top, left = body.bottom() - _STRIP, frame.left() + 2 * _COLUMN
        width = (body.right() - left) / max(insets, 1)
        boxes = [QRectF(left + at * width, top + 16, width, _STRIP - 18) for at in range(insets)]
        boxes = [box.adjusted(_GAP, 0, 0, 0) for box in boxes]
        scale = QRectF(body.right() - _COLUMN, top, _COLUMN, 12)
        return frame, scale, QRectF(frame.left(), top, 2 * _COLUMN, _STRIP), boxes
    frame.setRight(frame.right() - _COLUMN - _GAP)
    left, height = body.right() - _COLUMN, min(_COLUMN / aspect * 0.6 + 14, 78 / max(insets, 1.3))
    top = frame.bottom() - insets * (height + 4)
    boxes = [QRectF(left, top + at * (height + 4) + 4, _COLUMN, height) for at in range(insets)]
    # Below an inset it would pass for the inset's scale.
    scale = QRectF(left, top - 12, _COLUMN, 12)
    return frame, scale, QRectF(left, frame.top(), _COLUMN, scale.top() - 4 - frame.top()), boxes


def _add_inset(page: Page, role: str, layer: QgsMapLayer, view: Any, box: QRectF) -> None:
    look = page.text_format(8.5, bold=True)
    text, height = page.paragraph(_heading(role, _band(layer)), look, box.width())
    page.label(f"{role} title", text, QRectF(box.x(), box.y(), box.width(), height), look)
    frame = box.adjusted(0, height + 1, -22, 0)
    inset = page.map(role, [layer], view, frame)
    key = QRectF(frame.right() + 2, frame.top(), 20, frame.height())
    add_legend(page, "", inset, [(role, layer)], key)


def _band(layer: QgsMapLayer) -> Mapping[str, str]:
    bands = bands_of(layer)
    return bands[max(shown_band(layer), 1) - 1] if bands else {"name": "prediction", "unit": ""}


def _heading(role: str, band: Mapping[str, str]) -> str:
    """As in "Prediction interval: width"; the legend's ends give the unit."""
    label = band_label(band["name"])
    if not role:
        return label
    return tr(ROLES[role]) if band["name"] == role else f"{tr(ROLES[role])}: {label}"
