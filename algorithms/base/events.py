"""What the tools tell the window. Any thread may emit; nothing listens in `qgis_process`."""

from qgis.PyQt.QtCore import QObject, pyqtSignal


class _Events(QObject):
    dialog_opened = pyqtSignal()
    libraries_missed = pyqtSignal(list)
    libraries_installed = pyqtSignal()


events = _Events()
