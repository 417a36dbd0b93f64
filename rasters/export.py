"""Writing a stack to one file."""

from functools import partial
from pathlib import Path

import numpy as np
from rasterio.windows import Window

from ..core.feedback import Feedback
from ..core.run import Run
from .stack import Stack
from .tiles import Tile, run_tiles
from .writer import RasterOutput


def write_stack(stack: Stack, path: Path, run: Run) -> None:
    outputs = {"stack": RasterOutput(path, stack.bands)}
    run_tiles(partial(_masked_tile, stack), stack.grid, outputs, stack.tiling(), run)


def _masked_tile(stack: Stack, window: Window, feedback: Feedback) -> Tile | None:
    inside = stack.inside(window)
    if not inside.any():
        return None
    values = stack.read(window)
    if stack.mask:
        np.copyto(values, np.nan, where=~inside)
    return Tile({"stack": values})
