"""Excel and OpenDocument workbooks, read as the spreadsheet shows them."""

import re
import warnings
import zipfile
import zlib
from collections.abc import Collection, Iterator
from functools import reduce
from typing import Any, NamedTuple

import pandas as pd

from ..core.errors import ScorpanError
from ..core.feedback import Feedback
from .axes import find_axes
from .labels import label
from .sheets import HEAD_ROWS, find_header, plain_cell, tidy
from .source import VectorSource
from .table import Table, has_fields

_MOST_CELLS = 200_000_000
_STATED_END = re.compile(rb'dimension ref="[A-Z0-9]+:([A-Z]+)([0-9]+)"')
_FILLED = re.compile(rb'<c r="([A-Z]+)([0-9]+)"[^>/]*><[fvi]')
# Formats 9 and 10 are the built-in percentages.
_PERCENT_STYLE = re.compile(rb'numFmtId="(9|10)"|formatCode="[^"]*%')
_LITERAL = re.compile(r'"[^"]*"|[\\_*].')


class _Sheet(NamedTuple):
    """`head` has the texts of the first rows."""

    name: str
    content: Any
    head: list[list[str]]

    def holds(self, fields: Collection[str]) -> bool:
        return any(has_fields(row, fields) for row in self.head)


def read_workbook(source: VectorSource, wanted: Collection[str], feedback: Feedback) -> Table:
    """Of the sheets with the `wanted` fields, the first with coordinates, else the longest."""
    sheets = _load(source, feedback)
    filled = [sheet for sheet in sheets if sheet.content.height > 1] or sheets
    fitting = [sheet for sheet in filled if sheet.holds(wanted)] or filled
    located = [sheet for sheet in fitting if any(map(find_axes, sheet.head))]
    chosen = located[0] if located else max(fitting, key=lambda sheet: sheet.content.height)
    if others := [sheet.name for sheet in filled if sheet is not chosen]:
        (feedback.info if len(located or fitting) == 1 else feedback.warn)(
            f"'{source.name}': the sheet '{chosen.name}' is read, and not {', '.join(others)}."
        )
    cells = _cells(source, chosen, feedback)
    header = find_header(cells, source.name, wanted)
    table = tidy(cells.loc[:header], cells.loc[header + 1 :], source.name, feedback)
    if not source.path.lower().endswith((".xlsx", ".xlsm")):
        _warn_of_fractions(table, feedback)
    return table


def sheets_with(source: VectorSource, wanted: Collection[str], feedback: Feedback) -> list[str]:
    return [sheet.name for sheet in _load(source, feedback) if sheet.holds(wanted)]


def _load(source: VectorSource, feedback: Feedback) -> list[_Sheet]:
    """The sheet that was asked for, else all visible ones."""
    import python_calamine as calamine

    try:
        _refuse_far_cells(source)
        with open(source.path, "rb") as file:
            book = calamine.CalamineWorkbook.from_filelike(file)
        if source.layer and source.layer not in book.sheet_names:
            raise ScorpanError(
                f"'{source.path}' has no sheet '{source.layer}'; choose from "
                f"{', '.join(book.sheet_names)}."
            )
        visible = calamine.SheetVisibleEnum.Visible
        names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == visible]
        sheets = []
        for name in [source.layer] if source.layer else names or book.sheet_names:
            feedback.check()
            # Releases after 0.12 are to skip merged cells unless asked, hence the cap on them.
            content = book.get_sheet_by_name(name)
            rows = content.to_python(nrows=HEAD_ROWS)
            head = [[label(cell) for cell in row if cell and type(cell) is str] for row in rows]
            sheets.append(_Sheet(name, content, head))
    except (calamine.CalamineError, zipfile.BadZipFile, zlib.error) as error:
        raise ScorpanError(
            f"'{source.name}' is no readable workbook; save it again as XLSX, without a password."
        ) from error
    if not sheets:
        raise ScorpanError(f"'{source.name}' has no sheet; choose a workbook with a table.")
    return sheets


def _refuse_far_cells(source: VectorSource) -> None:
    """calamine allocates a sheet's whole rectangle, and ends the process if it cannot."""
    if not zipfile.is_zipfile(source.path):
        return
    with zipfile.ZipFile(source.path) as parts:
        for name in parts.namelist():
            if not re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
                continue
            with parts.open(name) as part:
                stated = _rectangle(_STATED_END.findall(part.read(4096)))
            # The stated end also counts cells that only have a format.
            if stated > _MOST_CELLS and _rectangle(_FILLED.findall(parts.read(name))) > _MOST_CELLS:
                raise ScorpanError(
                    f"A sheet of '{source.name}' spans over {_MOST_CELLS:,} cells; delete stray "
                    "cells far beyond its table, or save it as CSV."
                )


def _rectangle(cells: list[tuple[bytes, bytes]]) -> int:
    """The number of cells from A1 to the furthest of these columns and rows."""
    letters = max((column for column, _ in cells), key=lambda c: (len(c), c), default=b"")
    columns = reduce(lambda number, letter: 26 * number + letter - ord("@"), letters, 0)
    return columns * max([0, *(int(row) for _, row in cells)])


def _cells(source: VectorSource, sheet: _Sheet, feedback: Feedback) -> pd.DataFrame:
    rows = []
    for row in sheet.content.to_python(skip_empty_area=False):
        feedback.check()
        rows.append([cell if type(cell) is float else plain_cell(cell) for cell in row])
    for row, column in _percent_cells(source.path, sheet.name, feedback):
        if isinstance(share := rows[row][column], int | float):
            rows[row][column] = round(100 * share, 12)
    # A site's name or place is often merged down over its rows.
    for (first, column), (last, _) in sheet.content.merged_cell_ranges or ():
        for row in rows[first + 1 : last + 1] if rows and column < len(rows[0]) else ():
            row[column] = rows[first][column]
    return pd.DataFrame(rows, range(1, len(rows) + 1), dtype=object)


def _warn_of_fractions(table: Table, feedback: Feedback) -> None:
    for field, column in table.frame.select_dtypes(float).items():
        if table.unit(field) == "%" and 0 < column.max() <= 1:
            feedback.warn(
                f"{table.describe(field)} is in % but never above 1; if its cells are formatted "
                "as percentages, save the workbook as XLSX, or they are read 100 times too small."
            )


def _percent_cells(path: str, sheet: str, feedback: Feedback) -> Iterator[tuple[int, int]]:
    """What is typed and shown as 3.5 % is stored as 0.035.

    calamine gives no formats. openpyxl does, for XLSX only and ten times as slowly.
    """
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as parts:
        styles = parts.read("xl/styles.xml") if "xl/styles.xml" in parts.namelist() else b""
    if not _PERCENT_STYLE.search(styles):
        return
    import openpyxl

    with open(path, "rb") as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # About styles and extensions.
        cells = openpyxl.load_workbook(file, read_only=True, data_only=True)[sheet]
        cells.reset_dimensions()  # Many programs state them wrongly.
        for row in cells.iter_rows():
            feedback.check()
            for cell in row:
                if type(cell.value) in (int, float) and "%" in _LITERAL.sub("", cell.number_format):
                    yield cell.row - 1, cell.column - 1
