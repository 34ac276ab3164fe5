"""Reads CSV files and workbooks as people save them. Where a file is ambiguous, it raises ValueError.

An export carries a copy of this file, so it imports nothing from functionz.
"""

import codecs
import csv
import io
import math
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import cache, cached_property
from itertools import filterfalse, islice, repeat, zip_longest
from typing import Any

Cells = Sequence[Any]
WORKBOOK_START = b"PK\x03\x04"
# A file of one column is cut at a character that `decode` lets no text hold.
_NO_DELIMITER = "\0"
# The delimiter and the header are found from this many rows.
_SAMPLE_ROWS = 50
# A few bytes can stand for a vast table: zipped XML, or a far-away cell that every row is filled up to.
_SPARE_BYTES = 20_000_000
_COMPRESSION = 100
_SPARSE_CELLS = 10_000_000

# Spreadsheets translate their errors: #VALUE! is #WERT! in German.
ERROR_VALUE = re.compile(r"#[^\sa-z]+[!?]|#N/?[ABDV]|#GETTING_DATA|#{4,}|Err:\d{3}")
_NO_VALUE = re.compile(rf"|[-\u2013\u2014]|(?i:#?n/?a|nan|null|none)|{ERROR_VALUE.pattern}")
_TOTAL = re.compile(r"(grand |gesamt)?(totals?|totale|totaal|sum|summe|suma|gesamt):?", re.IGNORECASE)
_YEAR = re.compile(r"(19|20)\d\d")
_IP_ADDRESS = re.compile(r"\d{1,3}(\.\d{1,3}){3}")
_CURRENCY = re.compile(r"\$|€|£|¥|₹|USD|EUR|GBP|CHF|CAD|AUD|JPY")
# For each decimal mark, the separator of thousands.
THOUSANDS = {".": ",", ",": "."}
# Brackets and the typographic and full-width signs become plain ones. Spaces and apostrophes are removed.
_PLAIN_SIGNS = str.maketrans("(\u2212\uff0d\uff0e", "---.", ") \xa0\u202f'\u2019")
_DIGITS_AS_ONE = str.maketrans("23456789", "11111111")
_NOT_ZERO = "[1-9\uff11-\uff19]"
# In 1.234 and 1,234 the separator may mark either decimals or thousands.
AMBIGUOUS_NUMBER = re.compile(rf"\D*{_NOT_ZERO}\d{{0,2}}([.,])\d{{3}}\D*$")


@cache
def _number_pattern(mark: str) -> re.Pattern[str]:
    """Match an amount with this decimal mark, but no code: 00123, +4915112345678, or over 15 digits."""
    point = ".\uff0e" if mark == "." else ","
    thousands = THOUSANDS[mark]
    whole = rf"0|{_NOT_ZERO}\d{{0,14}}|{_NOT_ZERO}\d{{0,2}}(?:[{thousands} \xa0\u202f'\u2019]\d{{3}}){{1,4}}"
    digits = rf"(?:(?:{whole})(?:[{point}]\d+)?|[{point}]\d+)"
    currency = rf"(?:[ \xa0]*+(?:{_CURRENCY.pattern})[ \xa0]*+)?"
    signed = rf"{currency}(?:[-\u2212\uff0d] ?|\+(?![\d ]{{8}}))?{currency}{digits}{currency}"
    accounting = rf"{currency}(?:\( ?{currency}{digits}{currency} ?\)|{digits}-){currency}"
    scientific = rf"-?\d(?:[{point}]\d+)?[eE][-+]\d\d?"
    return re.compile(f"{digits}|{signed}|{accounting}|{scientific}")


class OptionNeeded(ValueError):
    """The file must be changed, or an option must say how to read it. Each surface spells the option itself."""

    def __init__(self, problem: str, option: str):
        super().__init__(problem, option)
        self.problem = problem
        self.option = option

    def __str__(self) -> str:
        return f"{self.problem}, or pass {self.option}="


