"""The report that sets the RISC-V cores' prices beside their RTL, and their code beside C's."""

import csv
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import archsim
from archsim.analysis import rtl
from archsim.analysis.claims import Verdict
from archsim.analysis.rtl import Case, Errors, Run
from archsim.papers.studies import Progress
from archsim.report.markdown import Page, render
from archsim.report.tables import Table

TEMPLATE = Path(__file__).with_name("cores.md.jinja")
C_CYCLES = rtl.PUBLISHED / "c-cycles.csv"
C_MEAN_TOLERANCE = 0.06
C_WORST_TOLERANCE = 0.20
WITH_FPU = "cv32e40p-fpu"
SHARE_OF_CYCLES = 0.9
SCENARIOS = (
    *("markov-mesh", "brodatz", "urban", "textures", "relaxation"),
    *("jacobi", "systolic", "audio"),
)
LITERAL = {"workload.form": "literal"}
TINY = {"input.generate.rows": 16, "input.generate.columns": 16}  # its scan divides 0 by 0


def all_cases(progress: Progress) -> list[Case]:
    """Return the reference kernels, and then the costliest calls of the shipped workloads."""
    cases = rtl.reference_cases()
    machine = archsim.machine("riscv-mesh")
    workloads = {name: partial(archsim.run, name) for name in SCENARIOS}
    workloads["literal mesh"] = partial(archsim.run, "markov-mesh", overrides=LITERAL)
    workloads["tiny literal mesh"] = partial(archsim.run, "markov-mesh", overrides=LITERAL | TINY)
    for title, simulate in workloads.items():
        progress(f"finding the costliest kernels of {title}")
        cases += rtl.costliest_cases(title, simulate, machine, SHARE_OF_CYCLES)
    return cases


class Twin(NamedTuple):
    """A run of archsim's code, and the cycles of the same kernel in C, by compiler."""

    run: Run
    cycles: dict[str, int]

    @property
    def distance(self) -> float:
        """How far archsim's code lies outside the compilers' range, as a fraction of its end."""
        own = self.run.rtl_cycles
        nearest = min(max(own, min(self.cycles.values())), max(self.cycles.values()))
        return own / nearest - 1

    @property
    def has_target(self) -> bool:
        """Floats in software have none, since they compare two libraries and not two compilers."""
        return self.run.group == rtl.INTEGER or self.run.configuration == WITH_FPU

    @property
    def misses(self) -> bool:
        return self.has_target and abs(self.distance) > C_WORST_TOLERANCE


def twins_of(runs: Sequence[Run]) -> list[Twin]:
    """Return those of some runs that have been timed in C too."""
    in_c = {}
    for row in csv.DictReader(C_CYCLES.read_text(encoding="utf-8").splitlines()):
        key = row.pop("case"), row.pop("configuration")
        in_c[key] = {compiler: int(cycles) for compiler, cycles in row.items()}
    return [
        Twin(run, in_c[run.case, run.configuration])
        for run in runs
        if (run.case, run.configuration) in in_c
    ]


def page(runs: Sequence[Run]) -> Page:
    """Return the report on some runs."""
    twins = twins_of(runs)
    cache = archsim.processor("vexriscv").instruction_cache
    assert cache
    cached = rtl.by_configuration(runs)["vexriscv"]
    text = render(
        TEMPLATE,
        first=runs[0],
        case_count=len(cached),
        large_count=sum(run.code_bytes > cache.size.value for run in cached),
        largest=max(run.code_bytes for run in cached),
        share=SHARE_OF_CYCLES,
        error_table=error_table(runs),
        group_table=_group_table(runs),
        misses=[run for run in runs if abs(run.error) > rtl.WORST_TOLERANCE],
        case_table=_case_table(runs),
        compilers=list(twins[0].cycles),
        distance_table=_distance_table(twins),
        far=[twin for twin in twins if twin.misses],
        twin_table=_twin_table(twins),
    )
    return Page(text, {})


def error_table(runs: Sequence[Run]) -> Table:
    """Return each configuration's mean and worst error."""
    rows = []
    for name, own in rtl.by_configuration(runs).items():
        errors = Errors.of(own)
        verdict = Verdict(errors.holds)
        rows.append([name, len(own), f"{errors.mean:.2%}", f"{errors.worst:.2%}", verdict])
    return Table(["Configuration", "Cases", "Mean error", "Worst error", "Verdict"], rows)


def _group_table(runs: Sequence[Run]) -> Table:
    rows = []
    for group in dict.fromkeys(run.group for run in runs):
        columns = rtl.by_configuration(run for run in runs if run.group == group).values()
        cells = [f"{100 * mean:.2f} / {100 * worst:.2f}" for mean, worst in map(Errors.of, columns)]
        rows.append([group.capitalize(), *cells])
    return Table(["Cases", *rtl.CONFIGURATIONS], rows)


def _case_table(runs: Sequence[Run]) -> Table:
    rows: dict[str, list[str]] = {}
    for run in runs:
        cell = f"{run.rtl_cycles:,}"
        if run.error:
            cell += f" ({run.priced_cycles - run.rtl_cycles:+,})"
        rows.setdefault(run.case, [run.case]).append(cell)
    return Table(["Case", *rtl.CONFIGURATIONS], list(rows.values()))


def _distance_table(twins: Sequence[Twin]) -> Table:
    groups: dict[tuple[str, str], list[Twin]] = {}
    for twin in twins:
        groups.setdefault((twin.run.group, twin.run.configuration), []).append(twin)
    rows = []
    for (group, configuration), own in groups.items():
        distances = [abs(twin.distance) for twin in own]
        mean, worst = fmean(distances), max(distances)
        holds = mean <= C_MEAN_TOLERANCE and worst <= C_WORST_TOLERANCE
        verdict = Verdict(holds).markdown() if own[0].has_target else "no target"
        rows.append([group.capitalize(), configuration, f"{mean:.1%}", f"{worst:.1%}", verdict])
    return Table(["Kernels", "Configuration", "Mean distance", "Worst distance", "Verdict"], rows)


def _twin_table(twins: Sequence[Twin]) -> Table:
    rows: dict[str, list[str]] = {}
    for twin in twins:
        cell = ", ".join(f"{cycles / twin.run.rtl_cycles:.2f}" for cycles in twin.cycles.values())
        rows.setdefault(twin.run.case, [twin.run.case]).append(
            f"**{cell}**" if twin.misses else cell
        )
    return Table(["Kernel", *rtl.CONFIGURATIONS], list(rows.values()))
