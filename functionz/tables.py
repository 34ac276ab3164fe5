"""Reads CSV files and workbooks as people save them. Where a file is ambiguous, it raises ValueError.

An export carries a copy of this file, so it must stay one file and import nothing from functionz.

`read_table` takes three steps, and the sections below follow them: bytes to rows (from text, or from a
workbook), rows to a table with a header, and columns of text to numbers. What runs for every cell uses `map`,
`filterfalse` and whole-column string operations in place of loops, for speed.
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
"""A row or a column. An empty cell is the empty string."""

WORKBOOK_START = b"PK\x03\x04"
# A file of one column is cut at a character that `decode` lets no text hold.
_NO_DELIMITER = "\0"
# The delimiter and the header are found from this many rows, and the delimiter from at most this much text.
_SAMPLE_ROWS = 50
_SAMPLE_CHARS = 50_000
# A few bytes can stand for a vast table: zipped XML, or a far-away cell that every row is filled up to.
_SPARE_BYTES = 20_000_000
_MAX_COMPRESSION = 100
_SPARSE_CELLS = 10_000_000
# A total may be off by a cent, after rounding.
_TOTAL_TOLERANCE = 0.011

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
_LEADING_CURRENCY_SIGNS = ("$", "£", "¥", "₹")
_DIGITS_AS_ONE = str.maketrans("23456789", "11111111")
_NOT_ZERO = "[1-9\uff11-\uff19]"
# In 1.234 and 1,234 the separator may mark either decimals or thousands.
AMBIGUOUS_NUMBER = re.compile(rf"\D*{_NOT_ZERO}\d{{0,2}}([.,])\d{{3}}\D*$")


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
        rows, delimiter = csv_rows(text)
        table = Table(rows, delimiter)
    _check_no_extra_cells(table)

    columns = _typed_columns(table, decimal)
    names = list(columns)
    typed_rows = zip(*columns.values(), strict=True)
    # This is `dict(zip(names, row))` for each row, in a form that is faster.
    return [dict(pairs) for pairs in map(zip, repeat(names), typed_rows)]


def _check_no_extra_cells(table: "Table") -> None:
    header_width = len(table.titles)
    for number, row in table.rows.items():
        if any(row[header_width:]):
            raise ValueError(f"row {number} has more cells than the header: {row}. Check its quotes")


def _typed_columns(table: "Table", decimal: str | None) -> dict[str, Cells]:
    """Return the columns under unique names, with their numbers converted. One that is wholly empty is left out."""
    columns: dict[str, Cells] = {}
    for position, (title, column) in enumerate(zip(table.titles, table.columns, strict=True), 1):
        if not title and not _filled_length(column):
            continue
        name = key_of(title) or f"column_{position}"
        while name in columns:
            name += f"_{position}"
        if table.delimiter:
            columns[name] = _csv_column(table, column, decimal)
        else:
            columns[name] = _workbook_column(column)
    return columns


def key_of(title: str) -> str:
    """Turn `Amount (EUR)` into `amount_eur`, keeping the letters, marks and digits of any script."""
    characters = []
    for character in unicodedata.normalize("NFC", title.lower()):
        is_kept = unicodedata.category(character).startswith(("L", "M", "N"))
        characters.append(character if is_kept else " ")
    words = "".join(characters).split()
    return "_".join(words)


# From text to rows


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

    if b"\0" in data:
        candidates = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32"]
    else:
        candidates = ["utf_16", "cp1252"]
    best_match = from_bytes(data, cp_isolation=candidates)[0]
    return best_match.encoding


def without_fence(text: str) -> str:
    """Remove the code fence from text that was copied from a chat. Lines keep their numbers."""
    fenced = re.fullmatch(r"\s*```\w*(\r?\n.*)```\s*", text, re.DOTALL)
    return fenced[1] if fenced else text


def csv_rows(text: str) -> tuple[dict[int, Cells], str]:
    """Return the rows that are not blank, by their numbers, and the delimiter."""
    # Excel lets a first line such as `sep=;` name the delimiter.
    declaration = re.match(r'"?sep=([^"\r\n])[^\r\n]*', text)
    if declaration:
        delimiter = declaration[1]
        text = text[declaration.end() :]
    else:
        delimiter = _find_delimiter(text[:_SAMPLE_CHARS].strip())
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
    """Return the delimiter that cuts the most rows alike, and among equals the one that gives the most columns."""
    # One name above amounts with decimal commas.
    if re.fullmatch(r"[^,;\t|\r\n]+(?:[\r\n]+-?[\d.]+(?:,\d*)?)+", sample):
        return _NO_DELIMITER
    best_delimiter = _NO_DELIMITER
    best_score = (0, 0)
    # The comma comes last and so loses a tie, since commas also stand within cells.
    for delimiter in "\t;|,":
        reader = csv.reader(io.StringIO(sample, newline=""), delimiter=delimiter, skipinitialspace=True)
        non_blank_rows = filter(None, reader)
        widths = [len(row) for row in islice(non_blank_rows, _SAMPLE_ROWS)]
        usual_width = _usual_width(widths)
        score = (widths.count(usual_width), usual_width)
        if usual_width > 1 and score > best_score:
            best_delimiter = delimiter
            best_score = score
    return best_delimiter


# From a workbook to rows


def workbook_rows(data: bytes, sheet: str | None) -> dict[int, Cells]:
    """Return the rows of the named sheet, or else of the only visible sheet that is not empty."""
    import openpyxl

    try:
        _check_unpacked_size(data)
        values = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        formulas = openpyxl.load_workbook(io.BytesIO(data), read_only=True)
        candidates = []
        for worksheet in values.worksheets:
            if worksheet.title == sheet or (sheet is None and worksheet.sheet_state == "visible"):
                candidates.append(_sheet_rows(worksheet, formulas[worksheet.title]))
    except Exception as error:  # A damaged file raises whatever zipfile, zlib or the XML parser does.
        raise ValueError(f"the file is not an Excel workbook that can be read: {error}") from None

    non_empty = [rows for rows in candidates if rows]
    if len(non_empty) == 1:
        return non_empty[0]
    # The sheet that was asked for, or the only one, is empty.
    if len(candidates) == 1 and (sheet or len(values.sheetnames) == 1):
        return {}
    raise OptionNeeded(f"the workbook has the sheets {values.sheetnames}. Keep only the table's", "sheet")


def _check_unpacked_size(data: bytes) -> None:
    import zipfile

    members = zipfile.ZipFile(io.BytesIO(data)).infolist()
    size = sum(member.file_size for member in members)
    if size > _SPARE_BYTES + _MAX_COMPRESSION * len(data):
        raise ValueError(f"its {len(data):,} bytes unpack to {size:,}. Save the table as CSV")


def _sheet_rows(values: Any, formulas: Any) -> dict[int, Cells]:
    """Read a sheet from its two views: the values that were saved, and the formulas behind them."""
    # The size that a sheet declares may be far too large, or too small.
    values.reset_dimensions()
    formulas.reset_dimensions()
    rows: dict[int, list[Any]] = {}
    table_width = 0
    visited_cells = 0
    for number, (row, sources) in enumerate(zip(values.rows, formulas.values, strict=True), 1):
        cells = list(map(_cell_value, row, sources))
        row_width = _filled_length(cells)
        if row_width:
            rows[number] = cells[:row_width]
            table_width = max(table_width, row_width)
        # An empty row counts too.
        visited_cells += len(row) + 1
        if max(visited_cells, len(rows) * table_width) > _SPARSE_CELLS:
            raise ValueError(f"it spans over {_SPARSE_CELLS:,} cells by row {number}. Save the table as CSV")
    return {number: cells + [""] * (table_width - len(cells)) for number, cells in rows.items()}


def _cell_value(cell: Any, source: Any) -> Any:
    """Return a workbook's cell as its own type, with dates and times in ISO form. `source` may be its formula."""
    value = cell.value
    if value is None:
        # A formula whose saved result is empty text has the type "str".
        if source is not None and cell.data_type != "str":
            raise ValueError(f"the formula in {cell.coordinate} has no saved value. Open and save the file")
        return ""
    if hasattr(value, "isoformat"):
        return value.isoformat().removesuffix("T00:00:00")
    if isinstance(value, str):
        return value.strip()
    return value


