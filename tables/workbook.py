"""XLSX workbooks, read as the spreadsheet shows them."""

import io
import re
import warnings
import zipfile
from collections.abc import Collection
from datetime import date, time, timedelta
from typing import Any

import pandas as pd

from ..core.errors import ScorpanError
from ..core.feedback import Feedback
from .coordinates import find_axes
from .sheets import HEAD_ROWS, find_header, tidy
from .source import VectorSource
from .table import Table, has_fields, label

_LITERAL = re.compile(r'"[^"]*"|[\\_*].')


class _Watched(io.FileIO):
    """A file whose reading can be cancelled."""

    feedback: Feedback

    def read(self, size: int | None = -1, /) -> bytes:
        self.feedback.check()
        return super().read(size)


def read_workbook(source: VectorSource, known: Collection[str], feedback: Feedback) -> Table:
    import openpyxl

    try:
        with _Watched(source.path) as file, warnings.catch_warnings():
            file.feedback = feedback
            warnings.filterwarnings("ignore", module="openpyxl")  # About styles and extensions.
            book = openpyxl.load_workbook(file, data_only=True, keep_links=False)
    except (zipfile.BadZipFile, KeyError, ValueError, TypeError, SyntaxError) as error:
        raise ScorpanError(
            f"'{source.name}' is no readable XLSX workbook; save it again, without a password."
        ) from error
    cells = _cells(_choose_sheet(book, source, known, feedback), feedback)
    header = find_header(cells, source.name, known)
    return tidy(cells.loc[:header], cells.loc[header + 1 :], source.name, feedback)


def _choose_sheet(
    book: Any, source: VectorSource, known: Collection[str], feedback: Feedback
) -> Any:
    """Of those with the `known` fields, the first with coordinates, else the longest."""
    if source.layer:
        if source.layer not in book.sheetnames:
            raise ScorpanError(
                f"'{source.path}' has no sheet '{source.layer}'; choose from "
                f"{', '.join(book.sheetnames)}."
            )
        return book[source.layer]
    sheets = [s for s in book.worksheets if s.sheet_state == "visible"] or book.worksheets
    fitting = [s for s in sheets if any(has_fields(row, known) for row in _head(s))] or sheets
    located = [sheet for sheet in fitting if any(map(find_axes, _head(sheet)))]
    chosen = located[0] if located else max(fitting, key=lambda sheet: sheet.max_row)
    if others := [sheet.title for sheet in sheets if sheet is not chosen and sheet.max_row > 1]:
        (feedback.info if len(located or fitting) == 1 else feedback.warn)(
            f"'{source.name}': the sheet '{chosen.title}' is read, and not {', '.join(others)}."
        )
    return chosen


def _head(sheet: Any) -> list[list[str]]:
    rows = sheet.iter_rows(max_row=min(HEAD_ROWS, sheet.max_row), values_only=True)
    return [[label(cell) for cell in row if isinstance(cell, str)] for row in rows]


def _cells(sheet: Any, feedback: Feedback) -> pd.DataFrame:
    rows = []
    for row in sheet.iter_rows():
        feedback.check()
        rows.append([_shown(cell) for cell in row])
    # A site's name or place is often merged down over its rows.
    for merged in sheet.merged_cells.ranges:
        for row in rows[merged.min_row : merged.max_row]:
            row[merged.min_col - 1] = rows[merged.min_row - 1][merged.min_col - 1]
    return pd.DataFrame(rows, range(1, len(rows) + 1), dtype=object)


def _shown(cell: Any) -> Any:
    value = cell.value
    if isinstance(value, str):
        return value if value.strip() else None
    if isinstance(value, date | time | timedelta):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, bool):
        return str(value).upper()
    if value is not None and cell.has_style and "%" in _LITERAL.sub("", cell.number_format):
        return round(100 * value, 12)  # What is typed and shown as 3.5 % is stored as 0.035.
    return value
