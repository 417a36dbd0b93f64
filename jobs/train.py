"""The `train` tool."""

from collections.abc import Iterable
from dataclasses import fields
from pathlib import Path

from ..core.feedback import LOGGED, Feedback
from ..core.run import Run
from ..core.staging import PathLike, Staging
from ..mapping.choices import Choices, Factors, Option, parse_factors
from ..mapping.fitting import train_targets
from ..mapping.score_tables import metrics_table, predictions_table
from ..models.storage.modelfile import save_model
from ..rasters.mask import MaskLike
from ..rasters.source import RasterLike, Rasters, as_sources
from ..rasters.stack import Names, open_stack
from ..tables.source import VectorLike
from ..tables.write import check_formats, write_rejected, write_table


def train(
    *,
    samples: VectorLike,
    target: str,
    covariates: Rasters,
    model: PathLike,
    categorical: Names = None,
    continuous: Names = None,
    grid: RasterLike | None = None,
    mask: MaskLike = None,
    task: Option = "auto",
    recipe: Option = "best",
    learners: str | Iterable[Option] | None = None,
    validation: Option = "recipe",
    folds: int = 5,
    holdout: float | None = None,
    group_field: str | None = None,
    fold_field: str | None = None,
    trials: int | None = None,
    select: Option = "recipe",
    rotate: Option = "recipe",
    location: Option = "recipe",
    transform: Option = "recipe",
    unit: str | None = None,
    minimum: float | None = None,
    maximum: float | None = None,
    trees: int | None = None,
    epochs: int | None = None,
    patch_size: int | None = None,
    sem_model: str | None = None,
    factors: Factors = None,
    report: PathLike | None = None,
    rejected: PathLike | None = None,
    predictions: PathLike | None = None,
    metrics: PathLike | None = None,
    seed: int = 0,
    threads: int = 0,
    feedback: Feedback = LOGGED,
) -> dict[str, Path]:
    """Fit a model of the field `target`, and score it on samples that it has not seen.

    `holdout` is a share such as 0.3, and `factors` is written `dem=relief, ndvi=vegetation`.
    """
    given = locals()
    choices = Choices(**{field.name: given[field.name] for field in fields(Choices)})
    sources = as_sources(covariates)
    check_formats(rejected, predictions, metrics)
    outputs = {
        "model": model,
        "report": report,
        "rejected": rejected,
        "predictions": predictions,
        "metrics": metrics,
    }
    with (
        Staging(outputs.values(), inputs=[samples, *sources, grid, mask]) as staging,
        open_stack(
            sources,
            categorical=categorical,
            continuous=continuous,
            grid=grid,
            mask=mask,
            feedback=feedback,
        ) as stack,
    ):
        stack = stack.with_factors(parse_factors(factors))
        run = Run(seed, threads, feedback.part(0, 0.95))
        (outcome,) = train_targets(samples, [target], task, stack, choices, run)
        observations = outcome.data.observations
        save_model(outcome.trained.model, staging[model])
        if rejected:
            write_rejected(staging[rejected], observations.table, observations.reasons)
        if predictions:
            write_table(staging[predictions], predictions_table(outcome, fold_field))
        if metrics:
            write_table(staging[metrics], metrics_table([outcome]))
        if report:
            from ..reports.page import write_report
            from ..reports.training import training_sections

            write_report(
                staging[report], f"Model of {target}", training_sections(outcome, feedback)
            )
        feedback.progress(1.0)
    return staging.written(**outputs)
