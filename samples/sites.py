"""Averaging the subplots of each site."""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd
import shapely

from ..core.arrays import Array
from ..core.crs import parse_crs, unit_size
from ..core.feedback import Feedback
from ..core.text import count, number
from ..tables.axes import find_axes
from ..tables.coordinates import METRES_PER_DEGREE
from ..tables.table import Table, points
from .horizons import refuse_several_depths

_CLASS_NAME = re.compile(
    r"class|type|code|group|categ|unit|use$|land.?cover|(^|[\W_])id$|clase|klasse|tipo|typ$",
    re.IGNORECASE,
)
_FAR_METRES = 1000


def average_sites(
    table: Table, site_field: str, class_fields: Collection[str], feedback: Feedback
) -> Table:
    """A row per site, at the centre of its points. Every row must name a site."""
    site = pd.factorize(table.codes(site_field))[0]
    refuse_several_depths(table, site)
    classes = {table.field(field) for field in (site_field, *class_fields)}
    fields, by_majority = {}, []
    for field, column in table.frame.items():
        feedback.check()
        if field in classes or _holds_classes(table, field, site, feedback):
            fields[field] = _majority(column, site)
            by_majority.append(field)
        else:
            fields[field] = column.groupby(site).mean().array
    sizes = np.bincount(site)
    feedback.info(
        f"{count(len(table), 'row')} averaged to {count(len(sizes), 'site')}; taken by majority: "
        f"{', '.join(by_majority)}."
    )
    frame = pd.DataFrame(fields)
    geometry = _centres(table, site, frame[table.field(site_field)], feedback)
    return replace(table, frame=frame, geometry=geometry).with_columns({"n_samples": sizes})


def names_classes(field: str) -> bool:
    return _CLASS_NAME.search(field) is not None


def _holds_classes(table: Table, field: str, site: Array, feedback: Feedback) -> bool:
    column = table.column(field)
    if column.dtype.kind not in "iuf":
        if table.holds_numbers(field):
            _refuse_unless_names(table, field)
        return True
    distinct = column.dropna().unique()
    if (distinct % 1 != 0).any() or field in (find_axes(table.frame) or ()):
        return False
    if set(distinct) <= {0, 1} or names_classes(field):
        return True
    if len(distinct) <= 20 and (column.groupby(site).nunique() > 1).any():
        feedback.warn(f"'{field}' is averaged; if it holds class codes, name it in CLASS_FIELDS.")
    return False


def _refuse_unless_names(table: Table, field: str) -> None:
    """The majority of measurements would pass for their mean, and hide a remark such as `>60`."""
    numbers = table.read_numbers(field)
    values = numbers.values[np.isfinite(numbers.values)]
    is_limit = table.column(field)[numbers.unreadable].astype(str).str.match(r"\s*[>≥~]")
    if numbers.unreadable.any() and ((values % 1 != 0).any() or is_limit.any()):
        table.numbers(field)


def _majority(column: pd.Series, site: Array) -> pd.api.extensions.ExtensionArray:
    """Each site's commonest value; of equally common ones, the first."""
    values = pd.factorize(column)[0]
    votes = pd.Series(values).groupby([site, values]).transform("size").where(values >= 0, 0)
    return column.array[votes.groupby(site).idxmax().to_numpy()]


def _centres(table: Table, site: Array, names: pd.Series, feedback: Feedback) -> Array:
    places = pd.DataFrame({"x": shapely.get_x(table.geometry), "y": shapely.get_y(table.geometry)})
    first = places.groupby(site).first().to_numpy()
    offsets = places - first[site]
    metres = unit_size(table.crs) * offsets
    if table.crs and parse_crs(table.crs).is_geographic:
        offsets["x"] -= 360 * (offsets["x"] / 360).round()  # A site may straddle 180°.
        metres = METRES_PER_DEGREE * offsets
        metres["x"] *= np.cos(np.radians(places["y"]))
    apart = np.hypot(metres["x"], metres["y"]).groupby(site).max()
    if far := int((apart > _FAR_METRES).sum()):
        feedback.warn(
            f"The points of {count(far, 'site')} lie far apart ({number(apart.max())} m at "
            f"'{names[apart.idxmax()]}'); check that no two sites share a name."
        )
    return points(*(first + offsets.groupby(site).mean().to_numpy()).T)
