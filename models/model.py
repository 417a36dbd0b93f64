"""A trained model: what `predict` and `explain` apply to cells."""

import operator
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import reduce

import numpy as np

from ..core.arrays import Array
from ..core.band import Band
from ..core.cells import Cells, Needs
from ..core.errors import ScorpanError
from ..core.grid import Grid
from ..core.state import State
from .ensemble import Ensemble
from .learners.base import Attribution, Operations
from .learners.registry import ENSEMBLE
from .response import Response
from .site_check import SiteCheck
from .suspects import Suspects
from .uncertainty.applicability import Applicability
from .uncertainty.errors import Uncertainty
from .uncertainty.intervals import Distribution

WHOLE = 100.0


@dataclass(frozen=True)
class Prediction:
    """(cell, 1) in the target's unit or (cell, class) probabilities, for the map and per member.

    `sds` holds each member's and the ensemble's standard deviation, in the target's unit, if asked.
    """

    value: Array
    members: Mapping[str, Array]
    sds: Mapping[str, Array] = field(default_factory=dict)


@dataclass(frozen=True)
class Explanation:
    """The attribution and `adjustment` add up to `total`: the prediction, or for a log
    target log(prediction + shift).

    `outputs` is the class that was explained for each cell, and 0 if it is continuous.
    """

    attribution: Attribution
    adjustment: Array
    total: Array
    outputs: Array


@dataclass(frozen=True)
class Model:
    """`grid` is the one that the samples were read on, and defines the plane of `Cells.xy`.

    `layers_grid` is the default grid of its covariates, which differs if the user chose another.
    `other_parts` predict the rest of a whole, such as silt and clay for a model of sand.
    `record` holds the settings and scores, for people to read. A model of classes has no
    `uncertainty`, and one that is only fitted for a fold has no `applicability` either.
    `gaps` says which holes in the covariates were filled, as they must be again for a map.
    `surveyed` holds the points, in the grid's CRS, around which a model without covariates maps.
    """

    bands: tuple[Band, ...]
    ensemble: Ensemble
    other_parts: tuple[Ensemble, ...] = ()
    grid: Grid | None = None
    layers_grid: Grid | None = None
    record: State = field(default_factory=dict)
    uncertainty: Uncertainty | None = None
    applicability: Applicability | None = None
    gaps: str = "keep"
    site_check: SiteCheck | None = None
    suspects: Suspects = field(default_factory=Suspects.none)
    surveyed: Array | None = None

    @property
    def response(self) -> Response:
        return self.ensemble.response

    @property
    def limits(self) -> tuple[float, float]:
        """The lowest and the highest possible value."""
        low, high = self.response.minimum, self.response.maximum
        if self.other_parts:
            return 0.0, WHOLE
        return -np.inf if low is None else low, np.inf if high is None else high

    def needs(self, all_members: bool = False) -> Needs:
        own = self.ensemble.needs(() if all_members else self.ensemble.mapped)
        return reduce(operator.or_, (part.needs(part.mapped) for part in self.other_parts), own)

    def explained_members(self, learner: str = "") -> tuple[str, ...]:
        """The named learner, or those that make the map."""
        if learner and learner not in self.ensemble.members:
            raise ScorpanError(
                f"The model has no learner '{learner}'; choose from "
                f"{', '.join(self.ensemble.members)}."
            )
        return (learner,) if learner else self.ensemble.mapped

    def uses_location(self, learner: str = "") -> bool:
        members = self.ensemble.members
        return any(members[name].uses_location for name in self.explained_members(learner))

    def operations(self, samples: int, learner: str = "") -> Operations:
        """For one fit of all members, and for the map or one member. Other parts are left out."""
        each = {name: one.operations(samples) for name, one in self.ensemble.members.items()}
        _, predict, explain = np.sum([each[name] for name in self.explained_members(learner)], 0)
        return Operations(sum(one.train for one in each.values()), predict, predict + explain)

    def predict(self, cells: Cells, all_members: bool = False, sd: bool = False) -> Prediction:
        ensemble, response = self.ensemble, self.response
        names = ensemble.members if all_members else ()
        if sd and not response.labels:
            raw, sds = ensemble.predict_with_sd(cells, names)
        else:
            raw, sds = ensemble.predict(cells, names), {}
        members = ensemble.finish_all(raw)
        if response.log:
            sds = {
                name: each * (members[name][:, 0] + response.shift) for name, each in sds.items()
            }
        return Prediction(self._as_share(members.pop(ENSEMBLE), cells), members, sds)

    def distribution(self, cells: Cells, prediction: Prediction | None = None) -> Distribution:
        """What the true value may be: `model.distribution(cells).interval(0.9)`.

        A `prediction` of these cells that was made with `sd` saves making it again.
        """
        if self.uncertainty is None:
            raise ScorpanError(f"The model of '{self.response.name}' has no intervals.")
        prediction = prediction or self.predict(cells, sd=True)
        own = cells.select(self.ensemble.places(cells.bands))
        value, sd = prediction.value[:, 0], prediction.sds[ENSEMBLE]
        return self.uncertainty.distribution(own, value, sd, self.suspects, self.grid)

    def assess_applicability(self, cells: Cells) -> tuple[Array, Array]:
        """Each cell's dissimilarity from the samples, and whether the model's score applies."""
        if self.applicability is None:
            raise ScorpanError(f"The model of '{self.response.name}' was not validated.")
        return self.applicability.assess(cells.select(self.ensemble.places(cells.bands)))

    def explain(self, cells: Cells, learner: str = "", output: int | None = None) -> Explanation:
        """Explain the map or one member, for class number `output` or each cell's likeliest."""
        ensemble, names = self.ensemble, self.explained_members(learner)
        raw = ensemble.predict(cells, names)
        plain = raw[learner] if learner else ensemble.combiner.mean(raw)
        final = ensemble.finish(plain, learner or ENSEMBLE)
        final = final if learner else self._as_share(final, cells)
        outputs = final.argmax(axis=1) if output is None else np.full(len(cells), output)
        plain, final = (values[np.arange(len(cells)), outputs] for values in (plain, final))
        total = self.response.forward(final)
        attribution, explained = ensemble.combiner.explain(
            ensemble.explain(cells, outputs, names), plain, learner or ENSEMBLE
        )
        changed = ~np.isclose(total, explained, rtol=1e-12, atol=1e-12)
        adjustment = np.where(changed, total - explained, 0.0)
        return Explanation(attribution, adjustment, total, outputs)

    def _as_share(self, value: Array, cells: Cells) -> Array:
        if not self.other_parts:
            return value
        others = (part.finish_all(part.predict(cells))[ENSEMBLE] for part in self.other_parts)
        # The small constant shares out a cell where every part is predicted to be zero.
        return WHOLE * (value + 1e-9) / (value + 1e-9 + sum(other + 1e-9 for other in others))
