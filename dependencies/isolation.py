"""Keeps the GDAL, PROJ and GEOS inside pip's wheels apart from those of QGIS."""

import ctypes
import os
import sys
from pathlib import Path

_WITH_OWN_COPIES = ("shapely", "pyproj", "rasterio", "pyogrio")


def isolate(folder: Path) -> None:
    """Call it before anything is imported from the folder. QGIS's environment is not changed."""
    if sys.platform == "linux":
        _bind_to_own_copies(folder)
    _refuse_gdal_plugins(folder)
    if (folder / "rasterio" / "proj_data").is_dir():
        _pin_proj_data(folder / "rasterio" / "proj_data")


def _bind_to_own_copies(folder: Path) -> None:
    """On Linux a function is looked up in the program first, where QGIS's GDAL would answer."""
    for package in _WITH_OWN_COPIES:
        for extension in sorted((folder / package).glob("*.so")):
            ctypes.CDLL(str(extension), os.RTLD_NOW | os.RTLD_DEEPBIND)


def _refuse_gdal_plugins(folder: Path) -> None:
    """`GDAL_DRIVER_PATH` leads to drivers that were built for QGIS's GDAL."""
    for package in ("rasterio", "pyogrio"):
        for place in (folder / f"{package}.libs", folder / package / ".dylibs"):
            for library in place.glob("*gdal*"):
                ctypes.CDLL(str(library)).CPLSetConfigOption(b"GDAL_DRIVER_PATH", b"disable")


def _pin_proj_data(own: Path) -> None:
    """rasterio turns to `PROJ_DATA` at every call, and fails there on an older database.

    pyproj and pyogrio prefer their own data by themselves.
    """
    from rasterio import _env

    set_path = _env.set_proj_data_search_path
    _env.set_proj_data_search_path = lambda _: set_path(str(own))
    set_path(str(own))