# From rows to a table


class Table:
    """A header and the rows beneath it, by their numbers in the file. A workbook has no delimiter."""

    def __init__(
        self, rows: dict[int, Cells], delimiter: str | None, is_name: Callable[[str], object] | None = None
    ):
        """`is_name` recognizes a column's title, where the caller knows which to expect."""
        self.delimiter = delimiter
        self._header_number = _find_header(rows, is_name) if rows else 0
        header = rows.get(self._header_number, ())
        self.titles = [str(cell) for cell in header]
        self.rows = _rows_below(rows, self._header_number, header)
        if len(header) * len(self.rows) > _SPARSE_CELLS + sum(map(len, self.rows.values())):
            raise ValueError(
                f"row {self._header_number} has {len(header):,} columns, far more than the rows beneath it"
            )
        # The header takes part in the transposition, so that each title gets a column even if no row reaches it.
        titled_columns = zip_longest(header, *self.rows.values(), fillvalue="")
        self.columns = [column[1:] for column in islice(titled_columns, len(header))]
        if len(self.rows) > 1:
            self._refuse_units()
            self._leave_out_totals()

    def decimal_mark(self, cells: Collection[str]) -> str | None:
        """Return the decimal mark of a column's numbers, or None if the file does not settle it."""
        marks = decimal_marks(cells)
        ambiguous_separators = {match[1] for match in map(AMBIGUOUS_NUMBER.match, cells) if match}
        if not ambiguous_separators:
            # If both marks fit, they give the same numbers.
            return max(marks, default=None)
        customary_mark = "," if self.delimiter == ";" else "."
        if len(marks) == 2 and self._confirms_customary_mark(customary_mark, cells, ambiguous_separators):
            marks = {customary_mark}
        # A stray "1,5" between commas must not turn 1.234 into 1234.
        if marks == {self.delimiter} and "." in ambiguous_separators:
            return None
        if len(marks) != 1:
            return None
        return marks.pop()

    def _confirms_customary_mark(self, mark: str, cells: Collection[str], separators: set[str]) -> bool:
        """Tell whether a column that both marks fit can be read with the one that is customary for the delimiter."""
        # The other columns may confirm the customary mark or cast doubt on it, but never overrule it.
        if self._proven_marks:
            return self._proven_marks == {mark}
        if separators == {mark}:
            return True
        # Those who write a decimal comma put the currency after the number.
        return mark == "." and all(cell.startswith(_LEADING_CURRENCY_SIGNS) for cell in cells if "," in cell)

    @cached_property
    def _proven_marks(self) -> set[str]:
        """The decimal marks that some column fits to the exclusion of the other."""
        proven: set[str] = set()
        for column in filterfalse(_are_ip_addresses, self.columns):
            marks = decimal_marks(column)
            if len(marks) == 1:
                proven |= marks
        return proven

    def _refuse_units(self) -> None:
        """Raise if the first row holds words such as units, which would turn every column of numbers into text."""
        number = min(self.rows)
        row, *below = islice(self.rows.values(), _SAMPLE_ROWS)
        filled = [cell for cell in row if not _NO_VALUE.fullmatch(str(cell))]
        label_count = _count_labels(row, below)
        follows_blank_line = number - 1 != self._header_number
        if label_count > 1 or (label_count == 1 and (len(filled) == 1 or follows_blank_line)):
            raise ValueError(
                f"row {number} looks like units or a second header: {filled}. Delete it, or move it down if it is data"
            )

    def _leave_out_totals(self) -> None:
        """Leave out a last row that says Total and holds the sums. Raise if it could be a firm of that name."""
        number, row = next(reversed(self.rows.items()))
        words = [str(cell) for cell in row if not decimal_marks([cell])]
        if len(words) != 1 or not _TOTAL.fullmatch(words[0]):
            return
        numeric_columns = [column for column in self.columns if is_number(column[-1])]
        if not numeric_columns or not all(map(_ends_in_sum, numeric_columns)):
            return
        lacks_what_every_row_has = any(column[-1] == "" and "" not in column[:-1] for column in self.columns)
        sums_several_rows = len(self.rows) > 2
        is_surely_totals = sums_several_rows and (lacks_what_every_row_has or len(numeric_columns) > 1)
        if not is_surely_totals:
            raise ValueError(f"row {number} looks like totals: {row}. Delete it, or move it up if it is data")
        del self.rows[number]
        self.columns = [column[:-1] for column in self.columns]


