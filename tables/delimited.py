"""Delimited text, with any of the usual separators."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from ..core.errors import ScorpanError
from ..core.feedback import Feedback
from .numbers import is_number
from .sheets import HEAD_ROWS, find_header, text_columns, tidy
from .source import VectorSource
from .table import Table

# Fields of plain numbers in this many rows are parsed as numbers in a longer file.
_ROWS_AS_TEXT = 10_000
_CHUNK_CELLS = 1_000_000
_HEAD_CHARACTERS = 120_000
_BLANK = " "

_COMMENT_BLOCK = re.compile(r"/\*.*?\n\*/[^\n]*\n", re.DOTALL)  # As in PANGAEA's files.
_GEO_EAS = re.compile(r"[^\n]*\n[ \t]*([0-9]{1,3})[ \t]*\n")

Rows = list[list[str]]


class _Text(NamedTuple):
    """UTF-8 `content` that starts after `skipped` rows of the file."""

    name: str
    content: bytes
    skipped: int
    separator: str


class _Layout(NamedTuple):
    """`header` is a row number; a row may have `width` cells, of which the header has `named`."""

    header: int
    named: int
    width: int


def read_delimited(source: VectorSource, wanted: Collection[str], feedback: Feedback) -> Table:
    text, head = _open(source)
    widest = max(map(len, head), default=0)
    padded = [[cell.strip() or None for cell in row] + [None] * (widest - len(row)) for row in head]
    cells = pd.DataFrame(padded, pd.RangeIndex(len(head)) + text.skipped + 1, dtype=object)
    header = find_header(cells, source.name, wanted)
    titles, *below = head[header - text.skipped - 1 :]
    # Some programs end every row but the header with a separator.
    trailing = all(len(row) > len(titles) for row in below[:-1] if len(row) > 1)
    layout = _Layout(header, len(titles), len(titles) + trailing)
    body = _read_body(text, layout, feedback, dtype=object, nrows=_ROWS_AS_TEXT)
    if len(body) == _ROWS_AS_TEXT:
        body = _read_body(text, layout, feedback, dtype=dict.fromkeys(text_columns(body), object))
    table = tidy(cells.loc[:header, : len(titles) - 1], body, source.name, feedback)
    if text.separator == _BLANK and b'""' not in text.content:
        # Between blanks, an empty cell would move the later ones into other fields.
        short = table.frame.index[body.loc[table.frame.index].iloc[:, -1].isna()]
        if len(short):
            raise ScorpanError(
                f"Row {short[0]} of '{source.name}' has fewer values than the header; write NA "
                "for missing values, or separate the fields with commas."
            )
    return table


def _open(source: VectorSource) -> tuple[_Text, Rows]:
    """The text, and its first rows."""
    text, skipped = _without_preamble(_decoded(source))
    start = text[:_HEAD_CHARACTERS]
    # The true separator gives the most rows of one width. A comma may be a decimal mark, so it
    # loses a tie.
    separator = max("\t;|,", key=lambda separator: _commonest_width(_head(start, separator))[1])
    if not _has_header(_head(start, separator)) and _are_words(_head(_blanks(start), _BLANK)):
        separator, text = _BLANK, _blanks(text)
    head = _head(text[:_HEAD_CHARACTERS], separator)
    if separator != "," and _has_row_names(start, head):
        text, head = f'""{separator}{text}', [["", *head[0]], *head[1:]]
    return _Text(source.name, text.encode(), skipped, separator), head


def _decoded(source: VectorSource) -> str:
    from charset_normalizer import from_bytes

    # Among all encodings, or with its limit on symbols, it garbles or refuses short tables.
    matches = from_bytes(
        Path(source.path).read_bytes(),
        cp_isolation=["utf_8", "utf_16", "cp1252"],
        threshold=float("inf"),
        preemptive_behaviour=False,
    )
    # It ranks by how much like prose a text looks, and so may prefer `Â°` to `°`.
    match = min(matches, key=lambda match: match.encoding == "cp1252", default=None)
    if match is None or "\0" in (text := str(match)):
        raise ScorpanError(
            f"'{source.name}' is no text in UTF-8, UTF-16 or Windows-1252; save it as 'CSV UTF-8'."
        )
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _without_preamble(text: str) -> tuple[str, int]:
    """The text from its table's titles on, and the number of rows before those."""
    if comment := _COMMENT_BLOCK.match(text):
        return text[comment.end() :], comment[0].count("\n")
    # Geo-EAS and GSLIB: a title, the number of fields, and a line for each field's name.
    if (opening := _GEO_EAS.match(text)) and (fields := int(opening[1])) > 1:
        *names, body = text[opening.end() :].split("\n", fields)
        first = body.partition("\n")[0].split()
        if len(first) == len(names) == fields and all(map(is_number, first)):
            header = " ".join('"{}"'.format(name.strip().replace('"', "")) for name in names)
            return f"{header}\n{body}", fields + 1
    return text, 0


