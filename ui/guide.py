"""The guided dialog. It fills in the `mapsoil` algorithm and shows what that would be given."""

import json
import re
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qgis.core import QgsProcessing, QgsProcessingContext, QgsProject, QgsSettings
from qgis.gui import QgsGui
from qgis.PyQt.QtCore import QTimer, QUrl, pyqtSlot
from qgis.PyQt.QtGui import QDesktopServices, QIcon
from qgis.PyQt.QtWidgets import QDialog, QDialogButtonBox, QVBoxLayout

from ..algorithms.base.parameter import Request
from ..algorithms.base.resources import icon_path, tr
from ..algorithms.mapsoil import MapSoil
from ..core.errors import ScorpanError
from ..core.feedback import Feedback
from . import sample_data
from .background import Lookup
from .form import Form
from .run_panel import RunPanel

if TYPE_CHECKING:
    from ..mapping.preview import CovariatePreview, TargetPreview

_SETTING = "scorpan/guide"


class Guide(QDialog):
    def __init__(self, iface: Any) -> None:
        super().__init__(iface.mainWindow())
        self._iface = iface
        self._algorithm = MapSoil().create()
        self._report = ""
        self.setObjectName("ScorpanGuide")
        self.setWindowTitle(self._algorithm.displayName())
        self.setWindowIcon(QIcon(icon_path("scorpan")))
        self.form = Form(self._algorithm)
        self.panel = RunPanel(tr("Make the Map"), self.form)
        self.report_button = self.panel.buttons.addButton(
            tr("Open the Report"), QDialogButtonBox.ButtonRole.HelpRole
        )
        self.report_button.setEnabled(False)
        self.report_button.setAutoDefault(False)
        layout = QVBoxLayout(self)
        layout.addWidget(self.form, 1)
        layout.addWidget(self.panel)
        self.resize(820, 620)
        QgsGui.enableAutoGeometryRestore(self)

        self._target_lookup, self._covariates_lookup = Lookup(self), Lookup(self)
        self._connect_previews()
        self.form.sample_data.clicked.connect(self._load_sample_data)
        self.report_button.clicked.connect(self._open_report)
        self.panel.run.clicked.connect(self._run)
        self.panel.buttons.rejected.connect(self.reject)
        self.panel.runner.succeeded.connect(self._show_result)
        self.form.set_values(json.loads(QgsSettings().value(_SETTING, "{}")))

    def stop(self) -> None:
        for part in (self._target_lookup, self._covariates_lookup, self.panel.runner):
            part.stop()

    def showEvent(self, event: Any) -> None:
        self._list_layers()
        self._preview_target()
        super().showEvent(event)

    def hideEvent(self, event: Any) -> None:
        self._remember()
        super().hideEvent(event)

    def _remember(self) -> None:
        QgsSettings().setValue(_SETTING, json.dumps(self.form.values()))

    def _connect_previews(self) -> None:
        form, project = self.form, QgsProject.instance()
        self._after(
            self._preview_target,
            form.target.fieldChanged,
            form.samples.layerChanged,
            form.task.currentIndexChanged,
        )
        self._after(self._preview_covariates, form.covariates.changed, form.samples.layerChanged)
        self._after(self._follow_project, project.layersAdded, project.layersRemoved)
        # An answer about the layers that were ticked before would land on the wrong rows.
        form.covariates.changed.connect(self._covariates_lookup.forget)
        self._target_lookup.answered.connect(self._show_target)
        self._target_lookup.refused.connect(form.target_note.warn)
        self._covariates_lookup.answered.connect(self._show_covariates)
        self._covariates_lookup.refused.connect(form.covariates_note.warn)

    def _after(self, slot: Callable[[], None], *signals: Any) -> None:
        """Call the slot once, when the signals have come to rest."""
        timer = _Pause(self, singleShot=True, interval=150, timeout=slot)
        for signal in signals:
            signal.connect(timer.restart)

    def _follow_project(self) -> None:
        if self.isVisible() and self.form.covariates.is_outdated():
            self._list_layers()

    def _list_layers(self) -> None:
        self.form.covariates.fill(self.form.covariates.ticked())

    def _load_sample_data(self) -> None:
        samples, covariates = sample_data.load_sample_data()
        chosen = {
            "SAMPLES": samples.id(),
            "TARGET": sample_data.TARGET,
            "TASK": 0,
            "UNIT": sample_data.UNIT,
            "COVARIATES": [layer.id() for layer in covariates],
            "MASK": None,
        }
        self.form.set_values(chosen)
        canvas = self._iface.mapCanvas()
        extent = canvas.mapSettings().layerExtentToOutputExtent(samples, samples.extent())
        canvas.setExtent(extent.scaled(1.15))
        canvas.refresh()

    def _preview(self, lookup: Lookup, name: str, *parameters: str) -> None:
        """Call the function `name` of `jobs/preview.py` with these of the form's values."""
        context = QgsProcessingContext()
        context.setProject(QgsProject.instance())
        values = {key: value for key, value in self.form.values().items() if key in parameters}
        request = Request(self._algorithm, values, context)
        try:
            inputs = self._algorithm.read_inputs(request)
        except ScorpanError as error:
            lookup.refused.emit(str(error))
            return
        arguments = {key: value for key, value in inputs.items() if key.upper() in parameters}

        def work(feedback: Feedback) -> Any:
            from ..mapping import preview

            request.make_copies(feedback)
            return getattr(preview, name)(**arguments, feedback=feedback)

        lookup.ask(work)

    def _preview_target(self) -> None:
        self._target_lookup.forget()
        self.form.histogram.display(None)
        if self.form.samples.currentLayer() is None:
            self.form.target_note.say(tr("Add a point layer with your samples to the project."))
        elif not self.form.target.currentField():
            self.form.target_note.say(tr("Choose the field to map."))
        else:
            self.form.target_note.say(tr("Reading…"))
            self._preview(self._target_lookup, "preview_target", "SAMPLES", "TARGET", "TASK")

    def _show_target(self, preview: "TargetPreview") -> None:
        self.form.histogram.display(preview)
        text = (
            tr("{known:,} of {rows:,} samples have one of {classes} classes.")
            if preview.labels
            else tr("{known:,} of {rows:,} samples have a value.")
        )
        self.form.target_note.say(
            text.format(known=sum(preview.counts), rows=preview.rows, classes=len(preview.labels))
        )

    def _preview_covariates(self) -> None:
        covariates, note = self.form.covariates, self.form.covariates_note
        if covariates.ticked():
            note.say(tr("Reading…"))
            self._preview(self._covariates_lookup, "preview_covariates", "COVARIATES", "SAMPLES")
        else:
            covariates.display([])
            has_layers = covariates.layers()
            note.say(
                tr("Tick the layers to use.") if has_layers else tr("Add rasters to the project.")
            )

    def _show_covariates(self, covariates: list["CovariatePreview"]) -> None:
        self.form.covariates.display(covariates)
        self.form.covariates_note.say(tr("Covariates: {}").format(len(covariates)))

    def _run(self) -> None:
        values = self.form.values()
        if not (values["SAMPLES"] and values["TARGET"] and values["COVARIATES"]):
            self.panel.message.warn(tr("Choose the samples, the target and at least one layer."))
            return
        self._remember()
        self.report_button.setEnabled(False)
        self.panel.start("mapsoil", values | {"OUTPUT": _new_folder(values)})

    def _show_result(self, results: dict[str, Any]) -> None:
        self.panel.message.say(results["SUMMARY"])
        self._report = results["REPORT"]
        self.report_button.setEnabled(True)
        self._open_report()

    def _open_report(self) -> None:
        QDesktopServices.openUrl(QUrl.fromLocalFile(self._report))


class _Pause(QTimer):
    @pyqtSlot()
    def restart(self) -> None:
        """Unlike `start`, it takes no signal's argument for the interval."""
        self.start()


def _new_folder(values: dict[str, Any]) -> str:
    """The folder is remembered, so a run must never replace an earlier one."""
    if not values["OUTPUT"]:
        return QgsProcessing.TEMPORARY_OUTPUT
    name = re.sub(r"\W+", "_", values["TARGET"])
    folders = (Path(values["OUTPUT"], f"{name}_{n}" if n > 1 else name) for n in count(1))
    return str(
        next(folder for folder in folders if not (folder.is_file() or any(folder.glob("*"))))
    )
