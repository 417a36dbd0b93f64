"""The dates that imagery may come from."""

import calendar
import re
from collections.abc import Iterable
from datetime import date
from typing import NamedTuple

from ..core.errors import ScorpanError
from ..core.options import listed

_USUAL_YEARS = 3
_FIRST_IMAGE = date(2015, 6, 27)


class Period(NamedTuple):
    start: date
    end: date
    months: frozenset[int]

    def holds(self, day: date) -> bool:
        return self.start <= day <= self.end and day.month in self.months


def read_period(start: object, end: object, months: str | int | Iterable[int] | None) -> Period:
    """By default whole years, so that a run repeated tomorrow finds its scenes in the cache."""
    today = date.today()
    last = _day("END", end) if end else today if start else date(today.year - 1, 12, 31)
    first = _day("START", start) if start else date(last.year + 1 - _USUAL_YEARS, 1, 1)
    if not max(first, _FIRST_IMAGE) <= min(last, today):
        raise ScorpanError(
            f"No Sentinel-2 image lies between START {first} and END {last}; give a period in "
            f"that order, between {_FIRST_IMAGE} and today."
        )
    spans = listed([months] if isinstance(months, int) else months) or ["1-12"]
    return Period(first, last, frozenset(month for span in spans for month in _months(span)))


def _day(parameter: str, given: object) -> date:
    """A year or a month stands for its first day at the start, and for its last at the end."""
    is_end = parameter == "END"
    found = re.fullmatch(r"(20\d\d)(?:-(\d\d?)(?:-(\d\d?)(?:[T ].*)?)?)?", str(given).strip())
    if found and 1 <= (month := int(found[2] or (12 if is_end else 1))) <= 12:
        days = calendar.monthrange(year := int(found[1]), month)[1]
        if 1 <= (day := int(found[3] or (days if is_end else 1))) <= days:
            return date(year, month, day)
    raise ScorpanError(f"{parameter} is '{given}'; give a date such as 2024-03-31, or a year.")


def _months(span: str) -> list[int]:
    found = re.fullmatch(r"(0?[1-9]|1[0-2])(?:\s*[-–]\s*(0?[1-9]|1[0-2]))?", span)
    if not found:
        raise ScorpanError(f"MONTHS holds '{span}'; give numbers from 1 to 12, as in 3-5, 10.")
    first, last = int(found[1]), int(found[2] or found[1])
    return [(first + step - 1) % 12 + 1 for step in range((last - first) % 12 + 1)]