def _rows_below(rows: dict[int, Cells], header_number: int, header: Cells) -> dict[int, Cells]:
    """Return the rows beneath the header, without those that repeat it, as joined files do."""
    without_repeats = {
        number: row for number, row in rows.items() if number > header_number and row != header
    }
    if _count_labels(header, without_repeats.values()):
        return without_repeats
    # With no column of numbers, a row that repeats the header may be data.
    return {number: row for number, row in rows.items() if number > header_number}


def _find_header(rows: dict[int, Cells], is_name: Callable[[str], object] | None) -> int:
    """Return the header's row number. Shorter rows above it are a title only if something shows that."""
    layout = _Layout(rows)
    if not layout.short_numbers:
        return layout.first_full_number
    header_number = None
    if is_name:
        header_number = _row_with_most_names(rows, [*layout.short_numbers, layout.first_full_number], is_name)
    if header_number is None:
        header_number = layout.likely_header()
    if header_number is None:
        first_number = layout.short_numbers[0]
        raise ValueError(
            f"row {first_number} may be a title or the header: {rows[first_number]}. Delete a title. "
            "Otherwise name every column, and put quotes around cells that hold the delimiter"
        )
    return header_number


def _row_with_most_names(
    rows: dict[int, Cells], numbers: list[int], is_name: Callable[[str], object]
) -> int | None:
    best_number = None
    best_count = 0
    for number in numbers:
        count = sum(1 for cell in rows[number] if is_name(str(cell)))
        if count > best_count:
            best_number = number
            best_count = count
    return best_number


