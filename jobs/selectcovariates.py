"""The `selectcovariates` tool."""

from pathlib import Path

from ..core.cells import Needs
from ..core.feedback import LOGGED, Feedback
from ..core.options import option
from ..core.run import Run
from ..core.staging import PathLike, Staging
from ..mapping.training_data import read_training_data
from ..models.tuning.selection import select_covariates
from ..rasters.source import Rasters, as_sources
from ..rasters.stack import Names, open_stack
from ..samples.observations import read_observations
from ..samples.options import TASKS
from ..tables.source import VectorLike
from ..tables.table import Table
from ..tables.write import check_formats, write_table
from .stack import write_stack


def selectcovariates(
    *,
    samples: VectorLike,
    target: str,
    covariates: Rasters,
    output: PathLike,
    categorical: Names = None,
    continuous: Names = None,
    task: str | int = "auto",
    group_field: str | None = None,
    ranking: PathLike | None = None,
    report: PathLike | None = None,
    seed: int = 0,
    threads: int = 0,
    feedback: Feedback = LOGGED,
) -> dict[str, Path]:
    """Find the covariates that a forest needs for `target`, and write them as one stack.

    `ranking` is a table of `rank`, `covariate`, `kept` and `importance`. A model trained on the
    result with the same samples scores too well; for an honest score use `select` in `train`.
    """
    sources, kind = as_sources(covariates), option("TASK", task, TASKS)
    check_formats(ranking)
    run = Run(seed, threads, feedback)
    with (
        Staging([output, ranking, report], inputs=[samples, *sources]) as staging,
        open_stack(
            sources, categorical=categorical, continuous=continuous, feedback=feedback
        ) as stack,
    ):
        observed = read_observations(samples, target, kind, stack.grid, feedback)
        data = read_training_data(observed, target, stack, Needs(), run.part(0, 0.05), group_field)
        selection = select_covariates(data.cells, data.target, run.part(0.05, 0.7))
        kept = data.stack.select(selection.kept)
        names = ", ".join(band.name for band in kept.bands)
        feedback.info(f"Kept {len(kept.bands):,} of {len(selection.names):,}: {names}.")
        write_stack(kept, staging[output], run.part(0.7, 1))
        if ranking:
            write_table(staging[ranking], Table.from_rows(selection.rows()))
        if report:
            from ..reports.page import Section, write_report
            from ..reports.selection import selection_blocks

            section = Section("Covariate selection", selection_blocks(selection.diagnostics()))
            write_report(staging[report], f"Covariates for {target}", [section])
    return staging.written(output=output, ranking=ranking, report=report)
