"""What every command has: the common options, exit statuses, and signs of life."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from archsim.errors import InputError, SimulationError, printable

if TYPE_CHECKING:
    from archsim.study.scenarios import Scenario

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
    from archsim.study.scenarios import Scenario, assignment, from_here, typed_value

    scenario = Scenario.load(name).changed({"machine": from_here(machine)} if machine else {})
    overrides = {key: typed_value(text) for key, text in map(assignment, settings or [])}
    return scenario.changed(overrides)


class _Compiling(logging.Handler):
    announced = False

    def emit(self, record: logging.LogRecord) -> None:
        if not self.announced:
            self.announced = True
            print("Compiling kernels; later runs will use the cache.", file=sys.stderr)


@contextmanager
def command() -> Iterator[None]:
    """Turn a refusal into exit status 2 and a failure into 1, each with no traceback."""
    logger, handler = logging.getLogger("archsim.compiling"), _Compiling()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    except (InputError, SimulationError) as error:
        print(f"error: {printable(str(error))}", file=sys.stderr)
        raise typer.Exit(2 if isinstance(error, InputError) else 1) from None
    finally:
        logger.removeHandler(handler)


@contextmanager
def working(activity: str) -> Iterator[Callable[[str], None]]:
    """Show on a terminal that work is going on. Yield a function that says how far it has got."""
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status(Text(printable(activity))) as status:
        yield lambda news: status.update(Text(printable(f"{activity}: {news}")))
