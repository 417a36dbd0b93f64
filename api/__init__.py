"""`scorpan.fit` and `scorpan.load`. The libraries are imported when one of them is called."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from ..core.errors import ScorpanError
from ..core.feedback import LOGGED, Feedback

if TYPE_CHECKING:
    from .soil_model import SoilModel


def fit(
    samples: Any,
    target: str,
    covariates: Any = None,
    *,
    crs: Any = None,
    mask: Any = None,
    unit: str | None = None,
    recipe: str | int = "best",
    learners: str | Iterable[Any] | None = None,
    test_samples: Any = None,
    seed: int = 0,
    threads: int = 0,
    feedback: Feedback = LOGGED,
    **options: Any,
) -> "SoilModel":
    """Fit a model of a soil property, and score it on samples that it has not seen.

    Parameters
    ----------
    samples : path, DataFrame or GeoDataFrame
        Points with measured values. A plain table needs coordinate columns, such as x and y.
    target : str
        The field to model: numbers, or classes.
    covariates : paths, xarray Dataset or DataArrays, or a dict of those by name, optional
        Rasters on any grids. Without any, the model is kriging.
    crs : anything that pyproj takes, optional
        The CRS of the samples and test samples, where they do not state it.
    mask : path, GeoDataFrame or DataArray, optional
        The area to map, for which the model is judged.
    unit : str, optional
        The target's unit, such as "%" or "t/ha".
    recipe : {"best", "pittman", "beucher"}
        Sets the learners, their settings and the validation.
    learners : list, optional
        In place of the recipe's: names such as "gp", and any scikit-learn estimators.
    test_samples : like `samples`, optional
        Independent points, which are scored and never trained on.
    seed : int
        The same input and seed give the same model.
    threads : int
        0 uses all cores. The result does not depend on it.
    feedback : Feedback
        Receives messages and progress; by default the logger "scorpan".
    **options
        Other parameters of the tool `train`, in lower case: `validation`, `folds`, `group_field`,
        `categorical`, `transform`, `outliers`, `gaps`, `cell_size` (in metres) and so on.
    """
    from ..core.run import Run
    from ..mapping.choices import Choices
    from ..mapping.fitting import fit_targets
    from ..mapping.summary import log_summary
    from ..mapping.survey import open_survey
    from .inputs import as_layers, as_mask, as_samples, single_layer
    from .soil_model import SoilModel

    if not isinstance(target, str):
        raise ScorpanError(f"The target is given as {type(target).__name__}; give a field's name.")
    if unknown := sorted(set(options) - set(Choices.__dataclass_fields__)):
        raise ScorpanError(f"fit has no parameter '{unknown[0]}'; see the tool `train` for them.")
    options["grid"] = single_layer(options.get("grid"), "grid")
    choices = Choices(recipe, learners, mask=as_mask(mask), unit=unit, **options)
    points, tests = as_samples(samples, crs), None
    if test_samples is not None:
        tests = as_samples(test_samples, crs)
    with open_survey(points, [target], as_layers(covariates), choices, feedback) as survey:
        run = Run(seed, threads, feedback)
        outcome = fit_targets(survey, choices, run, test_samples=tests)[target]
    log_summary(outcome, feedback)
    return SoilModel.fitted(outcome, choices)


def load(path: str | os.PathLike[str]) -> "SoilModel":
    """Open a `.scorpan` file, or the model behind a map of `mapsoil`. No code in it is run.

    The model of a run knows its covariates and mask, so its `predict()` needs no arguments.
    """
    from ..mapping.run_inputs import model_inputs
    from ..models.model import Model
    from ..models.storage.modelfile import load_model
    from .soil_model import SoilModel

    file, layers, mask = model_inputs(path, None, None)
    return SoilModel(file if isinstance(file, Model) else load_model(file), layers, mask)
