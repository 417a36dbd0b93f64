"""Leaving the threads of QGIS's tasks."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from ...dependencies.libraries import MissingLibraries, naming_missing
from .events import events
from .interpreter import without_deprecations, without_long_pauses

Result = TypeVar("Result")


def in_python_thread(work: Callable[[], Result]) -> Result:
    """Do the work, its imports included, in a thread that Python owns, and wait for it.

    QGIS reuses its threads, but Python forgets one's local data after every task. pyproj then
    frees a context that it still points to, and the next task on that thread ends QGIS.
    """
    try:
        with naming_missing(), without_deprecations():
            if threading.get_ident() == threading.main_thread().ident:
                return work()
            with without_long_pauses(), ThreadPoolExecutor(1) as pool:
                return pool.submit(work).result()
    except MissingLibraries as refusal:
        events.libraries_missed.emit(refusal.names)
        raise