def read_table(
    path: str | os.PathLike[str],
    *,
    encoding: str | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
) -> list[dict[str, Any]]:
    """Return the rows of a CSV or .xlsx file under lower-case column names, with numbers as numbers.

    `encoding`, `sheet` (a name) and `decimal` ("." or ",") settle what the file itself does not.
    Raises ValueError for a file that is no table or is ambiguous.
    """
    if decimal not in (None, ".", ","):
        raise ValueError(f'decimal is "." or ",", not {decimal!r}')
    with open(path, "rb") as file:
        data = file.read()
    if data.startswith(WORKBOOK_START):
        table = Table(workbook_rows(data, sheet), delimiter=None)
    else:
        text = without_fence(decode(data, encoding))
        table = Table(*csv_rows(text))
    for number, row in table.rows.items():
        if any(row[len(table.titles) :]):
            raise ValueError(f"row {number} has more cells than the header: {row}. Check its quotes")
    columns: dict[str, Cells] = {}
    for place, column in enumerate(table.columns):
        if not table.titles[place] and not _width(column):
            continue
        name = key_of(table.titles[place]) or f"column_{place + 1}"
        while name in columns:
            name += f"_{place + 1}"
        columns[name] = _csv_column(table, column, decimal) if table.delimiter else _workbook_column(column)
    rows = zip(*columns.values(), strict=True)
    return [dict(pairs) for pairs in map(zip, repeat(list(columns)), rows)]


def decode(data: bytes, encoding: str | None = None) -> str:
    """Return the text of a user's data file. Raises OptionNeeded if its encoding is not known."""
    try:
        text = data.decode(encoding or _encoding_of(data))
    except (LookupError, ValueError):
        expected = encoding or "UTF-8, UTF-16 or Windows-1252"
        problem = f"the file is not text in the encoding {expected}. Save it as UTF-8"
        raise OptionNeeded(problem, "encoding") from None
    if "\0" in text:
        raise OptionNeeded("the file is not text: it holds a NUL. Save it as UTF-8 text", "encoding")
    # Ctrl-Z ends the files of old Windows tools.
    return text.lstrip("\ufeff").rstrip("\x1a")


def _encoding_of(data: bytes) -> str:
    """Return the name of the data's encoding. Raises IndexError if none fits."""
    # The library ranks by looks, and takes some valid UTF-8, such as "1,50 €", for Windows-1252.
    with suppress(UnicodeDecodeError):
        if data.startswith(codecs.BOM_UTF8) or "\0" not in data.decode():
            return "utf_8"
    from charset_normalizer import from_bytes

    encodings = ["utf_16", "cp1252"]
    if b"\0" in data:
        encodings = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32"]
    return from_bytes(data, cp_isolation=encodings)[0].encoding


def without_fence(text: str) -> str:
    """Remove the code fence from text that was copied from a chat. Lines keep their numbers."""
    fenced = re.fullmatch(r"\s*```\w*(\r?\n.*)```\s*", text, re.DOTALL)
    return fenced[1] if fenced else text


def key_of(title: str) -> str:
    """Turn `Amount (EUR)` into `amount_eur`, keeping the letters, marks and digits of any script."""
    letters = unicodedata.normalize("NFC", title.lower())
    return "_".join("".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in letters).split())


def csv_rows(text: str) -> tuple[dict[int, Cells], str]:
    """Return the rows that are not blank, by their numbers, and the delimiter."""
    declared = re.match(r'"?sep=([^"\r\n])[^\r\n]*', text)
    if declared:
        text = text[declared.end() :]
    delimiter = declared[1] if declared else _find_delimiter(text[:50_000].strip())
    # The strict reader would refuse the spaces that people leave after a closing quote.
    text = re.sub(rf'"(?<!"")((?:"")*+) +(?![^{re.escape(delimiter)}\r\n])', r'"\1', text)
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    rows: dict[int, Cells] = {}
    try:
        for number, row in enumerate(reader, 1):
            cells = tuple(map(str.strip, row))
            if any(cells):
                rows[number] = cells
    except csv.Error as error:
        raise ValueError(f"line {reader.line_num} is not CSV: {error}. Check the quotes up to it") from None
    return rows, delimiter


def _find_delimiter(sample: str) -> str:
    """Choose the delimiter that cuts the most rows alike."""
    scores = {_NO_DELIMITER: (0, 0)}
    if re.fullmatch(r"[^,;\t|\r\n]+(?:[\r\n]+-?[\d.]+(?:,\d*)?)+", sample):
        return _NO_DELIMITER  # One name above amounts with decimal commas.
    # The comma comes last and so loses a tie, since commas also stand within cells.
    for delimiter in "\t;|,":
        reader = csv.reader(io.StringIO(sample, newline=""), delimiter=delimiter, skipinitialspace=True)
        widths = [len(row) for row in islice(filter(None, reader), _SAMPLE_ROWS)]
        usual = _usual_width(widths)
        if usual > 1:
            scores[delimiter] = (widths.count(usual), usual)
    return max(scores, key=scores.__getitem__)


