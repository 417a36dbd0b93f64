"""Styles that a vector output declares, and gets when it is loaded.

They are no `.qml` files, since one of those would style every table of a user's GeoPackage.
"""

from dataclasses import dataclass
from fnmatch import fnmatchcase

from qgis.core import (
    Qgis,
    QgsCategorizedSymbolRenderer,
    QgsClassificationPrettyBreaks,
    QgsExpression,
    QgsFeatureRenderer,
    QgsFillSymbol,
    QgsGraduatedSymbolRenderer,
    QgsMarkerSymbol,
    QgsPalLayerSettings,
    QgsRendererCategory,
    QgsRendererRange,
    QgsRuleBasedRenderer,
    QgsSingleSymbolRenderer,
    QgsSymbol,
    QgsVectorLayer,
    QgsVectorLayerSimpleLabeling,
)

from ...core.palettes import class_colours, ramp_colours, ramp_for
from .resources import tr

_INK = "#222222"
# No ramp has it.
_RING = "#ff2db3"
_STEPS = 6


@dataclass(frozen=True, kw_only=True)
class Symbols:
    """Plain white symbols. `label` is the field to write beside them.

    Here and below, `*` in a field's name is a wildcard, and the first match counts.
    """

    label: str = ""

    def apply(self, layer: QgsVectorLayer) -> None:
        if not layer.isSpatial():
            return
        layer.setRenderer(self.renderer(layer) or QgsSingleSymbolRenderer(_symbol(layer)))
        if name := _field(layer, self.label):
            layer.setLabeling(_labelling(layer, name))
            layer.setLabelsEnabled(True)

    def renderer(self, layer: QgsVectorLayer) -> QgsFeatureRenderer | None:
        return None


@dataclass(frozen=True)
class ByValue(Symbols):
    """Round steps of a numeric field. `ramp` is a key of `RAMPS`, by default the field's own."""

    field: str
    ramp: str = ""

    def renderer(self, layer: QgsVectorLayer) -> QgsFeatureRenderer | None:
        if not (name := _field(layer, self.field)):
            return None
        ends = layer.minimumAndMaximumValue(layer.fields().indexOf(name))
        if not all(isinstance(end, int | float) for end in ends) or ends[0] >= ends[1]:
            return None
        steps = QgsClassificationPrettyBreaks().classes(*ends, _STEPS)
        bounds = [(step.lowerBound(), step.upperBound()) for step in steps]
        first, last = (sum(bounds[at]) / 2 for at in (0, -1))
        colours = ramp_colours(self.ramp or ramp_for(name), first, last, len(bounds))
        ranges = [
            QgsRendererRange(low, high, _symbol(layer, colour), f"{low:.4g} – {high:.4g}")
            for (low, high), colour in zip(bounds, colours, strict=True)
        ]
        return QgsGraduatedSymbolRenderer(name, ranges)


@dataclass(frozen=True)
class ByClass(Symbols):
    """A colour per value of a field. With a `ramp` the values are ordered, like ranked zones."""

    field: str
    ramp: str = ""

    def renderer(self, layer: QgsVectorLayer) -> QgsFeatureRenderer | None:
        if not (name := _field(layer, self.field)):
            return None
        found = layer.uniqueValues(layer.fields().indexOf(name))
        values = sorted(value for value in found if isinstance(value, str | int | float))
        count = len(values)
        colours = ramp_colours(self.ramp, -1, 1, count) if self.ramp else class_colours(count)
        categories = [
            QgsRendererCategory(value, _symbol(layer, colour), str(value))
            for value, colour in zip(values, colours, strict=False)
        ]
        return QgsCategorizedSymbolRenderer(name, categories)


class Suspects(Symbols):
    """Samples, with a ring round those whose `suspect` is 1."""

    def renderer(self, layer: QgsVectorLayer) -> QgsFeatureRenderer | None:
        if not (name := _field(layer, "suspect")):
            return None
        rule = QgsRuleBasedRenderer.Rule
        root = rule(None)
        root.appendChild(rule(_symbol(layer), label=tr("Sample")))
        if 1 in layer.uniqueValues(layer.fields().indexOf(name)):
            ring = {"color": "transparent", "outline_color": _RING}
            symbol = QgsMarkerSymbol.createSimple(ring | {"size": "3.6", "outline_width": "0.6"})
            condition = QgsExpression.createFieldEqualityExpression(name, 1)
            root.appendChild(rule(symbol, filterExp=condition, label=tr("Suspect value")))
        return QgsRuleBasedRenderer(root)


def _field(layer: QgsVectorLayer, pattern: str) -> str:
    return next((name for name in layer.fields().names() if fnmatchcase(name, pattern)), "")


def _symbol(layer: QgsVectorLayer, colour: str = "") -> QgsSymbol:
    if layer.geometryType() == Qgis.GeometryType.Point:
        look = {"color": colour or "#ffffff", "size": "2.4" if colour else "1.5"}
        return QgsMarkerSymbol.createSimple(look | {"outline_color": _INK})
    look = {"color": colour or "transparent", "outline_width": "0.3"}
    return QgsFillSymbol.createSimple(look | {"outline_color": _INK})


def _labelling(layer: QgsVectorLayer, field: str) -> QgsVectorLayerSimpleLabeling:
    settings = QgsPalLayerSettings()
    settings.fieldName = field
    if layer.geometryType() == Qgis.GeometryType.Point:
        settings.placement = Qgis.LabelPlacement.OrderedPositionsAroundPoint
        settings.offsetType = Qgis.LabelOffsetType.FromSymbolBounds
    text = settings.format()
    text.setSize(9)
    text.buffer().setEnabled(True)
    settings.setFormat(text)
    return QgsVectorLayerSimpleLabeling(settings)
