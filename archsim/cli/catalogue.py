"""Commands that show what is shipped, and start something new."""

import inspect
import json
import shlex
from pathlib import Path
from typing import Annotated

import typer

from archsim import plugins
from archsim.cli import shared
from archsim.errors import InputError, printable
from archsim.plugins import Hook


def list_installed(as_json: shared.AsJson = False) -> None:
    """List the scenarios, workloads, machines, processors and links that can be used by name."""
    from archsim.scenario.scenarios import installed_scenarios

    workloads = plugins.registered(Hook.WORKLOADS)
    catalogue = {
        "scenarios": _described(installed_scenarios(), "title"),
        "workloads": {name: _summary(name) for name in workloads},
    }
    for kind in "machines", "processors", "links":
        catalogue[kind] = _described(plugins.catalogue(f"models/{kind}"), "description")
    if as_json:
        print(json.dumps(catalogue, indent=2))
        return
    width = max(len(name) for entries in catalogue.values() for name in entries)
    for kind, entries in catalogue.items():
        lines = (f"  {name:{width}}  {text}" for name, text in entries.items())
        print(kind.capitalize(), *lines, "", sep="\n")


def _described(files: dict[str, list[Path]], key: str) -> dict[str, str]:
    from archsim.schema import read_toml

    return {name: str(read_toml(paths[0]).get(key, "")) for name, paths in files.items()}


def _summary(workload: str) -> str:
    """Return the first line of a workload's docstring, or else why it cannot be used."""
    try:
        docstring = inspect.getdoc(plugins.load(Hook.WORKLOADS, workload)) or ""
    except InputError as error:
        docstring = str(error)
    return docstring.partition("\n")[0].removesuffix(".")


def new(name: Annotated[Path, typer.Argument(metavar="NAME", help="The folder to make.")]) -> None:
    """Make a folder with a scenario and a workload of your own to edit."""
    from archsim.scenario.folders import write_files
    from archsim.scenario.scenarios import STARTER

    scenario = name / "scenario.toml"
    workload = name / "workload.py"
    for path in scenario, workload:
        if path.exists():
            raise InputError(f"{path} exists already: choose another name")
    write_files({path: (STARTER / path.name).read_bytes() for path in (scenario, workload)}, "new")
    print(printable(f"Wrote {scenario} and {workload}. Run it with:\n"))
    print(printable(f"    archsim run {shlex.quote(str(scenario))}"))
