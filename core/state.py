"""Fitted state as plain data, and the checks for state that comes from a file.

A state is a nest of dicts and lists whose leaves are JSON values or numeric arrays.
"""

from typing import Any

import numpy as np

from .arrays import Array
from .errors import ScorpanError

State = dict[str, Any]


def require(condition: object, what: str) -> None:
    if not condition:
        raise ScorpanError(f"{what} is not valid")


def checked(state: State, key: str, dtype: type, *shape: int | None) -> Array:
    """`state[key]` if it is a finite array of this type and shape; `None` is any length."""
    array = state[key]
    require(isinstance(array, np.ndarray) and array.dtype == dtype, key)
    require(array.ndim == len(shape), key)
    require(all(want in (None, got) for want, got in zip(shape, array.shape, strict=True)), key)
    require(np.isfinite(array).all(), key)
    return np.ascontiguousarray(array)


def indices(state: State, key: str, end: int, *shape: int | None) -> Array:
    """`state[key]` if it is an int32 array whose values all index an axis of length `end`."""
    array = checked(state, key, np.int32, *shape)
    require(array.size == 0 or (array.min() >= 0 and array.max() < end), key)
    return array
