"""Read a table of numbers from CSV text, as spreadsheets and programs write it."""

import csv
import io
import re
from typing import NamedTuple

import numpy as np

from archsim.counting import Array
from archsim.errors import InputError

# A cell that starts like this, or stands for a missing number, is data and never a heading.
DATA = re.compile(
    r"[-+−–($€£'~<>=.,]*\d"
    r"|[-+]?(nan|inf|infinity|#?n/?a|null|none|true|false|-|#.*[!?])$"
    r"|[-+−]?(?-i:[OolI]+\d*[.,]\d+|[lI]O*0\d*)$",  # a letter typed for 0 or 1
    re.I,
)
# A number with each decimal mark, and perhaps with the other mark or spaces between its thousands.
WITH_POINT = re.compile(r"[-+−]?([1-9]\d{0,2}([,'\s]\d{3})+|\d*)(\.\d*)?([eE][-+]?\d+)?")
WITH_COMMA = re.compile(r"[-+−]?([1-9]\d{0,2}([.'\s]\d{3})+|\d*)(,\d*)?([eE][-+]?\d+)?")
THOUSANDS_MARK = re.compile(r"[,'\s]")
QUOTED = re.compile(r'"[^"]*"')
SPACED_DIGITS = re.compile(r"\d\s+\d")
TOO_WIDE = "it holds a whole number that does not fit in 64 bits, with a sign"


class _Row(NamedTuple):
    line: int
    cells: list[str]


def parse_csv(text: str) -> Array:
    """Return the numbers, as `int64` if all are written whole, and otherwise as `float64`.

    Headings, comments and an index are skipped. One row or one column gives a vector.
    """
    if "\0" in text:
        raise InputError("not UTF-8 text: save it as UTF-8")
    text = text.replace("\r\r\n", "\n")  # as Python's csv module can end a line on Windows
    lines = ["" if _is_comment(line) else line for line in io.StringIO(text, newline=None)]
    separator = _separator(lines)
    heading, rows = _heading_and_data(_rows(lines, separator))
    _check_heading(heading, rows, separator)
    rows = _data_columns(heading, rows)
    _check_no_row_is_empty(lines, heading, rows, separator)
    if separator == ",":
        _check_spaces(lines, rows)
    width = len(rows[0].cells)
    for row in rows:
        if len(row.cells) != width:
            raise InputError(
                f"line {rows[0].line} has {width} values, and line {row.line} has {len(row.cells)}"
            )
    has_decimal_commas = _has_decimal_commas(rows, separator)
    numbers = [_numbers(row, has_decimal_commas) for row in rows]
    table = np.array(numbers)
    is_whole = all(isinstance(number, int) for row in numbers for number in row)
    if table.dtype.kind == "O" or (is_whole and table.dtype.kind == "f"):
        raise InputError(TOO_WIDE)
    return table.ravel() if 1 in table.shape else table


def _is_comment(line: str) -> bool:
    """A spreadsheet's errors, such as #N/A and #DIV/0!, are not comments."""
    return line.startswith("#") and not re.match(r"#(N/A|[A-Z/0]+[!?])", line)


def _separator(lines: list[str]) -> str:
    """Return what parts the cells of the first line of data. A comma may be a decimal one."""
    first = next((line for line in lines if DATA.match(line.lstrip(' \t",;'))), "")
    unquoted = QUOTED.sub("", first).strip()
    for separator in ";\t,|":
        if separator in unquoted.replace(",\t", ","):
            return separator
    return " " if " " in unquoted else ","


