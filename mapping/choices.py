"""The user's choices for training, checked before any work starts."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from numbers import Integral, Real
from typing import Any, Self

import numpy as np

from ..core.arrays import Array
from ..core.band import FACTORS
from ..core.errors import ScorpanError
from ..core.feedback import Feedback
from ..core.options import Option, listed, option, pairs
from ..models.learners.registry import LEARNERS
from ..models.plan import Plan, make_plan
from ..models.recipes import OUTLIERS, RECIPES, SWITCHES, TRANSFORMS, VALIDATIONS, Recipe
from ..models.response import Response
from ..rasters.source import GAPS, MaskLike, Names, RasterLike
from ..samples.options import TASKS

Factors = str | Mapping[str, str] | None


@dataclass(frozen=True)
class Choices:
    """The parameters of `train` that say how to read and model. `None` leaves it to us."""

    recipe: Option = "best"
    learners: str | Iterable[Any] | None = None
    task: Option = "auto"
    title: str | None = None
    categorical: Names = None
    continuous: Names = None
    factors: Factors = None
    grid: RasterLike | None = None
    cell_size: float | None = None
    mask: MaskLike = None
    gaps: Option = "small"
    outliers: Option | None = None
    validation: Option = "recipe"
    folds: int = 5
    holdout: float | None = None
    group_field: str | None = None
    fold_field: str | None = None
    trials: int | None = None
    select: Option = "recipe"
    rotate: Option = "recipe"
    location: Option = "recipe"
    transform: Option = "recipe"
    unit: str | None = None
    minimum: float | None = None
    maximum: float | None = None
    trees: int | None = None
    epochs: int | None = None
    patch_size: int | None = None
    sem_model: str | None = None

    @classmethod
    def among(cls, parameters: Mapping[str, Any]) -> Self:
        """The choices among a tool's parameters."""
        known = (field.name for field in fields(cls))
        return cls(**{name: parameters[name] for name in known if name in parameters})

    def __post_init__(self) -> None:
        option("TASK", self.task, TASKS)
        option("GAPS", self.gaps, GAPS)
        least = {"folds": 2, "trials": 0, "trees": 1, "epochs": 1, "patch_size": 3}
        for name in (*least, "holdout", "minimum", "maximum", "cell_size"):
            kind = Integral if name in least else Real
            if not isinstance(value := getattr(self, name), kind | None):
                what = "a whole number" if name in least else "a number"
                raise ScorpanError(f"{name.upper()} is {value!r}; give {what}.")
        for name, lowest in least.items():
            if (value := getattr(self, name)) is not None and value < lowest:
                raise ScorpanError(f"{name.upper()} is {value}; give {lowest} or more.")
        if self.patch_size and self.patch_size % 2 == 0:
            raise ScorpanError(f"PATCH_SIZE is {self.patch_size}; give an odd number of cells.")
        if self.holdout is not None and not 0 < self.holdout < 1:
            raise ScorpanError(f"HOLDOUT is {self.holdout:g}; give a share such as 0.3.")
        if self.minimum is not None and self.maximum is not None and self.minimum >= self.maximum:
            raise ScorpanError("MINIMUM is not below MAXIMUM; correct the target's range.")

    @property
    def settled_recipe(self) -> Recipe:
        recipe = RECIPES[option("RECIPE", self.recipe, list(RECIPES))]
        validation = option("VALIDATION", self.validation, VALIDATIONS)
        if validation == "recipe":
            validation = "holdout" if self.holdout else recipe.validation
        transform, select = (
            option("TRANSFORM", self.transform, TRANSFORMS),
            _switch("SELECT", self.select),
        )
        outliers = recipe.outliers if self.outliers is None else self.outliers
        return replace(
            recipe,
            outliers=option("OUTLIERS", outliers, OUTLIERS),
            validation=validation,
            holdout=self.holdout or recipe.holdout,
            trials=recipe.trials if self.trials is None else self.trials,
            select=recipe.select if select is None else select,
            transform=recipe.transform if transform == "recipe" else transform,
        )

    def plan(self, name: str, labels: tuple[str, ...], values: Array, feedback: Feedback) -> Plan:
        """For the target `name`, whose usable samples have these values."""
        given = listed(self.learners) if isinstance(self.learners, str) else self.learners
        given = () if given is None else given
        is_list = isinstance(given, Iterable) and not hasattr(given, "fit")
        learners = [
            option("LEARNERS", str(one), list(LEARNERS)) if isinstance(one, str | Integral) else one
            for one in (given if is_list else [given])
        ]
        settings = {
            "trees": self.trees,
            "epochs": self.epochs,
            "patch_size": self.patch_size,
            "structure": (self.sem_model or "").strip() or None,
            "rotate": _switch("ROTATE", self.rotate),
            "location": _switch("LOCATION", self.location),
        }
        response = Response(name, labels=labels) if labels else self._continuous(name, values)
        response = replace(response, title=(self.title or "").strip())
        return make_plan(self.settled_recipe, response, learners, settings, feedback)

    def _continuous(self, name: str, values: Array) -> Response:
        unit = (self.unit or "").strip()
        low, high = values.min(initial=np.inf), values.max(initial=-np.inf)
        log = self.settled_recipe.transform == "log"
        if log and low < 0:
            raise ScorpanError(
                f"'{name}' goes down to {low:g}, which has no log; set TRANSFORM to none."
            )
        if (self.minimum is not None and low < self.minimum) or (
            self.maximum is not None and high > self.maximum
        ):
            raise ScorpanError(
                f"'{name}' runs from {low:g} to {high:g}, beyond MINIMUM or MAXIMUM; "
                "correct the samples or the range."
            )
        is_share = unit == "%" and high <= 100 and self.maximum is None
        return Response(name, unit, (), self.minimum, 100.0 if is_share else self.maximum, log)


def _switch(parameter: str, given: Option) -> bool | None:
    if isinstance(given, bool):
        return given
    return {"recipe": None, "off": False, "on": True}[option(parameter, given, SWITCHES)]


def parse_factors(factors: Factors) -> dict[str, str]:
    """From `dem=relief, ndvi=vegetation`, or a dict, to each covariate's factor."""
    return {
        name: option("A factor in FACTORS", factor.replace(" ", "_"), FACTORS)
        for name, factor in pairs("FACTORS", factors, "dem=relief").items()
    }
