"""The guided dialog's two kinds of samples. Each page holds the inputs of one mapping tool."""

from typing import Any

from qgis.core import Qgis, QgsMapLayer, QgsProcessingAlgorithm, QgsProject
from qgis.gui import QgsCheckableComboBox, QgsFieldComboBox, QgsMapLayerComboBox
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QLineEdit, QVBoxLayout, QWidget

from ..algorithms.base.resources import tr
from .histogram import Histogram
from .widgets import Note, layer_box, options_of, rows_of, set_layer


def _id(box: QgsMapLayerComboBox) -> str | None:
    return None if (layer := box.currentLayer()) is None else layer.id()


def _field_box(layers: QgsMapLayerComboBox) -> QgsFieldComboBox:
    box = QgsFieldComboBox()
    box.setAllowEmptyFieldName(True)
    box.setLayer(layers.currentLayer())
    layers.layerChanged.connect(box.setLayer)
    return box


class PointsPage(QWidget):
    """`changed` is for what alters the samples or their values."""

    changed = pyqtSignal()

    def __init__(self, tool: QgsProcessingAlgorithm) -> None:
        super().__init__()
        self.tool = tool
        self.samples = layer_box(Qgis.LayerFilter.PointLayer)
        self.target = _field_box(self.samples)
        self.task = options_of(tool.parameterDefinition("TASK"))
        self.title, self.unit = QLineEdit(), QLineEdit()
        self.histogram, self.note = Histogram(), Note(lines=2)
        self.target.fieldChanged.connect(self._forget_last_target)
        for signal in (
            self.samples.layerChanged,
            self.target.fieldChanged,
            self.task.currentIndexChanged,
        ):
            signal.connect(self.changed)
        inputs = {"SAMPLES": self.samples, "TARGET": self.target, "TASK": self.task}
        layout = QVBoxLayout(self)
        layout.addLayout(rows_of(tool, **inputs, TITLE=self.title, UNIT=self.unit))
        layout.addWidget(self.histogram, 1)
        layout.addWidget(self.note)

    def points(self) -> QgsMapLayer | None:
        return self.samples.currentLayer()

    def name(self) -> str:
        """For the run's folder."""
        return self.target.currentField()

    def lacks(self) -> str:
        return "" if self.target.currentField() else tr("Choose the samples and the target.")

    def values(self) -> dict[str, Any]:
        return {
            "SAMPLES": _id(self.samples),
            "TARGET": self.target.currentField(),
            "TASK": self.task.currentIndex(),
            "TITLE": self.title.text(),
            "UNIT": self.unit.text(),
        }

    def set_values(self, values: dict[str, Any]) -> None:
        """They apply only if the project has their samples."""
        if (samples := QgsProject.instance().mapLayer(values["SAMPLES"] or "")) is not None:
            self.samples.setLayer(samples)
            self.target.setField(values["TARGET"])
            self.task.setCurrentIndex(values["TASK"])
            self.title.setText(values["TITLE"])
            self.unit.setText(values["UNIT"])

    def _forget_last_target(self, field: str) -> None:
        self.task.setCurrentIndex(0)
        self.title.clear()
        self.title.setPlaceholderText(field)
        self.unit.clear()


class ProfilesPage(QWidget):
    changed = pyqtSignal()

    def __init__(self, tool: QgsProcessingAlgorithm) -> None:
        super().__init__()
        self.tool = tool
        self.horizons = layer_box(Qgis.LayerFilter.VectorLayer)
        self.sites = layer_box(Qgis.LayerFilter.VectorLayer, tr("The horizons have coordinates"))
        self.keys = {
            name: _field_box(self.horizons)
            for name in ("PROFILE_FIELD", "TOP_FIELD", "BOTTOM_FIELD")
        }
        self.fields = QgsCheckableComboBox()
        self.units = QLineEdit(placeholderText="clay=%, soc=g/kg")
        self.depths = QLineEdit(tool.parameterDefinition("DEPTHS").defaultValue())
        self.horizons.layerChanged.connect(self._list_fields)
        for signal in (
            self.horizons.layerChanged,
            self.sites.layerChanged,
            self.fields.checkedItemsChanged,
            self.depths.textChanged,
        ):
            signal.connect(self.changed)
        self._list_fields()
        inputs = {"INPUT": self.horizons, "SITES": self.sites, **self.keys, "FIELDS": self.fields}
        layout = QVBoxLayout(self)
        layout.addLayout(rows_of(tool, **inputs, UNITS=self.units, DEPTHS=self.depths))
        layout.addStretch()

    def points(self) -> QgsMapLayer | None:
        layers = (self.sites.currentLayer(), self.horizons.currentLayer())
        return next((layer for layer in layers if layer is not None and layer.isSpatial()), None)

    def name(self) -> str:
        return "profiles"

    def lacks(self) -> str:
        values = self.values()
        if all(values[name] for name in ("PROFILE_FIELD", "TOP_FIELD", "FIELDS")):
            return ""
        return tr("Choose the horizons, their profile and depth fields, and a property.")

    def values(self) -> dict[str, Any]:
        return {
            "INPUT": _id(self.horizons),
            "SITES": _id(self.sites),
            **{name: box.currentField() for name, box in self.keys.items()},
            "FIELDS": self.fields.checkedItems(),
            "UNITS": self.units.text(),
            "DEPTHS": self.depths.text(),
        }

    def set_values(self, values: dict[str, Any]) -> None:
        if (horizons := QgsProject.instance().mapLayer(values["INPUT"] or "")) is not None:
            self.horizons.setLayer(horizons)
            set_layer(self.sites, values["SITES"])
            for name, box in self.keys.items():
                box.setField(values[name])
            self.fields.deselectAllOptions()
            self.fields.setCheckedItems(values["FIELDS"])
            self.units.setText(values["UNITS"])
            self.depths.setText(values["DEPTHS"])

    def _list_fields(self) -> None:
        self.fields.clear()
        if (layer := self.horizons.currentLayer()) is not None:
            self.fields.addItems(layer.fields().names())
