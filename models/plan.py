"""A recipe and the user's choices, settled into exactly what to fit."""

import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

from ..core.band import Band
from ..core.cells import Needs
from ..core.errors import ScorpanError
from ..core.feedback import LOGGED, Feedback
from .learners.base import Settings
from .learners.registry import LEARNERS, learner_class
from .recipes import Recipe
from .response import Response


@dataclass(frozen=True)
class Plan:
    """`fixed` names the settings that the user gave, which tuning leaves alone."""

    recipe: Recipe
    response: Response
    settings: Mapping[str, Settings]
    fixed: frozenset[str] = frozenset()

    @property
    def mapped(self) -> tuple[str, ...]:
        only = self.recipe.mapped
        return (only,) if only in self.settings else tuple(self.settings)

    @property
    def needs(self) -> Needs:
        tuned = self.recipe.trials > 0
        each = (learner_class(name).needs_to_fit(one, tuned) for name, one in self.settings.items())
        return reduce(operator.or_, each)

    def named_covariates(self, bands: Sequence[Band]) -> set[str]:
        each = (learner_class(name).named_covariates(s, bands) for name, s in self.settings.items())
        return set().union(*each)


def make_plan(
    recipe: Recipe,
    response: Response,
    learners: Sequence[str] = (),
    choices: Mapping[str, Any] | None = None,
    feedback: Feedback = LOGGED,
) -> Plan:
    """`choices` go to every learner that has a setting of that name; `None` is no choice."""
    given = {key: value for key, value in (choices or {}).items() if value is not None}
    settings = {}
    for name in learners or recipe.learners:
        learner, title = learner_class(name), LEARNERS[name].title.lower()
        if response.labels and not learner.handles_classes:
            if learners:
                raise ScorpanError(
                    f"The {title} ({name}) cannot model the classes of '{response.name}'; "
                    "leave it out of LEARNERS."
                )
            feedback.info(f"The {title} ({name}) cannot model classes, and is left out.")
            continue
        wanted = {
            "target_name": response.name,
            **recipe.settings.get("*", {}),
            **recipe.settings.get(name, {}),
            **given,
        }
        settings[name] = {key: wanted.get(key, usual) for key, usual in learner.defaults.items()}
    return Plan(recipe, response, settings, frozenset(given))
