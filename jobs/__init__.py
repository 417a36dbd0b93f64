"""The Python API: one function per tool, files in and files out. It does not need QGIS.

Parameters are the Processing parameters in lower case, and options go by name. Each function
returns a dict with the paths that it wrote, under their parameters' names.
"""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

__all__ = [
    "canopy",
    "carbonstock",
    "change",
    "composite",
    "designsampling",
    "distance",
    "ensemble",
    "explain",
    "exportonnx",
    "fetchcovariates",
    "harmonizedepths",
    "indices",
    "interpolate",
    "managementzones",
    "mapprofiles",
    "mapsoil",
    "multiscale",
    "predict",
    "preparesamples",
    "selectcovariates",
    "stack",
    "stockchange",
    "summarizezones",
    "terrain",
    "textureclass",
    "train",
    "validate",
]


class _Jobs(ModuleType):
    """Imports a tool on first use, since each brings seconds of libraries that others lack."""

    def __getattr__(self, name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f".{name}", __name__), name)

    def __setattr__(self, name: str, value: Any) -> None:
        # Importing the module `train` would otherwise hide the function `train`.
        if not (name in __all__ and isinstance(value, ModuleType)):
            super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        return __all__


sys.modules[__name__].__class__ = _Jobs
