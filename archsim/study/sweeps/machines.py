"""Build each machine once in a sweep: reading its models is half the cost of a small point."""

from dataclasses import replace

from archsim.hardware import Machine, load_machine
from archsim.study.scenarios import Scenario
from archsim.study.sweeps.provenance import Hashes, watching

MOST_KEPT = 64


class Machines:
    def __init__(self) -> None:
        self.kept: dict[str, tuple[Machine, Hashes]] = {}

    def built(self, scenario: Scenario) -> tuple[Scenario, Hashes]:
        """Return the scenario with its machine in place of its table, and the files of that."""
        if isinstance(table := scenario.table.get("machine"), Machine | None):
            return scenario, {}
        if (name := repr(table)) not in self.kept:
            if len(self.kept) == MOST_KEPT:
                del self.kept[next(iter(self.kept))]
            with watching() as files:
                self.kept[name] = load_machine(table, scenario.directory), files
        machine, files = self.kept[name]
        return replace(scenario, table=scenario.table | {"machine": machine}), dict(files)