def workbook_rows(data: bytes, sheet: str | None) -> dict[int, Cells]:
    """Return the rows of the named sheet, or else of the only visible sheet that is not empty."""
    import zipfile

    import openpyxl

    try:
        size = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist())
        if size > _SPARE_BYTES + _COMPRESSION * len(data):
            raise ValueError(f"its {len(data):,} bytes unpack to {size:,}. Save the table as CSV")
        values = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        formulas = openpyxl.load_workbook(io.BytesIO(data), read_only=True)
        found = []
        for page in values.worksheets:
            if page.title == sheet or (sheet is None and page.sheet_state == "visible"):
                found.append(_sheet_rows(page, formulas[page.title]))
    except Exception as error:  # A damaged file raises whatever zipfile, zlib or the XML parser does.
        raise ValueError(f"the file is not an Excel workbook that can be read: {error}") from None
    filled = [rows for rows in found if rows]
    if len(filled) == 1:
        return filled[0]
    if len(found) == 1 and (sheet or len(values.sheetnames) == 1):
        return {}
    raise OptionNeeded(f"the workbook has the sheets {values.sheetnames}. Keep only the table's", "sheet")


def _sheet_rows(values: Any, formulas: Any) -> dict[int, Cells]:
    """Read a sheet from its two views: the values that were saved, and the formulas behind them."""
    # The size that a sheet declares may be far too large, or too small.
    values.reset_dimensions()
    formulas.reset_dimensions()
    rows: dict[int, list[Any]] = {}
    width = 0
    visited = 0
    for number, (row, sources) in enumerate(zip(values.rows, formulas.values, strict=True), 1):
        cells = list(map(_cell_value, row, sources))
        if _width(cells):
            rows[number] = cells[: _width(cells)]
            width = max(width, len(rows[number]))
        visited += len(row) + 1
        if max(visited, len(rows) * width) > _SPARSE_CELLS:
            raise ValueError(f"it spans over {_SPARSE_CELLS:,} cells by row {number}. Save the table as CSV")
    return {number: cells + [""] * (width - len(cells)) for number, cells in rows.items()}


def _cell_value(cell: Any, source: Any) -> Any:
    """Return a workbook's cell as its own type, with dates and times in ISO form."""
    if cell.value is None:
        # A formula whose saved result is empty text has the type "str".
        if source is not None and cell.data_type != "str":
            raise ValueError(f"the formula in {cell.coordinate} has no saved value. Open and save the file")
        return ""
    if hasattr(cell.value, "isoformat"):
        return cell.value.isoformat().removesuffix("T00:00:00")
    return cell.value.strip() if isinstance(cell.value, str) else cell.value


