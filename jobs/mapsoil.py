"""The `mapsoil` tool: train, validate, map and explain in one step."""

from pathlib import Path
from typing import Any

from ..core.errors import Cancelled
from ..core.feedback import LOGGED, Feedback
from ..core.options import Option, listed
from ..core.runs import write_run
from ..core.staging import PathLike
from ..rasters.source import MaskLike, Names, RasterLike, Rasters, as_sources
from ..tables.source import VectorLike

_LAYERS = ("samples", "test_samples", "covariates", "mask", "grid")


def mapsoil(
    *,
    samples: VectorLike,
    target: str,
    output: PathLike,
    covariates: Rasters | None = None,
    categorical: Names = None,
    continuous: Names = None,
    mask: MaskLike = None,
    task: Option = "auto",
    title: str | None = None,
    unit: str | None = None,
    recipe: Option = "best",
    explain: bool = True,
    threshold: float | None = None,
    more_targets: Names = None,
    composition: bool = False,
    grid: RasterLike | None = None,
    cell_size: float | None = None,
    gaps: Option = "small",
    outliers: Option | None = None,
    test_samples: VectorLike | None = None,
    group_field: str | None = None,
    transform: Option = "recipe",
    trials: int | None = None,
    seed: int = 0,
    threads: int = 0,
    feedback: Feedback = LOGGED,
) -> dict[str, Any]:
    """Write a model, its maps and one report into the folder `output`.

    Without covariates the map is made by kriging, in cells of `cell_size` metres. Returns the
    paths of `output`, `report` and the first target's files (`model`, `metrics`, `prediction`, …);
    `targets`, with every target's files; and `summary`, the scores in words. If the explanation is
    cancelled or fails, the run is kept without it.
    """
    given = dict(locals())
    from ..core.run import Run
    from ..mapping.choices import Choices
    from ..mapping.composition import find_wholes
    from ..mapping.fitting import fit_targets
    from ..mapping.maps import MapOptions
    from ..mapping.run_folder import file_names, record_results, write_explanations, write_targets
    from ..mapping.summary import log_summary
    from ..mapping.survey import open_survey
    from ..reports.soil_map import SoilReport

    names = list(dict.fromkeys([target, *listed(more_targets)]))
    if composition and task in ("auto", 0):
        given["task"] = "regression"
    choices, options = Choices.among(given), MapOptions(threshold=threshold)
    run, files = Run(seed, threads, feedback), file_names(names)
    given["covariates"] = sources = [] if covariates is None else as_sources(covariates)
    inputs = {key: given.pop(key) for key in _LAYERS}
    settings = {key: value for key, value in given.items() if key not in ("output", "feedback")}
    possible = ["report.html", "metrics.csv", *(n for own in files.values() for n in own.values())]
    with (
        write_run(output, "mapsoil", possible, inputs=inputs, parameters=settings) as folder,
        open_survey(samples, names, sources, choices, feedback) as survey,
    ):
        wholes = find_wholes(survey.observed) if composition else ()
        outcomes = fit_targets(
            survey, choices, run.part(0, 0.35), wholes=wholes, test_samples=test_samples
        )
        for outcome in outcomes.values():
            log_summary(outcome, feedback)
        # Without covariates, location would be the whole explanation.
        explain = explain and bool(sources)
        mapped_at = 0.6 if explain else 0.9
        maps = write_targets(folder, files, outcomes, options, run.part(0.35, mapped_at))
        # Drawn now, so that a cancel during the explanation is answered at once.
        report = SoilReport(maps, survey.stack.credits, feedback)
        stopped_by = None
        if explain:
            explaining = run.part(mapped_at + 0.05, 0.98)
            stopped_by = write_explanations(folder, files, maps, report.add_explanation, explaining)
        report.write(folder["report.html"])
        folder.credits += survey.stack.credits
        written = record_results(folder, files, maps)
        feedback.on_progress(1.0)
    if isinstance(stopped_by, KeyboardInterrupt):
        raise stopped_by
    root = Path(output)
    targets = {name: {key: root / f for key, f in own.items()} for name, own in written.items()}
    return targets[target] | {
        "output": root,
        "report": root / "report.html",
        "metrics": root / "metrics.csv",
        "targets": targets,
        "cancelled": isinstance(stopped_by, Cancelled),
        "summary": folder.results["summary"],
    }
