"""The `mapprofiles` tool: from horizons to maps of several properties at several depths."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ..core.feedback import LOGGED, Feedback
from ..core.options import Option, listed, option
from ..core.runs import write_run
from ..core.staging import PathLike
from ..rasters.source import MaskLike, Names, RasterLike, Rasters, as_sources
from ..samples.options import DEPTH_METHODS, DEPTHS, HorizonSource
from ..samples.triangles import TRIANGLES
from ..tables.source import VectorLike

_LAYERS = ("input", "sites", "covariates", "mask", "grid")


def mapprofiles(
    *,
    input: VectorLike,
    profile_field: str | Iterable[str],
    top_field: str,
    fields: str | Iterable[str],
    output: PathLike,
    bottom_field: str | None = None,
    sites: VectorLike | None = None,
    depth_unit: Option = "auto",
    crs: str | None = None,
    depths: str | Iterable[float] = DEPTHS,
    method: Option = "spline",
    units: str | Mapping[str, str] | None = None,
    composition: Names = None,
    system: Option | None = None,
    covariates: Rasters | None = None,
    categorical: Names = None,
    continuous: Names = None,
    mask: MaskLike = None,
    recipe: Option = "best",
    grid: RasterLike | None = None,
    cell_size: float | None = None,
    gaps: Option = "small",
    outliers: Option | None = None,
    group_field: str | None = None,
    trials: int | None = None,
    seed: int = 0,
    threads: int = 0,
    feedback: Feedback = LOGGED,
) -> dict[str, Any]:
    """Write each field's prediction and 90 % limits, with a band per depth, into `output`.

    The horizons are read as by `harmonizedepths`, and each interval is modelled as by `mapsoil`, on
    shared folds. `units` is like `clay=%, soc=g/kg`. The fields in `composition` sum to 100, and
    `system` adds their texture classes. Returns the paths of `output`, `report` and `metrics`;
    `targets`, with each field's `prediction`, `lower` and `upper`; and `summary`.
    """
    given = dict(locals())
    from ..core.run import Run
    from ..mapping import profile_run
    from ..mapping.choices import Choices
    from ..mapping.profile_order import Order
    from ..mapping.survey import open_survey
    from ..reports.profiles import write_profile_report
    from ..samples.depths import harmonize, parse_depths
    from ..samples.profiles import sort_into_profiles
    from ..samples.survey import read_survey
    from ..tables.write import write_table

    source = HorizonSource(input, profile_field, top_field, bottom_field, sites, depth_unit, crs)
    method, edges = option("METHOD", method, DEPTH_METHODS), parse_depths(depths)
    triangle = None if system is None else TRIANGLES[option("SYSTEM", system, [*TRIANGLES])]
    order = Order.checked(listed(fields), edges, listed(composition), units, triangle)
    choices, run = Choices.among(given | {"task": "regression"}), Run(seed, threads, feedback)
    given["covariates"] = sources = [] if covariates is None else as_sources(covariates)
    inputs = {key: given.pop(key) for key in _LAYERS}
    settings = {key: value for key, value in given.items() if key not in ("output", "feedback")}
    with write_run(
        output, "mapprofiles", order.files, inputs=inputs, parameters=settings
    ) as folder:
        profiles = sort_into_profiles(read_survey(source, order.fields, feedback), feedback)
        order.check_horizons(profiles.table)
        harmonized = harmonize(profiles, order.fields, edges, method, feedback.part(0, 0.01))
        targets = [name for field in order.fields for name in order.targets(profiles.table, field)]
        with open_survey(harmonized.points, targets, sources, choices, feedback) as survey:
            fitted = profile_run.fit_order(
                order, profiles.table, survey, choices, run.part(0.01, 0.6)
            )
            stack, mapping = survey.stack, run.part(0.6, 0.95)
            properties = profile_run.write_properties(folder, order, fitted, stack, mapping)
            texture = profile_run.write_texture(folder, order, properties, run.part(0.95, 0.96))
            profile_run.write_tables(folder, order, properties)
            if len(harmonized.left_out):
                write_table(folder["rejected.csv"], harmonized.left_out)
            folder.credits += stack.credits
            profile_run.record_results(folder, order, properties, texture)
            write_profile_report(
                folder["report.html"], order, properties, texture, method, stack.credits, feedback
            )
        feedback.info(folder.results["summary"])
        feedback.progress(1.0)
    root = Path(output)
    return {
        "output": root,
        "report": root / "report.html",
        "metrics": root / "metrics.csv",
        "targets": {
            name: {role: root / file for role, file in one["files"].items()}
            for name, one in folder.results["targets"].items()
        },
        "summary": folder.results["summary"],
    }
