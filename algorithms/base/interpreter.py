"""Settings of the Python that all of QGIS shares. They hold only while a tool runs."""

import gc
import warnings
from collections.abc import Callable
from contextlib import suppress

from ...core.shared_setting import SharedSetting
from ...dependencies.requirements import requirements

_NEVER = 2**30


def _put_off_full_collections() -> Callable[[], object]:
    """Each walks the libraries' million objects while it holds the GIL, and so stops the window."""
    young, middle, old = gc.get_threshold()
    gc.set_threshold(young, middle, _NEVER)
    return lambda: gc.set_threshold(young, middle, old)


def _hide_deprecations() -> Callable[[], object]:
    """QGIS shows users the warnings that Python keeps for programmers."""
    names = [__name__.partition(".")[0], "affine", *(one.module for one in requirements())]
    added = []
    for category in (DeprecationWarning, PendingDeprecationWarning):
        warnings.filterwarnings("ignore", category=category, module=rf"({'|'.join(names)})\b")
        added.append(warnings.filters[0])

    def remove() -> None:
        # Not `catch_warnings`, which would also undo what others have added meanwhile.
        for entry in added:
            with suppress(ValueError):  # Someone has reset the filters.
                warnings.filters.remove(entry)  # type: ignore[attr-defined]

    return remove


without_long_pauses = SharedSetting(_put_off_full_collections)
without_deprecations = SharedSetting(_hide_deprecations)
