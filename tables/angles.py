"""Longitudes and latitudes in degrees, minutes and seconds, in one field or in several."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..core.arrays import Array
from ..core.errors import ScorpanError
from .axes import HEMISPHERES, parse_name, part_named
from .labels import words
from .numbers import is_missing_number
from .table import Table

_NUMBER = r"[0-9]+(?:[.,][0-9]+)?"
_SEXAGESIMAL = re.compile(
    rf"(?P<before>[^\W\d_º]*)\s*(?P<sign>[-−–+]?)\s*(?P<degrees>{_NUMBER})"
    rf"(?:(?:\s*[°º˚:d-]\s*|\s+)(?P<minutes>{_NUMBER})"
    rf"(?:(?:\s*(?:['′’´`:-]|(?P<lettered>m))\s*|\s+)(?P<seconds>{_NUMBER})(?(lettered)s?))?)?"
    r"\s*[°º˚'′’´`\"″”]{0,2}\s*(?P<after>[^\W\d_º]*)\.?"
)
_HEMISPHERE_NAME = re.compile(r"hemis?|hemis(ph|f)[a-z]+|ns|sn|ew|we|eo|ow")
_UNNAMED = re.compile(r"field_[0-9]+|Unnamed: [0-9]+")
_ROMANCE = re.compile(r"longitud|longitudine|grados?|graus?|gradi|degres?|hemisferio")
_GERMANIC = re.compile(r"(la?e?nge|lengte).*|grad")


class Angles(NamedTuple):
    """`degrees` has the signs that are known. `unsigned` marks values that still need one.

    It `is_angular` if it has minutes or a hemisphere, which no easting has.
    """

    degrees: Array
    unreadable: Array
    unsigned: Array
    fields: list[str]
    has_minus: bool
    is_angular: bool


def read_angles(table: Table, field: str, axis: int) -> Angles:
    """The field with its minutes, seconds and hemisphere, wherever the table holds those."""
    numbers = table.read_numbers(field)
    values, unreadable = numbers.values.copy(), numbers.unreadable.copy()
    needs_sign = np.zeros(len(table), bool)
    is_projected = 2 * np.sum(np.abs(values) > 360) > np.sum(np.isfinite(values) | unreadable)
    if is_projected:
        return Angles(values, unreadable, needs_sign, [field], False, False)
    letters = np.full(len(table), "", object)
    if unreadable.any():
        index, texts = pd.factorize(table.column(field).to_numpy(object)[unreadable])
        read = [_read_text(str(text), axis) for text in texts]
        values[unreadable], letters[unreadable], needs_sign[unreadable] = (
            np.array(part)[index] for part in zip(*read, strict=True)
        )
        unreadable &= np.isnan(values)

    whole = values % 1 == 0
    parts = _parts(table, field, axis) if whole.any() else []
    sixtieths = [table.read_numbers(part) for part in parts]
    if parts and 2 * np.sum(whole) <= np.sum(np.isfinite(values + sixtieths[0].values)):
        parts, sixtieths = [], []  # Decimal degrees, beside the parts of the same angle.
    negative = np.signbit(values) & ~np.isnan(values)
    for power, part in enumerate(sixtieths, 1):
        negative |= whole & (part.values < 0)  # -0° 30′ is often written 0, -30.
        unreadable |= whole & (part.unreadable | (np.abs(part.values) > 60))
        # Empty seconds are none. Without its minutes, a point may be 100 km off.
        size = np.abs(np.nan_to_num(part.values) if power == 2 else part.values)
        values = np.abs(values) + np.where(whole, size / 60**power, 0)
        needs_sign[:] = True
    fields = [field, *parts]
    if hemisphere := _hemisphere_field(table, fields, axis):
        letters = np.where(letters == "", _letters(table.column(hemisphere)), letters)
        fields.append(hemisphere)
        needs_sign[:] = True
    is_angular = bool(needs_sign.any() or (letters != "").any())
    if in_header := _header_hemisphere(table, field, axis):
        _refuse_both_signs(table, field, values[letters == ""], HEMISPHERES[axis][in_header])
        letters[letters == ""] = in_header

    signs = _signs(table, fields, letters, axis)
    stated = np.unique(signs[(signs != 0) & ~negative])
    needs_sign |= stated.tolist() == [-1] and not negative.any()  # 34.2 S, then 34.7.
    unsigned = needs_sign & (signs == 0) & ~negative & np.isfinite(values)
    if len(stated) == 1:  # A hemisphere is often written only in the first rows.
        signs[unsigned], unsigned = stated[0], np.zeros_like(unsigned)
    elif len(stated) == 2:
        unreadable, unsigned = unreadable | unsigned, np.zeros_like(unsigned)
    degrees = np.where(negative | (signs < 0), -np.abs(values), values)
    degrees[unreadable] = np.nan
    return Angles(degrees, unreadable, unsigned, fields, bool(negative.any()), is_angular)


def _read_text(text: str, axis: int) -> tuple[float, str, bool]:
    """The degrees of `30°15'10"S` or `30.25 S`, its hemisphere, and whether it has minutes."""
    if not (found := _SEXAGESIMAL.fullmatch(text.strip())):
        return np.nan, "", False
    degrees, minutes, seconds = (
        float((found[part] or "0").replace(",", ".")) for part in ("degrees", "minutes", "seconds")
    )
    letters = "".join(words(found["before"] + found["after"]))
    if (
        degrees > 360
        or max(minutes, seconds) > 60
        or (minutes and degrees % 1)
        or (letters and letters not in HEMISPHERES[axis])
    ):
        return np.nan, "", False
    sign = 1 if found["sign"] in "+" else -1
    has_minutes = found["minutes"] is not None and found["sign"] != "+"
    return sign * (degrees + minutes / 60 + seconds / 3600), letters, has_minutes


def _parts(table: Table, field: str, axis: int) -> list[str]:
    """The fields of minutes and seconds: named like `field`, or next to it and without an axis."""
    names = list(table.frame.columns)
    own, at = parse_name(field), names.index(field)
    parts = []
    for step, part in enumerate(("minutes", "seconds"), 1):
        found = [
            other
            for other in names
            if (name := parse_name(other))
            and own
            and (name.axis, name.others) == (axis, own.others)
            and (name.part == part or (other != field and name.last_word == part[0]))
        ]
        for other in names[at + step : at + step + 1]:
            bare = [word for word in words(other) if not word.isdigit()]
            named = len(bare) == 1 and (part_named(bare[0]) == part or bare[0] == part[0])
            if named or _UNNAMED.fullmatch(other):
                found.append(other)
        if not (found := [other for other in found if table.holds_numbers(other)]):
            break
        parts.append(found[0])
    return parts


def _hemisphere_field(table: Table, fields: list[str], axis: int) -> str | None:
    """Its values alone would not do, since an aspect can be N or S too."""
    names = list(table.frame.columns)
    after = names.index(fields[-1]) + 1
    for at, other in enumerate(names):
        if other in fields:
            continue
        name = parse_name(other)
        bare = [word for word in words(other) if not word.isdigit()]
        if (
            (name and name.in_degrees and name.axis == axis)
            or any(map(_HEMISPHERE_NAME.fullmatch, [*bare, "".join(bare)]))
            or (at == after and (bare in (["dir"], ["direction"], ["h"]) or _UNNAMED.match(other)))
        ) and not table.holds_numbers(other):
            letters = _letters(table.frame[other])
            known = np.isin(letters, list(HEMISPHERES[axis]))
            if 2 * known.sum() > (letters != "").sum():
                return other
    return None


def _letters(column: pd.Series) -> Array:
    index, texts = pd.factorize(column.to_numpy(object))
    letters = ["" if is_missing_number(str(text)) else "".join(words(str(text))) for text in texts]
    return np.array([*letters, ""], object)[index]


def _header_hemisphere(table: Table, field: str, axis: int) -> str:
    """As in `Longitude (°W)`, in the header or below it. `N/S` names none."""
    if not (name := parse_name(field)) or not name.in_degrees:
        return ""
    written = set(words(f"{field} {table.notes.get(field, '')}"))
    found = written.intersection(HEMISPHERES[axis]) - ({"s"} if "m" in written else set())  # D M S
    return found.pop() if len(found) == 1 else ""


def _refuse_both_signs(table: Table, field: str, values: Array, sign: int) -> None:
    if sign <= 0 and (values < 0).any() and (values > 0).any():
        raise ScorpanError(
            f"{table.describe(field)} names a hemisphere but holds values of both signs; make "
            "them all positive, or take the hemisphere out of the header."
        )


def _signs(table: Table, fields: list[str], letters: Array, axis: int) -> Array:
    """1 or -1, and 0 where no hemisphere is stated."""
    index, written = pd.factorize(letters)
    signs = dict(HEMISPHERES[axis])
    if axis == 0 and "o" in written:
        # Oeste and ouest, but Ost and oost.
        named = words(" ".join(fields))
        west = "e" in written or "l" in written or any(map(_ROMANCE.fullmatch, named))
        east = "w" in written or any(map(_GERMANIC.fullmatch, named))
        if west == east:
            raise ScorpanError(
                f"{table.describe(fields[0])} has the hemisphere 'O', which can be west or east; "
                "write W or E."
            )
        signs["o"] = -1 if west else 1
    return np.array([signs.get(text, 0) for text in written], np.int64)[index]
