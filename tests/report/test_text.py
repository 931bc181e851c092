"""Numbers for people, and users' text that stays text."""

import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from archsim.report import figures, text
from archsim.report.tables import Table


@pytest.mark.parametrize(
    ("form", "value", "shown"),
    [
        (text.seconds, 0, "0 s"),
        (text.seconds, 0.99999, "1 s"),
        (text.seconds, 0.0045678, "4.57 ms"),
        (text.seconds, 1234.5, "1,234 s"),
        (text.seconds, 5e-10, "0.5 ns"),
        (text.size, 999_999, "1 MB"),
        (text.percent, 0.9999, ">99.9%"),
        (text.percent, 0.996, "99.6%"),
        (text.percent, 1e-9, "<0.1%"),
        (text.number, 999.7, "1,000"),
        (text.listed, "abc", "a, b and c"),
    ],
)
def test_formats(form, value, shown):
    assert form(value) == shown


@settings(max_examples=200)
@given(st.text("ab1_*`[]()<>|&~$#!\\;:.-", min_size=1, max_size=12))
def test_markdown_shows_any_text_as_it_is(words):
    table = Table(["name"], [[text.markdown(words)]]).markdown()
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(table)
    _, cell = (token.children for token in tokens if token.type == "inline")
    assert [(part.type, part.content) for part in cell] == [("text", words)]


def test_csv_holds_no_formula_and_keeps_numbers():
    cells = ["=1+1", " @SUM(A1)", "-2+3", "+x", -2.5, "-2.5", 'a,"b"\nc', None]
    _, row = csv.reader(io.StringIO(Table(["h"] * len(cells), [cells]).csv().decode("utf-8-sig")))
    assert row == ["'=1+1", "' @SUM(A1)", "'-2+3", "'+x", "-2.5", "-2.5", 'a,"b"\nc', ""]


def test_a_figure_repeats_its_bytes_and_reads_no_mathtext():
    def drawn():
        drawing = figures.figure(3, 2)
        drawing.subplots().loglog([1, 1000], [1, 2])
        drawing.suptitle(r"$\nonsense{$ 漢")
        return drawing

    assert figures.svg(drawn()) == figures.svg(drawn())
    assert r"$\nonsense{$ 漢" in figures.svg(drawn()).decode()
    assert b"mathdefault" not in figures.svg(drawn())
    assert b"atplotlib" not in figures.png(drawn())


def test_csv_starts_with_the_mark_by_which_excel_knows_its_encoding():
    assert Table(["a → b"], [["2 × 2"]]).csv() == b"\xef\xbb\xbf" + "a → b\n2 × 2\n".encode()
