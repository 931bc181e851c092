"""Build each machine once in a sweep: reading its models is half the cost of a small point."""

import functools
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from archsim import plugins
from archsim.errors import InputError
from archsim.hardware import Machine, load_machine
from archsim.hardware.catalogue import BY_USER
from archsim.scenario.scenarios import Scenario
from archsim.sweeps.provenance import Hashes, watching

MAX_KEPT = 64


class Machines:
    def __init__(self) -> None:
        self.kept: dict[str, tuple[Machine, Hashes]] = {}

    def built(self, scenario: Scenario) -> tuple[Scenario, Hashes]:
        """Return the scenario with its machine in place of its table, and the files of that."""
        if isinstance(table := scenario.table.get("machine"), Machine | None):
            return scenario, {}
        if (name := repr(table)) not in self.kept:
            if len(self.kept) == MAX_KEPT:
                del self.kept[next(iter(self.kept))]
            with watching() as files:
                self.kept[name] = load_machine(table, scenario.directory), files
        machine, files = self.kept[name]
        return replace(scenario, table=scenario.table | {"machine": machine}), dict(files)


def assumptions(scenarios: Iterable[Scenario]) -> dict[str, list[tuple[str, str, str]]]:
    """Return, by machine, each key, value and note that its models assume."""
    by_models = {_models(scenario.table.get("machine")): scenario for scenario in scenarios}
    found: dict[str, dict[tuple[str, str, str], None]] = {}
    for scenario in islice(by_models.values(), MAX_KEPT):
        with suppress(InputError):  # its file has changed since it ran, which a sweep reports
            machine = Machines().built(scenario)[0].table["machine"]
            assumed = (f for f in machine.figures if f.basis == "assumption" and f.note != BY_USER)
            found.setdefault(machine.name, {}).update(
                {(f.key, f.value, f.note): None for f in assumed}
            )
    return {name: list(figures) for name, figures in found.items()}


def _models(table: object, key: str = "model") -> str:
    """Return a key that tells apart machines built from different models."""
    if isinstance(table, Mapping):
        return "".join(_models(value, name) for name, value in table.items())
    name = str(getattr(table, "name", table))
    is_model = key == "model" or name.lower().endswith(".toml") or name in _part_names()
    return f"{key}={name};" if is_model else ""


@functools.cache
def _part_names() -> set[str]:
    return {*plugins.catalogue("models/processors"), *plugins.catalogue("models/links")}
