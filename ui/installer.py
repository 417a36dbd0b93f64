"""The dialog that asks before libraries are installed, and shows how it goes."""

from collections.abc import Sequence
from typing import Any

from qgis.core import QgsApplication
from qgis.PyQt.QtWidgets import QDialog, QPlainTextEdit, QVBoxLayout, QWidget

from ..algorithms.base.resources import libraries, tr
from ..dependencies.requirements import megabytes, with_companions
from .run_panel import RunPanel
from .widgets import Note


class Installer(QDialog):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle(tr("Install Scorpan's Libraries"))
        self.text = Note(lines=8)
        self.log = QPlainTextEdit(readOnly=True, placeholderText=tr("The log appears here."))
        self.panel = RunPanel(tr("Install"), self.text)
        layout = QVBoxLayout(self)
        for widget in (self.text, self.log, self.panel):
            layout.addWidget(widget, widget is self.log)
        self.resize(620, 440)

        self.panel.run.clicked.connect(self._start)
        self.panel.buttons.rejected.connect(self.reject)
        self.panel.runner.said.connect(self.log.appendPlainText)
        self.panel.runner.succeeded.connect(self._finish)
        self.offer()

    def offer(self, asked: Sequence[str] = ()) -> None:
        """What the first map needs and what a tool has `asked` for; or else all that is left."""
        if self.panel.runner.is_running:
            return
        missing = libraries().missing()
        self.is_first = bool(libraries().missing(first_map=True))
        self._names = [name for name in missing if name in with_companions(asked)] or missing
        text = tr(
            "About {size} MB of Python libraries will be installed in your QGIS profile: "
            "{names}.\n\n"
            "They are downloaded from the Python Package Index. Nothing that QGIS ships is "
            "changed. A tool that needs further libraries will ask for them. To remove them all, "
            "delete this folder:\n{folder}"
        )
        size, names = megabytes(self._names), ", ".join(self._names)
        self.text.say(text.format(size=size, names=names, folder=libraries().root))

    def stop(self) -> None:
        self.panel.runner.stop()

    def _start(self) -> None:
        self.panel.start("installlibraries", {"LIBRARIES": ",".join(self._names)})

    def _finish(self, _: Any) -> None:
        QgsApplication.processingRegistry().providerById("scorpan").refreshAlgorithms()
        self.accept()
