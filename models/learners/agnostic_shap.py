"""Interventional Shapley values of any prediction function, through shap's exact explainer.

With many covariates they are Owen values over a balanced tree of the covariates in their order,
which take p² coalitions in place of 2ᵖ. Both add up, and agree where effects are additive. Nothing
is sampled, so a cell's values do not depend on the other cells.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...core.arrays import Array
from ...core.cells import Cells

# The samples that stand for an absent covariate.
BACKGROUND = 32

_MOST_FOR_ALL_COALITIONS = 8
_VALUES_PER_CALL = 2**21


def coalitions(covariates: int) -> int:
    """About how many are evaluated for one cell."""
    return 2**covariates if covariates <= _MOST_FOR_ALL_COALITIONS else covariates**2


def agnostic_shap(
    predict: Callable[[Cells], Array], background: Cells, cells: Cells, outputs: Array
) -> tuple[Array, Array]:
    """The values as (cell, covariate), and the baselines."""
    import shap

    width = len(cells.bands)
    masker = _Coalition(None if width <= _MOST_FOR_ALL_COALITIONS else _balanced_tree(width))
    values, baselines = np.empty((len(cells), width)), np.empty(len(cells))
    step = max(1, _VALUES_PER_CALL // max(coalitions(width), len(background) * width))
    for first in range(0, len(cells), step):
        part = slice(first, first + step)
        game = _game(predict, background, cells.take(part), outputs[part])
        explainer = shap.explainers.Exact(game, masker)
        found = explainer(np.ones((1, width)), max_evals=None, batch_size=256, silent=True)
        values[part] = found.values.reshape(width, -1).T
        baselines[part] = np.ravel(found.base_values)
    return values, baselines


@dataclass(frozen=True)
class _Coalition:
    """A masker that hands the game the coalition itself. shap's own take long to compile."""

    clustering: Array | None

    def __call__(self, present: Array, _: Array) -> tuple[Array]:
        return (present[None].copy(),)


def _game(
    predict: Callable[[Cells], Array], background: Cells, cells: Cells, outputs: Array
) -> Callable[[Array], Array]:
    """From (coalition, covariate) to (coalition, cell). Each cell is one of the game's outputs."""
    shape = (len(cells), len(background))
    step = max(1, _VALUES_PER_CALL // (cells.values.size * len(background)))

    def some(present: Array) -> Array:
        mixed = np.where(present[:, None, None], cells.values[:, None], background.values)
        rows = mixed.reshape(-1, len(cells.bands))
        predicted = predict(Cells(cells.bands, rows, np.zeros((len(rows), 2))))
        means = predicted.reshape(len(present), *shape, -1).mean(axis=2)
        return means[:, np.arange(len(cells)), outputs]

    return lambda present: np.concatenate(
        [some(present[first : first + step]) for first in range(0, len(present), step)]
    )


def _balanced_tree(leaves: int) -> Array:
    """As a linkage matrix of SciPy's: each row joins two earlier nodes."""
    sizes, rows = [1] * leaves, []
    for left in range(0, 2 * leaves - 2, 2):
        sizes.append(sizes[left] + sizes[left + 1])
        rows.append((left, left + 1, sizes[-1], sizes[-1]))
    return np.array(rows, np.float64)
