"""The one kind of table, and its forms for a terminal, Markdown and CSV.

Pages draw it with the macro `table` of `templates/parts.html`.
"""

import csv
import io
import re
from collections.abc import Sequence
from typing import NamedTuple

from archsim.errors import printable
from archsim.report.text import clipped, percent

MAX_TERMINAL_CELL = 60  # characters
_NUMBER = re.compile(r"[-+−]?[\d,]*\.?\d+(e[-+]?\d+)?")
# A number, with any bound before it and any short unit after it, or else a dash or nothing.
_NUMERIC_CELL = re.compile(rf"[<>]?{_NUMBER.pattern}( ?[^\s\d]{{1,3}})?|[-–]?")


class Share(NamedTuple):
    """A cell that holds a fraction, which a page draws as a bar."""

    fraction: float

    def __str__(self) -> str:
        return percent(self.fraction)


class Code(NamedTuple):
    """A cell that holds source code, which a page sets in a fixed width."""

    code: str

    def __str__(self) -> str:
        return self.code


class Table(NamedTuple):
    """Rows of cells under a header, for a report's `Section`, a terminal, Markdown or CSV.

    `header` names the columns, and each of `rows` has one cell for each column. A cell may be any
    value, and is shown as `str` shows it. A column of numbers is aligned right.

    >>> import archsim
    >>> print(archsim.Table(["Node", "Time"], [["host", "2 ms"], ["node 0", "13 ms"]]).text())
    Node     Time
    host     2 ms
    node 0  13 ms
    """

    header: Sequence[str]
    rows: Sequence[Sequence[object]]

    def numeric_columns(self) -> list[bool]:
        """Say of each column whether it holds only numbers and blanks, and so is aligned right."""
        return [
            all(_NUMERIC_CELL.fullmatch(str(row[column])) for row in self.rows)
            for column in range(len(self.header))
        ]

    def text(self) -> str:
        """Return the table for a terminal, with its columns aligned and long cells cut short."""
        columns = []
        cells_by_column = zip(self.header, *self.rows, strict=True)
        for cells, is_numeric in zip(cells_by_column, self.numeric_columns(), strict=True):
            shown = [clipped(str(cell), MAX_TERMINAL_CELL) for cell in cells]
            width = max(map(len, shown))
            justify = str.rjust if is_numeric else str.ljust
            columns.append([justify(cell, width) for cell in shown])
        return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))

    def markdown(self) -> str:
        """Return the table as Markdown. Cells may hold Markdown, and are not escaped."""
        rule = ["--:" if is_numeric else "---" for is_numeric in self.numeric_columns()]
        rows = [self.header, rule, *self.rows]
        return "\n".join(f"| {' | '.join(map(str, row))} |" for row in rows)

    def csv(self) -> bytes:
        """Return CSV in which text that a spreadsheet would run as a formula starts with `'`.

        It is UTF-8 with a byte-order mark, without which Excel would take it for a code page.
        """
        stream = io.StringIO()
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerows(map(_csv_cell, row) for row in [self.header, *self.rows])
        return stream.getvalue().encode("utf-8-sig")


def _csv_cell(cell: object) -> object:
    if not isinstance(cell, str):
        return cell
    if cell.lstrip().startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(cell):
        return f"'{printable(cell)}"
    return printable(cell)
