"""The `preparesamples` tool."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from ..core.errors import ScorpanError
from ..core.feedback import LOGGED, Feedback
from ..core.limits import check_limit
from ..core.options import listed
from ..core.staging import PathLike, Staging
from ..core.text import count
from ..tables.source import VectorLike, as_vector


def preparesamples(
    *,
    input: VectorLike,
    output: PathLike,
    x_field: str | None = None,
    y_field: str | None = None,
    crs: str | None = None,
    site_field: str | None = None,
    class_fields: str | Iterable[str] | None = None,
    rejected: PathLike | None = None,
    feedback: Feedback = LOGGED,
) -> dict[str, Path]:
    """Turn a laboratory's CSV file or workbook, or any layer, into clean points.

    `crs` is that of the input's coordinates. With `site_field`, the rows of a site become one
    point: numbers are averaged, and text and the `class_fields` are taken by majority.
    """
    import numpy as np

    from ..samples.cleaning import clean_fields, misplaced
    from ..samples.placing import single_points
    from ..samples.profiles import log_left_out
    from ..samples.sites import average_sites
    from ..tables.axes import Axes
    from ..tables.read import read_table
    from ..tables.write import check_formats, write_rejected, write_table

    if bool(x_field) != bool(y_field):
        raise ScorpanError("Only one coordinate field is given; give both X_FIELD and Y_FIELD.")
    source = as_vector(input)
    check_formats(output, rejected)
    with Staging([output, rejected], inputs=[source]) as staging:
        axes = Axes(x_field, y_field) if x_field and y_field else None
        table = single_points(read_table(replace(source, crs=crs or source.crs), feedback, axes))
        check_limit("samples", len(table), f"'{table.name}'")
        feedback.progress(0.4)
        reasons = misplaced(table)
        if site_field:
            # A site's position is often written for only one of its subplots.
            site = table.codes(site_field)
            reasons[(reasons == "no geometry") & np.isin(site, site[reasons == ""])] = ""
            reasons[site < 0] = "no site"
        if (reasons != "").all():
            raise ScorpanError(f"No row of '{table.name}' is usable ({reasons[0]}); fill them in.")
        log_left_out(reasons, "row", feedback)
        if table.crs is None:
            feedback.warn(f"'{table.name}' states no CRS; set CRS, unless the rasters have none.")
        kept = clean_fields(table.take(reasons == ""), feedback, keep=site_field)
        if site_field:
            kept = average_sites(kept, site_field, listed(class_fields), feedback)
        feedback.progress(0.7)
        write_table(staging[output], kept, feedback)
        if rejected:
            write_rejected(staging[rejected], table, reasons)
        feedback.info(f"{count(len(kept), 'point')} written.")
        feedback.progress(1.0)
    return staging.written(output=output, rejected=rejected)
