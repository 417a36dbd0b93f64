"""The three forests.

Settings:
    trees       how many.
    candidates  columns tried per split: a count, a share (a float up to 1), or None for ⌊√p⌋.
    node_size   nodes of this many distinct samples or fewer are not split; None is 1 for classes,
                and otherwise 5.
    sizes       the mean filters, in cells, at which each covariate is given.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from ....core.arrays import Array
from ....core.band import Band
from ....core.cells import Cells, Needs
from ....core.run import Run
from ....core.scales import PAPER_SIZES
from ....core.state import State, checked
from ..base import Attribution, Learner, Operations, Range, SearchSpace, Settings, Target
from ..features import Features
from .grow import Grower, Rules, shares
from .predict import Predictor, mean_of_trees
from .shapley import shapley_values
from .trees import Trees

if TYPE_CHECKING:
    import onnx

# The numbers of trees after which tuning may drop a trial. No trial has fewer than the last.
_STAGES = (50, 100)


@dataclass(frozen=True)
class Forest(Learner):
    """`importances` is each column's share of the impurity that the splits remove."""

    names: tuple[str, ...]
    features: Features
    trees: Trees
    importances: Array

    extra: ClassVar[bool] = False

    @classmethod
    def needs_to_fit(cls, settings: Settings, tuned: bool) -> Needs:
        return Needs(frozenset(settings["sizes"]) - {1})

    @classmethod
    def search_space(cls, cells: Cells, settings: Settings) -> SearchSpace:
        width = len(Features.fit(cells, settings["sizes"]))
        most = width if cls.extra else min(width, max(14, width // 3))
        return {
            "trees": Range(200, 2000, whole=True, log=True),
            "candidates": Range(1, most, whole=True, log=True) if most > 1 else (1,),
            "node_size": Range(1, 20, whole=True, log=True),
        }

    @classmethod
    def fit(cls, cells: Cells, target: Target, settings: Settings, run: Run) -> Self:
        features, grower = cls._prepare(cells, target, settings)
        names = tuple(band.name for band in cells.bands)
        return cls(names, features, *grower.forest(settings["trees"], run))

    @classmethod
    def stages(
        cls, cells: Cells, target: Target, held_out: Cells, settings: Settings, run: Run
    ) -> Iterator[Array]:
        features, grower = cls._prepare(cells, target, settings)
        matrix, count = features.matrix(held_out), settings["trees"]
        sums, grown = np.zeros((len(held_out), target.outputs)), 0
        for end in [*(stage for stage in _STAGES if stage < count), count]:
            for trees, _ in grower.grow(range(grown, end), run.part(grown / count, end / count)):
                sums += mean_of_trees(trees, matrix) * len(trees)
            grown = end
            yield sums / grown

    @classmethod
    def _prepare(cls, cells: Cells, target: Target, settings: Settings) -> tuple[Features, Grower]:
        features = Features.fit(cells, settings["sizes"])
        rules = Rules(
            _candidates(settings["candidates"], len(features)),
            int(settings["node_size"] or (1 if target.classes else 5)),
            cls.extra,
        )
        return features, Grower(features.matrix(cells), target, rules)

    @property
    def needs(self) -> Needs:
        return Needs(self.features.sizes)

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor.of(self.trees)

    @cached_property
    def _moments(self) -> Array:
        """Each leaf's value and its squared distance from the first, which keeps sums small."""
        values = self.trees.values
        return np.hstack([values, (values - values[0]) ** 2])

    def predict(self, cells: Cells) -> Array:
        return self._predictor.mean(self.features.matrix(cells))

    def predict_with_sd(self, cells: Cells) -> tuple[Array, Array | None]:
        """The standard deviation is that of the trees' predictions."""
        if self.trees.outputs > 1:
            return self.predict(cells), None
        mean, square = self._predictor.mean(self.features.matrix(cells), self._moments).T
        variance = square - (mean - self.trees.values[0]) ** 2
        return mean[:, None], np.sqrt(np.maximum(variance, 0))

    def explain(self, cells: Cells, outputs: Array) -> Attribution:
        features = self.features
        values, baselines = shapley_values(
            self.trees, features.matrix(cells), outputs, features.owners, features.covariates
        )
        return Attribution(values, baselines)

    def operations(self, samples: int) -> Operations:
        count, nodes, width = len(self.trees), len(self.trees.columns), len(self.features)
        depth = math.log2(nodes / count + 1)
        per_visit = 12 + width / 3 if self.extra else 8 * math.sqrt(width)
        train = count * samples * depth * per_visit
        return Operations(train, count * depth * 1.3, nodes * min(depth, width) * 0.16)

    def diagnostics(self) -> State:
        """`importances` per covariate; for several scales also `by_scale`, (covariate, size)."""
        found: State = {
            "covariates": list(self.names),
            "importances": self.features.by_covariate(self.importances).tolist(),
        }
        if self.features.sizes:
            sizes = sorted({column.size for column in self.features.columns})
            by_scale = np.zeros((len(self.names), len(sizes)))
            for column, share in zip(self.features.columns, self.importances, strict=True):
                by_scale[column.covariate, sizes.index(column.size)] += share
            found |= {"sizes": sizes, "by_scale": by_scale.tolist()}
        return found

    def to_onnx(self, bands: Sequence[Band]) -> "onnx.ModelProto":
        from .export import forest_graph

        return forest_graph(self.trees, self.features, bands)

    def state(self) -> State:
        return {
            "features": self.features.state(),
            "trees": self.trees.state(),
            "importances": self.importances,
        }

    @classmethod
    def restore(cls, state: State, bands: Sequence[Band], outputs: int) -> Self:
        features = Features.restore(state["features"], bands)
        return cls(
            tuple(band.name for band in bands),
            features,
            Trees.restore(state["trees"], len(features), outputs),
            checked(state, "importances", np.float64, len(features)),
        )


class RandomForest(Forest):
    defaults: ClassVar[Settings] = {
        "trees": 1000,
        "candidates": None,
        "node_size": None,
        "sizes": (1,),
    }


class MultiscaleForest(Forest):
    defaults: ClassVar[Settings] = {**RandomForest.defaults, "sizes": PAPER_SIZES}


class ExtraTrees(Forest):
    extra = True
    defaults: ClassVar[Settings] = {
        "trees": 500,
        "candidates": 1 / 3,
        "node_size": None,
        "sizes": (1, 5, 15, 29),
    }


def column_importances(cells: Cells, target: Target, trees: int, run: Run) -> Array:
    """A plain forest's importance for each column of `Features.fit(cells)`. They sum to 1."""
    _, grower = RandomForest._prepare(cells, target, RandomForest.defaults)
    return shares(np.sum([gains for _, gains in grower.grow(range(trees), run)], axis=0))


def covariate_importances(cells: Cells, target: Target, trees: int, run: Run) -> Array:
    """A plain forest's importance for each covariate. They sum to 1."""
    return Features.fit(cells).by_covariate(column_importances(cells, target, trees, run))


def _candidates(setting: float | None, width: int) -> int:
    if not setting:
        return math.isqrt(width)
    is_share = isinstance(setting, float) and setting <= 1
    return int(np.clip(setting * width if is_share else setting, 1, width))
