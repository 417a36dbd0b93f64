"""The `train` tool."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from ..core.feedback import LOGGED, Feedback
from ..core.options import Option
from ..core.staging import PathLike, Staging
from ..rasters.source import MaskLike, Names, RasterLike, Rasters, as_sources
from ..tables.source import VectorLike


def train(
    *,
    samples: VectorLike,
    target: str,
    model: PathLike,
    covariates: Rasters | None = None,
    categorical: Names = None,
    continuous: Names = None,
    grid: RasterLike | None = None,
    cell_size: float | None = None,
    mask: MaskLike = None,
    gaps: Option = "small",
    outliers: Option | None = None,
    test_samples: VectorLike | None = None,
    title: str | None = None,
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
    factors: str | Mapping[str, str] | None = None,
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
    Without covariates the model is kriging, for cells of `cell_size` metres.
    """
    parameters = dict(locals())
    from ..core.run import Run
    from ..mapping.choices import Choices
    from ..mapping.fitting import fit_targets
    from ..mapping.score_tables import metrics_table, predictions_table
    from ..mapping.summary import log_summary
    from ..mapping.survey import open_survey
    from ..models.storage.modelfile import save_model
    from ..tables.write import check_formats, write_rejected, write_table

    choices, run = Choices.among(parameters), Run(seed, threads, feedback.part(0, 0.95))
    sources = [] if covariates is None else as_sources(covariates)
    check_formats(rejected, predictions, metrics)
    outputs = {
        "model": model,
        "report": report,
        "rejected": rejected,
        "predictions": predictions,
        "metrics": metrics,
    }
    with (
        Staging(outputs.values(), inputs=[samples, test_samples, sources, grid, mask]) as staging,
        open_survey(samples, [target], sources, choices, feedback) as survey,
    ):
        outcome = fit_targets(survey, choices, run, test_samples=test_samples)[target]
        log_summary(outcome, feedback)
        observations = outcome.data.observations
        save_model(outcome.trained.model, staging[model])
        if rejected:
            write_rejected(staging[rejected], observations.table, observations.reasons)
        if predictions:
            write_table(staging[predictions], predictions_table(outcome, fold_field))
        if metrics:
            write_table(staging[metrics], metrics_table([outcome]))
        if report:
            from ..reports.training import write_training_report

            write_training_report(staging[report], outcome, feedback)
        feedback.progress(1.0)
    return staging.written(**outputs)
