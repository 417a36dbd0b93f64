"""The project's rasters to tick, each with how it is taken and how many samples it costs."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

from qgis.core import QgsProject, QgsRasterLayer
from qgis.PyQt.QtCore import QSignalBlocker, Qt, pyqtSignal
from qgis.PyQt.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem

from ..algorithms.base.origin import origin_of
from ..algorithms.base.resources import tr

if TYPE_CHECKING:
    from ..mapping.preview import CovariatePreview

NAME, CLASSES, LOST = range(3)
_KEY = Qt.ItemDataRole.UserRole


def _state(ticked: bool) -> Qt.CheckState:
    return Qt.CheckState.Checked if ticked else Qt.CheckState.Unchecked


def _candidates() -> list[QgsRasterLayer]:
    """Not base maps, and not maps made by a model, which would leak the target into the next."""
    return [
        layer
        for node in QgsProject.instance().layerTreeRoot().findLayers()
        if isinstance(layer := node.layer(), QgsRasterLayer)
        and layer.isValid()
        and layer.width()
        and not origin_of(layer)
    ]


class CovariateList(QTreeWidget):
    """`kinds` holds the user's corrections: whether the covariate of that name is classes."""

    changed = pyqtSignal()

    def __init__(self) -> None:
        super().__init__()
        self.kinds: dict[str, bool] = {}
        self._layer_of: dict[str, str] = {}
        self.setHeaderLabels([tr("Layer"), tr("Classes"), tr("Samples lost")])
        self.headerItem().setToolTip(CLASSES, tr("Ticked: class codes. Click to correct it."))
        self.headerItem().setToolTip(LOST, tr("Samples at which the covariate has no value."))
        self.setRootIsDecorated(False)
        self.setAlternatingRowColors(True)
        self.header().setStretchLastSection(False)
        self.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.header().setSectionResizeMode(NAME, QHeaderView.ResizeMode.Stretch)
        self.itemChanged.connect(self._edited)

    def rows(self) -> list[QTreeWidgetItem]:
        return [self.topLevelItem(at) for at in range(self.topLevelItemCount())]

    def layers(self) -> list[str]:
        return [row.data(NAME, _KEY) for row in self.rows()]

    def ticked(self) -> list[str]:
        """Layer ids."""
        return [row.data(NAME, _KEY) for row in self._ticked_rows()]

    def fill(self, ticked: Collection[str]) -> None:
        """List the project's layers anew, with those of these ids ticked."""
        self.clear()
        for layer in {layer.id(): layer for layer in _candidates()}.values():
            row = QTreeWidgetItem([layer.name()])
            row.setData(NAME, _KEY, layer.id())
            row.setCheckState(NAME, _state(layer.id() in ticked))
            self.addTopLevelItem(row)
        self.changed.emit()

    def is_outdated(self) -> bool:
        return {layer.id() for layer in _candidates()} != set(self.layers())

    def corrections(self, classes: bool) -> str:
        """CATEGORICAL or CONTINUOUS, without the names that belong to unticked layers."""
        ticked = self.ticked()
        gone = {name for name, layer in self._layer_of.items() if layer not in ticked}
        return ",".join(
            name for name, kind in self.kinds.items() if kind is classes and name not in gone
        )

    def display(self, covariates: Sequence["CovariatePreview"]) -> None:
        """`covariates` are those of the ticked layers."""
        with QSignalBlocker(self):
            for row in self.rows():
                _reset(row)
            for place, row in enumerate(self._ticked_rows()):
                own = [covariate for covariate in covariates if place in covariate.layers]
                if not own:
                    row.setText(LOST, tr("constant, not used"))
                for covariate in own:
                    self._layer_of[covariate.name] = row.data(NAME, _KEY)
                    self._describe(row if len(own) == 1 else QTreeWidgetItem(row), covariate)
        self.kinds = {name: kind for name, kind in self.kinds.items() if name in self._layer_of}
        self.expandAll()

    def _describe(self, row: QTreeWidgetItem, covariate: "CovariatePreview") -> None:
        if row.parent():
            row.setText(NAME, covariate.name)
        row.setData(CLASSES, _KEY, covariate.name)
        row.setCheckState(CLASSES, _state(self.kinds.get(covariate.name, covariate.categorical)))
        row.setText(LOST, "" if covariate.lost is None else f"{covariate.lost:,}")
        row.setTextAlignment(LOST, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)

    def _ticked_rows(self) -> list[QTreeWidgetItem]:
        return [row for row in self.rows() if row.checkState(NAME) == Qt.CheckState.Checked]

    def _edited(self, row: Any, column: int) -> None:
        if column == CLASSES:
            self.kinds[row.data(CLASSES, _KEY)] = row.checkState(CLASSES) == Qt.CheckState.Checked
        else:
            self.changed.emit()


def _reset(row: QTreeWidgetItem) -> None:
    row.takeChildren()
    row.setText(LOST, "")
    for role in (_KEY, Qt.ItemDataRole.CheckStateRole):
        row.setData(CLASSES, role, None)
