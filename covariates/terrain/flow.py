"""Multiple flow directions (Freeman 1991): who drains to whom, in which order, and how much."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...core.arrays import Array
from ...core.feedback import Feedback
from ...core.kernel import kernel
from .cellwise import ACROSS, DOWN, Stop, interruptible, steps, stopped
from .dem import CellSizes

_CONVERGENCE = 1.1
_BATCH = 2**15


class Links(NamedTuple):
    """The ways out of a batch of `cells`, with each way's tangent or share of the water.

    Whatever drains into a cell comes before it, in this batch or an earlier one.
    """

    cells: Array
    sources: Array
    targets: Array
    values: Array


@dataclass(frozen=True)
class Drainage:
    """Framed `heights` and `cells`. Bit k of `exits` says that a cell drains to neighbour k."""

    heights: Array
    cells: CellSizes
    exits: Array
    order: Path
    upside_down: bool = False

    def inverted(self, feedback: Feedback) -> "Drainage":
        """With ridges as valleys. The order is shared, so flats must have been left undrained."""
        return replace(self, exits=find_exits(self.heights, feedback, -1), upside_down=True)

    def tangents(self, feedback: Feedback) -> Iterator[Links]:
        lengths = np.hypot(np.outer(self.cells.height, DOWN), np.outer(self.cells.width, ACROSS))
        per_metre = (1 / lengths).astype(np.float32)
        heights, exits, offsets = self.heights.ravel(), self.exits.ravel(), steps(self.heights)
        starts = range(0, self.order.stat().st_size // 4, _BATCH)
        for done, start in enumerate(reversed(starts) if self.upside_down else starts):
            feedback.progress(done / len(starts))
            cells = np.fromfile(self.order, np.int32, _BATCH, offset=4 * start)
            cells = cells[::-1].copy() if self.upside_down else cells
            yield Links(cells, *_links(cells, heights, exits, offsets, per_metre))

    def shares(self, feedback: Feedback, by_angle: bool = False) -> Iterator[Links]:
        """Water divides by a power of the tangent, or of the angle as in Böhner's indices."""
        for links in self.tangents(feedback):
            if by_angle:
                np.arctan(links.values, out=links.values)
            np.power(links.values, _CONVERGENCE, out=links.values)
            _normalise(links.sources, links.values)
            yield links

    def cell_areas(self) -> Array:
        return np.repeat((self.cells.width * self.cells.height)[:, None], self.heights.shape[1], 1)


def find_exits(heights: Array, feedback: Feedback, sign: int = 1) -> Array:
    exits = np.zeros(heights.shape, np.uint8)
    interruptible(_find_exits, feedback, heights, np.float32(sign), exits)
    return exits


def order_cells(
    heights: Array, cells: CellSizes, exits: Array, path: Path, feedback: Feedback
) -> Drainage:
    order = interruptible(_order, feedback, heights.ravel(), exits.ravel(), steps(heights))
    with path.open("wb") as file:
        for start in range(0, len(order), 64 * _BATCH):
            feedback.check()
            file.write(order[start : start + 64 * _BATCH].data)
    return Drainage(heights, cells, exits, path)


def pass_down(links: Links, flows: Array) -> None:
    """Add each cell's flow to the cells below it, by their shares."""
    _pass_down(links.sources, links.targets, links.values, flows.ravel())


def catchment_areas(drainage: Drainage, feedback: Feedback) -> Array:
    areas = drainage.cell_areas()
    for links in drainage.shares(feedback):
        pass_down(links, areas)
    return areas


@kernel
def _find_exits(heights: Array, sign: float, exits: Array, stop: Stop) -> None:
    """Beyond the edge the slope goes on, so water leaves there and does not run along it."""
    for row in range(1, heights.shape[0] - 1):
        if row % 256 == 0 and stop():
            return
        own, found = heights[row, 1:], exits[row, 1:]
        for k in range(8):
            ahead = heights[row + DOWN[k], 1 + ACROSS[k] :]
            behind = heights[row - DOWN[k], 1 - ACROSS[k] :]
            bit, none = np.uint8(1 << k), np.uint8(0)
            for column in range(heights.shape[1] - 2):
                drop, before = own[column] - ahead[column], behind[column] - own[column]
                found[column] |= bit if sign * (drop if drop == drop else before) > 0 else none


@kernel
def _order(heights: Array, exits: Array, steps: tuple[int, ...], stop: Stop) -> Array:
    """Valid cells, each after all that drain into it, and near its neighbours in memory."""
    inflows = np.zeros(len(heights), np.uint8)
    margin = steps[3]
    inner = inflows[margin:-margin]
    for k in range(8):
        donors = exits[margin - steps[k] :]
        for cell in range(len(inner)):
            inner[cell] += donors[cell] >> k & 1

    order = np.empty(len(heights), np.int32)
    stack = np.empty(len(heights), np.int32)
    count = 0
    for start in range(len(heights)):
        stack[0] = start
        size = int(inflows[start] == 0)
        while size:
            size -= 1
            cell = stack[size]
            if np.isnan(heights[cell]):
                continue
            order[count] = cell
            count += 1
            if stopped(count, stop):
                return order[:0]
            ways = exits[cell]
            for k in range(8):
                other, drains = cell + steps[k], ways >> k & 1
                left = inflows[np.uint64(other)] - drains
                inflows[np.uint64(other)] = left
                # A cell further on is left for the scan to reach.
                stack[size] = other
                size += drains & (left == 0) & (other < start)
    return order[:count]


@kernel
def _links(
    cells: Array, heights: Array, exits: Array, steps: tuple[int, ...], per_metre: Array
) -> tuple[Array, Array, Array]:
    sources, targets = np.empty(8 * len(cells), np.uint32), np.empty(8 * len(cells), np.uint32)
    tangents = np.empty(8 * len(cells), np.float32)
    count = np.uint64(0)
    for cell in cells:
        height, ways, row = heights[cell], exits[cell], np.uint32(cell) // np.uint32(steps[4])
        for k in range(8):
            drop = height - heights[np.uint64(cell + steps[k])]
            if drop != drop:
                drop = height - heights[cell - steps[k]]
            # On a flat, all ways count as equally deep.
            tangents[count] = max(abs(drop), np.float32(1e-20)) * per_metre[row, k]
            sources[count], targets[count] = cell, cell + steps[k]
            count += np.uint64(ways >> k & 1)
    return sources[:count], targets[:count], tangents[:count]


@kernel
def _normalise(sources: Array, weights: Array) -> None:
    """Make the weights of each source add up to one."""
    totals = np.empty(len(sources), np.float32)
    total, last = np.float32(0), np.uint32(0)
    for link in range(len(sources)):
        total = total * np.float32(sources[link] == last) + weights[link]
        totals[link], last = total, sources[link]
    last = np.uint32(0)
    for link in range(len(sources) - 1, -1, -1):
        total = max(total * np.float32(sources[link] == last), totals[link])
        weights[link], last = weights[link] / total, sources[link]


@kernel
def _pass_down(sources: Array, targets: Array, shares: Array, flows: Array) -> None:
    for link in range(len(sources)):
        flows[targets[link]] += shares[link] * flows[sources[link]]
