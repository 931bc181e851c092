"""Ducksbury's (1992) Table 1, simulated at every corner of what the paper leaves unsaid."""

from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

from archsim.analysis.claims import Claim, closeness, published
from archsim.scenario.jobs import prepare
from archsim.scenario.results import Result
from archsim.scenario.scenarios import Scenario

TOLERANCE = 0.35
VAX, GRID = "vaxstation-3200", "t800-grid"
STATISTICS, URBAN_SEQ, URBAN_PAR = "table1.statistics.seq", "table1.urban.seq", "table1.urban.par"
BRODATZ_SEQ, BRODATZ_PAR = "table1.brodatz.seq", "table1.brodatz.par"
TITLES = {
    STATISTICS: "Urban statistics, VAX",
    URBAN_SEQ: "Urban mesh, VAX",
    URBAN_PAR: "Urban mesh, 16 T800s",
    BRODATZ_SEQ: "Brodatz mesh, VAX",
    BRODATZ_PAR: "Brodatz mesh, 16 T800s",
}


class Corner(NamedTuple):
    form: str
    memory: str
    urban_parts: str  # the Brodatz image is always in strips


CHOSEN = Corner("literal", "off-chip", "tiles")  # with the table in view


class Timings(NamedTuple):
    claims: list[Claim]  # at the chosen corner
    corners: dict[Corner, dict[str, float]]  # the seconds of each cell, by its id


def simulated(scenario: str, machine: str | dict[str, Any] = GRID, **keys: Any) -> Result:
    """Run a shipped scenario on a machine, with other values for some of its workload's keys."""
    changes = {"machine": machine} | {f"workload.{key}": value for key, value in keys.items()}
    return prepare(Scenario.installed(scenario).changed(changes)).run()


def table_1() -> Timings:
    corners = dict(_corners())
    seconds, notes = published("ducksbury")["seconds"], _notes(corners)
    claims = [
        Claim(
            cell,
            title,
            seconds[cell],
            corners[CHOSEN][cell],
            "s",
            _basis(cell),
            closeness(seconds[cell], corners[CHOSEN][cell], TOLERANCE),
            notes.get(cell, ""),
        )
        for cell, title in TITLES.items()
    ]
    return Timings(claims, corners)


def _corners() -> Iterator[tuple[Corner, dict[str, float]]]:
    for form, memory in product(("literal", "factored"), ("off-chip", "on-chip")):
        vax, grid = ({"model": model, "processor": {"memory": memory}} for model in (VAX, GRID))
        keys = {"form": form, "compare": False}
        urban = simulated("ducksbury-urban", vax, mapping="serial", **keys).metrics
        shared = {
            STATISTICS: urban["statistics_seconds"],
            URBAN_SEQ: urban["mesh_seconds"],
            BRODATZ_SEQ: simulated("ducksbury-brodatz", vax, mapping="serial", **keys).seconds,
            BRODATZ_PAR: simulated("ducksbury-brodatz", grid, **keys).seconds,
        }
        for parts in "tiles", "strips":
            spread = simulated("ducksbury-urban", grid, mapping=parts, **keys).metrics
            yield Corner(form, memory, parts), shared | {URBAN_PAR: spread["mesh_seconds"]}


def _basis(cell: str) -> str:
    parts = {URBAN_PAR: CHOSEN.urban_parts, BRODATZ_PAR: "strips"}.get(cell)
    machine = f"in {parts}" if parts else "on a VAX scaled from the T800"
    return f"simulated {machine}: {CHOSEN.form} loops, {CHOSEN.memory}"


def _notes(corners: dict[Corner, dict[str, float]]) -> dict[str, str]:
    factored = corners[CHOSEN._replace(form="factored")][STATISTICS]
    strips = corners[CHOSEN._replace(urban_parts="strips")][URBAN_PAR]
    return {
        STATISTICS: "The paper names its three statistics and defines none, so this times our own "
        f"definitions. With factored loops the same codes take {factored:.1f} s.",
        URBAN_PAR: f"In strips, which the paper's wording suggests, this takes {strips:.2f} s: "
        "strips two rows high make every second row a cheap first row.",
    }
