"""How much each column counts in the covariance."""

import numpy as np

from ....core.arrays import Array
from ....core.cells import Cells
from ....core.run import Run
from ..base import Target
from ..features import Features
from ..forest.grow import Grower, Rules
from .scaling import Scaling

_TREES, _MOST_SAMPLES = 100, 1000

# The part that is shared evenly, so that no covariate is dropped on the trees' word alone.
_FLOOR = 0.1


def even_shares(features: Features) -> Array:
    """Every covariate counts once, however many columns it has."""
    owners = features.owners
    # At most two of a category's indicators differ between two cells, so they do not split it.
    indicators = [column.kind == "indicator" for column in features.columns]
    return 1 / (features.covariates * np.where(indicators, 1, np.bincount(owners)[owners]))


def relevant_shares(scaling: Scaling, cells: Cells, target: Target, run: Run) -> Array:
    """A covariate counts by its importance to extra trees.

    A length scale per covariate, taken from the likelihood, overfits a few hundred samples.
    """
    features = scaling.features
    some = np.random.default_rng(run.seed).permutation(len(cells))[:_MOST_SAMPLES]
    rules = Rules(max(1, len(features) // 2), 4, extra=True)
    grower = Grower(scaling.matrix(cells.take(some)), target.take(some), rules)
    _, importances = grower.forest(_TREES, run)
    relevance = features.by_covariate(importances) + _FLOOR / features.covariates
    return even_shares(features) * (relevance / relevance.mean())[features.owners]
