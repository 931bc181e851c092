"""The illustrated report of both papers' experiments."""

from archsim.papers.cohen_cooper.experiments.page import page
from archsim.papers.cohen_cooper.experiments.plates import plates
from archsim.papers.ducksbury import figures as ducksbury_figures


def files() -> dict[str, bytes]:
    closing, drawn = ducksbury_figures.section()
    return plates() | drawn | {"README.md": f"{page()}\n{closing}".encode()}