def _rows(lines: list[str], separator: str) -> list[_Row]:
    """Return the rows that are not empty, with no spaces around their cells."""
    if separator == " ":
        lines = [line.strip() for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = []
    for cells in reader:
        cells = [cell.strip() for cell in cells]
        if any(cells):
            rows.append(_Row(reader.line_num, cells))
    return rows


def _heading_and_data(rows: list[_Row]) -> tuple[_Row, list[_Row]]:
    """Return the last row above the numbers, which has no cells if there is none, and the rest."""
    start = next((k for k, row in enumerate(rows) if any(map(DATA.match, row.cells))), None)
    if start is None:
        raise InputError("it holds no numbers")
    names = rows[start].cells
    numbers_the_columns = len(names) > 1 and names == ["", *map(str, range(len(names) - 1))]
    if numbers_the_columns and _counts_rows(rows[start + 1 :]):  # as pandas writes a bare array
        start += 1
    return rows[start - 1] if start else _Row(0, []), rows[start:]


def _counts_rows(rows: list[_Row]) -> bool:
    """Say whether the first column counts the rows, from 0 or from 1."""
    index = [row.cells[0] for row in rows]
    counts = ([str(k + first) for k in range(len(rows))] for first in (0, 1))
    return bool(rows) and index in counts


def _check_heading(heading: _Row, rows: list[_Row], separator: str) -> None:
    """Refuse a heading that shows the rows to have other columns than they seem to."""
    first = rows[0]
    if len(heading.cells) == 1 and len(first.cells) == 2 and _may_be_one_number(rows, separator):
        raise InputError(
            f"line {first.line}: {separator.join(first.cells)!r} may be one number or two, "
            "under one heading: write decimals with a point, or give each column a heading"
        )
    if heading.line != first.line - 1:  # a title
        return
    # Where spaces part the cells, one name may be several words.
    has_short_rows = separator != " " and any(heading.cells[len(first.cells) :])
    lacks_one_name = 1 < len(heading.cells) == len(first.cells) - 1 and first.cells[-1]
    if has_short_rows or (lacks_one_name and len(rows) > 1 and _counts_rows(rows)):
        raise InputError(
            f"line {heading.line} has {len(heading.cells)} headings, and line {first.line} has "
            f"{len(first.cells)} values: give each column one heading, or start a title with #"
        )


def _data_columns(heading: _Row, rows: list[_Row]) -> list[_Row]:
    """Drop empty columns at the sides, and an index: a first column that alone has no name."""
    used = {k for row in rows for k, cell in enumerate(row.cells) if cell}
    named = {k for k, name in enumerate(heading.cells) if name}
    if len(heading.cells) == len(rows[0].cells):  # an empty column that has a name is a fault
        used |= named
    first = min(used)
    if len(used) > 1 and used - named == {first}:
        first += 1
    end = max(used) + 1
    return [_Row(row.line, row.cells[first:end]) for row in rows]


def _check_no_row_is_empty(
    lines: list[str], heading: _Row, rows: list[_Row], separator: str
) -> None:
    """Refuse a line that may be a row of missing values, since to skip it would shift the rest."""
    width = len(rows[0].cells)
    names_each_column = sum(map(bool, heading.cells)) == width
    top = heading.line if names_each_column else rows[0].line
    filled = {row.line for row in rows}
    for number, line in enumerate(lines[top:], top + 1):
        if number in filled or not line:  # a comment has no text left
            continue
        if line.isspace() and (separator == " " or separator not in line):
            is_missing = width == 1 and rows[0].line < number < rows[-1].line
        else:  # spreadsheets leave bare separators below a table
            is_missing = number < rows[-1].line or (width == 1 and '"' in line)
        if is_missing:
            raise InputError(f"line {number}: it is empty: delete it, or write numbers or nan")


def _check_spaces(lines: list[str], rows: list[_Row]) -> None:
    """Refuse commas with spaces between digits, since either of them may part the numbers."""
    for row in rows:
        is_spaced = SPACED_DIGITS.search(",".join(row.cells))  # an index may be a date and time
        if is_spaced and SPACED_DIGITS.search(QUOTED.sub("", lines[row.line - 1])):
            raise InputError(
                f"line {row.line}: commas or spaces may part the numbers: write decimals with a "
                "point, thousands with no mark, and commas between the numbers"
            )


def _may_be_one_number(rows: list[_Row], separator: str) -> bool:
    is_digits = all(row.cells[-1].lstrip("-").isdigit() for row in rows)
    return separator in ", " and is_digits


def _has_decimal_commas(rows: list[_Row], separator: str) -> bool:
    """Say whether the decimal mark is a comma. Refuse a table that does not settle it."""
    marked = [(row.line, cell) for row in rows for cell in row.cells if "," in cell or "." in cell]
    # Where semicolons part the cells, a point often marks thousands.
    if not marked or (separator != ";" and not any("," in cell for _, cell in marked)):
        return False
    with_comma = {(line, cell) for line, cell in marked if WITH_COMMA.fullmatch(cell)}
    with_point = {(line, cell) for line, cell in marked if WITH_POINT.fullmatch(cell)}
    needs_comma = with_comma - with_point
    needs_point = with_point - with_comma
    if needs_comma and needs_point:
        line, cell = min(needs_comma)
        raise InputError(f"line {line}: {cell!r} has a decimal comma, and others have a point")
    if with_point and not (needs_comma or needs_point):
        line, cell = min(with_point)
        raise InputError(
            f"line {line}: the mark in {cell!r} may be for decimals or for thousands: write "
            "decimals with a point, thousands with no mark, and commas between the numbers"
        )
    return bool(needs_comma)


def _numbers(row: _Row, has_decimal_commas: bool) -> list[int | float]:
    numbers: list[int | float] = []
    for column, cell in enumerate(row.cells, 1):
        text = cell.replace("−", "-")
        if has_decimal_commas and WITH_COMMA.fullmatch(text):
            text = re.sub(r"[.'\s]", "", text).replace(",", ".")
        elif THOUSANDS_MARK.search(text) and WITH_POINT.fullmatch(text):
            text = THOUSANDS_MARK.sub("", text)
        try:
            numbers.append(int(text) if text.lstrip("+-").isdigit() else float(text))
        except ValueError:
            cause = f"{cell!r} is not a number" if cell else "it is empty: write a number, or nan"
            raise InputError(f"line {row.line}, value {column}: {cause}") from None
    return numbers