class Table:
    """A header and the rows beneath it, by their numbers in the file. A workbook has no delimiter."""

    def __init__(
        self, rows: dict[int, Cells], delimiter: str | None, is_name: Callable[[str], object] | None = None
    ):
        """`is_name` recognizes a column's title, where the caller knows which to expect."""
        start = _find_header(rows, is_name) if rows else 0
        header = rows.get(start, ())
        self.delimiter = delimiter
        self._header_number = start
        self.titles = [str(cell) for cell in header]
        self.rows = {number: row for number, row in rows.items() if number > start and row != header}
        if not _count_labels(header, self.rows.values()):
            # With no column of numbers, a row that repeats the header may be data.
            self.rows = {number: row for number, row in rows.items() if number > start}
        if len(header) * len(self.rows) > _SPARSE_CELLS + sum(map(len, self.rows.values())):
            raise ValueError(f"row {start} has {len(header):,} columns, far more than the rows beneath it")
        columns = zip_longest(header, *self.rows.values(), fillvalue="")
        self.columns = [column[1:] for column in islice(columns, len(header))]
        if len(self.rows) > 1:
            self._refuse_units()
            self._leave_out_totals()

    def _refuse_units(self) -> None:
        """Words right under the header would turn every column of numbers into text."""
        number = min(self.rows)
        row, *below = islice(self.rows.values(), _SAMPLE_ROWS)
        filled = [cell for cell in row if not _NO_VALUE.fullmatch(str(cell))]
        labels = _count_labels(row, below)
        is_set_apart = number - 1 != self._header_number
        if labels > 1 or (labels == 1 and (len(filled) == 1 or is_set_apart)):
            raise ValueError(
                f"row {number} looks like units or a second header: {filled}. Delete it, or move it down if it is data"
            )

    def _leave_out_totals(self) -> None:
        """Leave out a last row that says Total and holds the sums. Raise if it could be a firm of that name."""
        number, row = next(reversed(self.rows.items()))
        words = [str(cell) for cell in row if not decimal_marks([cell])]
        if len(words) != 1 or not _TOTAL.fullmatch(words[0]):
            return
        numeric = [column for column in self.columns if is_number(column[-1])]
        if not numeric or not all(map(_ends_in_sum, numeric)):
            return
        lacks_what_every_row_has = any(column[-1] == "" and "" not in column[:-1] for column in self.columns)
        if len(self.rows) < 3 or not (lacks_what_every_row_has or len(numeric) > 1):
            raise ValueError(f"row {number} looks like totals: {row}. Delete it, or move it up if it is data")
        del self.rows[number]
        self.columns = [column[:-1] for column in self.columns]

    @cached_property
    def _marks_shown(self) -> set[str]:
        """The decimal marks that some column fits to the exclusion of the other."""
        columns = filterfalse(_are_addresses, self.columns)
        return {marks.pop() for marks in map(decimal_marks, columns) if len(marks) == 1}

    def decimal_mark(self, cells: Collection[str]) -> str | None:
        """Return the decimal mark of a column's numbers, or None if the file does not settle it."""
        marks = decimal_marks(cells)
        separators = {match[1] for match in map(AMBIGUOUS_NUMBER.match, cells) if match}
        if not separators:
            return max(marks, default=None)
        customary = "," if self.delimiter == ";" else "."
        # The other columns may confirm the customary mark or cast doubt on it, but never overrule it.
        if len(marks) == 2 and self._marks_shown <= {customary}:
            # Those who write a decimal comma put the currency after the number.
            are_dollars = all(cell.startswith(("$", "£", "¥", "₹")) for cell in cells if "," in cell)
            if self._marks_shown or separators == {customary} or (customary == "." and are_dollars):
                marks = {customary}
        if marks == {self.delimiter} and "." in separators:
            return None  # A stray "1,5" between commas must not turn 1.234 into 1234.
        return min(marks) if len(marks) == 1 else None


def _width(cells: Cells) -> int:
    """Count the cells up to the last that is filled."""
    return max((place for place, cell in enumerate(cells, 1) if cell != ""), default=0)


def _holds_years(row: Cells) -> bool:
    """Tell whether every cell after the first is a year."""
    return all(_YEAR.fullmatch(str(cell)) for cell in row[1:])


def _are_addresses(column: Cells) -> bool:
    """Tell whether the column holds only cells such as 192.168.100.200, which look like grouped numbers."""
    return all(_IP_ADDRESS.fullmatch(str(cell)) for cell in column if cell != "")


def _usual_width(widths: list[int]) -> int:
    """Return the width of the rows that hold the most cells between them."""
    counts = Counter(widths)
    return max(counts, key=lambda width: (counts[width] * width, width), default=0)


def _ends_in_sum(column: Cells) -> bool:
    """Tell whether a column's last number is the sum of its others, to within a cent."""
    cells = [str(cell) for cell in column if is_number(cell)]
    for mark in decimal_marks(cells):
        *above, last = map(float, plain_numbers(cells, mark))
        if math.isclose(sum(above), last, abs_tol=0.011):
            return True
    return False


def _count_labels(row: Cells, below: Collection[Cells]) -> int:
    """Count the row's words that stand above columns of numbers. A row that holds a number has none."""
    if any(map(is_number, row)):
        return 0
    count = 0
    for cell, column in zip(row, zip_longest(*islice(below, _SAMPLE_ROWS), fillvalue=""), strict=False):
        if not _NO_VALUE.fullmatch(str(cell)) and decimal_marks(column) and any(map(is_number, column)):
            count += 1
    return count


