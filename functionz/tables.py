"""Reads a table as people save one. Workers share this module, so CSV needs the standard library only."""

import codecs
import csv
import io
import itertools
import math
import os
import re
import unicodedata
from collections import Counter
from contextlib import suppress
from typing import Any

# Among those that fit equally well the first is taken, since commas also stand within cells.
_DELIMITERS = "\t;|,"
_NO_DELIMITER = "\x1f"
_SNIFFED_ROWS = 50
_NO_VALUE = {"", "-", "\u2013", "\u2014", "n/a", "#n/a", "na", "nan", "null", "none"}
_ONE_COLUMN_OF_AMOUNTS = re.compile(r"[^,;\t|\r\n]+(?:[\r\n]+-?[\d.]+(?:,\d+)?)+\s*")
_TOTAL = re.compile(r"(grand |gesamt)?(totals?|totale|totaal|sum|summe|suma)\b.*|gesamt:?", re.IGNORECASE)
# Full-width forms, the minus sign and the curly apostrophe.
_TO_ASCII = {code + 0xFEE0: chr(code) for code in range(0x21, 0x7F)} | {0x2212: "-", 0x2019: "'"}
_CURRENCY = re.compile(r"[$€£¥₹]|\b(?:USD|EUR|GBP|CHF|CAD|AUD|JPY)\b")
# A code such as 00123 is no number, and neither is a card's 16 digits.
_WHOLE = r"(0|[1-9]\d{{0,14}}|[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+)"
_NUMBERS = {
    point: re.compile(rf"([-+]?){_WHOLE.format(group=group)}?(?:\{point}(\d+))?", re.A)
    for point, group in (".,", ",.")
}


def read_table(path: str | os.PathLike[str]) -> list[dict[str, Any]]:
    """The rows of a CSV or Excel file, under lower-case column names, with numbers as numbers.

    Raises ValueError for a file that is no table.
    """
    with open(path, "rb") as file:
        data = file.read()
    delimiter, cells = ("", _sheet(data)) if data.startswith(b"PK\x03\x04") else delimited(decode(data))
    tidied = ([" ".join(cell.split()) if isinstance(cell, str) else cell for cell in row] for row in cells)
    rows = [row for row in tidied if _width(row)]
    if not rows:
        return []
    header, *body = _without_title(rows)
    body = [row for row in body if row != header]
    for row in body:
        if len(row) > len(header) and _width(row[len(header) :]):
            raise ValueError(f"the row {row} has more cells than the header {header}")
    points = ",." if delimiter == ";" else ".,"
    records = _records(header, body, points)
    return _records(header, body[:-1], points) if _ends_in_totals(records) else records


def _ends_in_totals(records: list[dict[str, Any]]) -> bool:
    """A firm may be called Total, so the row must hold nothing else but the sums of the rows above it."""
    if len(records) < 2:
        return False
    *above, last = records
    labels = [cell for cell in last.values() if isinstance(cell, str) and cell]
    sums = [
        math.isclose(cell, sum(row[key] for row in above if isinstance(row[key], int | float)), abs_tol=0.011)
        for key, cell in last.items()
        if isinstance(cell, int | float)
    ]
    return len(labels) == 1 and bool(_TOTAL.fullmatch(labels[0]) and sums) and all(sums)


def _records(header: list[Any], body: list[list[Any]], points: str) -> list[dict[str, Any]]:
    columns: dict[str, list[Any]] = {}
    for place, title in enumerate(header):
        values = [row[place] if place < len(row) else "" for row in body]
        if title != "" or _width(values):
            name = key_of(str(title)) or f"column_{place + 1}"
            while name in columns:
                name += f"_{place + 1}"
            columns[name] = _typed(values, points)
    return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]


def decode(data: bytes) -> str:
    """Text in any of the encodings that spreadsheets and editors save."""
    if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        encoding = "utf-32"
    elif data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    else:
        encoding = "utf-16-be" if data[:1] == b"\0" else "utf-16-le" if data[1:2] == b"\0" else "utf-8-sig"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError:
        marked = encoding != "utf-8-sig" or data.startswith(codecs.BOM_UTF8)
        text = data.decode(encoding if marked else "cp1252", errors="replace")
    if "\0" in text:
        raise ValueError("the file is not text. Save it as CSV or .xlsx")
    return text.rstrip("\x1a")


