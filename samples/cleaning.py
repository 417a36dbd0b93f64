"""Cleaning a laboratory's table: its numbers, its labels and its places."""

from dataclasses import replace

import numpy as np
import pandas as pd
import shapely

from ..core.arrays import Array
from ..core.crs import parse_crs
from ..core.errors import ScorpanError
from ..core.feedback import Feedback
from ..core.text import count
from ..tables.numbers import looks_like_codes, negative_codes
from ..tables.table import Table


def clean_fields(table: Table, feedback: Feedback, keep: str | None = None) -> Table:
    """Numbers held as text become numbers, and each label gets one spelling."""
    kept = keep and table.field(keep)
    fields = {}
    for field, column in table.frame.items():
        feedback.check()
        if field == kept or pd.api.types.is_bool_dtype(column) or looks_like_codes(column):
            fields[field] = column
        elif table.holds_numbers(field):
            fields[field] = _numbers(table, field, feedback)
        else:
            fields[field] = _labels(table, field, feedback)
    return replace(table, frame=pd.DataFrame(fields, table.frame.index))


def misplaced(table: Table) -> Array:
    """For each row, why it has no usable point, or ""."""
    x, y = shapely.get_x(table.geometry), shapely.get_y(table.geometry)
    in_degrees = table.crs is not None and parse_crs(table.crs).is_geographic
    off_earth = in_degrees & ((np.abs(x) > 360) | (np.abs(y) > 90))
    # In a worldwide survey, only the longitudes beyond 90° show a swap.
    swapped = not np.any((np.abs(x) > 90) | (np.abs(y) > 360))
    if off_earth.sum() > np.isfinite(x).sum() / 2 or (
        swapped and off_earth.sum() > max(1, np.isfinite(x).sum() / 20)
    ):
        row = off_earth.argmax()
        cause = "longitude and latitude look swapped" if swapped else "they are no degrees"
        raise ScorpanError(
            f"'{table.name}' has coordinates such as {x[row]:.10g}, {y[row]:.10g}, and {cause}; "
            "check X_FIELD, Y_FIELD and CRS."
        )
    # A receiver without a fix writes zeros. On a local grid they are a place like any other.
    no_fix = (x == 0) & (y == 0) & (in_degrees or np.nanmedian(np.hypot(x, y)) > 1e5)
    return np.select(
        [np.isnan(x), off_earth, no_fix],
        ["no geometry", "coordinates out of range", "coordinates are 0, 0"],
        "",
    ).astype(object)


def describe_negative_codes(table: Table, field: str, values: Array) -> str:
    """What is wrong and what to do, if the field has such codes; else ""."""
    codes = negative_codes(values)
    if not codes.any():
        return ""
    code = values[codes].max()
    return (
        f"{table.describe(field)} holds {code:g} in {count(int(np.sum(values == code)), 'row')}, "
        f"which looks like a code for 'below {-code:g}' or for a missing value; write it as "
        f"<{-code:g} or leave it empty"
    )


def _numbers(table: Table, field: str, feedback: Feedback) -> pd.Series | Array:
    column, read = table.column(field), table.read_numbers(field)
    if read.unreadable.any():
        row = read.unreadable.argmax()
        feedback.warn(
            f"'{field}' stays text: '{column.iloc[row]}' in row {column.index[row]} is no number."
        )
        return column
    if problem := describe_negative_codes(table, field, read.values):
        feedback.warn(f"{problem}.")
    if not pd.api.types.is_numeric_dtype(column):
        unit = f", in {read.unit}" if read.unit else ""
        feedback.info(f"'{field}': text read as numbers{unit}.")
    elif not read.marked_missing.any():
        return column
    return table.numbers(field, feedback)


def _labels(table: Table, field: str, feedback: Feedback) -> Array:
    column = table.column(field)
    codes, labels = table.classes(field, feedback)
    cleaned = np.array([*labels, None], object)[codes]
    changed = column.notna().to_numpy() & (cleaned != column.to_numpy(object, na_value=None))
    if changed.any():
        row = changed.argmax()
        feedback.info(
            f"'{field}': {count(int(changed.sum()), 'label')} changed, such as "
            f"'{column.iloc[row]}' to '{cleaned[row] or ''}'."
        )
    return cleaned
