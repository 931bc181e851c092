"""What every command has: the common options, and a display of progress."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from archsim.errors import printable

if TYPE_CHECKING:
    from archsim.scenario.scenarios import Scenario

ScenarioName = Annotated[
    str, typer.Argument(metavar="SCENARIO", help="A TOML file, or a name from `archsim list`.")
]
MachineName = Annotated[
    str | None, typer.Option("--machine", metavar="NAME", help="Replace the scenario's machine.")
]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override a key, as in machine.rows=8."),
]
Out = Annotated[Path | None, typer.Option("--out", metavar="DIR", help="The folder to write.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]


def scenario_of(name: str, machine: str | None, settings: list[str] | None) -> "Scenario":
    """Return the scenario that a command's argument, `--machine` and `--set` describe."""
    from archsim.scenario.scenarios import Scenario, from_here, typed_overrides

    scenario = Scenario.load(name)
    if machine:
        scenario = scenario.changed({"machine": from_here(machine)})
    return scenario.changed(typed_overrides(settings or []))


@contextmanager
def working(activity: str) -> Iterator[Callable[[str], None]]:
    """Show on a terminal that work is going on. Yield a function that says how far it has got."""
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status(Text(printable(activity))) as status:
        yield lambda news: status.update(Text(printable(f"{activity}: {news}")))
