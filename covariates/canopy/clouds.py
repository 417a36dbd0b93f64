"""LAS, LAZ and COPC files, read a piece at a time."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import laspy
import lazrs
import numpy as np
import pyproj

from ...core.arrays import Array
from ...core.crs import horizontal
from ...core.errors import ScorpanError
from ...core.feedback import Feedback
from ...core.grid import Bounds
from ...core.staging import PathLike
from ..terrain.dem import metres_per_unit

# Ground, model key points and water; low and high noise.
_GROUND_CLASSES, _NOISE_CLASSES = (2, 8, 9), (7, 18)
OTHER, GROUND, DROPPED = 0, 1, 2
_KINDS = np.full(256, OTHER, np.uint8)
_KINDS[list(_GROUND_CLASSES)], _KINDS[list(_NOISE_CLASSES)] = GROUND, DROPPED

# GeoTIFF keys, which laspy reads only for the horizontal CRS.
_VERTICAL_CRS_KEY, _VERTICAL_UNIT_KEY = 4096, 4099
_UNIT_NAMES = {9001: "metre", 9002: "foot", 9003: "US survey foot"}

# The usual length of a LAZ chunk. The decoder gives each chunk that is asked for a thread.
_POINTS_PER_THREAD = 50_000
_LEAST_POINTS_PER_PIECE = 100_000
_Fields = laspy.DecompressionSelection
_NEEDED = _Fields.XY_RETURNS_CHANNEL | _Fields.Z | _Fields.CLASSIFICATION | _Fields.FLAGS


class Points(NamedTuple):
    """`z` is in metres, and `kinds` are OTHER, GROUND or DROPPED."""

    x: Array
    y: Array
    z: Array
    kinds: Array
    returns: Array


@dataclass(frozen=True)
class Cloud:
    """One file. `crs` is its horizontal CRS."""

    path: Path
    crs: str | None
    bounds: Bounds
    count: int
    z_to_metres: float

    @classmethod
    def open(cls, path: PathLike, height_unit: str, feedback: Feedback) -> "Cloud":
        path = Path(path)
        with _reading(path), laspy.open(path) as reader:
            header = reader.header
            crs = header.parse_crs()
            unit = _vertical_unit(header)
        length = header.offset_to_point_data + header.point_count * header.point_format.size
        if not header.are_points_compressed and os.path.getsize(path) < length:
            raise _unreadable(path, "it ends too early")
        bounds = (*header.mins[:2].tolist(), *header.maxs[:2].tolist())
        if header.point_count and not np.isfinite(bounds).all():
            raise _unreadable(path, "its extent is not a number")
        # Of a projection without an EPSG code, laspy reports only the datum.
        if crs and crs.is_geographic and np.abs(bounds).max() > 360:
            crs = None
        factor = metres_per_unit(height_unit, unit, crs and crs.to_wkt(), path.name, feedback)
        return cls(path, crs and horizontal(crs).to_wkt(), bounds, header.point_count, factor)

    def pieces(self, threads: int) -> Iterator[Any]:
        backend = laspy.LazBackend.LazrsParallel if threads > 1 else laspy.LazBackend.Lazrs
        size = max(_LEAST_POINTS_PER_PIECE, threads * _POINTS_PER_THREAD)
        with (
            _reading(self.path),
            laspy.open(self.path, laz_backend=backend, decompression_selection=_NEEDED) as reader,
        ):
            yield from reader.chunk_iterator(size)

    def points(self, piece: Any) -> Points:
        kinds = _KINDS.take(np.asarray(piece.classification))
        kinds[np.asarray(piece.withheld, bool)] = DROPPED
        x, y, z = (np.asarray(values) for values in (piece.x, piece.y, piece.z))
        return Points(x, y, z * self.z_to_metres, kinds, np.asarray(piece.number_of_returns))


def _vertical_unit(header: Any) -> str:
    keys = {
        key.id: key.value_offset
        for record in header.vlrs.get("GeoKeyDirectoryVlr")
        for key in record.geo_keys
    }
    if keys.get(_VERTICAL_UNIT_KEY) in _UNIT_NAMES:
        return _UNIT_NAMES[keys[_VERTICAL_UNIT_KEY]]
    code = str(keys.get(_VERTICAL_CRS_KEY, ""))
    if code and code in pyproj.get_codes("EPSG", "VERTICAL_CRS"):
        return pyproj.CRS.from_epsg(code).axis_info[0].unit_name
    return ""


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (
        laspy.LaspyException,
        lazrs.LazrsError,
        pyproj.exceptions.CRSError,
        OSError,
        ValueError,
    ) as error:
        raise _unreadable(path, str(error)[:100]) from error


def _unreadable(path: Path, reason: str) -> ScorpanError:
    return ScorpanError(
        f"'{path.name}' cannot be read as a point cloud ({reason}); check that it is a whole LAS, "
        "LAZ or COPC file."
    )