def _find_header(rows: dict[int, Cells], is_name: Callable[[str], object] | None) -> int:
    """Return the header's row number. Shorter rows above it are a title only if something shows that."""
    widths = {number: _width(row) for number, row in islice(rows.items(), _SAMPLE_ROWS)}
    usual = _usual_width(list(widths.values()))
    full = min(number for number in widths if widths[number] >= usual)
    short = [number for number in widths if number < full]
    if not short:
        return full
    if is_name:
        named = Counter(number for number in [*short, full] for cell in rows[number] if is_name(str(cell)))
        if named:
            return max(named, key=named.__getitem__)
    first = short[0]
    wide = [number for number in short if widths[number] > 1]
    below = [rows[number] for number in widths if number > full]
    has_years = usual > 2 and _holds_years(rows[full]) and below and not any(map(_holds_years, below))
    is_heading = has_years or _count_labels(rows[full], below)
    is_set_apart = full - 1 not in rows
    if not wide:
        if is_heading or is_set_apart:
            return full
    elif _count_labels(rows[wide[0]], [rows[number] for number in short if number > wide[0]]):
        # The short rows are a table themselves. Its header may have empty cells for the later columns.
        if wide[0] == first and len(rows[first]) >= usual and not is_heading:
            return first
    elif len(rows[wide[0]]) < usual:
        # A line that is shorter than the rows cannot be their header.
        if is_heading or (is_set_apart and not any(map(is_number, rows[full]))):
            return full
    elif _count_labels(rows[full][: widths[wide[0]]], below) or (is_heading and is_set_apart):
        return full
    elif wide[0] == first and not is_heading and not is_set_apart:
        return first
    raise ValueError(
        f"row {first} may be a title or the header: {rows[first]}. Delete a title. "
        "Otherwise name every column, and put quotes around cells that hold the delimiter"
    )


def decimal_marks(cells: Collection[Any]) -> set[str]:
    """Return the decimal marks with which every cell is a number or stands for no value. Text has none."""
    marks = set()
    for mark in ".,":
        others = filterfalse(_number_pattern(mark).fullmatch, map(str, cells))
        if all(map(_NO_VALUE.fullmatch, others)):
            marks.add(mark)
    return marks


def is_number(cell: Any) -> bool:
    return any(_number_pattern(mark).fullmatch(str(cell)) for mark in ".,")


def plain_numbers(cells: Collection[str], mark: str) -> list[str]:
    """Rewrite amounts such as `(1.200,50 €)` as `-1200.50`. For speed, a column is rewritten as one text."""
    text = _CURRENCY.sub("", "\n".join(cells))
    text = text.replace(THOUSANDS[mark], "").replace(mark, ".").translate(_PLAIN_SIGNS)
    if "-\n" in text or text.endswith("-"):
        text = re.sub(r"^(.*)-$", r"-\1", text, flags=re.MULTILINE)
    return text.split("\n")


def to_number(text: str) -> int | float:
    """Convert what `plain_numbers` gives."""
    if "." in text or "e" in text or "E" in text:
        return float(text)
    return int(text)


def _workbook_column(column: Cells) -> Cells:
    """Return a column's cells as they are typed, with None for the gaps and errors among numbers."""
    others = [cell for cell in column if type(cell) not in (int, float)]
    if len(others) == len(column) or not decimal_marks(others):
        return column
    return [None if _NO_VALUE.fullmatch(str(cell)) else cell for cell in column]


def _csv_column(table: Table, column: Cells, decimal: str | None) -> Cells:
    """Return a column as numbers if one notation and one currency fit all of it, and otherwise as text."""
    if not decimal_marks(column[:_SAMPLE_ROWS]) or _are_addresses(column):
        return column
    # Digits other than zero are alike to the patterns, so a long column has few shapes to check: 1,101.10.
    shapes = "\0".join(column).translate(_DIGITS_AS_ONE).split("\0")
    filled = set(filterfalse(_NO_VALUE.fullmatch, set(shapes)))
    currencies = set(_CURRENCY.findall("\n".join(filled)))
    marks = decimal_marks(filled)
    if not filled or not marks or len(currencies) > 1:
        return column
    mark = decimal if decimal in marks else table.decimal_mark(filled)
    if mark:
        texts = zip(shapes, plain_numbers(column, mark), strict=True)
        return [to_number(text) if shape in filled else None for shape, text in texts]
    cell = next(filter(AMBIGUOUS_NUMBER.match, column))
    number = list(table.rows)[column.index(cell)]
    raise OptionNeeded(f"row {number}: {ambiguity(cell)}", "decimal")


def ambiguity(cell: str) -> str:
    """Say why a number such as 1,234 is refused."""
    readings = " or ".join(plain_numbers([cell], mark)[0] for mark in ".,")
    return f"{cell} could be {readings}. Write thousands without a separator, or add a decimal place"
