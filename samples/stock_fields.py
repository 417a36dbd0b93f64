"""The measurements that a carbon stock is made of, in known units. A wrong unit is refused."""

import re
from dataclasses import dataclass

import numpy as np

from ..core.arrays import Array
from ..core.errors import ScorpanError
from ..core.feedback import Feedback
from ..core.text import count, number
from ..tables.table import Table
from .depth_fields import CENTIMETRES
from .profiles import Profiles

# From the lightest peat to solid quartz, in g/cm³.
DENSITIES = (0.01, 2.65)
# Carbon (%) times density (g/cm³). Organic soils are light, so that even peat stays below this.
_DENSEST_CARBON = 20.0
# Nor does a survey stay below this, unless its percentages are stored as fractions of 1.
_LEAST_CARBON = 0.1
_FRACTIONS = "looks like fractions, as XLS and ODS files store cells that show a percentage"
_YES = {"1", "true", "t", "yes", "y", "x", "ja", "si", "sí", "sim", "oui"}
_NO = {"0", "false", "f", "no", "n", "nein", "não", "non"}
# As cells and field names spell them. The first match wins.
_WRITTEN_UNITS = {
    "mg/kg": r"mg[\s/_]?kg|ppm",
    "g/kg": r"(?<![a-z])g[\s/_]?kg|mg[\s/_]g\b|‰",
    "%": r"%|g[\s/_]?100\s?g|dag/kg|(?<![a-z])(pct|percent)",
}
_ORGANIC_MATTER = re.compile(r"(?<![a-z])(s?om|mos?|loi|humus|mati[eè]re|mat[eé]ria|matter)\b")


@dataclass(frozen=True)
class StockFields:
    carbon: str
    carbon_unit: str
    density: str | None = None
    coarse: str | None = None
    bedrock: str | None = None

    @property
    def of_horizons(self) -> list[str]:
        return [field for field in (self.carbon, self.density, self.coarse) if field]


def read_measurements(
    table: Table, fields: StockFields, feedback: Feedback
) -> tuple[Array, Array, Array]:
    """Per row: carbon in %, density in g/cm³, and coarse fragments in %; NaN where missing."""

    def read(field: str | None) -> Array:
        return table.numbers(field, feedback) if field else np.full(len(table), np.nan)

    carbon = read(fields.carbon) / (10 if fields.carbon_unit == "g/kg" else 1)
    density, coarse = read(fields.density), read(fields.coarse)
    if fields.density and _median(density) > DENSITIES[1]:
        if table.unit(fields.density) not in ("kg/m3", "g/dm3", "g/l"):
            raise ScorpanError(
                f"{table.describe(fields.density)} holds densities such as "
                f"{number(_median(density))}, which no soil has; give them in g/cm³ (kg/m³ "
                "divided by 1,000)."
            )
        feedback.info(f"'{fields.density}' is converted from kg/m³ to g/cm³.")
        density = density / 1000
    _check_carbon(table, fields, carbon, density, feedback)
    if fields.coarse:
        if blank := int((np.isnan(coarse) & np.isfinite(carbon)).sum()):
            feedback.warn(f"'{fields.coarse}' is empty in {count(blank, 'row')}, taken as 0 %.")
        unit = table.unit(fields.coarse)
        if unit not in ("", "%") or 0 < np.nan_to_num(coarse).max() < 1:
            looks = f"never reaches 1, which {_FRACTIONS}" if unit in "%" else f"is in {unit}"
            raise ScorpanError(
                f"{table.describe(fields.coarse)} {looks}; give coarse fragments in % by volume."
            )
    return carbon, density, coarse


def bedrock_depths(
    profiles: Profiles, field: str | None, carbon: Array, feedback: Feedback
) -> Array:
    """Per profile in cm; infinite where the field says that there is none, NaN where it is empty.

    The field is a depth, or a yes for a profile that ends on rock. `carbon` is per horizon.
    """
    depths = np.full(len(profiles) + 1, np.nan)  # The last is for rows of no profile.
    if not field:
        return depths[:-1]
    table, horizons = profiles.table, profiles.horizons
    codes, labels = table.classes(field)
    depths[profiles.of_row[codes >= 0]] = np.inf
    if not {label.lower() for label in labels} <= _YES | _NO:
        scale = (
            CENTIMETRES.get(table.unit(field)) or CENTIMETRES[profiles.survey.depths.unit or "cm"]
        )
        stated = table.numbers(field, feedback) * scale
        # A zero stands for "not reached" as often as for bare rock, which has no horizons.
        np.fmin.at(depths, profiles.of_row, np.where(stated > 0, stated.round(6), np.nan))
        return depths[:-1]
    marked = np.array([*(label.lower() in _YES for label in labels), False])[codes]
    on_rock = np.isin(np.arange(len(profiles)), profiles.of_row[marked])
    # A last horizon that alone is marked, and has no carbon, is the rock itself.
    is_marked = profiles.horizon_means(marked.astype(float)) > 0
    rock = is_marked & np.isnan(carbon) & (horizons.total(is_marked) == 1)[horizons.profile]
    rock &= ~np.roll(horizons.follows, -1) & (horizons.top > 0)
    soil_depths = horizons.take(~rock).deepest()
    soil_depths[horizons.profile[rock]] = horizons.top[rock]
    return np.where(on_rock, soil_depths, depths[:-1])


def _check_carbon(
    table: Table, fields: StockFields, carbon: Array, density: Array, feedback: Feedback
) -> None:
    name, unit = table.field(fields.carbon), fields.carbon_unit
    where = table.describe(fields.carbon)
    for text in (table.read_numbers(name).unit, table.unit(name), name):
        found = (one for one, spelling in _WRITTEN_UNITS.items() if re.search(spelling, text, re.I))
        if (written := next(found, unit)) != unit:
            raise ScorpanError(
                f"{where} is written in {written}, not in {unit}; set CARBON_UNIT or convert it."
            )
    typical = _median(carbon)
    if np.isnan(typical):
        raise ScorpanError(f"{where} is empty; choose the field with organic carbon.")
    reading = f"{where}, taken as {unit}, gives a typical carbon content of {number(typical)} %"
    if typical > 100 or _median(carbon * density) > _DENSEST_CARBON:
        raise ScorpanError(f"{reading}, more than such soil can hold; check CARBON_UNIT.")
    rich = np.nanquantile(carbon * np.nan_to_num(density, nan=1), 0.8)
    if unit == "%" and 0 < rich < _LEAST_CARBON and np.nanmax(carbon) < 1:
        raise ScorpanError(f"{reading}, which {_FRACTIONS}; give it in g/kg, or save it as XLSX.")
    if typical > 6 if unit == "%" else typical < 0.15:
        feedback.warn(f"{reading}, which is unusual for mineral soil; check CARBON_UNIT.")
    if _ORGANIC_MATTER.search(name.lower().replace("_", " ")):
        feedback.warn(f"{where} is taken as carbon; if it is organic matter, divide it by 1.724.")


def _median(values: Array) -> float:
    known = values[np.isfinite(values)]
    return float(np.median(known)) if len(known) else np.nan
