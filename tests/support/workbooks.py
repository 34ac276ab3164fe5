"""Builds the bytes of Excel workbooks."""

import io
import re
import zipfile

import openpyxl


def workbook(hidden=(), **sheets):
    """Return a workbook with these sheets, each a list of rows."""
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        if title in hidden:
            sheet.sheet_state = "hidden"
        for row in rows:
            sheet.append(row)
    saved = io.BytesIO()
    book.save(saved)
    return saved.getvalue()


def rewritten(content, pattern, replacement):
    """Return the workbook with the first match in its first sheet's XML replaced."""
    saved = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(saved, "w") as new:
        for name in old.namelist():
            part = old.read(name)
            if name.endswith("sheet1.xml"):
                part, count = re.subn(pattern, lambda _: replacement, part, count=1)
                assert count == 1
            new.writestr(name, part)
    return saved.getvalue()
