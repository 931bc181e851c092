"""Commands that show what is shipped, and start something new."""

import json
import shlex
from pathlib import Path
from typing import Annotated

import typer

from archsim.cli import shared
from archsim.errors import InputError, printable


def list_shipped(as_json: shared.AsJson = False) -> None:
    """List the shipped scenarios, workloads, machines, processors and links."""
    from archsim.schema import read_toml, shipped_models
    from archsim.study.scenarios import shipped_scenarios
    from archsim.workloads import SHIPPED

    catalogue = {
        "scenarios": {name: read_toml(path)["title"] for name, path in shipped_scenarios().items()},
        "workloads": SHIPPED,
    }
    for kind in "machines", "processors", "links":
        catalogue[kind] = {
            n: read_toml(path)["description"] for n, path in shipped_models(kind).items()
        }
    if as_json:
        return print(json.dumps(catalogue, indent=2))
    width = max(len(name) for entries in catalogue.values() for name in entries)
    for kind, entries in catalogue.items():
        lines = (f"  {name:{width}}  {text}" for name, text in entries.items())
        print(kind.capitalize(), *lines, "", sep="\n")


def new(name: Annotated[Path, typer.Argument(metavar="NAME", help="The folder to make.")]) -> None:
    """Make a folder with a scenario and a workload of your own to edit."""
    from archsim.study.scenarios import STARTER

    with shared.command():
        files = {
            name / file: (STARTER / file).read_bytes() for file in ("scenario.toml", "workload.py")
        }
        for path in filter(Path.exists, files):
            raise InputError(f"{path} exists already: choose another name")
        try:
            name.mkdir(parents=True, exist_ok=True)
            for path, content in files.items():
                path.write_bytes(content)
        except OSError as error:
            raise InputError(f"{name} cannot be made: {error.strerror}") from None
        scenario, workload = files
        print(printable(f"Wrote {scenario} and {workload}. Run it with:\n"))
        print(printable(f"    archsim run {shlex.quote(str(scenario))}"))
