"""What every command has: the common options, and a display of progress."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from archsim.errors import InputError, printable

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
Unset = Annotated[
    list[str] | None,
    typer.Option("--unset", metavar="KEY", help="Remove a key, as in input.truth."),
]
Image = Annotated[
    Path | None,
    typer.Option("--image", metavar="FILE", help="Segment this picture, and not the scenario's."),
]
Train = Annotated[
    list[Path] | None,
    typer.Option(
        "--train",
        metavar="PATCH",
        help="A sample of a class; repeat it for each. Not for markov-mesh or urban.",
    ),
]
Truth = Annotated[
    Path | None, typer.Option("--truth", metavar="MASK", help="Score the labels against this mask.")
]
Out = Annotated[Path | None, typer.Option("--out", metavar="DIR", help="The folder to write.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]


def overrides_of(
    settings: list[str] | None,
    unset: list[str] | None,
    image: Path | None,
    train: list[Path] | None,
    truth: Path | None,
) -> dict[str, Any]:
    """Return by dotted key what `--set`, `--unset`, `--image`, `--train` and `--truth` change."""
    from archsim.scenario.scenarios import Removal, from_here, typed_overrides

    overrides = typed_overrides(settings or [])
    others: dict[str, Any] = {key.strip(): Removal.UNSET for key in unset or []}
    pictures = {"input.image": image, "input.train": train, "input.truth": truth}
    for key, paths in pictures.items():
        if paths and key in others:
            raise InputError("this is given twice", key)
        if paths:
            others[key] = from_here(paths)
    if twice := overrides.keys() & others.keys():
        raise InputError("this is given twice", min(twice))
    return overrides | others


@contextmanager
def working(activity: str) -> Iterator[Callable[[str], None]]:
    """Show on a terminal that work is going on. Yield a function that says how far it has got."""
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status(Text(printable(activity))) as status:
        yield lambda news: status.update(Text(printable(f"{activity}: {news}")))