class _Layout:
    """The widths of a file's first rows.

    A row is full if it has at least the usual width. The short rows are those above the first full one: they
    are a title, or else the first of them is a header that leaves its last columns unnamed.
    """

    def __init__(self, rows: dict[int, Cells]):
        self._rows = rows
        self._widths = {number: _filled_length(row) for number, row in islice(rows.items(), _SAMPLE_ROWS)}
        self._usual_width = _usual_width(list(self._widths.values()))
        self.first_full_number = min(
            number for number, width in self._widths.items() if width >= self._usual_width
        )
        self.short_numbers = [number for number in self._widths if number < self.first_full_number]

    def likely_header(self) -> int | None:
        """Return the number of the first full row or of the first short one, or None if either may be the header."""
        full_number = self.first_full_number
        full_row = self._rows[full_number]
        below = [self._rows[number] for number in self._widths if number > full_number]
        looks_like_header = self._heads_years(full_row, below) or _count_labels(full_row, below) > 0
        follows_blank_line = full_number - 1 not in self._rows

        # A row of one cell is taken for a title. The rival is the first short row that has more.
        rival_number = next((number for number in self.short_numbers if self._widths[number] > 1), None)
        if rival_number is None:
            return full_number if looks_like_header or follows_blank_line else None
        rival = self._rows[rival_number]
        is_rival_first = rival_number == self.short_numbers[0]
        has_cell_for_every_column = len(rival) >= self._usual_width
        short_rows_below_rival = [
            self._rows[number] for number in self.short_numbers if number > rival_number
        ]

        if _count_labels(rival, short_rows_below_rival):
            # The short rows are a table themselves. Its header may have empty cells for the later columns.
            if is_rival_first and has_cell_for_every_column and not looks_like_header:
                return rival_number
            return None
        if not has_cell_for_every_column:
            # A line that is shorter than the rows cannot be their header.
            if looks_like_header or (follows_blank_line and not any(map(is_number, full_row))):
                return full_number
            return None
        cells_under_rival = full_row[: self._widths[rival_number]]
        if _count_labels(cells_under_rival, below) or (looks_like_header and follows_blank_line):
            return full_number
        if is_rival_first and not looks_like_header and not follows_blank_line:
            return rival_number
        return None

    def _heads_years(self, row: Cells, below: list[Cells]) -> bool:
        """Tell whether the row titles several columns with years, and no row below it holds only years."""
        if self._usual_width <= 2 or not below:
            return False
        return _holds_years(row) and not any(map(_holds_years, below))


