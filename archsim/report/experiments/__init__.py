"""The illustrated report of both papers' experiments."""

from archsim.report import ducksbury_figures
from archsim.report.experiments.page import page
from archsim.report.experiments.plates import plates


def files() -> dict[str, bytes]:
    closing, drawn = ducksbury_figures.section()
    return plates() | drawn | {"README.md": f"{page()}\n{closing}".encode()}