def key_of(title: str) -> str:
    """Letters, their marks and digits, in any script."""
    letters = unicodedata.normalize("NFC", title.lower())
    return "_".join("".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in letters).split())


def _width(row: list[Any]) -> int:
    return sum(cell != "" for cell in row)


def _without_title(rows: list[list[Any]]) -> list[list[Any]]:
    """A report often begins with lines such as its name and date, which fill a cell or two."""
    widths = Counter(map(_width, rows[:_SNIFFED_ROWS]))
    usual = max(widths, key=lambda width: (widths[width] * (width > 1), width))

    rows = list(itertools.dropwhile(lambda row: _width(row) == 1 < usual and row[0] != "", rows))
    # A short line may also be a header that leaves columns unnamed. Then what follows it holds numbers.
    rest = list(itertools.dropwhile(lambda row: len(row) < usual or 2 * _width(row) <= usual > 2, rows))
    named = rest and all(isinstance(_typed([cell], ".,")[0], str) for cell in rest[0])
    return rest if named else rows


def delimited(text: str) -> tuple[str, list[list[str]]]:
    def read(delimiter: str, part: str, strict: bool = False) -> list[list[str]]:
        lines = io.StringIO(part, newline="")
        return list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict))

    def fit(delimiter: str) -> tuple[int, int]:
        """The right one cuts most rows, and the most, into the same number of cells."""
        widths = Counter([len(row) for row in read(delimiter, text[:50_000]) if row][:_SNIFFED_ROWS])
        uncut = widths.pop(1, 0)
        return max(((count, width) for width, count in widths.items() if count >= uncut), default=(0, 0))

    if declared := re.match(r'"?sep=(.)"?[\r\n]+', text):
        delimiter, text = declared[1], text[declared.end() :]
    else:
        delimiter = max(_DELIMITERS, key=fit)
        if fit(delimiter) == (0, 0) or _ONE_COLUMN_OF_AMOUNTS.fullmatch(text.strip()[:2000].rstrip(",")):
            delimiter = _NO_DELIMITER
    with suppress(csv.Error):
        return delimiter, read(delimiter, text, strict=True)
    # People leave spaces after a closing quote.
    closed_up = re.sub(rf'" +(?={re.escape(delimiter)}|\r|$)', '"', text, flags=re.MULTILINE)
    try:
        return delimiter, read(delimiter, closed_up, strict=True)
    except csv.Error as error:
        raise ValueError(
            f"the file is not CSV: {error}. Check its quotes, and the size of its cells"
        ) from None


def _sheet(data: bytes) -> list[list[Any]]:
    import openpyxl

    def plain(cell: Any) -> Any:
        if hasattr(cell, "isoformat"):
            return cell.isoformat().removesuffix("T00:00:00")
        return "" if cell is None else cell

    try:
        book = openpyxl.load_workbook(io.BytesIO(data), data_only=True)
    except Exception as error:
        raise ValueError(f"the file is not an Excel workbook: {error}") from None
    return [list(map(plain, row)) for row in book.worksheets[0].iter_rows(values_only=True)]


def number_of(cell: Any, point: str) -> Any:
    if not isinstance(cell, str):
        return cell
    if cell.lower() in _NO_VALUE:
        return None
    text = _CURRENCY.sub("", cell.translate(_TO_ASCII)).strip()
    text = re.sub(r"^\( ?(.*?) ?\)$|^- ?(.*)|^(.*\d)-$", r"-\1\2\3", text)
    if re.fullmatch(rf"-?\d(\{point}\d+)?[eE][-+]\d\d?", text, re.ASCII):
        return float(text.replace(",", "."))
    found = _NUMBERS[point].fullmatch(text)
    is_phone_number = text.startswith("+") and len(text) > 8 and point not in text
    if not found or is_phone_number or not (found[2] or found[3]):
        raise ValueError(cell)
    whole = found[1] + re.sub(r"\D", "", found[2] or "0")
    return float(f"{whole}.{found[3]}") if found[3] else int(whole)


def _typed(values: list[Any], points: str) -> list[Any]:
    """A column is numbers only if one way of writing them fits all of its cells, in one currency."""
    currencies = {sign for cell in values if isinstance(cell, str) for sign in _CURRENCY.findall(cell)}
    for point in points if len(currencies) < 2 else ():
        try:
            numbers = [number_of(cell, point) for cell in values]
        except ValueError:
            continue
        if any(number is not None for number in numbers):
            return numbers
    return values
