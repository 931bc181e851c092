"""Markdown pages. A Jinja2 template holds a page's prose, and Python computes its figures."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from archsim.report import text
from archsim.report.tables import Table

_FILTERS = (
    text.listed,
    text.markdown,
    text.number,
    text.percent,
    text.seconds,
    text.size,
    text.times,
)


class Page(NamedTuple):
    """A page or a section of one, with the pictures and data that it links to, by file name."""

    text: str
    attachments: Mapping[str, bytes]

    def files(self) -> dict[str, bytes]:
        """Return the contents of the page's folder by file name, with `README.md` last."""
        return {**self.attachments, "README.md": self.text.encode()}


def render(template: Path, **values: Any) -> str:
    """Fill in a template with the given values, and return the Markdown.

    The template has the formatting functions of `report.text` as filters, as in
    `{{ result.seconds | seconds }}`. A `Table` is shown as a Markdown table. Nothing is escaped
    unless it goes through the filter `markdown`, and a name that was not given is an error.
    """
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(template.parent),
        undefined=jinja2.StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {function.__name__: function for function in _FILTERS}
    return environment.get_template(template.name).render(values)


def _shown(value: object) -> object:
    return value.markdown() if isinstance(value, Table) else value
