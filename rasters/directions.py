"""Aspect and its components in the files of other programs."""

from collections.abc import Sequence

import numpy as np

from ..core.arrays import Array
from .recognise import are_whole, value_range, words_in

_MOST_SECTORS = 17
_MADE_FROM_AN_ANGLE = {"sin", "sine", "cos", "cosine", "class", "classes", "ratio", "sd", "std"}


def direction_by_name(name: str, pieces: Sequence[Array]) -> str:
    """The kind of direction that another program's continuous band holds, if any."""
    words = words_in(name)
    if words & {"northness", "eastness"}:
        return "north" if "northness" in words else "east"
    if "aspect" not in words or words & _MADE_FROM_AN_ANGLE:
        return ""
    low, high = value_range(pieces) or (0, 0)
    are_sectors = high <= _MOST_SECTORS and are_whole(pieces)
    return "angle" if low >= -180 and 1.01 < high <= 360.01 and not are_sectors else ""


def angle_unit(seen: tuple[float, float] | None, known: str = "") -> str:
    """By the values. The unit `known` from training holds unless they rule it out."""
    high = seen[1] if seen else 0.0
    if high > 2 * np.pi + 1e-3:
        return "degrees"
    # Slopes in degrees that face all of 0° to 6°, and not one 7° or 359°, do not occur.
    is_full_turn = seen is not None and seen[1] - seen[0] > 6.2
    return "radians" if is_full_turn or (not known and high > 1.01) else known or "degrees"
