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
    r"[-+−($€£']*[.,]?\d|[-+]?(nan|inf|infinity|#?n/?a|null|none|true|false|-|#.*[!?])$", re.I
)
# A number with each decimal mark, and perhaps with the other mark or spaces between its thousands.
WITH_POINT = re.compile(r"[-+−]?([1-9]\d{0,2}([,'\s]\d{3})+|\d*)(\.\d*)?([eE][-+]?\d+)?")
WITH_COMMA = re.compile(r"[-+−]?([1-9]\d{0,2}([.'\s]\d{3})+|\d*)(,\d*)?([eE][-+]?\d+)?")
THOUSANDS_MARK = re.compile(r"[,'\s]")


class _Row(NamedTuple):
    line: int
    cells: list[str]


def parse_csv(text: str) -> Array:
    """Return the numbers, as `int64` if all are written whole, and otherwise as `float64`.

    Headings, comments and empty lines are skipped. One row or one column gives a vector.
    """
    if "\0" in text:
        raise InputError("not UTF-8 text: save it as UTF-8")
    lines = ["" if _is_comment(line) else line for line in io.StringIO(text, newline=None)]
    separator = _separator(lines)
    rows = _data_rows(_rows(lines, separator), separator)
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
        raise InputError("it holds a whole number that does not fit in 64 bits")
    return table.ravel() if 1 in table.shape else table


def _is_comment(line: str) -> bool:
    """A spreadsheet's errors, such as #N/A and #DIV/0!, are not comments."""
    return line.startswith("#") and not re.match(r"#(N/A|[A-Z/0]+[!?])", line)


def _separator(lines: list[str]) -> str:
    """Return what parts the cells of the first line of data. A comma may be a decimal one."""
    first = next((line for line in lines if DATA.match(line.lstrip(' \t",;'))), "")
    unquoted = re.sub(r'"[^"]*"', "", first).strip()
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


def _data_rows(rows: list[_Row], separator: str) -> list[_Row]:
    """Drop titles and headings, a column that numbers the rows, and empty columns at the sides."""
    start = next((k for k, row in enumerate(rows) if any(map(DATA.match, row.cells))), None)
    if start is None:
        raise InputError("it holds no numbers")
    if _heads_an_index(rows[start], rows[start + 1 :]):  # the headings are numbers
        start += 1
    data = rows[start:]
    heading = rows[start - 1] if start else _Row(0, [])
    if len(heading.cells) == 1 and len(data[0].cells) == 2 and _may_be_one_number(data, separator):
        raise InputError(
            f"line {data[0].line}: {separator.join(data[0].cells)!r} may be one number or two, "
            "under one heading: write decimals with a point, or give each column a heading"
        )
    used = [k for row in data for k, cell in enumerate(row.cells) if cell]
    if len(heading.cells) == len(data[0].cells):  # an empty column that has a name is a fault
        used += [k for k, name in enumerate(heading.cells) if name]
    first = 1 if _heads_an_index(heading, data) else min(used)
    end = max(used) + 1
    return [_Row(row.line, row.cells[first:end]) for row in data]


def _heads_an_index(heading: _Row, rows: list[_Row]) -> bool:
    """Say whether the first column has no name and counts the rows, as pandas and R write it."""
    names = heading.cells
    if len(names) < 2 or names[0] or not rows:
        return False
    counts_columns = names[1:] == [str(k) for k in range(len(names) - 1)]
    if any(map(DATA.match, names)) and not counts_columns:
        return False
    index = [row.cells[0] for row in rows]
    return any(index == [str(k + first) for k in range(len(rows))] for first in (0, 1))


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
