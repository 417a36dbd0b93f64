"""A note beside each stock that says what it is, so that its meaning travels with the data.

    Organic carbon in 0-30 cm: 39.71 t/ha (SE 5.957); density estimated after Adams 1973

A file's metadata is lost in a CSV file, a shapefile, a temporary layer and a merge, and a field's
name when it is renamed or cut. So the note is plain ASCII text in a field, is found by its form,
and names its stock by value.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..core.arrays import Array
from ..core.text import count
from ..tables.table import Table

NOTE_FIELD = "stock_note"
_NUMBER = r"-?[0-9.]+(?:e[-+][0-9]+)?"
_NOTE = re.compile(
    rf"^(?P<what>[^:;]+ cm): (?P<stock>{_NUMBER}) t/ha(?: \(SE (?P<error>{_NUMBER})\))?(?P<how>;.*)"
)


@dataclass(frozen=True)
class StockMeaning:
    """`density_error_share` is the relative sd that estimated densities give any total.

    `unit` is empty if the stocks have been converted to another one.
    """

    unit: str = ""
    density_error_share: float = 0.0
    sentences: Sequence[str] = ()


def stock_notes(what: str, t_ha: Array, error_t_ha: Array, remarks: Mapping[str, Array]) -> Array:
    """A note per stock, with the `remarks` that are true of it; None where there is no stock."""
    pattern = sum(holds * (1 << bit) for bit, holds in enumerate(remarks.values()))
    endings = [
        "".join(f"; {text}" for bit, text in enumerate(remarks) if code >> bit & 1)
        for code in range(1 << len(remarks))
    ]
    rows = zip(t_ha.tolist(), error_t_ha.tolist(), np.ravel(pattern).tolist(), strict=True)
    notes = [
        f"{what}: {stock:.5g} t/ha{f' (SE {error:.4g})' if error else ''}{endings[code]}"
        for stock, error, code in rows
    ]
    return np.where(np.isnan(t_ha), np.array(None), np.array(notes, object))


def stock_meaning(table: Table, target: str, rows: Array | None = None) -> StockMeaning:
    """What the notes say of the field `target` in these rows. Nothing, if it is no stock."""
    table = table if rows is None else table.take(rows)
    if not table.holds_numbers(target):
        return StockMeaning()
    values = table.read_numbers(target).values
    for _, column in table.frame.select_dtypes(exclude=["number", "bool"]).items():
        first = column.dropna().head(20).astype(str)
        if any(map(_NOTE.match, first)) and (meaning := _from_notes(column, values)):
            return meaning
    return _from_names(table, target, values)


def _from_notes(column: pd.Series, values: Array) -> StockMeaning | None:
    notes = column.astype(str).str.extract(_NOTE)[np.isfinite(values)]
    values = values[np.isfinite(values)]
    stock, error = (pd.to_numeric(notes[part]).to_numpy(float) for part in ("stock", "error"))
    telling = np.isfinite(stock) & (stock != 0)
    if not telling.any():
        return None
    # A stock in kg/m² or as CO₂ is a multiple of the noted one, and has the same relative error.
    factor = np.median(values[telling] / stock[telling])
    # The tolerance allows for rounding. The stocks' own error is a multiple of them too.
    agrees = np.isclose(values, factor * stock, rtol=0.02, atol=0.005)
    is_error = np.allclose(values[telling], np.nan_to_num(error[telling]), rtol=0.02, atol=0.005)
    if factor <= 0 or is_error or agrees.sum() < 0.8 * np.isfinite(stock).sum():
        return None
    kinds = Counter(notes["what"].dropna())
    remarks = Counter("".join(notes["how"].dropna()).split("; ")[1:])

    def of_some(text: str, times: int) -> str:
        share = "all" if times == len(values) else f"{times:,} of"
        return f"{text[:1].upper()}{text[1:]}: {share} {count(len(values), 'profile')}."

    return StockMeaning(
        "t/ha" if abs(factor - 1) < 0.01 else "",
        float(np.nansum(error) * factor / np.abs(values).sum()),
        [of_some(*entry) for entry in (*kinds.most_common(), *remarks.most_common())],
    )


def _from_names(table: Table, target: str, values: Array) -> StockMeaning:
    """For stocks without notes, such as those of version 0.1 or means of several profiles."""
    if table.field(target).lower() != "stock_t_ha":
        return StockMeaning()
    # A shapefile cuts the field's name to ten letters.
    fields = [name for name in ("stock_error_t_ha", "stock_erro") if name in table.frame]
    errors = table.read_numbers(fields[0]).values[np.isfinite(values)] if fields else 0
    return StockMeaning("t/ha", float(np.nansum(errors) / (np.nansum(np.abs(values)) or 1)))
