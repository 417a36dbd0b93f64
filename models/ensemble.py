"""The learners that were fitted together on one set of samples, and their mean."""

import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np

from ..core.arrays import Array
from ..core.band import Band
from ..core.cells import Cells, Needs
from ..core.run import Run
from ..core.state import State, require
from .learners.base import Attribution, Learner, Settings, Target
from .learners.registry import LEARNERS, learner_class
from .plan import Plan
from .response import Response
from .uncertainty.calibration import ENSEMBLE, Calibration


@dataclass(frozen=True)
class Ensemble:
    """Works on the learners' scale. `covariates` names those that selection kept.

    `searches` holds the record of selection and of each learner's tuning, for the report.
    `tuned` holds the settings that tuning found. Neither is saved.
    """

    response: Response
    covariates: tuple[str, ...]
    members: Mapping[str, Learner]
    mapped: tuple[str, ...]
    searches: State = field(default_factory=dict)
    calibration: Calibration = field(default_factory=Calibration)
    tuned: Mapping[str, Settings] = field(default_factory=dict)

    @classmethod
    def fit(cls, cells: Cells, target: Target, plan: Plan, run: Run) -> "Ensemble":
        """Everything that learns from samples happens here, so a fold sees only its own."""
        response = plan.response.fitted_to(target.values)
        target = replace(target, values=response.forward(target.values))
        searches: State = {"tuning": {}}
        tuned = {}
        if plan.recipe.select:
            from .tuning.selection import select_covariates

            sizes = [one["trees"] for one in plan.settings.values() if "trees" in one]
            trees = sizes[0] if sizes and "trees" in plan.fixed else 1000
            share = 0.1 if plan.recipe.trials else 0.5
            selection = select_covariates(cells, target, run.part(0, share), trees)
            named = plan.named_covariates(cells.bands)
            needed = {at for at, band in enumerate(cells.bands) if band.name in named}
            cells, run = cells.select(sorted({*selection.kept, *needed})), run.part(share, 1)
            searches["selection"] = selection.diagnostics()

        def fit_member(name: str, run: Run) -> Learner:
            learner, settings = learner_class(name), plan.settings[name]
            if trials := plan.recipe.trials:
                from .tuning.search import tune

                search = tune(
                    learner, cells, target, settings, plan.fixed, trials, run.part(0, 0.9)
                )
                settings, run = search.best, run.part(0.9, 1)
                searches["tuning"][name], tuned[name] = search.diagnostics(), settings
            return learner.fit(cells, target, settings, run)

        names = list(plan.settings)
        if plan.recipe.trials:
            # A search spreads its own trials over the threads, and one learner's can dominate.
            members = {
                name: fit_member(name, run.part(at / len(names), (at + 1) / len(names)))
                for at, name in enumerate(names)
            }
        else:
            members = dict(zip(names, run.map(fit_member, names), strict=True))
        kept = tuple(band.name for band in cells.bands)
        return cls(response, kept, members, plan.mapped, searches, tuned=tuned)

    def needs(self, names: Iterable[str] = ()) -> Needs:
        return reduce(operator.or_, (self.members[name].needs for name in names or self.members))

    def places(self, bands: Sequence[Band]) -> list[int]:
        """Where this ensemble's covariates stand among `bands`."""
        names = [band.name for band in bands]
        return [names.index(name) for name in self.covariates]

    def predict(self, cells: Cells, names: Iterable[str] = ()) -> dict[str, Array]:
        """Each named member's prediction, by default those of the mapped ones."""
        own = cells.select(self.places(cells.bands))
        return {name: self.members[name].predict(own) for name in names or self.mapped}

    def predict_with_sd(
        self, cells: Cells, names: Iterable[str] = ()
    ) -> tuple[dict[str, Array], dict[str, Array]]:
        """`predict`, and each member's doubt; a member that has no measure of it has zeros.

        The ensemble's doubt joins its members' own with their disagreement.
        """
        own = cells.select(self.places(cells.bands))
        raw, sds = {}, {}
        for name in names or self.mapped:
            raw[name], spread = self.members[name].predict_with_sd(own)
            sds[name] = np.zeros(len(cells)) if spread is None else spread
        mean = self.mean(raw)
        variance = sum(sds[name] ** 2 + (raw[name] - mean)[:, 0] ** 2 for name in self.mapped)
        return raw, sds | {ENSEMBLE: np.sqrt(variance / len(self.mapped))}

    def finish(self, raw: Array, name: str = ENSEMBLE) -> Array:
        """From the learners' scale to what is mapped, for the mean or for one member."""
        return self.response.back(self.calibration.apply(raw, name))

    def finish_all(self, raw: Mapping[str, Array]) -> dict[str, Array]:
        with_mean = {**raw, ENSEMBLE: self.mean(raw)}
        return {name: self.finish(values, name) for name, values in with_mean.items()}

    def mean(self, predictions: Mapping[str, Array]) -> Array:
        total = reduce(operator.add, (predictions[name] for name in self.mapped))
        return total / np.float64(len(self.mapped))

    def explain(self, cells: Cells, outputs: Array, names: Sequence[str]) -> Attribution:
        """The mean of the named members' values, with a column for each of `cells.bands`."""
        places = self.places(cells.bands)
        own = cells.select(places)
        parts = [self.members[name].explain(own, outputs) for name in names]
        covariates = np.zeros((len(cells), len(cells.bands)))
        covariates[:, places] = sum(part.covariates for part in parts) / len(parts)
        located = [part.location for part in parts if part.location is not None]
        baseline = np.zeros(len(cells)) + sum(part.baseline for part in parts) / len(parts)
        return Attribution(
            covariates, baseline, np.sum(located, 0) / len(parts) if located else None
        )

    def state(self) -> State:
        return {
            "response": self.response.state(),
            "covariates": self.covariates,
            "members": {name: member.state() for name, member in self.members.items()},
            "mapped": self.mapped,
            "calibration": self.calibration.state(),
        }

    @classmethod
    def restore(cls, state: State, bands: Sequence[Band]) -> "Ensemble":
        response = Response.restore(state["response"])
        by_name = {band.name: band for band in bands}
        own = [by_name[name] for name in state["covariates"]]
        require(own and set(state["members"]) <= set(LEARNERS), "the list of learners")
        require(state["mapped"] and set(state["mapped"]) <= set(state["members"]), "the ensemble")
        members = {
            name: learner_class(name).restore(member, own, response.outputs)
            for name, member in state["members"].items()
        }
        calibration = Calibration.restore(state["calibration"], response)
        return cls(
            response, tuple(state["covariates"]), members, tuple(state["mapped"]), {}, calibration
        )
