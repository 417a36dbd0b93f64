"""One account of a model's errors, for single cells and for totals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from ...core.arrays import Array
from ...core.band import Band
from ...core.cells import Cells
from ...core.grid import Grid
from ...core.kdtree import tree_of
from ...core.state import State, checked, require
from ..suspects import Suspects
from .applicability import nearest
from .format_1 import rebuilt_from_format_1
from .intervals import Distribution, ErrorModel, Forecasts, Loadings
from .process import ErrorProcess

# By how much an interval widens with the relative variance of its own variance. Student's t would
# give 0.46 at 90 %, but the Laplace approximation understates that variance.
_WIDENING = 0.8
_MOST_FOR_BRUTE_FORCE = 1000


@dataclass(frozen=True)
class Uncertainty:
    """The `process` gives the errors' shape, and the held-out samples behind `errors` their size.

    `sites` are the places of the samples that the model has seen. `tested_variance` is the
    process's variance at which the held-out samples pin the size down best.
    """

    sites: Array
    process: ErrorProcess
    errors: ErrorModel
    tested_variance: float

    def distribution(
        self,
        cells: Cells,
        value: Array,
        members_sd: Array,
        suspects: Suspects | None = None,
        grid: Grid | None = None,
    ) -> Distribution:
        """`value` is the prediction of each cell, and `grid` has the cells of the samples."""
        # A place that the model's plane cannot hold is very far.
        xy = np.nan_to_num(cells.xy, nan=1e12, posinf=1e12, neginf=-1e12)
        basis, distance = self.process.basis.at(cells), self.distances(xy)
        coarse = self.process.variance(xy, basis)
        variance = self.process.near_samples(coarse, distance)
        forecasts = Forecasts(value, variance, members_sd, distance)
        found = self.errors.distribution(forecasts, np.interp(variance, *self._widenings))
        found = replace(found, loadings=Loadings(found.rmse / np.sqrt(coarse), basis))
        if not suspects or len(self.sites) == 1:
            return found
        half_cell = np.divide(grid.cell_size, 2) if grid else np.full(2, 1e-6)
        within, suspect = _pairs_within(xy / half_cell, suspects.xy / half_cell)
        return replace(found, suspect_cells=within, suspect_values=suspects.values[suspect])

    def distances(self, xy: Array) -> Array:
        """To the nearest site."""
        if len(self.sites) > _MOST_FOR_BRUTE_FORCE:
            return self._tree.query(xy)[0]
        return nearest(xy - self.sites[0], self.sites - self.sites[0])

    @cached_property
    def _tree(self) -> KDTree:
        return tree_of(self.sites)

    @cached_property
    def _widenings(self) -> tuple[Array, Array]:
        """By the process's variance: the less it is like the tested one, the less sure it is."""
        components = self.process.components
        variances = np.geomspace(components.nugget, components.variances.sum(), 48)
        tested = components.shares_in(np.array([self.tested_variance]))
        relative = components.relative_variance(components.shares_in(variances) - tested)
        return variances, 1 + _WIDENING * relative * (variances > self.tested_variance)

    def state(self) -> State:
        return {
            "sites": self.sites,
            "process": self.process.state(),
            "errors": self.errors.state(),
            "tested_variance": self.tested_variance,
        }

    @classmethod
    def restore(cls, state: State, bands: Sequence[Band]) -> "Uncertainty":
        if "residuals" in state:
            state = rebuilt_from_format_1(state)
        sites, tested = checked(state, "sites", np.float64, None, 2), state["tested_variance"]
        require(len(sites) and np.abs(sites).max() < 1e15, "the list of sites")
        require(0 < tested < np.inf, "the tested variance")
        process = ErrorProcess.restore(state["process"], bands)
        return cls(sites, process, ErrorModel.restore(state["errors"]), tested)


def _pairs_within(many: Array, few: Array) -> tuple[Array, Array]:
    """The rows of the pairs that are at most 1 apart along both axes."""
    distance = tree_of(few).query(many, p=np.inf, distance_upper_bound=1.001)[0]
    near = np.flatnonzero(np.isfinite(distance))
    one, two = np.nonzero(np.abs(many[near, None] - few).max(axis=2) <= 1.001)
    return near[one], two
