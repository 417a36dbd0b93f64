"""CSV files, with any of the usual separators."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection
from itertools import islice
from typing import Any, NamedTuple

import pandas as pd

from ..core.errors import ScorpanError
from ..core.feedback import Feedback
from .sheets import HEAD_ROWS, find_header, text_columns, tidy
from .source import VectorSource
from .table import Table

# Fields of plain numbers in this many rows are parsed as numbers in a longer file.
_ROWS_AS_TEXT = 10_000
_CHUNK_CELLS = 1_000_000


class _Layout(NamedTuple):
    """`header` is a row number; a row may have `width` cells, of which the header has `named`."""

    separator: str
    header: int
    named: int
    width: int


def read_delimited(source: VectorSource, known: Collection[str], feedback: Feedback) -> Table:
    try:
        separator, head = _separator_and_head(source)
        cells = pd.DataFrame([[cell.strip() or None for cell in row] for row in head], dtype=object)
        cells.index += 1
        header = find_header(cells, source.name, known)
        named = len(head[header - 1])
        # Some programs end every row but the header with a separator.
        trailing = all(len(row) > named for row in head[header:-1] if len(row) > 1)
        layout = _Layout(separator, header, named, named + trailing)
        body = _read_body(source, layout, feedback, dtype=object, nrows=_ROWS_AS_TEXT)
        if len(body) == _ROWS_AS_TEXT:
            body = _read_body(
                source, layout, feedback, dtype=dict.fromkeys(text_columns(body), object)
            )
    except UnicodeError as error:
        raise ScorpanError(
            f"'{source.name}' is not encoded as UTF-8; save it as 'CSV UTF-8' or as a workbook."
        ) from error
    except pd.errors.ParserError as error:
        # pandas counts lines from 1 and rows from 0.
        place = re.search(r"(line|row) (\d+)", str(error))
        raise _uneven(
            source, header + (int(place[2]) + (place[1] == "row") if place else 1)
        ) from error
    return tidy(cells.loc[:header, : named - 1], body, source.name, feedback)


def _separator_and_head(source: VectorSource) -> tuple[str, list[list[str]]]:
    with open(source.path, encoding="utf-8-sig") as file:
        text = file.read(120_000)
    if "\0" in text:
        raise ScorpanError(f"'{source.name}' is no UTF-8 text; save it as 'CSV UTF-8'.")

    def head(separator: str) -> list[list[str]]:
        rows = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        return list(islice(rows, HEAD_ROWS))

    def evenness(separator: str) -> int:
        widths = Counter(len(row) for row in head(separator) if len(row) > 1)
        return max(widths.values(), default=0)

    # The true separator gives the most rows of one width. A comma may be a decimal mark, so it
    # loses a tie.
    separator = max("\t;|,", key=evenness)
    separator = (
        separator if evenness(separator) or not source.path.lower().endswith(".txt") else " "
    )
    return separator, head(separator)


def _read_body(
    source: VectorSource, layout: _Layout, feedback: Feedback, **options: Any
) -> pd.DataFrame:
    """The rows below the header, indexed by their number."""
    chunks = []
    with open(source.path, encoding="utf-8-sig") as file:
        list(
            islice(
                csv.reader(file, delimiter=layout.separator, skipinitialspace=True), layout.header
            )
        )
        for chunk in pd.read_csv(
            file,
            sep=layout.separator,
            names=range(layout.width),
            keep_default_na=False,
            na_values=[""],
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
            chunksize=max(1000, _CHUNK_CELLS // layout.width),
            **options,
        ):
            feedback.check()
            chunks.append(chunk)
    body = pd.concat(chunks)
    # pandas makes an index of the first cells if the first row is too long.
    if len(body) and not isinstance(body.index, pd.RangeIndex):
        raise _uneven(source, layout.header + 1)
    body.index = pd.RangeIndex(len(body)) + layout.header + 1
    if layout.width > layout.named and (row := body.pop(layout.named).first_valid_index()):
        raise _uneven(source, row)
    return body


def _uneven(source: VectorSource, row: int) -> ScorpanError:
    return ScorpanError(
        f"Row {row} of '{source.name}' does not fit the header; look for an unclosed quote, or a "
        "decimal comma or other separator inside a value, or save it as a workbook."
    )
