"""Scorpan: digital soil mapping in QGIS.

From Python, `fit` and `load` give a model, `scorpan.estimators` has scikit-learn estimators, and
`scorpan.jobs` has a function for each tool.
"""

import sys
from typing import Any

if sys.version_info < (3, 11):  # noqa: UP036
    raise ImportError("Scorpan needs Python 3.11 or newer; install a newer QGIS.")

from .api import fit, load

__all__ = ["fit", "load"]
__version__ = "0.2.0"


def classFactory(iface: Any) -> Any:
    """The entry point that QGIS calls."""
    from .plugin import ScorpanPlugin

    return ScorpanPlugin(iface)
