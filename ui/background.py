"""Work outside the main thread, with its result brought back into it."""

import os
import traceback
from collections.abc import Callable
from typing import Any

from qgis.core import (
    Qgis,
    QgsApplication,
    QgsMessageLog,
    QgsProcessingAlgRunnerTask,
    QgsProcessingFeedback,
    QgsTask,
)
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QObject, pyqtSignal

from ..algorithms.base.resources import libraries, tr
from ..algorithms.base.threads import in_python_thread
from ..core.errors import Cancelled, ScorpanError
from ..core.feedback import Feedback
from ..core.runs import RUN_FILE


def _end(task: QgsTask) -> None:
    if not sip.isdeleted(task):
        task.cancel()
        task.waitForFinished()


class _Task(QgsTask):
    def __init__(self, work: Callable[[Feedback], Any]) -> None:
        flags = QgsTask.Flag
        super().__init__("Scorpan", flags.CanCancel | flags.CancelWithoutPrompt | flags.Hidden)
        self._work = work
        self.wanted = True
        self.result: Any = None
        self.error = ""

    def run(self) -> bool:
        try:
            in_python_thread(libraries().load)
            feedback = Feedback(is_cancelled=self.isCanceled).quiet()
            self.result = in_python_thread(lambda: self._work(feedback))
        except (ScorpanError, Cancelled) as error:
            self.error = str(error)
        except Exception as error:  # It would otherwise end QGIS.
            QgsMessageLog.logMessage(traceback.format_exc(), "Scorpan", Qgis.MessageLevel.Critical)
            self.error = tr("Unexpected error: {}").format(error)
        return True


class Lookup(QObject):
    """Answers a question in the background. A newer question cancels the one before."""

    answered = pyqtSignal(object)
    refused = pyqtSignal(str)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        # Kept here, since QGIS would lose a task's Python half if nothing referred to it.
        self._tasks: list[_Task] = []

    def ask(self, work: Callable[[Feedback], Any]) -> None:
        self.forget()
        task = _Task(work)
        task.taskCompleted.connect(self._deliver)
        self._tasks.append(task)
        QgsApplication.taskManager().addTask(task)

    def forget(self) -> None:
        self._tasks = [task for task in self._tasks if not sip.isdeleted(task)]
        for task in self._tasks:
            task.wanted = False
            task.cancel()

    def stop(self) -> None:
        self.forget()
        for task in self._tasks:
            _end(task)

    def _deliver(self) -> None:
        task = self.sender()
        if not task.wanted:
            return
        if task.error:
            self.refused.emit(task.error)
        else:
            self.answered.emit(task.result)


class _Messages(QgsProcessingFeedback):
    said = pyqtSignal(str)

    def __init__(self) -> None:
        super().__init__()
        self.errors: list[str] = []

    def pushInfo(self, text: str) -> None:
        super().pushInfo(text)
        self.said.emit(text)

    def pushWarning(self, text: str) -> None:
        super().pushWarning(text)
        self.said.emit(text)

    def reportError(self, text: str, fatal: bool = False) -> None:
        super().reportError(text, fatal)
        self.errors.append(text)


class AlgorithmRunner(QObject):
    """Runs one Processing algorithm at a time, and loads the layers that it asks for.

    `kept` gives the results of a tool that was cancelled, but kept a run of what it had finished.
    """

    said = pyqtSignal(str)
    progressed = pyqtSignal(int)
    succeeded = pyqtSignal(dict)
    kept = pyqtSignal(dict)
    failed = pyqtSignal(str)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._task: QgsProcessingAlgRunnerTask | None = None

    @property
    def is_running(self) -> bool:
        return self._task is not None

    def start(self, name: str, values: dict[str, Any]) -> None:
        from processing.tools.dataobjects import createContext

        self._algorithm = QgsApplication.processingRegistry().createAlgorithmById(f"scorpan:{name}")
        self._messages = _Messages()
        self._messages.said.connect(self.said)
        self._messages.progressChanged.connect(self._progress)
        self._context = createContext(self._messages)
        if self._algorithm.flags() & Qgis.ProcessingAlgorithmFlag.NoThreading:
            results, succeeded = self._algorithm.run(values, self._context, self._messages)
            self._finish(succeeded, results)
            return
        task = QgsProcessingAlgRunnerTask(self._algorithm, values, self._context, self._messages)
        if task.isCanceled():  # It could not be prepared.
            self.failed.emit(self._error())
            return
        self._task = task
        task.executed.connect(self._finish)
        QgsApplication.taskManager().addTask(task)

    def cancel(self) -> None:
        if self._task is not None:
            self._task.cancel()

    def stop(self) -> None:
        if self._task is not None:
            self._task.executed.disconnect(self._finish)
            _end(self._task)

    def _progress(self, percent: float) -> None:
        self.progressed.emit(int(percent))

    def _finish(self, succeeded: bool, results: dict[str, Any]) -> None:
        from processing.gui.Postprocessing import handleAlgorithmResults

        self._task = None
        if succeeded:
            handleAlgorithmResults(self._algorithm, self._context)
            self.succeeded.emit(results)
        elif "OUTPUT" in results and os.path.isfile(os.path.join(results["OUTPUT"], RUN_FILE)):
            self.kept.emit(results)
        else:
            self.failed.emit(self._error())

    def _error(self) -> str:
        errors = self._messages.errors
        return errors[0].strip().splitlines()[-1] if errors else tr("Cancelled.")
