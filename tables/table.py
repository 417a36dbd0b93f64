"""A table of fields with a geometry per row."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from dataclasses import field as attribute
from typing import Any

import numpy as np
import pandas as pd
import shapely

from ..core.arrays import Array
from ..core.crs import reproject, same_crs
from ..core.errors import ScorpanError
from ..core.feedback import LOGGED, Feedback
from ..core.text import count
from .numbers import Numbers, is_missing_label, is_missing_number, is_number, read_numbers
from .units import split_unit, stated_unit

_WHOLE = re.compile(r"(-?[0-9]+)[.,]0{1,2}")


@dataclass(frozen=True, eq=False)
class Table:
    """`geometry` holds a shapely object, or None, per row.

    Rows are addressed by position. The frame's index is only for messages: it is the row's
    number as the user sees it in the file. `units` are those of a row below the header. A sheet
    (text, a workbook or a plain DataFrame) cannot state a CRS.
    """

    frame: pd.DataFrame
    geometry: Array
    crs: str | None
    name: str
    units: Mapping[str, str] = attribute(default_factory=dict)
    is_sheet: bool = False

    @classmethod
    def from_rows(cls, rows: Sequence[Mapping[str, Any]], name: str = "") -> "Table":
        """A table without geometry, such as one of scores."""
        return cls(pd.DataFrame(list(rows)), np.full(len(rows), None), None, name)

    @classmethod
    def from_points(
        cls, x: Array, y: Array, crs: str | None, fields: Mapping[str, Any], name: str = ""
    ) -> "Table":
        return cls(pd.DataFrame(dict(fields), index=range(len(x))), points(x, y), crs, name)

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def has_geometry(self) -> bool:
        return not shapely.is_missing(self.geometry).all()

    def geometry_in(self, crs: str | None) -> Array:
        if same_crs(self.crs, crs):
            return self.geometry
        return shapely.transform(
            self.geometry, lambda xy: np.column_stack(reproject(xy[:, 0], xy[:, 1], self.crs, crs))
        )

    def field(self, field: str) -> str:
        """The field's name as the table spells it; see `find_field`."""
        names = list(self.frame.columns)
        if (found := find_field(names, field)) is not None:
            return found
        shown = ", ".join(names[:40]) + (", …" if len(names) > 40 else "")
        raise ScorpanError(f"'{self.name}' has no field '{field}'; choose from {shown}.")

    def column(self, field: str) -> pd.Series:
        return self.frame[self.field(field)]

    def unit(self, field: str) -> str:
        """What a row of units, the header or the cells state, in that order; else ""."""
        name = self.field(field)
        unit = self.units.get(name) or split_unit(name)[1]
        if not unit and self.holds_numbers(name):
            return stated_unit(self.read_numbers(name).unit)
        return unit

    def describe(self, field: str) -> str:
        return f"The field '{field}' of '{self.name}'"

    def read_numbers(self, field: str) -> Numbers:
        return read_numbers(self.column(field), self.describe(field), self.frame)

    def numbers(self, field: str, feedback: Feedback = LOGGED) -> Array:
        """The field as float64, NaN where missing. Text that is no number is refused."""
        column, numbers = self.column(field), self.read_numbers(field)
        if numbers.unreadable.any():
            row = numbers.unreadable.argmax()
            raise ScorpanError(
                f"{self.describe(field)} holds '{column.iloc[row]}' in row {column.index[row]}, "
                "which is no number; correct it or leave it empty."
            )
        for cells, taken in (
            (numbers.below_limit, "half the detection limit"),
            (numbers.marked_missing, "missing"),
        ):
            if cells.any():
                feedback.info(
                    f"'{field}': {count(int(cells.sum()), 'value')} such as "
                    f"'{label(column.iloc[cells.argmax()])}' taken as {taken}."
                )
        return numbers.values

    def classes(self, field: str) -> tuple[Array, tuple[str, ...]]:
        """Each row's class number from 0, or -1 if missing, and the labels in sorted order.

        Labels that differ only in case, spaces or a full stop get their commonest spelling.
        """
        index, distinct = pd.factorize(self.column(field).to_numpy(object))
        texts = [label(value) for value in distinct]
        folded = [_folded(text).removesuffix(".") for text in texts]
        missing = [is_missing_label(text) for text in texts]
        spelling: dict[str, str] = {}
        for common in np.argsort(-np.bincount(index[index >= 0]), kind="stable"):
            if not missing[common]:
                spelling.setdefault(folded[common], texts[common])
        keys = sorted(spelling)
        as_numbers = pd.to_numeric(pd.Series(keys, dtype=object), errors="coerce")
        if as_numbers.notna().all():
            keys = [keys[position] for position in np.argsort(as_numbers.to_numpy(), kind="stable")]
        number = {key: position for position, key in enumerate(keys)}
        codes = np.append(np.where(missing, -1, [number.get(key, -1) for key in folded]), -1)
        return codes.astype(np.int64)[index], tuple(spelling[key] for key in keys)

    def codes(self, field: str) -> Array:
        """An identifier field as whole numbers from 0 in sorted order, -1 where it is empty."""
        column = self.column(field)
        if column.dtype.kind in "iuf":
            return pd.factorize(column.where(np.isfinite(self.read_numbers(field).values)), True)[0]
        return self.classes(field)[0]

    def holds_numbers(self, field: str) -> bool:
        """Whether most of the field's filled cells are numbers, be they held as text."""
        filled = self.column(field).dropna()
        if isinstance(filled.dtype, pd.CategoricalDtype):
            return False
        if pd.api.types.is_numeric_dtype(filled):
            return not pd.api.types.is_bool_dtype(filled)
        sample = filled.iloc[:: max(1, len(filled) // 2000)]
        cells = [cell for cell in sample if not is_missing_number(str(cell))]
        return 2 * sum(map(is_number, cells)) > len(cells)

    def take(self, index: Array) -> "Table":
        """The rows at these positions, or where this mask is true."""
        return replace(self, frame=self.frame.iloc[index], geometry=self.geometry[index])

    def with_columns(self, columns: Mapping[str, Any]) -> "Table":
        """Add fields. A field that had such a name is kept as `<name>_input`."""
        new = {_folded(name) for name in columns}
        taken = [*self.frame.columns, *columns]
        renamed = {n: free_name(f"{n}_input", taken) for n in self.frame if _folded(n) in new}
        added = {name: getattr(values, "array", values) for name, values in columns.items()}
        frames = [self.frame.rename(columns=renamed), pd.DataFrame(added, self.frame.index)]
        return replace(self, frame=pd.concat(frames, axis=1))


def find_field(names: Collection[str], field: str) -> str | None:
    """The one name that is `field`, if need be in other letter case or with a unit in brackets."""
    if field in names:
        return field
    wanted = _folded(" ".join(str(field).split()))
    alike = [name for name in names if _folded(name) == wanted] or [
        name
        for name in names
        if name.endswith((")", "]")) and _folded(split_unit(name)[0]) == wanted
    ]
    return alike[0] if len(alike) == 1 else None


def has_fields(names: Collection[str], fields: Iterable[str]) -> bool:
    return all(find_field(names, field) is not None for field in fields)


def points(x: Array, y: Array) -> Array:
    """Points, with None where a coordinate is missing."""
    known = np.isfinite(x) & np.isfinite(y)
    geometry = np.full(len(x), None)
    geometry[known] = shapely.points(x[known], y[known])
    return geometry


def label(value: Any) -> str:
    """A cell as text, a whole number without its `.0`."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    text = " ".join(str(value).split())
    return whole[1] if text.endswith("0") and (whole := _WHOLE.fullmatch(text)) else text


def free_name(name: str, taken: Iterable[str]) -> str:
    """`name`, numbered if needed. GeoPackage and shapefile fields ignore letter case."""
    used = {_folded(other) for other in taken}
    choices = (f"{name}_{number}" if number > 1 else name for number in range(1, len(used) + 2))
    return next(choice for choice in choices if _folded(choice) not in used)


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip().casefold()
