"""Tables written from text or rows, and read back."""

import openpyxl
import pandas as pd
import pytest

from scorpan.tables.read import read_table


def csv_file(folder, text, name="lab.csv"):
    path = folder / name
    path.write_bytes(text.encode())
    return path


def workbook(path, **sheets):
    """In the format that the extension names."""
    if path.suffix == ".xls":
        book = pytest.importorskip("xlwt").Workbook()
        for name, rows in sheets.items():
            sheet = book.add_sheet(name)
            for number, row in enumerate(rows):
                for column, cell in enumerate(row):
                    sheet.write(number, column, cell)
        book.save(str(path))
        return path
    if path.suffix == ".ods":
        pytest.importorskip("odf")
        with pd.ExcelWriter(path) as book:
            for name, rows in sheets.items():
                frame = pd.DataFrame([dict(enumerate(row)) for row in rows], dtype=object)
                frame.to_excel(book, sheet_name=name, header=False, index=False)
        return path
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def frame_of(path, index=None):
    frame = read_table(path).frame
    return frame.set_index(index) if index else frame
