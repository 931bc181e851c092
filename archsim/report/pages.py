"""Self-contained HTML pages. A template in `templates/` extends `page.html`."""

import base64
import html
from typing import Any

import jinja2

from archsim.errors import printable
from archsim.report import text
from archsim.report.tables import Table

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("archsim.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render(template: str, **values: Any) -> bytes:
    """Fill a template. Every value is escaped, and no control character is left in the page."""
    return printable(_TEMPLATES.get_template(template).render(values)).encode()


def framed(page: bytes) -> str:
    """Return a page for a notebook, in a frame from which its styles cannot leak."""
    style = "width: 100%; height: 46rem; border: 1px solid #ccc; resize: vertical"
    return f'<iframe sandbox style="{style}" srcdoc="{html.escape(page.decode())}"></iframe>'


def embedded(picture: bytes) -> str:
    """Return a PNG or an SVG as the `src` of an image."""
    kind = "png" if picture.startswith(b"\x89PNG") else "svg+xml"
    return f"data:image/{kind};base64,{base64.b64encode(picture).decode()}"


# Templates call each of these by its own name.
_FILTERS = embedded, text.number, text.percent, text.plural, text.seconds, text.size, text.times
_TEMPLATES.filters |= {function.__name__: function for function in _FILTERS}
_TEMPLATES.globals["Table"] = Table