def _count_labels(row: Cells, below: Collection[Cells]) -> int:
    """Count the row's words that stand above columns of numbers. A row that holds a number has none."""
    if any(map(is_number, row)):
        return 0
    columns = zip_longest(*islice(below, _SAMPLE_ROWS), fillvalue="")
    count = 0
    for cell, column in zip(row, columns, strict=False):
        is_word = not _NO_VALUE.fullmatch(str(cell))
        if is_word and decimal_marks(column) and any(map(is_number, column)):
            count += 1
    return count


def _filled_length(cells: Cells) -> int:
    """Count the cells up to the last that is filled."""
    length = len(cells)
    while length and cells[length - 1] == "":
        length -= 1
    return length


def _usual_width(widths: list[int]) -> int:
    """Return the width of the rows that hold the most cells between them. The wider wins a tie."""
    counts = Counter(widths)
    return max(counts, key=lambda width: (counts[width] * width, width), default=0)


def _holds_years(row: Cells) -> bool:
    """Tell whether every cell after the first is a year."""
    return all(_YEAR.fullmatch(str(cell)) for cell in row[1:])


def _ends_in_sum(column: Cells) -> bool:
    """Tell whether a column's last number is the sum of its others, to within a cent."""
    cells = [str(cell) for cell in column if is_number(cell)]
    for mark in decimal_marks(cells):
        *above, last = map(float, plain_numbers(cells, mark))
        if math.isclose(sum(above), last, abs_tol=_TOTAL_TOLERANCE):
            return True
    return False


# From text to numbers


@cache
def _number_pattern(mark: str) -> re.Pattern[str]:
    """Return the pattern of an amount with this decimal mark.

    It matches no code: 00123, +4915112345678, or a number of over 15 digits.
    """
    point = ".\uff0e" if mark == "." else ","
    thousands = THOUSANDS[mark]
    whole = rf"0|{_NOT_ZERO}\d{{0,14}}|{_NOT_ZERO}\d{{0,2}}(?:[{thousands} \xa0\u202f'\u2019]\d{{3}}){{1,4}}"
    digits = rf"(?:(?:{whole})(?:[{point}]\d+)?|[{point}]\d+)"
    currency = rf"(?:[ \xa0]*+(?:{_CURRENCY.pattern})[ \xa0]*+)?"
    signed = rf"{currency}(?:[-\u2212\uff0d] ?|\+(?![\d ]{{8}}))?{currency}{digits}{currency}"
    accounting = rf"{currency}(?:\( ?{currency}{digits}{currency} ?\)|{digits}-){currency}"
    scientific = rf"-?\d(?:[{point}]\d+)?[eE][-+]\d\d?"
    return re.compile(f"{digits}|{signed}|{accounting}|{scientific}")


