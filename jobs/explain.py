"""The `explain` tool."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.feedback import LOGGED, Feedback
from ..core.staging import PathLike, Staging
from ..rasters.source import MaskLike, Names, Rasters

if TYPE_CHECKING:
    from shap import Explanation

    from ..models.model import Model
    from ..models.shap_summary import ShapSummary


class ExplainResult(dict[str, Path]):
    """The outputs by name, as every job returns them, and the values as shap's own object."""

    def __init__(self, outputs: Mapping[str, Path], summary: "ShapSummary") -> None:
        super().__init__(outputs)
        self.summary = summary

    @cached_property
    def explanation(self) -> "Explanation":
        """The explained cells; past 10,000, that many spread over the map."""
        return self.summary.explanation()


def explain(
    *,
    model: "PathLike | Model",
    shap: PathLike,
    covariates: Rasters | None = None,
    mask: MaskLike = None,
    scenario: Names = None,
    learner: str | None = None,
    class_: str | None = None,
    max_cells: int = 250_000,
    dominant: PathLike | None = None,
    importance: PathLike | None = None,
    report: PathLike | None = None,
    scheduler: str | None = None,
    threads: int = 0,
    feedback: Feedback = LOGGED,
) -> ExplainResult:
    """Map how much each covariate adds to the prediction at each cell.

    `learner` names one member to explain in place of the map. `class_` is a class's label; by
    default the second of two, else each cell's predicted class. Past `max_cells`, every n-th row
    and column is explained; 0 is no limit. The result's `explanation` is a `shap.Explanation`.
    """
    from ..core.run import Run
    from ..mapping.applying import open_model
    from ..mapping.explaining import ShapOptions, write_shap_maps
    from ..mapping.names import display_name
    from ..mapping.run_inputs import model_inputs
    from ..mapping.score_tables import importance_table
    from ..tables.write import check_formats, write_table

    options = ShapOptions(learner, class_, max_cells)
    model, sources, mask = model_inputs(model, covariates, mask)
    check_formats(importance)
    rasters = {"shap": shap, "dominant": dominant}
    with (
        Staging([importance, report], [model, sources, mask], rasters=[shap, dominant]) as staging,
        open_model(model, sources, mask, feedback, scenario=scenario) as (loaded, stack),
    ):
        paths = {name: staging[path] for name, path in rasters.items() if path}
        run = Run(threads=threads, feedback=feedback).part(0, 0.95)
        maps, outputs = write_shap_maps(loaded, stack, paths, options, run, scheduler)
        if importance:
            write_table(staging[importance], importance_table(maps.summary))
        if report:
            from ..reports.explanation import explanation_sections
            from ..reports.page import write_report

            title = f"What drives the map of {display_name(loaded.response)}"
            write_report(staging[report], title, explanation_sections(maps, outputs, feedback))
        feedback.progress(1.0)
    written = staging.written(**rasters, importance=importance, report=report)
    return ExplainResult(written, maps.summary)
