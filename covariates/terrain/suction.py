"""Böhner's indices (Böhner & Selige 2006), in which a large value spreads over gentle ground."""

import heapq
import math
from collections.abc import Callable

import numpy as np

from ...core.arrays import Array
from ...core.feedback import Feedback
from ...core.kernel import kernel
from .cellwise import Stop, cell_of, heap_entry, interruptible, steps, stopped
from .dem import strips
from .flow import Drainage, pass_down
from .local import Neighbourhood

_SUCTION = 10
# A sweep that raises a smaller share of the cells saves the heap less than it costs.
_WORTHWHILE, _MOST_SWEEPS = 0.03, 64


def catchment_slopes_and_areas(drainage: Drainage, feedback: Feedback) -> tuple[Array, Array]:
    """The mean slope of each cell's catchment, in radians, and its area."""
    areas, slopes = drainage.cell_areas(), _of_slopes(drainage, lambda slope: slope, feedback)
    slopes *= areas
    for links in drainage.shares(feedback, by_angle=True):
        pass_down(links, areas)
        pass_down(links, slopes)
    slopes /= areas
    return slopes, areas


def depths_below_catchment(drainage: Drainage, feedback: Feedback) -> Array:
    """How far a cell lies below its catchment, whose cells weigh 1/√(their own catchment area)."""
    areas = drainage.cell_areas()
    weights, depths = np.zeros_like(areas), np.zeros_like(areas)
    for links in drainage.shares(feedback, by_angle=True):
        pass_down(links, areas)
        _pass_depths(
            *links, drainage.heights.ravel(), areas.ravel(), weights.ravel(), depths.ravel()
        )
    return depths


def apply_suction(values: Array, drainage: Drainage, feedback: Feedback) -> Array:
    """Raise each value to a share of its largest neighbour, and smooth where that happened."""
    kept = _of_slopes(drainage, _kept_share, feedback)
    # Nodata neither gives nor takes.
    np.copyto(values, 0, where=np.isnan(drainage.heights))
    raised = values.copy()
    interruptible(_raise, feedback, raised.ravel(), kept.ravel(), steps(values))
    interruptible(_smooth_raised, feedback, values, raised, drainage.heights, kept)
    return kept


def _kept_share(slope: Array) -> Array:
    """(1/t)^exp(t) with t = suction^slope, kept clear of numbers too small to be fast."""
    exponent = slope * math.log(_SUCTION)
    return np.exp(-np.minimum(exponent * np.exp(np.exp(exponent)), 40))


def _of_slopes(drainage: Drainage, function: Callable[[Array], Array], feedback: Feedback) -> Array:
    """A function of the slope in radians, and zero on nodata."""
    heights = drainage.heights
    values = np.zeros_like(heights)
    for strip in strips(heights.shape[0] - 2, heights.shape[1] - 2):
        feedback.check()
        rows = slice(strip.row_off + 1, strip.row_off + 1 + strip.height)
        around = Neighbourhood(heights[rows.start - 1 : rows.stop + 1], drainage.cells.rows(rows))
        slopes = np.arctan(around.gradient.tangent())
        np.copyto(values[rows, 1:-1], function(slopes), where=np.isfinite(heights[rows, 1:-1]))
    return values


@kernel
def _pass_depths(
    cells: Array,
    sources: Array,
    targets: Array,
    shares: Array,
    heights: Array,
    areas: Array,
    weights: Array,
    depths: Array,
) -> None:
    """Sums of drops, since sums of heights would lose the centimetres."""
    for link in range(len(sources)):
        source, target = sources[link], targets[link]
        drop = abs(heights[source] - heights[target])
        weight = weights[source] + np.float32(1) / np.sqrt(areas[source])
        depths[target] += shares[link] * (depths[source] + weight * drop)
        weights[target] += shares[link] * weight
    for cell in cells:
        depths[cell] /= weights[cell] + np.float32(1) / np.sqrt(areas[cell])


@kernel
def _raise(values: Array, kept: Array, steps: tuple[int, ...], stop: Stop) -> None:
    """Sweeps down and up do most of it; the rest goes from the largest value to the smallest."""
    width = steps[4]
    rows = len(values) // width
    for sweep in range(_MOST_SWEEPS):
        raised = 0
        for count in range(1, rows - 1):
            if count % 256 == 0 and stop():
                return
            start = (count if sweep % 2 == 0 else rows - 1 - count) * width
            before = values[start - width :] if sweep % 2 == 0 else values[start + width :]
            raised += _sweep_row(values[start:], before, kept[start:], width, sweep % 4 < 2)
        if raised < _WORTHWHILE * len(values):
            break

    heap = [0 for _ in range(0)]
    for cell in range(width + 1, len(values) - width - 1):
        if stopped(cell, stop):
            return
        gives = False
        for step in steps:
            other = np.uint64(cell + step)
            gives |= kept[other] * values[cell] > values[other]
        if gives:
            heapq.heappush(heap, heap_entry(-values[cell], cell))
    visits = 0
    while heap:
        visits += 1
        if stopped(visits, stop):
            return
        entry = heapq.heappop(heap)
        cell = cell_of(entry)
        if entry != heap_entry(-values[cell], cell):
            continue
        for step in steps:
            other = np.uint64(cell + step)
            offer = kept[other] * values[cell]
            if offer > values[other]:
                values[other] = offer
                heapq.heappush(heap, heap_entry(-offer, cell + step))


@kernel
def _sweep_row(row: Array, before: Array, kept: Array, width: int, eastwards: bool) -> int:
    """Raise from the row before, then along the row. Returns how many cells the first raised."""
    raised = 0
    for column in range(width - 2):
        offer = kept[column + 1] * max(before[column], before[column + 1], before[column + 2])
        raised += offer > row[column + 1]
        row[column + 1] = max(row[column + 1], offer)
    last = np.float32(0)
    for count in range(width):
        at = np.uint64(count if eastwards else width - 1 - count)
        row[at] = last = max(row[at], kept[at] * last)
    return raised


@kernel
def _smooth_raised(values: Array, raised: Array, heights: Array, out: Array, stop: Stop) -> None:
    """The mean of 3 × 3 raised values, where any of them differs from the value before."""
    for row in range(values.shape[0] - 2):
        if row % 256 == 0 and stop():
            return
        for column in range(values.shape[1] - 2):
            total, count, changed = np.float32(0), np.float32(0), False
            for down in range(3):
                for across in range(3):
                    at = row + down, column + across
                    total += raised[at]
                    count += np.float32(heights[at] == heights[at])
                    changed |= raised[at] > values[at]
            out[row + 1, column + 1] = total / count if changed else raised[row + 1, column + 1]
