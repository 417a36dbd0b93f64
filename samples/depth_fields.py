"""Depths as surveys write them: in any unit, as `0-15` in one field, and open-ended as `60+`."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..core.arrays import Array
from ..core.errors import ScorpanError
from ..core.feedback import Feedback
from ..core.options import option
from ..core.text import count
from ..tables.labels import words
from ..tables.table import Table
from ..tables.units import stated_unit
from .options import DEPTH_UNITS, HorizonSource
from .ranges import DepthRanges

CENTIMETRES = {"cm": 1.0, "m": 100.0, "mm": 0.1, "dm": 10.0, "in": 2.54, "ft": 30.48}
# More unreadable rows than this share are no slips, but a way of writing that must be mended.
_MOST_UNREADABLE = 0.05

_NUMBER = r"[-+]?(?:[0-9]+(?:[.,][0-9]+)?|[.,][0-9]+)"
_UNIT = r"[^\W\d_]+\.?|\""
_TO = r"[-|_/:~]|\.{2,3}|to|a|à|bis|tot"
_MORE = r"[+>≥]=?"
_CELL = re.compile(
    rf"[(\[]?(?P<over>[>≥]=?|below|over)?(?P<first>{_NUMBER})(?:{_UNIT})??"
    rf"(?:(?:{_TO})[>≥]?(?P<second>{_NUMBER})(?:/(?P<third>{_NUMBER}))?|(?P<open>-?{_MORE}|-\??))?"
    rf"(?P<unit>{_UNIT})?(?P<more>\+)?[)\]]?",
    re.IGNORECASE,
)
# As in `Topsoil (0-15 cm)`.
_NAMED = re.compile(r"[^\W\d][^(]*\((.+)\)")
# As in `Ap 0-25`, or after the apostrophe that keeps a spreadsheet from making a date.
_BEFORE_RANGE = re.compile(r"^(?:'|[2-9]?[A-Z]\w{0,4}:? (?=[0-9][0-9.,]* ?-))")
_UNIT_FIELD = re.compile(
    r"((depth|tiefe|prof)[a-z]* ?)?(units?|uom|einheit|unidade?|unite)( (of |de )?(depth|prof).*)?"
)


@dataclass(frozen=True, eq=False)
class RowDepths:
    """Per table row in cm, NaN if unknown. `unit` is the table's own, "" if nothing states it."""

    top: Array
    bottom: Array
    unit: str


@dataclass(frozen=True, eq=False)
class _DepthCells:
    """`second` is NaN for a single number, and infinite for an open end."""

    first: Array
    second: Array
    unit: str

    @property
    def are_ranges(self) -> bool:
        return 2 * np.count_nonzero(~np.isnan(self.second)) > np.isfinite(self.first).sum()

    @property
    def boundary(self) -> Array:
        """A wavy boundary such as `25/35` counts at its middle."""
        return np.where(np.isfinite(self.second), (self.first + self.second) / 2, self.first)


def read_depths(table: Table, source: HorizonSource, feedback: Feedback) -> RowDepths:
    """An open-ended horizon has an infinite bottom; see `close_last_horizons`."""
    given = option("DEPTH_UNIT", source.depth_unit, DEPTH_UNITS)
    fields = list(dict.fromkeys(map(table.field, source.depth_fields)))
    upper = lower = _read_cells(table, fields[0], feedback)
    if upper.are_ranges:
        top, bottom = _counted_down(upper.first, upper.second, table, feedback)
    elif len(fields) == 1:
        raise ScorpanError(
            f"{table.describe(fields[0])} holds no ranges such as 0-15; give BOTTOM_FIELD too."
        )
    else:
        lower = _read_cells(table, fields[1], feedback)
        top, bottom = _counted_down(upper.boundary, lower.boundary, table, feedback)
        is_open = np.isinf(lower.second) & (bottom == top) | np.isnan(bottom) & (top > 0)
        bottom = np.where(is_open, np.inf, bottom)

    top_unit, bottom_unit = upper.unit or lower.unit, lower.unit or upper.unit
    if given != "auto":
        if top_unit and top_unit != stated_unit(given):
            feedback.warn(f"'{fields[0]}' says {top_unit}, but DEPTH_UNIT takes it as {given}.")
        top_unit = bottom_unit = stated_unit(given)
    elif not lower.unit and words(fields[0])[-1:] == ["in"] and "(" not in fields[0]:
        raise ScorpanError(
            f"{table.describe(fields[0])} ends in 'in' but '{fields[-1]}' does not, so the depths "
            "may or may not be inches; set DEPTH_UNIT."
        )
    elif bottom_unit not in ("", "cm"):
        feedback.info(f"'{table.name}': depths are converted from {bottom_unit} to cm.")
    top, bottom = top * CENTIMETRES[top_unit or "cm"], bottom * CENTIMETRES[bottom_unit or "cm"]
    return RowDepths(top.round(6), bottom.round(6), bottom_unit)