def decimal_marks(cells: Collection[Any]) -> set[str]:
    """Return the decimal marks with which every cell is a number or stands for no value. Text has none."""
    marks = set()
    for mark in ".,":
        non_numbers = filterfalse(_number_pattern(mark).fullmatch, map(str, cells))
        if all(map(_NO_VALUE.fullmatch, non_numbers)):
            marks.add(mark)
    return marks


def is_number(cell: Any) -> bool:
    """Tell whether a cell is an amount, with either decimal mark."""
    return any(_number_pattern(mark).fullmatch(str(cell)) for mark in ".,")


def plain_numbers(cells: Collection[str], mark: str) -> list[str]:
    """Rewrite amounts such as `(1.200,50 €)` as `-1200.50`. For speed, a column is rewritten as one text."""
    text = _CURRENCY.sub("", "\n".join(cells))
    text = text.replace(THOUSANDS[mark], "").replace(mark, ".").translate(_PLAIN_SIGNS)
    # Accountants may put the minus after the number.
    if "-\n" in text or text.endswith("-"):
        text = re.sub(r"^(.*)-$", r"-\1", text, flags=re.MULTILINE)
    return text.split("\n")


def to_number(text: str) -> int | float:
    """Return the number for a text that `plain_numbers` gave."""
    if "." in text or "e" in text or "E" in text:
        return float(text)
    return int(text)


def ambiguity(cell: str) -> str:
    """Return the message that says why a number such as 1,234 is refused."""
    readings = " or ".join(plain_numbers([cell], mark)[0] for mark in ".,")
    return f"{cell} could be {readings}. Write thousands without a separator, or add a decimal place"


def _workbook_column(column: Cells) -> Cells:
    """Return a column's cells as they are typed, with None for the gaps and errors among numbers."""
    non_numbers = [cell for cell in column if type(cell) not in (int, float)]
    if len(non_numbers) == len(column) or not decimal_marks(non_numbers):
        return column
    return [None if _NO_VALUE.fullmatch(str(cell)) else cell for cell in column]


def _csv_column(table: Table, column: Cells, decimal: str | None) -> Cells:
    """Return a column as numbers if one notation and one currency fit all of it, and otherwise as text."""
    if not decimal_marks(column[:_SAMPLE_ROWS]) or _are_ip_addresses(column):
        return column
    # For speed, the patterns see only each cell's shape: 1,101.10 for 3,207.50. Digits other than zero are
    # alike to them, and a long column has few different shapes.
    shapes = "\0".join(column).translate(_DIGITS_AS_ONE).split("\0")
    filled_shapes = set(filterfalse(_NO_VALUE.fullmatch, set(shapes)))
    currencies = set(_CURRENCY.findall("\n".join(filled_shapes)))
    marks = decimal_marks(filled_shapes)
    if not filled_shapes or not marks or len(currencies) > 1:
        return column

    mark = decimal if decimal in marks else table.decimal_mark(filled_shapes)
    if not mark:
        raise _ambiguous_column_error(table, column)
    shapes_and_texts = zip(shapes, plain_numbers(column, mark), strict=True)
    return [to_number(text) if shape in filled_shapes else None for shape, text in shapes_and_texts]


def _ambiguous_column_error(table: Table, column: Cells) -> OptionNeeded:
    cell = next(filter(AMBIGUOUS_NUMBER.match, column))
    row_numbers = list(table.rows)
    number = row_numbers[column.index(cell)]
    return OptionNeeded(f"row {number}: {ambiguity(cell)}", "decimal")


def _are_ip_addresses(column: Cells) -> bool:
    """Tell whether the column holds only cells such as 192.168.100.200, which look like grouped numbers."""
    return all(_IP_ADDRESS.fullmatch(str(cell)) for cell in column if cell != "")
