"""Any scikit-learn estimator as a learner.

It sees the covariates as they are, with an indicator per category and the sine and cosine of each
angle. One that needs them scaled belongs in a pipeline.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from joblib import parallel_config
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.pipeline import Pipeline

from ...core.arrays import Array
from ...core.cells import Cells
from ...core.errors import ScorpanError
from ...core.run import Run
from ..response import Response
from .agnostic_shap import BACKGROUND
from .base import Learner, Settings, Target
from .features import Features


def checked_estimator(given: Any, response: Response) -> tuple[str, BaseEstimator]:
    """The name and the estimator of an estimator or a (name, estimator) pair."""
    is_pair = isinstance(given, tuple) and len(given) == 2 and isinstance(given[0], str)
    name, estimator = given if is_pair else ("", given)
    if not (isinstance(estimator, BaseEstimator) and hasattr(estimator, "predict")):
        raise ScorpanError(
            f"LEARNERS has {estimator!r:.60}; give a learner's name, or a scikit-learn estimator "
            "such as Ridge()."
        )
    last = estimator[-1] if isinstance(estimator, Pipeline) else estimator
    kind = type(last).__name__
    if response.labels and is_regressor(estimator):
        raise ScorpanError(f"'{response.name}' has classes; give a classifier in place of {kind}.")
    if not response.labels and is_classifier(estimator):
        raise ScorpanError(f"'{response.name}' is continuous; give a regressor in place of {kind}.")
    return (name.strip() or kind).lower(), estimator


@dataclass(frozen=True)
class ForeignEstimator(Learner):
    defaults: ClassVar[Settings] = {"estimator": None}

    estimator: Any
    features: Features
    classes: int
    references: Cells

    @classmethod
    def fit(cls, cells: Cells, target: Target, settings: Settings, run: Run) -> Self:
        estimator = clone(settings["estimator"])
        unseeded = [
            key
            for key, value in estimator.get_params().items()
            if key.rpartition("__")[2] == "random_state" and value is None
        ]
        estimator.set_params(**dict.fromkeys(unseeded, run.seed % 2**32))
        features = Features.fit(cells)
        with _calling(estimator):
            estimator.fit(features.matrix(cells).astype(np.float64), target.values)
        # The middles of equal strata of the target, so that the baseline is near its mean.
        count = min(BACKGROUND, len(cells))
        middles = (2 * np.arange(count) + 1) * len(cells) // (2 * count)
        some = cells.take(np.argsort(target.values, kind="stable")[middles])
        return cls(estimator, features, target.classes, Cells(some.bands, some.values, some.xy))

    def predict(self, cells: Cells) -> Array:
        estimator, matrix = self.estimator, self.features.matrix(cells).astype(np.float64)
        found = np.zeros((len(cells), self.classes or 1))
        if not len(cells):
            return found
        with _calling(estimator):
            if not self.classes:
                found[:, 0] = np.ravel(estimator.predict(matrix))
            elif hasattr(estimator, "predict_proba"):
                found[:, estimator.classes_] = estimator.predict_proba(matrix)
            else:
                found[np.arange(len(cells)), np.ravel(estimator.predict(matrix))] = 1
        if not np.isfinite(found).all():
            raise ScorpanError(f"{type(estimator).__name__} predicts NaN or infinity.")
        return found

    def background(self) -> Cells:
        return self.references


@contextmanager
def _calling(estimator: BaseEstimator) -> Iterator[None]:
    """On threads, since joblib's processes would each start another QGIS."""
    try:
        with parallel_config(backend="threading"):
            yield
    except (ValueError, TypeError) as error:
        raise ScorpanError(f"{type(estimator).__name__} failed: {error}") from error
