"""A sensor's readings, and how they lie: in tracks, some way apart."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import ndimage

from ...core.arrays import Array
from ...core.kdtree import tree_of
from ...core.kernel import kernel

_PROBES, _PROBE_NEIGHBOURS = 1000, 64
_MOST_SQUARES_ACROSS = 4000


@dataclass(frozen=True)
class Readings:
    """`xy` is (reading, 2) in metres. `tracks` numbers each one's pass, or is None if unknown."""

    xy: Array
    values: Array
    tracks: Array | None = None

    def __len__(self) -> int:
        return len(self.values)

    def take(self, index: Array) -> "Readings":
        tracks = None if self.tracks is None else self.tracks[index]
        return Readings(self.xy[index], self.values[index], tracks)

    @cached_property
    def places(self) -> Array:
        """`xy` without repeats."""
        return self.xy[first_of_each(_place_numbers(self.xy))]

    @cached_property
    def span(self) -> float:
        return math.hypot(*np.ptp(self.xy, axis=0))

    @cached_property
    def resolution(self) -> float:
        """The finest detail that the survey shows in all directions: half the gap between tracks.

        That is twice the median distance to a reading, from places among the readings.
        """
        places = self.places
        rng, tree = np.random.default_rng(0), tree_of(places)
        probes = places[rng.integers(len(places), size=_PROBES)]
        reach = tree.query(probes, [min(_PROBE_NEIGHBOURS, len(places))])[0]
        probes += reach * rng.uniform(-1, 1, probes.shape)
        return min(2 * float(np.median(tree.query(probes)[0])), self.span / 100)

    def bins(self, side: float, by_track: bool = False) -> Array:
        """Each reading's square of this side, numbered from 0 in order of appearance."""
        bins = _place_numbers(np.floor((self.xy - self.xy.min(axis=0)) / side + 0.25))
        if by_track and self.tracks is not None:
            return pd.factorize(bins * (self.tracks.max() + 1) + self.tracks)[0]
        return bins


def _place_numbers(xy: Array) -> Array:
    return pd.factorize(xy[:, 0] + 1j * xy[:, 1])[0]


def first_of_each(numbers: Array) -> Array:
    """Where each number first stands, for numbers given in order of appearance."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(numbers), prepend=-1))


def find_tracks(readings: Readings) -> Array | None:
    """Each reading's pass: from the order of travel, else from how the readings line up."""
    steps = np.hypot(*np.diff(readings.xy, axis=0).T)
    step = np.median(steps[steps > 0])
    # Shuffled or sorted rows jump much farther than readings that fill their extent lie apart.
    if step <= 3 * readings.span / math.sqrt(len(readings)):
        tracks = _cut_at_turns(readings.xy, 3 * step, 30 * step)
        if _are_passes(tracks, 10):
            return tracks
    side = max(readings.resolution / 2, readings.span / _MOST_SQUARES_ACROSS)
    squares = tuple(((readings.xy - readings.xy.min(axis=0)) // side).astype(np.intp).T)
    visited = np.zeros(np.max(squares, axis=1) + 1, bool)
    visited[squares] = True
    tracks = ndimage.label(visited, np.ones((3, 3)))[0][squares].astype(np.int64)
    return tracks if _are_passes(tracks, 30) else None


def _are_passes(tracks: Array, shortest: int) -> bool:
    """Whether most readings are in long tracks, and no track holds half of them."""
    lengths = np.bincount(tracks)
    return bool(lengths.max() < len(tracks) / 2 < lengths[lengths >= shortest].sum())


@kernel
def _cut_at_turns(xy: Array, slack: float, jump: float) -> Array:
    """A pass ends at a jump, or where it was farthest from its start once it has turned back."""
    tracks = np.empty(len(xy), np.int64)
    start = track = 0
    while start < len(xy):
        end, farthest = start, 0.0
        for at in range(start + 1, len(xy)):
            if math.hypot(xy[at, 0] - xy[at - 1, 0], xy[at, 1] - xy[at - 1, 1]) > jump:
                end = at - 1
                break
            away = math.hypot(xy[at, 0] - xy[start, 0], xy[at, 1] - xy[start, 1])
            if away >= farthest:
                end, farthest = at, away
            elif away < farthest - slack:
                break
        tracks[start : end + 1] = track
        start, track = end + 1, track + 1
    return tracks