def _head(text: str, separator: str) -> Rows:
    rows = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    return list(islice(rows, HEAD_ROWS))


def _blanks(text: str) -> str:
    """With spaces for tabs, and without the `#` that may stand before a header."""
    return "\n".join(line.strip().removeprefix("# ") for line in text.expandtabs(1).split("\n"))


def _commonest_width(rows: Rows) -> tuple[int, int]:
    """The width, and the number of rows that have it."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(widths.items(), key=lambda item: item[::-1], default=(0, 0))


def _has_header(rows: Rows) -> bool:
    """Whether a row that is mostly words is as wide as the data."""
    filled = [
        row[: max((at + 1 for at, cell in enumerate(row) if cell), default=0)] for row in rows
    ]
    width = _commonest_width(filled)[0]
    return any(1 < width <= len(row) and _is_text(row) for row in filled)


def _is_text(row: list[str]) -> bool:
    return not any(map(is_number, row)) or (
        sum(cell[:1].isalpha() for cell in row) > 1 and not any(" " in cell for cell in row)
    )


def _are_words(rows: Rows) -> bool:
    """Whether rows that were split at blanks make a table of numbers."""
    width = _commonest_width(rows)[0]
    cells = [cell for row in rows if len(row) == width for cell in row]
    return any(map(is_number, cells)) and not any(cell.endswith((",", ";", "|")) for cell in cells)


def _has_row_names(start: str, head: Rows) -> bool:
    """R's `write.table` starts each row with a quoted name, for which the header has no cell."""
    lines = start.split("\n", 3)[:3]
    longer = all(len(row) == len(head[0]) + 1 and row[-1] for row in head[1:-1] or head[1:])
    return len(head) > 1 and longer and all(line.startswith('"') for line in lines if line)


def _read_body(text: _Text, layout: _Layout, feedback: Feedback, **options: Any) -> pd.DataFrame:
    """The rows below the header, indexed by their number."""
    file = io.BytesIO(text.content)
    lines = (line.decode() for line in iter(file.readline, b""))
    above = csv.reader(lines, delimiter=text.separator, skipinitialspace=True)
    list(islice(above, layout.header - text.skipped))
    chunks = []
    try:
        for chunk in pd.read_csv(
            file,
            sep=text.separator,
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
    except pd.errors.ParserError as error:
        # pandas counts lines from 1 and rows from 0.
        place = re.search(r"(line|row) (\d+)", str(error))
        below = int(place[2]) + (place[1] == "row") if place else 1
        raise _uneven(text, layout.header + below) from error
    body = pd.concat(chunks)
    # pandas makes an index of the first cells if the first row is too long.
    if len(body) and not isinstance(body.index, pd.RangeIndex):
        raise _uneven(text, layout.header + 1)
    body.index = pd.RangeIndex(len(body)) + layout.header + 1
    if layout.width > layout.named and (row := body.pop(layout.named).first_valid_index()):
        raise _uneven(text, row)
    return body


def _uneven(text: _Text, row: int) -> ScorpanError:
    return ScorpanError(
        f"Row {row} of '{text.name}' does not fit the header; look for an unclosed quote, or a "
        "decimal comma or other separator inside a value, or save it as a workbook."
    )
