"""One raster, read as float32 in true units with NaN wherever it has no data."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from rasterio.windows import Window

from ..core.arrays import Array
from ..core.band import Band
from ..core.feedback import Feedback
from ..core.grid import Grid, clipped, windows, within
from .source import Source

_USUAL_NODATA = (-9999.0, -32767.0, -32768.0, -99999.0)
# Float32's limits, which programs round in several ways.
_HUGE = 3.39e38
_PROBES_PER_SIDE, _PROBE_SIZE = 4, 128


class Layer(ABC):
    """Safe to read from several threads, and to send to another process. Bands count from 1."""

    def __init__(self, source: Source, grid: Grid, indexes: list[int]) -> None:
        self.source, self.name, self.grid, self.indexes = source, source.name, grid, indexes
        self.scale_and_offset = dict.fromkeys(indexes, (1.0, 0.0))
        self.is_striped = False
        self._ranges: dict[int, tuple[float, float]] = {}
        self._met: dict[tuple[int, float], bool] = {}

    @abstractmethod
    def declared_bands(self) -> list[tuple[Band, str]]:
        """Each band, and what declares it classes or continuous; empty if nothing does."""

    @abstractmethod
    def _read_declared(self, indexes: Sequence[int], window: Window) -> Array:
        """A new array of the stored values, with NaN where the source declares nodata."""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_met": {}, "_ranges": {}}

    @abstractmethod
    def close(self) -> None: ...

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

    def _blank_undeclared(self, index: int, band: Array) -> None:
        low, high = np.fmin.reduce(band, axis=None), np.fmax.reduce(band, axis=None)
        if low < -_HUGE or high > _HUGE:
            extreme = low if low < -_HUGE else high
            if np.isfinite(extreme):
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
