"""Intermediate rasters, kept on disk so that memory holds only the step at work."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from rasterio.windows import Window

from ...core.arrays import Array
from ...core.feedback import Feedback
from ...core.grid import padded
from .dem import strips


@dataclass(frozen=True)
class Spill:
    """A file of float32, filled from the top. `shape` is (row, column) or (row, column, value)."""

    path: Path
    shape: tuple[int, ...]

    def append(self, rows: Array) -> None:
        with self.path.open("ab") as file:
            file.write(np.ascontiguousarray(rows, np.float32).data)

    def read(self, window: Window, halo: int = 0) -> Array:
        """NaN beyond the edge."""
        left, top, width, height = padded(window, halo).flatten()
        values = np.full((height, width, *self.shape[2:]), np.nan, np.float32)
        # Mapped anew each time, since pages stay in the process's memory while the map lives.
        stored = np.memmap(self.path, np.float32, "r", shape=self.shape)
        part = stored[max(top, 0) : max(top + height, 0), max(left, 0) : max(left + width, 0)]
        values[max(-top, 0) :, max(-left, 0) :][: part.shape[0], : part.shape[1]] = part
        return values


def spill_framed(path: Path, framed: Array, feedback: Feedback) -> Spill:
    """Store a whole raster, without its frame."""
    values = framed[1:-1, 1:-1]
    spill = Spill(path, values.shape)
    for strip in strips(*values.shape):
        feedback.check()
        spill.append(values[strip.toslices()])
    return spill