def close_last_horizons(profile: Array, top: Array, bottom: Array, feedback: Feedback) -> Array:
    """The bottoms, with one for each open-ended horizon that is its profile's last, else NaN."""
    is_open = np.isinf(bottom)
    if not is_open.any():
        return bottom
    reached = pd.Series(np.where(is_open, top, np.fmax(top, bottom))).groupby(profile)
    last = is_open & (top >= reached.transform("max").to_numpy())
    if last.any():
        feedback.info(
            f"{count(int(last.sum()), 'open-ended last horizon')} taken to be as thick as the "
            "soil above, but 20 to 50 cm."
        )
    return np.select([last, is_open], [top + top.clip(20, 50), np.nan], bottom)


def refuse_unlikely_unit(horizons: DepthRanges, stated: str, where: str) -> None:
    deepest = horizons.deepest()
    first, typical = np.median(horizons.bottom[~horizons.follows]), np.median(deepest[deepest > 0])
    if np.quantile(horizons.bottom, 0.75) <= 3 and (horizons.bottom % 1 != 0).any():
        looks = "mostly holds depths under 3 cm, which looks like metres"
    elif stated != "cm" and (first >= 150 or (first >= 50 and typical >= 300)):
        other = f"no depth in {stated}" if stated else "millimetres"
        looks = f"gives top horizons of {first:g} cm, which looks like {other}"
    else:
        return
    raise ScorpanError(f"{where} {looks}; set DEPTH_UNIT.")


def _counted_down(
    top: Array, bottom: Array, table: Table, feedback: Feedback
) -> tuple[Array, Array]:
    """Some surveys give heights: 0 to -10, then -10 to -30, and litter from 4 to 0."""
    if np.sum((bottom < top) & (bottom < 0)) <= 2 * np.sum((top < bottom) & np.isfinite(bottom)):
        return top, bottom
    feedback.info(f"'{table.name}': negative depths are taken to lie below the surface.")
    return 0 - top, np.where(np.isinf(bottom), bottom, 0 - bottom)


def _stated_units(table: Table, field: str) -> set[str]:
    """The lengths that a field's header names anywhere, as in `mm_from`, or a field of units."""
    if (unit := table.unit(field)) in CENTIMETRES:
        return {unit}
    header = f"{field} ({table.notes.get(field, '')})"
    # `in` is a unit only at the start of a bracket, as in `Top (in bgs)`.
    named = {stated_unit(word) for word in words(header) if word != "in"} & CENTIMETRES.keys()
    if named or re.search(r"[(\[]in\b", header):
        return named or {"in"}
    for other, column in table.frame.items():
        if _UNIT_FIELD.fullmatch(" ".join(words(other))):
            named |= {stated_unit(str(cell)) for cell in column.dropna().unique()}
    return named if named <= CENTIMETRES.keys() else set()


def _read_cells(table: Table, field: str, feedback: Feedback) -> _DepthCells:
    column, numbers = table.column(field), table.read_numbers(field)
    first, second = numbers.values.copy(), np.full(len(table), np.nan)
    # To the reader of numbers, `<5` is half a detection limit.
    first[numbers.below_limit], second[numbers.below_limit] = 0, 2 * first[numbers.below_limit]
    rows = np.flatnonzero(numbers.unreadable)
    index, texts = pd.factorize(column.iloc[rows].astype(str))
    cells = [_read_cell(text) for text in texts]
    first[rows], second[rows] = np.array([cell[:2] for cell in cells]).reshape(-1, 2)[index].T
    # A sign alone says that the horizon goes on, as an empty bottom does.
    wrong = rows[np.isnan(first[rows]) & ~texts.str.strip().isin(["+", ">"])[index]]
    if len(wrong):
        problem = (
            f"{table.describe(field)} holds '{column.iloc[wrong[0]]}' in row "
            f"{column.index[wrong[0]]}, which is no depth"
        )
        if len(wrong) > _MOST_UNREADABLE * len(table):
            raise ScorpanError(f"{problem}; correct it (a spreadsheet turns 5-15 into a date).")
        feedback.warn(f"{problem}.")
    units = _stated_units(table, field) | {unit for _, _, unit in cells if unit}
    if len(units) > 1:
        raise ScorpanError(
            f"{table.describe(field)} mixes {' and '.join(sorted(units))}; convert it to one unit."
        )
    return _DepthCells(first, second, units.pop() if units else "")


def _read_cell(text: str) -> tuple[float, float, str]:
    if named := _NAMED.fullmatch(text):
        text = named[1]
    text = _BEFORE_RANGE.sub("", text)
    found = _CELL.fullmatch(re.sub("[–—−‐‑]", "-", "".join(text.split())))
    unit = stated_unit(found["unit"] or "") if found else ""
    if not found or (found["unit"] and unit not in CENTIMETRES):
        return np.nan, np.nan, ""
    first, second, third = (
        float((found[part] or "nan").replace(",", ".")) for part in ("first", "second", "third")
    )
    if np.isnan(second) and (found["over"] or found["open"] or found["more"]):
        return first, np.inf, unit
    return first, second if np.isnan(third) else (second + third) / 2, unit
