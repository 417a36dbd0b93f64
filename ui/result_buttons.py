"""What to do next with a finished run."""

from typing import Any

from qgis.core import QgsProject
from qgis.PyQt.QtCore import QLocale, QObject, QUrl
from qgis.PyQt.QtGui import QDesktopServices
from qgis.PyQt.QtWidgets import QFileDialog, QMenu

from ..algorithms.base.resources import tr
from ..algorithms.base.runs import layer_files, run_layer, show_run, targets_of
from ..core.errors import ScorpanError
from ..core.runs import RunRecord
from .background import AlgorithmRunner
from .run_panel import RunPanel
from .run_settings import settings_of
from .widgets import button, open_tool


class ResultButtons(QObject):
    def __init__(self, panel: RunPanel) -> None:
        super().__init__(panel)
        self._panel, self._printer = panel, AlgorithmRunner(self)
        self._printer.succeeded.connect(self._show_print)
        self._printer.failed.connect(panel.message.warn)
        self.report = button(tr("Report"), tr("Open the report in your browser"))
        self.print = button(tr("Print…"), tr("Make a print layout, and save it as a PDF"))
        self.next = button(tr("Next"))
        self.report.clicked.connect(self.open_report)
        self.print.clicked.connect(self._print)
        menu = QMenu(self.next)
        menu.addAction(tr("Management Zones…"), self._delineate)
        self._of_model = [
            menu.addAction(tr("Means and Totals per Zone…"), lambda: self._apply("summarizezones")),
            menu.addAction(tr("Predict Elsewhere…"), lambda: self._apply("predict")),
            menu.addAction(tr("Explain in Detail…"), lambda: self._apply("explain")),
        ]
        menu.addSeparator()
        menu.addAction(tr("Run Again with All Settings…"), self._run_again)
        menu.addAction(tr("Open the Folder"), lambda: _open(self.run.folder))
        self.next.setMenu(menu)
        for one in (self.report, self.print, self.next):
            panel.add_button(one)
        self.offer(None)

    def offer(self, run: Any) -> None:
        """`run` is a `RunRecord`, or `None` to switch the buttons off."""
        self.run: RunRecord = run
        for one in (self.report, self.print, self.next):
            one.setEnabled(run is not None)
        targets = targets_of(run).values() if run else ()
        for action in self._of_model:
            action.setEnabled(any("model" in about["files"] for about in targets))

    def open_report(self) -> None:
        _open(self.run.folder / "report.html")

    def _print(self) -> None:
        suggested, kinds = str(self.run.folder / "map.pdf"), tr("PDF files (*.pdf)")
        path, _ = QFileDialog.getSaveFileName(self._panel, tr("Print the Map"), suggested, kinds)
        if not path:
            return
        path += "" if path.lower().endswith(".pdf") else ".pdf"
        is_letter = QLocale().measurementSystem() == QLocale.MeasurementSystem.ImperialUSSystem
        self._printer.start(
            "printmap", {"RUN": str(self.run.folder), "PAGE": 2 if is_letter else 0, "OUTPUT": path}
        )

    def _show_print(self, results: dict[str, Any]) -> None:
        text = tr("Saved as '{}'. To edit it, open its layout under Project > Layouts.")
        self._panel.message.say(text.format(results["OUTPUT"]))
        _open(results["OUTPUT"])

    def _maps(self) -> list[str]:
        """The ids of the run's predictions."""
        project = QgsProject.instance()
        files = [file for file in layer_files(self.run) if file.role == "prediction"]
        layers = [run_layer(project, file) for file in files]
        if any(project.layerTreeRoot().findLayer(layer) is None for layer in layers):
            show_run(project, self.run)
        return [layer.id() for layer in layers]

    def _delineate(self) -> None:
        open_tool("managementzones", {"MAPS": self._maps()})

    def _apply(self, tool: str) -> None:
        open_tool(tool, {"MAP": next(iter(self._maps()), None)})

    def _run_again(self) -> None:
        try:
            open_tool(self.run.tool, settings_of(self.run, QgsProject.instance()).values)
        except ScorpanError as error:
            self._panel.message.warn(str(error))


def _open(path: Any) -> None:
    QDesktopServices.openUrl(QUrl.fromLocalFile(str(path)))
