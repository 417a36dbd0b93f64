"""What an undeclared band holds, judged from its values and its name."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from ..core.arrays import Array
from ..core.band import Band

_MOST_CODES = 100
_MOST_SECTORS = 17
_MADE_FROM_AN_ANGLE = {"sin", "sine", "cos", "cosine", "class", "classes", "ratio", "sd", "std"}


def looks_like_classes(probes: Iterable[Array], band: Band, is_coloured: bool) -> bool:
    """Few whole values that form patches, and jump between unrelated codes at their borders.

    A rounded surface forms patches too, but crosses only into the next value up or down.
    """
    if is_coloured:
        return True
    pieces = []
    for piece in probes:
        if (np.abs(piece - np.round(piece)) > 0).any():
            return False
        pieces.append(piece)
    values = np.concatenate([piece.ravel() for piece in pieces])
    codes = np.unique(values[np.isfinite(values)])
    if not 2 < len(codes) <= _MOST_CODES:
        return len(codes) == 2

    touching = np.zeros((len(codes) + 1,) * 2)
    for piece in pieces:
        ranks = np.searchsorted(codes, piece)
        for one, two in ((ranks[1:], ranks[:-1]), (ranks[:, 1:], ranks[:, :-1])):
            pairs = np.bincount((one * len(touching) + two).ravel(), minlength=touching.size)
            touching += pairs.reshape(touching.shape)
    touching = (touching + touching.T)[:-1, :-1]
    patchiness = np.diag(touching) / np.maximum(touching.sum(axis=1), 1)
    np.fill_diagonal(touching, 0)
    if np.median(patchiness) < 0.25:
        return False
    if not touching.any():
        return True

    by_chance = np.outer(touching.sum(axis=1), touching.sum(axis=1))
    np.fill_diagonal(by_chance, 0)
    skipped = np.abs(np.subtract.outer(*[np.arange(len(codes))] * 2)) - 1
    found, expected = (np.average(skipped, weights=pairs) for pairs in (touching, by_chance))
    # Wide patches of a rounded surface are gentle slopes, which hardly ever skip a value.
    return bool(found > (0.15 if np.median(patchiness) > 0.7 else 0.4) * expected)


def value_range(pieces: Sequence[Array]) -> tuple[float, float] | None:
    low = min((np.fmin.reduce(p, axis=None, initial=np.inf) for p in pieces), default=np.inf)
    high = max((np.fmax.reduce(p, axis=None, initial=-np.inf) for p in pieces), default=-np.inf)
    return (float(low), float(high)) if low <= high else None


def direction_by_name(name: str, pieces: Sequence[Array]) -> str:
    """The kind of direction that another program's continuous band holds, if any."""
    words = set(re.findall(r"[a-z]+", name.lower()))
    if words & {"northness", "eastness"}:
        return "north" if "northness" in words else "east"
    if "aspect" not in words or words & _MADE_FROM_AN_ANGLE:
        return ""
    low, high = value_range(pieces) or (0, 0)
    are_sectors = high <= _MOST_SECTORS and _are_whole(pieces)
    return "angle" if low >= -180 and 1.01 < high <= 360.01 and not are_sectors else ""


def angle_unit(seen: tuple[float, float] | None, known: str = "") -> str:
    """By the values. The unit `known` from training holds unless they rule it out."""
    high = seen[1] if seen else 0.0
    if high > 2 * np.pi + 1e-3:
        return "degrees"
    # Slopes in degrees that face all of 0° to 6°, and not one 7° or 359°, do not occur.
    is_full_turn = seen is not None and seen[1] - seen[0] > 6.2
    return "radians" if is_full_turn or (not known and high > 1.01) else known or "degrees"


def _are_whole(pieces: Sequence[Array]) -> bool:
    return not any((np.abs(piece - np.round(piece)) > 0).any() for piece in pieces)
