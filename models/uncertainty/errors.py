"""All that a model knows of its errors, for single cells and for totals."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...core.arrays import Array
from ...core.band import Band
from ...core.cells import Cells
from ...core.state import State
from .correlation import Residuals
from .intervals import Distribution, ErrorModel, Sites


@dataclass(frozen=True)
class Uncertainty:
    """What validation taught about the errors of a continuous target."""

    sites: Sites
    errors: ErrorModel
    residuals: Residuals

    def distribution(self, cells: Cells, value: Array, sd: Array) -> Distribution:
        """`value` is the prediction of each cell, and `sd` the ensemble's standard deviation."""
        return self.errors.distribution(value, sd, self.sites.distances(cells.xy))

    def state(self) -> State:
        return {name: part.state() for name, part in vars(self).items()}

    @classmethod
    def restore(cls, state: State, bands: Sequence[Band]) -> "Uncertainty":
        return cls(
            Sites.restore(state["sites"]),
            ErrorModel.restore(state["errors"]),
            Residuals.restore(state["residuals"]),
        )
