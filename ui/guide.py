"""The guided dialog. It fills in a mapping tool, runs it, and leads on from its result."""

import json
from pathlib import Path
from typing import Any

from qgis.core import QgsMapLayer, QgsProject, QgsSettings
from qgis.gui import QgsGui
from qgis.PyQt.QtCore import QUrl
from qgis.PyQt.QtGui import QDesktopServices, QIcon
from qgis.PyQt.QtWidgets import QDialog, QFileDialog, QVBoxLayout

from ..algorithms.base.manual import manual_url
from ..algorithms.base.project import ProjectWatch
from ..algorithms.base.resources import icon_path, tr
from ..algorithms.base.runs import show_run, targets_of
from ..core.errors import ScorpanError
from ..core.runs import RUN_FILE, RunRecord, read_run
from . import sample_data
from .form import Form
from .previews import Previews
from .result_buttons import ResultButtons
from .run_panel import RunPanel
from .run_settings import settings_of
from .steps import map_step, next_step
from .widgets import button, open_tool

_SETTING = "scorpan/guide"
# These are the user's habits. All else names layers, and is kept in the project.
_HABITS = ("RECIPE", "EXPLAIN", "OUTPUT")


class Guide(QDialog):
    def __init__(self, iface: Any) -> None:
        super().__init__(iface.mainWindow())
        self._iface, project = iface, QgsProject.instance()
        self.form = Form()
        self.panel = RunPanel(tr("Make the Map"), self.form)
        self.help = button(tr("Help"))
        self.panel.add_button(self.help)
        self.results = ResultButtons(self.panel)
        self._previews = Previews(self.form)
        self._blank = {key: one for key, one in self.form.values().items() if key not in _HABITS}
        self.setObjectName("ScorpanGuide")
        self.setWindowTitle(self.form.points.tool.displayName())
        self.setWindowIcon(QIcon(icon_path("scorpan")))
        layout = QVBoxLayout(self)
        layout.addWidget(self.form, 1)
        layout.addWidget(self.panel)
        self.resize(860, 640)
        QgsGui.enableAutoGeometryRestore(self)

        self.form.sample_data.clicked.connect(self._load_sample_data)
        self.form.open_run.clicked.connect(self.choose_run)
        self.form.all_settings.clicked.connect(self._open_in_toolbox)
        self.help.clicked.connect(
            lambda: QDesktopServices.openUrl(QUrl(manual_url("first-map.md")))
        )
        self.panel.run.clicked.connect(self._run)
        self.panel.buttons.rejected.connect(self.reject)
        self.panel.runner.succeeded.connect(self._finish_step)
        self.panel.runner.kept.connect(self._finish_step)
        self._previews.edited.connect(self.panel.drop_warning)
        project.cleared.connect(self._recall)
        iface.projectRead.connect(self._recall)
        self.form.set_values(json.loads(QgsSettings().value(_SETTING, "{}")))
        self._recall()

    def stop(self) -> None:
        self._previews.stop()
        self.panel.runner.stop()

    def showEvent(self, event: Any) -> None:
        super().showEvent(event)
        self._previews.refresh()

    def hideEvent(self, event: Any) -> None:
        self._remember()
        super().hideEvent(event)

    def choose_run(self) -> None:
        start = self.form.folder.filePath() or QgsProject.instance().homePath()
        if folder := QFileDialog.getExistingDirectory(self, tr("Open a Run's Folder"), start):
            self.open_run(folder)

    def open_run(self, folder: str) -> None:
        """Its layers, its report and its settings."""
        try:
            run = read_run(folder)
            layers = show_run(QgsProject.instance(), run)
            if layers and targets_of(run):
                self._zoom_to(list(layers.values())[-1])
                self._offer(run, *self._take_settings(run))
        except ScorpanError as error:
            self.panel.message.warn(str(error))

    def _take_settings(self, run: RunRecord) -> list[str]:
        """Returns what the user should know before running it again."""
        values, missing = settings_of(run, QgsProject.instance())
        usual = {"TOOL": run.tool, "RECIPE": 0, "EXPLAIN": True, "OUTPUT": str(run.folder.parent)}
        self.form.set_values(self._blank | usual | values)
        notes = [tr("Add these inputs again to rerun it: {}.").format(", ".join(missing))]
        hidden = [name for name in values if name not in self.form.values() and name != "THREADS"]
        text = tr("It also used {}; to keep them, choose Next > Run Again with All Settings.")
        return notes * bool(missing) + [text.format(", ".join(hidden))] * bool(hidden)

    def _remember(self) -> None:
        values, project = self.form.values(), QgsProject.instance()
        QgsSettings().setValue(_SETTING, json.dumps({key: values.pop(key) for key in _HABITS}))
        # Writing marks the project as changed, so not for a dialog that was only looked at.
        if not self.form.page.lacks():
            project.writeEntry("scorpan", "guide", json.dumps(values))

    def _recall(self) -> None:
        """Show the open project's state, and nothing of the last one's."""
        stored, _ = QgsProject.instance().readEntry("scorpan", "guide", "{}")
        self.form.set_values(self._blank | json.loads(stored))
        self.form.download.wanted.setChecked(False)
        self.results.offer(None)
        if not self.panel.runner.is_running:
            self.panel.message.say("")

    def _load_sample_data(self) -> None:
        samples, covariates = sample_data.load_sample_data()
        chosen = {"SAMPLES": samples.id(), "COVARIATES": [layer.id() for layer in covariates]}
        self.form.set_values(self._blank | sample_data.TARGET | chosen)
        self._zoom_to(samples)

    def _zoom_to(self, layer: QgsMapLayer) -> None:
        project, canvas = QgsProject.instance(), self._iface.mapCanvas()
        if not project.crs().isValid():
            project.setCrs(layer.crs())
        canvas.setExtent(
            canvas.mapSettings().layerExtentToOutputExtent(layer, layer.extent()).scaled(1.15)
        )
        canvas.refresh()

    def _open_in_toolbox(self) -> None:
        step = map_step(self.form)
        covariates = self.form.covariates
        if covariates.sensors() or covariates.bands() or self.form.download.wanted.isChecked():
            text = tr("The Toolbox takes whole rasters: no single bands, points or download.")
            self.panel.message.warn(text)
        open_tool(step.tool, step.values)

    def _run(self) -> None:
        if lack := self.form.lacks():
            self.panel.message.warn(lack)
        else:
            self._warnings: list[str] = []
            self._start_step()

    def _start_step(self) -> None:
        self.form.list_layers()
        self._remember()
        self.results.offer(None)
        self._step, self._watch = next_step(self.form), ProjectWatch(QgsProject.instance())
        self.panel.start(self._step.tool, self._step.values)

    def _finish_step(self, results: dict[str, Any]) -> None:
        output = results["OUTPUT"]
        if self._watch.is_closed:
            text = tr("The project was closed meanwhile. The results are in '{}'.")
            self.panel.message.say(text.format(output))
        elif self._step.then:
            self._warnings += self._step.then(results)
            self._start_step()
        elif Path(output, RUN_FILE).is_file():
            self._offer(read_run(output), *self._warnings)
            self.results.open_report()

    def _offer(self, run: RunRecord, *notes: str) -> None:
        self.results.offer(run)
        self.panel.message.say("\n".join([*notes, run.results.get("summary", "")]))
