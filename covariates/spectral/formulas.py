"""The spectral indices. A formula's parameters name the bands that it reads."""

import inspect
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from ...core.arrays import Array


class Index(NamedTuple):
    """One with constants in its formula `needs_reflectance`; a ratio works at any scale."""

    formula: Callable[..., Array]
    factor: str = "vegetation"
    needs_reflectance: bool = False

    @property
    def roles(self) -> list[str]:
        return list(inspect.signature(self.formula).parameters)

    def of(self, bands: Mapping[str, Array]) -> Array:
        """NaN where the denominator is 0."""
        with np.errstate(divide="ignore", invalid="ignore"):
            values = self.formula(*(bands[role] for role in self.roles))
        values[np.isinf(values)] = np.nan
        return values


def _contrast(one: Array, two: Array) -> Array:
    return (one - two) / (one + two)


FORMULAS = {
    "ndvi": Index(lambda nir, red: _contrast(nir, red)),
    "mndwi": Index(lambda green, swir1: _contrast(green, swir1)),
    "evi": Index(
        lambda nir, red, blue: 2.5 * (nir - red) / (nir + 6 * red - 7.5 * blue + 1),
        needs_reflectance=True,
    ),
    "savi": Index(lambda nir, red: 1.5 * (nir - red) / (nir + red + 0.5), needs_reflectance=True),
    "ndmi": Index(lambda nir, swir1: _contrast(nir, swir1)),
    "bsi": Index(lambda swir1, red, nir, blue: _contrast(swir1 + red, nir + blue), "soil"),
}


def is_bare_soil(green: Array, red: Array, nir: Array, swir1: Array, swir2: Array) -> Array:
    """From reflectance: no leaves by NDVI, no straw by NBR2, and no water or snow by MNDWI."""
    with np.errstate(divide="ignore", invalid="ignore"):
        ndvi, nbr2 = _contrast(nir, red), _contrast(swir1, swir2)
    return (ndvi > 0) & (ndvi < 0.25) & (nbr2 < 0.175) & (green < swir1)
