"""The guided dialog's inputs, as values of the mapping tools' parameters."""

from typing import Any

from qgis.core import Qgis, QgsApplication
from qgis.gui import QgsFileWidget
from qgis.PyQt.QtWidgets import (
    QCheckBox,
    QGridLayout,
    QGroupBox,
    QHBoxLayout,
    QTabWidget,
    QVBoxLayout,
    QWidget,
)

from ..algorithms.base.resources import tr
from ..core.options import listed
from .covariate_list import CovariateList
from .open_covariates import OpenCovariates
from .sample_pages import PointsPage, ProfilesPage
from .widgets import Note, button, layer_box, options_of, rows_of, set_layer


class Form(QWidget):
    def __init__(self) -> None:
        super().__init__()
        create = QgsApplication.processingRegistry().createAlgorithmById
        self.points = PointsPage(create("scorpan:mapsoil"))
        self.profiles = ProfilesPage(create("scorpan:mapprofiles"))
        self.download = OpenCovariates(create("scorpan:fetchcovariates"))
        self.sample_data = button(
            tr("Load Sample Data"),
            tr("155 soil samples and nine layers from the Meuse flood plain"),
        )
        self.open_run = button(
            tr("Open a Run…"), tr("Load an earlier run's layers, report and settings")
        )
        self.all_settings = button(
            tr("All Settings…"), tr("Carry on in the Toolbox's dialog, which has every setting")
        )
        head = QHBoxLayout()
        head.addWidget(Note(tr("Choose your samples, or try the sample data.")), 1)
        head.addWidget(self.sample_data)
        head.addWidget(self.open_run)
        head.addWidget(self.all_settings)

        layout = QGridLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addLayout(head, 0, 0, 1, 2)
        layout.addWidget(self._samples_box(), 1, 0)
        layout.addWidget(self._covariates_box(), 1, 1)
        layout.addWidget(self._map_box(), 2, 0, 1, 2)
        layout.setRowStretch(1, 1)
        layout.setColumnStretch(0, 1)
        layout.setColumnStretch(1, 1)
        self.pages.currentChanged.connect(self._follow_page)

    @property
    def page(self) -> PointsPage | ProfilesPage:
        return self.pages.currentWidget()

    def values(self) -> dict[str, Any]:
        """Layers go by their ids. OUTPUT is the folder in which each run gets its own."""
        mask = self.area.currentLayer()
        return {
            "TOOL": self.page.tool.name(),
            **self.points.values(),
            **self.profiles.values(),
            "COVARIATES": self.covariates.ticked(),
            "COVARIATES_BANDS": self.covariates.bands(),
            "SENSORS": self.covariates.sensors(),
            "CATEGORICAL": self.covariates.corrections(classes=True),
            "CONTINUOUS": self.covariates.corrections(classes=False),
            "RECIPE": self.recipe.currentIndex(),
            "MASK": None if mask is None else mask.id(),
            "EXPLAIN": self.explain.isChecked(),
            "OUTPUT": self.folder.filePath(),
        }

    def set_values(self, values: dict[str, Any]) -> None:
        values = self.values() | values
        for page in (self.points, self.profiles):
            page.set_values(values)
            if page.tool.name() == values["TOOL"]:
                self.pages.setCurrentWidget(page)
        self.covariates.kinds = {
            name: key == "CATEGORICAL"
            for key in ("CATEGORICAL", "CONTINUOUS")
            for name in listed(values[key])
        }
        self.list_layers()
        self.covariates.fill(values["COVARIATES"], values["COVARIATES_BANDS"] | values["SENSORS"])
        self.recipe.setCurrentIndex(values["RECIPE"])
        set_layer(self.area, values["MASK"])
        self.explain.setChecked(values["EXPLAIN"])
        self.folder.setFilePath(values["OUTPUT"])

    def download_values(self) -> dict[str, Any]:
        return self.download.values(self.page.points(), self.area.currentLayer())

    def lacks(self) -> str:
        """What keeps it from running."""
        is_unannounced = self.download.wanted.isChecked() and not self.download.is_announced
        unknown = tr("The download is not known yet; see under Get open covariates, or untick it.")
        return self.page.lacks() or unknown * is_unannounced

    def list_layers(self) -> None:
        profiles = self.profiles.horizons.currentLayer(), self.profiles.sites.currentLayer()
        self.covariates.follow([self.points.points()] if self.page is self.points else profiles)

    def _follow_page(self) -> None:
        self.explain.setEnabled(self.page is self.points)

    def _samples_box(self) -> QGroupBox:
        self.pages = QTabWidget(documentMode=True)
        self.pages.addTab(self.points, tr("Point samples"))
        self.pages.addTab(self.profiles, tr("Profiles with horizons"))
        box = QGroupBox(tr("1. What to map"))
        QVBoxLayout(box).addWidget(self.pages)
        for page in (self.points, self.profiles):
            page.layout().setContentsMargins(0, 8, 0, 0)
        return box

    def _covariates_box(self) -> QGroupBox:
        self.covariates, self.covariates_note = CovariateList(), Note(lines=2)
        self.tick_all, self.tick_none = button(tr("All")), button(tr("None"))
        self.tick_all.clicked.connect(
            lambda: self.covariates.fill(self.covariates.rasters(), self.covariates.sensors())
        )
        self.tick_none.clicked.connect(lambda: self.covariates.fill(()))
        foot = QHBoxLayout()
        foot.addWidget(self.covariates_note, 1)
        foot.addWidget(self.tick_all)
        foot.addWidget(self.tick_none)

        box = QGroupBox(tr("2. What to map it from"))
        layout = QVBoxLayout(box)
        layout.addWidget(self.covariates, 1)
        layout.addLayout(foot)
        layout.addWidget(self.download)
        self.download.wanted.toggled.connect(
            lambda wanted: layout.setStretchFactor(self.download, 2 * wanted)
        )
        return box

    def _map_box(self) -> QGroupBox:
        tool = self.points.tool
        self.recipe, self.forecast = options_of(tool.parameterDefinition("RECIPE")), Note()
        self.forecast.setWordWrap(False)
        shapes = Qgis.LayerFilter.PolygonLayer | Qgis.LayerFilter.RasterLayer
        self.area = layer_box(shapes, tr("All that the data cover"))
        self.explain = QCheckBox(checked=True)
        self.folder = QgsFileWidget()
        self.folder.setStorageMode(QgsFileWidget.StorageMode.GetDirectory)
        self.folder.lineEdit().setPlaceholderText(tr("Temporary: lost on exit"))
        recipe = QWidget()
        beside = QHBoxLayout(recipe)
        beside.setContentsMargins(0, 0, 0, 0)
        beside.addWidget(self.recipe)
        beside.addWidget(self.forecast, 1)

        box = QGroupBox(tr("3. How"))
        layout = QHBoxLayout(box)
        layout.addLayout(rows_of(tool, RECIPE=recipe, EXPLAIN=self.explain), 4)
        layout.addSpacing(18)
        layout.addLayout(rows_of(tool, MASK=self.area, OUTPUT=self.folder), 3)
        return box
