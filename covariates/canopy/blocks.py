"""Running totals of points per patch of ground, in blocks that spill to disk."""

import threading
from itertools import product
from typing import BinaryIO

import numpy as np
from rasterio.windows import Window

from ...core.arrays import Array
from ...core.grid import Grid, clipped, within
from ...core.kernel import kernel
from .clouds import DROPPED, GROUND, Points

# Heights are whole millimetres above a floor, so that totals do not depend on the points' order
# and 0 means that there is none.
FLOOR, STEPS_PER_METRE = -100_000.0, 1000
TOTALS = np.dtype(
    [("ground_sum", "i8"), ("grounds", "i4"), ("top", "i4"), ("points", "i4"), ("singles", "i4")]
)
_SHIFT = 7
SIDE = 1 << _SHIFT
# NumPy copies plain bytes much faster than fields.
_RAW = np.dtype((np.void, TOTALS.itemsize))
_ROW_BYTES = SIDE * TOTALS.itemsize
_BYTES_IN_MEMORY = 192 * 2**20
_NOWHERE = -1
# Points on the grid's far edges belong to its last cells.
_EDGE = 1e-6


class Blocks:
    """Fill it from one thread; then any number may read it."""

    def __init__(self, patches: Grid, spill: BinaryIO) -> None:
        self.patches, self._spill = patches, spill
        self._across = -(-patches.width // SIDE)
        self._slots = np.full(self._across * -(-patches.height // SIDE), _NOWHERE, np.int32)
        room = min(len(self._slots), _BYTES_IN_MEMORY // (SIDE * _ROW_BYTES))
        self._pool = np.zeros((room, SIDE, SIDE), _RAW)
        self._held: dict[int, int] = {}  # Block and slot, the longest unused first.
        self._spilled: dict[int, int] = {}
        self._lock = threading.Lock()

    def locate(self, points: Points) -> tuple[Array, list[int]]:
        """Each point's place, which is negative off the grid, and the blocks that they touch."""
        touched = np.zeros(len(self._slots), bool)
        a, _, c, _, e, f = self.patches.transform[:6]
        layout = (a, c, e, f, self.patches.width, self.patches.height, self._across)
        places = _locate(points.x, points.y, points.kinds, *layout, touched)
        return places, np.flatnonzero(touched).tolist()

    def add(self, points: Points, places: Array, touched: list[int]) -> None:
        pool = self._pool.view(TOTALS).reshape(len(self._pool), -1)
        for first in range(0, len(touched), len(self._pool)):
            group = touched[first : first + len(self._pool)]
            self._hold(group)
            _add(
                places,
                points.z,
                points.kinds,
                points.returns,
                group[0],
                group[-1],
                self._slots,
                pool,
            )

    def read(self, window: Window) -> Array:
        """(row, column) totals. The window may reach beyond the grid."""
        totals = np.zeros((window.height, window.width), _RAW)
        if inside := clipped(window, self.patches):
            for row, column in product(
                *(range(a // SIDE, -(-b // SIDE)) for a, b in inside.toranges())
            ):
                whole = Window(column * SIDE, row * SIDE, SIDE, SIDE)
                part = whole.intersection(inside)
                rows, columns = within(part, whole)
                if (found := self._rows(row * self._across + column, rows)) is not None:
                    totals[within(part, window)] = found[:, columns]
        return totals.view(TOTALS)

    def _rows(self, block: int, rows: slice) -> Array | None:
        if block in self._held:
            return self._pool[self._held[block], rows]
        if block not in self._spilled:
            return None
        with self._lock:
            self._spill.seek(self._spilled[block] + rows.start * _ROW_BYTES)
            stored = self._spill.read((rows.stop - rows.start) * _ROW_BYTES)
        return np.frombuffer(stored, _RAW).reshape(-1, SIDE)

    def _hold(self, blocks: list[int]) -> None:
        for block in self._held.keys() & blocks:
            self._held[block] = self._held.pop(block)
        for block in [block for block in blocks if block not in self._held]:
            slot = len(self._held) if len(self._held) < len(self._pool) else self._evict()
            earlier = self._rows(block, slice(0, SIDE))
            self._pool[slot].view(np.uint8)[:] = 0 if earlier is None else earlier.view(np.uint8)
            self._held[block] = self._slots[block] = slot

    def _evict(self) -> int:
        block = next(iter(self._held))
        slot = self._held.pop(block)
        self._spill.seek(self._spilled.setdefault(block, len(self._spilled) * SIDE * _ROW_BYTES))
        self._spill.write(self._pool[slot].view(np.uint8).data)
        return slot


@kernel
def _locate(
    x: Array,
    y: Array,
    kinds: Array,
    cell_width: float,
    west: float,
    cell_height: float,
    north: float,
    width: int,
    height: int,
    across: int,
    touched: Array,
) -> Array:
    places = np.full(len(x), _NOWHERE, np.int64)
    for point in range(len(x)):
        right, down = (x[point] - west) / cell_width, (y[point] - north) / cell_height
        inside = -_EDGE <= right <= width + _EDGE and -_EDGE <= down <= height + _EDGE
        if inside and kinds[point] != DROPPED:
            row, column = min(int(down), height - 1), min(int(right), width - 1)
            block = (row >> _SHIFT) * across + (column >> _SHIFT)
            touched[block] = True
            places[point] = (block * SIDE + (row & (SIDE - 1))) * SIDE + (column & (SIDE - 1))
    return places


@kernel
def _add(
    places: Array,
    z: Array,
    kinds: Array,
    returns: Array,
    first: int,
    last: int,
    slots: Array,
    pool: Array,
) -> None:
    for point in range(len(places)):
        block = places[point] >> 2 * _SHIFT
        if first <= block <= last:
            totals = pool[slots[block], places[point] & (SIDE * SIDE - 1)]
            height = np.int32((z[point] - FLOOR) * STEPS_PER_METRE + 0.5)
            is_ground = kinds[point] == GROUND
            totals.points += 1
            totals.singles += returns[point] <= 1
            totals.grounds += is_ground
            totals.ground_sum += height * is_ground
            totals.top = max(totals.top, height * (not is_ground))
