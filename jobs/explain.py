"""The `explain` tool."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..core.band import Band
from ..core.errors import ScorpanError
from ..core.feedback import LOGGED, Feedback
from ..core.run import Run
from ..core.staging import PathLike, Staging
from ..core.text import count
from ..mapping.applying import open_for_model
from ..mapping.explain_choices import class_number, member_name, shap_subject, shap_unit
from ..mapping.explain_tiles import REMAINDERS, ExplainTile, choose_lattice, shap_sources
from ..models.model import Model
from ..models.shap_summary import ShapSummary, add_tallies
from ..models.storage.modelfile import load_model
from ..rasters.mask import MaskLike
from ..rasters.source import Rasters, as_sources
from ..rasters.stack import Stack
from ..rasters.styles import Style, scale_limits, write_style
from ..rasters.tiles import run_tiles
from ..rasters.writer import RasterOutput
from ..reports.page import Section, write_report

if TYPE_CHECKING:
    from shap import Explanation

MAX_CELLS = 250_000


class ExplainResult(dict[str, Path]):
    """The outputs by name, as every job returns them, and the values as shap's own object."""

    def __init__(self, outputs: Mapping[str, Path], summary: ShapSummary) -> None:
        super().__init__(outputs)
        self.summary = summary

    @cached_property
    def explanation(self) -> "Explanation":
        """The explained cells; past 10,000, that many spread over the map."""
        return self.summary.explanation()


def explain(
    *,
    model: PathLike,
    covariates: Rasters,
    shap: PathLike,
    mask: MaskLike = None,
    learner: str | None = None,
    class_: str | None = None,
    max_cells: int = MAX_CELLS,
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
    sources = as_sources(covariates)
    asked = {"shap": shap, "dominant": dominant, "importance": importance, "report": report}
    with Staging(asked.values(), inputs=[model, *sources, mask]) as staging:
        if importance:
            from ..tables.write import check_formats

            check_formats(importance)
        loaded = load_model(model)
        paths = {name: staging[path] for name, path in asked.items() if path}
        run = Run(threads=threads, feedback=feedback).part(0, 0.95)
        with open_for_model(loaded, sources, mask, feedback) as stack:
            maps = write_shap_maps(loaded, stack, paths, run, learner, class_, max_cells, scheduler)
        if importance:
            maps.write_importance(paths["importance"])
        if report:
            title = f"What drives the map of {loaded.response.name}"
            write_report(paths["report"], title, maps.sections(feedback))
        feedback.progress(1.0)
    return ExplainResult(staging.written(**asked), maps.summary)


@dataclass(frozen=True)
class ShapMaps:
    """`subject` says in words what the bands add up to, and `step` which cells they cover."""

    outputs: Mapping[str, RasterOutput]
    summary: ShapSummary
    subject: str
    step: int

    def sections(self, feedback: Feedback = LOGGED) -> list[Section]:
        from ..reports.explanation import explanation_sections

        return explanation_sections(self.summary, self.outputs, self.subject, self.step, feedback)

    def write_importance(self, path: Path) -> None:
        from ..tables.table import Table
        from ..tables.write import write_table

        summary = self.summary
        columns = {
            "mean_abs_shap": summary.mean_absolute,
            "mean_shap": summary.mean,
            "share": summary.mean_absolute / (summary.mean_absolute.sum() or 1),
            "dominant_share": summary.dominant_share,
        }
        # The sums' last digits depend on the order of the tiles.
        rows = [
            {"covariate": summary.names[source], "rank": rank}
            | {name: float(f"{values[source]:.7g}") for name, values in columns.items()}
            for rank, source in enumerate(summary.ranking, 1)
        ]
        write_table(path, Table.from_rows(rows))


def write_shap_maps(
    model: Model,
    stack: Stack,
    paths: Mapping[str, Path],
    run: Run,
    learner: str | None = None,
    class_: str | None = None,
    max_cells: int = MAX_CELLS,
    scheduler: str | None = None,
) -> ShapMaps:
    """Write `paths["shap"]` and, if it is there, `paths["dominant"]`."""
    learner = member_name(model, learner)
    output, sources = class_number(model.response, class_), shap_sources(model, learner)
    if max_cells < 0:
        raise ScorpanError(f"MAX_CELLS is {max_cells:,}; give a number of cells, or 0 for all.")
    lattice = choose_lattice(stack, max_cells, run.part(0, 0.03), scheduler)
    if lattice.step > 1:
        run.feedback.info(
            f"The map has more than {count(max_cells, 'cell')}, so one in {lattice.step} of its "
            "rows and columns is explained. Set MAX_CELLS to 0 for all."
        )
    outputs = _describe(sources, shap_unit(model.response), paths)
    job = ExplainTile(model, stack, lattice, learner, output)
    tallied = run_tiles(
        job,
        lattice.grid,
        outputs,
        job.tiling,
        run.part(0.03, 1),
        combine=add_tallies,
        scheduler=scheduler,
        resume=True,
    )
    if tallied is None:
        raise ScorpanError(
            "No cell to explain has a value in every covariate; check MASK and the layers."
        )
    summary = ShapSummary(sources, **tallied)
    # One scale for all bands, wide enough for the strongest, which is the band shown.
    style, strongest = outputs["shap"].style, summary.ranking[0]
    limits = scale_limits(summary.values[:, strongest], style)
    outputs["shap"] = replace(
        outputs["shap"], style=replace(style, band=strongest + 1, limits=limits)
    )
    write_style(paths["shap"], outputs["shap"].bands, outputs["shap"].style)
    return ShapMaps(outputs, summary, shap_subject(model.response, learner, output), lattice.step)


def _describe(
    sources: tuple[Band, ...], unit: str, paths: Mapping[str, Path]
) -> dict[str, RasterOutput]:
    names = [source.name for source in sources]
    bands = [Band(name, unit) for name in (*names, *REMAINDERS)]
    outputs = {"shap": RasterOutput(paths["shap"], bands, Style("diverging"))}
    if "dominant" in paths:
        band = Band("dominant", categorical=True, labels=dict(enumerate(names, 1)))
        kind = np.min_scalar_type(len(names)).name
        outputs["dominant"] = RasterOutput(paths["dominant"], [band], dtype=kind)
    return outputs
