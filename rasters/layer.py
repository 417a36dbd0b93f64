"""One raster file, read as float32 in true units with NaN wherever it has no data."""

import os
import uuid
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import rasterio
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.windows import Window

from ..core.arrays import Array
from ..core.crs import parse_crs
from ..core.errors import ScorpanError
from ..core.feedback import Feedback
from ..core.grid import Grid, clipped, windows, within
from .source import RasterLike, as_source

_USUAL_NODATA = (-9999.0, -32767.0, -32768.0, -99999.0)
# Float32's limits, which programs round in several ways.
_HUGE = 3.39e38
_PROBES_PER_SIDE, _PROBE_SIZE = 4, 128


class Layer:
    """Safe to read from several threads, and to send to another process. Bands count from 1."""

    def __init__(self, raster: RasterLike) -> None:
        self.source = as_source(raster)
        self.name = self.source.name
        self._idle: list[Any] = []
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", NotGeoreferencedWarning)
            with self.dataset() as dataset:
                self._describe(dataset)
        self._ranges: dict[int, tuple[float, float]] = {}
        self._met: dict[tuple[int, float], bool] = {}
        # The last cell is read now, so that a truncated file is refused before any work.
        self._read_declared(
            self.indexes[-1:], Window(self.grid.width - 1, self.grid.height - 1, 1, 1)
        )

    def _describe(self, dataset: Any) -> None:
        crs = self.source.crs or (dataset.crs.to_wkt(version="WKT2_2019") if dataset.crs else None)
        wkt = parse_crs(crs).to_wkt() if crs else None
        self.grid = Grid(wkt, dataset.transform, dataset.width, dataset.height)
        kinds = dict(zip(dataset.indexes, dataset.colorinterp, strict=True))
        self.indexes = [index for index, kind in kinds.items() if kind != ColorInterp.alpha]
        if not self.indexes or dataset.transform.is_degenerate:
            raise ScorpanError(
                f"The layer '{self.name}' has no raster bands; pick one of its parts."
            )
        self._files = dataset.files or [self.source.path]
        self.is_striped = dataset.block_shapes[0][1] >= dataset.width > 512
        in_file = zip(
            dataset.indexes, zip(dataset.scales, dataset.offsets, strict=True), strict=True
        )
        self.scale_and_offset = dict(in_file) | self.source.scale_and_offset
        self._nodata = dict(zip(dataset.indexes, dataset.nodatavals, strict=True))
        flags = zip(dataset.indexes, dataset.mask_flag_enums, strict=True)
        by_value = ([MaskFlags.all_valid], [MaskFlags.nodata])
        self._masked = {index for index, flag in flags if flag not in by_value}

    def __getstate__(self) -> dict[str, Any]:
        # The stamps make a job's hash change with its files, so that no outdated tile is resumed.
        return vars(self) | {
            "_idle": [],
            "_met": {},
            "_ranges": {},
            "_stamps": _stamps(self._files),
        }

    @contextmanager
    def dataset(self) -> Iterator[Any]:
        """An open dataset that no other thread is using."""
        try:
            try:
                dataset = self._idle.pop()
            except IndexError:
                dataset = rasterio.open(self.source.path)
            try:
                yield dataset
            finally:
                self._idle.append(dataset)
        except RasterioError as error:
            raise ScorpanError(
                f"The layer '{self.name}' cannot be read as a raster ({error.__cause__ or error}); "
                "check that the file is whole."
            ) from error

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def assume_crs(self, crs: str | None) -> None:
        self.grid = replace(self.grid, crs=self.grid.crs or crs)

    def read(self, indexes: Sequence[int], window: Window) -> Array:
        """(band, row, column). The window may reach beyond the raster."""
        inside = clipped(window, self.grid)
        if inside == window:
            values = self._read_declared(indexes, window)
            for index, band in zip(indexes, values, strict=True):
                self._blank_undeclared(index, band)
                scale, offset = self.scale_and_offset[index]
                if (scale, offset) != (1, 0):
                    band[:] = band * np.float64(scale) + offset
            return values
        values = np.full((len(indexes), window.height, window.width), np.nan, np.float32)
        if inside is not None:
            values[:, *within(inside, window)] = self.read(indexes, inside)
        return values

    def probe(self, index: int) -> Iterator[Array]:
        """Pieces of a band from all over the raster, enough to judge what it holds."""
        return (self.read([index], window)[0] for window in self._probe_windows)

    def is_flat(self, index: int, feedback: Feedback) -> bool:
        """Whether the band has fewer than two different values."""
        low, high = np.inf, -np.inf
        for window in [*self._probe_windows, *self.scan_windows]:
            feedback.check()
            values = self.read([index], window)
            low = np.fmin.reduce(values, axis=None, initial=low)
            high = np.fmax.reduce(values, axis=None, initial=high)
            if high > low:
                return False
        return True

    def report_undeclared_nodata(self, feedback: Feedback) -> None:
        """Log, once each, the values that reading has so far taken as nodata."""
        for (index, value), reported in list(self._met.items()):
            if not reported:
                self._met[index, value] = True
                where = (
                    f"Band {index} of '{self.name}'" if len(self.indexes) > 1 else f"'{self.name}'"
                )
                feedback.info(
                    f"{where} holds {value:g}, far from its other values: taken as nodata."
                )

    @property
    def scan_windows(self) -> list[Window]:
        width = self.grid.width if self.is_striped else 1024
        return windows(self.grid.window, max(1, 2**20 // width), width)

    @property
    def _probe_windows(self) -> list[Window]:
        def spans(length: int) -> list[tuple[int, int]]:
            if length <= _PROBES_PER_SIDE * _PROBE_SIZE:
                return [(0, length)]
            starts = np.linspace(0, length - _PROBE_SIZE, _PROBES_PER_SIDE)
            return [(int(start), _PROBE_SIZE) for start in starts]

        return [
            Window(left, top, width, height)
            for top, height in spans(self.grid.height)
            for left, width in spans(self.grid.width)
        ]

    def _read_declared(self, indexes: Sequence[int], window: Window) -> Array:
        """The stored values, with NaN where the file or QGIS says that there is no data."""
        with self.dataset() as dataset:
            mixed = len({dataset.dtypes[index - 1] for index in indexes}) > 1
            groups = [[index] for index in indexes] if mixed else [list(indexes)]
            parts = [dataset.read(group, window=window) for group in groups]
            masks = {i: dataset.read_masks(i, window=window) for i in self._masked & set(indexes)}
        with np.errstate(over="ignore"):
            stored = np.concatenate(parts) if mixed else parts[0]
            values = stored.astype(np.float32, copy=False)
        for index, as_stored, band in zip(indexes, stored, values, strict=True):
            nodata = self._nodata[index]
            if nodata is not None and abs(nodata) < _HUGE:
                np.putmask(band, as_stored == nodata, np.nan)
            for low, high in self.source.nodata.get(index, ()):
                np.putmask(band, (as_stored >= low) & (as_stored <= high), np.nan)
            if index in masks:
                np.putmask(band, masks[index] == 0, np.nan)
        return values

    def _blank_undeclared(self, index: int, band: Array) -> None:
        low, high = np.fmin.reduce(band, axis=None), np.fmax.reduce(band, axis=None)
        if low < -_HUGE or high > _HUGE:
            extreme = low if low < -_HUGE else high
            if np.isfinite(extreme) and abs(self._nodata[index] or 0) < _HUGE:
                self._met.setdefault((index, float(extreme)), False)
            np.putmask(band, np.abs(band) > _HUGE, np.nan)
        for value in _USUAL_NODATA:
            if low <= value and (found := band == value).any() and self._is_far_below(index, value):
                self._met.setdefault((index, value), False)
                np.putmask(band, found, np.nan)

    def _is_far_below(self, index: int, value: float) -> bool:
        """Real values, such as sea depths or magnetic anomalies, can come close to −9999."""
        if index not in self._ranges:
            pieces = [
                self._read_declared([index], window).ravel() for window in self._probe_windows
            ]
            values = np.concatenate(pieces)
            values[np.isin(values, _USUAL_NODATA) | (np.abs(values) > _HUGE)] = np.nan
            self._ranges[index] = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
        least, most = self._ranges[index]
        return not least - value < min(most - least, -value / 2)


def _stamps(files: Sequence[str]) -> list[object]:
    """What changes when a file does. One that is not on disk never has the same stamp twice."""
    stamps: list[object] = []
    for file in files:
        if not os.path.isfile(file):
            stamps.append(uuid.uuid4().hex)
            continue
        status = os.stat(file)
        stamps.append((file, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
        if file != files[0] and file.lower().endswith(".vrt"):
            with rasterio.open(file) as nested:
                stamps += _stamps(nested.files)
    return stamps
