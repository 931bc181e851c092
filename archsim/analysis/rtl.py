"""Check the RISC-V cores' prices against their RTL, now or as it was stored.

A *case* is a call of a kernel. A *configuration* is a shipped core, with a speed of memory.
"""

import csv
import dataclasses
import io
import runpy
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from pydantic import TypeAdapter

from archsim.analysis.claims import Claim, Verdict
from archsim.counting import Array, Kernel
from archsim.counting.builds import Call
from archsim.errors import SimulationError
from archsim.hardware import Machine, Processor, processor
from archsim.hardware.riscv import bench
from archsim.hardware.riscv.cores import Core
from archsim.hardware.riscv.executors import CoreExecutor
from archsim.plugins import SHIPPED

R = TypeVar("R")
MEAN_TOLERANCE = 0.01
WORST_TOLERANCE = 0.03
PUBLISHED = SHIPPED / "models" / "published"
STORED = PUBLISHED / "rtl-cycles.csv"
INTEGER, FLOAT, WARM, LARGE_CODE, WORKLOAD = "integer", "float", "warm", "large code", "workload"


class Configuration(NamedTuple):
    """A shipped processor that has RTL, and the cycles that its memory takes for a word."""

    model: str
    word_cycles: int

    def core(self) -> Core:
        core = processor(self.model, word_cycles=self.word_cycles).core
        assert core
        return core


CONFIGURATIONS = {
    "picorv32": Configuration("picorv32", 1),
    "ibex": Configuration("ibex", 1),
    "cv32e40p": Configuration("cv32e40p", 1),
    "cv32e40p-fpu": Configuration("cv32e40p-fpu", 1),
    "vexriscv": Configuration("vexriscv", 2),
    "vexriscv-slow": Configuration("vexriscv", 6),
}


class Case(NamedTuple):
    """Some calls of a kernel, of which the last is timed."""

    name: str
    group: str
    kernel: Kernel[..., Any]
    make_arguments: Callable[[], tuple[Any, ...]]
    calls: int = 1

    def trial(self, core: Core) -> bench.Trial:
        return bench.trial(core, self.kernel, self.make_arguments(), self.calls)


class Run(NamedTuple):
    """One case on one configuration's RTL. It is a row of the stored file."""

    case: str
    group: str
    configuration: str
    rtl_cycles: int
    priced_cycles: int
    code_bytes: int
    code_hash: str
    llvm: str
    verilator: str

    @property
    def error(self) -> float:
        """The price's excess over the RTL's cycles, as a fraction of those."""
        return self.priced_cycles / self.rtl_cycles - 1


def reference_cases() -> list[Case]:
    """Return the thirty-six kernels, then some of them with warm caches, then large code."""
    module = runpy.run_path(str(PUBLISHED / "rtl_kernels.py"))
    inputs = module["INPUTS"]
    cases = []
    for kernel, make in inputs.items():
        has_floats = any(np.asarray(argument).dtype.kind == "f" for argument in make())
        cases.append(Case(kernel.source.name, FLOAT if has_floats else INTEGER, kernel, make))
    for kernel in module["WARM"]:
        cases.append(Case(f"{kernel.source.name} again", WARM, kernel, inputs[kernel], calls=2))
    for kernel, make in module["LARGE_CODE"].items():
        cases.append(Case(kernel.source.name, LARGE_CODE, kernel, make))
    return cases


# The calls that a workload makes


class _Arguments:
    """A call's arguments, which can be put back as they were. A copy would lose their views."""

    def __init__(self, args: tuple[Any, ...]) -> None:
        self.args = args
        self.contents = [(array, array.copy()) for array in _arrays(args) if array.flags.writeable]

    def restored(self) -> tuple[Any, ...]:
        for array, content in self.contents:
            array[...] = content
        return self.args


def _arrays(values: tuple[Any, ...]) -> Iterator[Array]:
    for value in values:
        if isinstance(value, np.ndarray):
            yield value
        elif isinstance(value, tuple):
            yield from _arrays(value)


def costliest_cases(
    title: str, simulate: Callable[[Machine], object], machine: Machine, share: float
) -> list[Case]:
    """Return the longest call of each of the fewest kernels that take a share of a run's cycles.

    `simulate` runs a workload on the machine that it is given, all of whose nodes are RISC-V cores.
    """
    totals: Counter[Kernel[..., Any]] = Counter()
    longest: dict[Kernel[..., Any], tuple[int, _Arguments]] = {}
    model = machine.processor

    class RecordingExecutor(CoreExecutor):
        def execute(self, kernel: Kernel[..., R], args: tuple[Any, ...]) -> tuple[R, Call, Array]:
            arguments = _Arguments(args)
            result, call, counts = super().execute(kernel, args)
            cycles = round(model.prices(call.profile, "on-chip").dot(counts))
            totals[kernel] += cycles
            if kernel not in longest or cycles > longest[kernel][0]:
                longest[kernel] = cycles, arguments
            return result, call, counts

    class Recording(Processor):
        def executor(self) -> CoreExecutor:
            assert self.core
            return RecordingExecutor(self.rounding, self.core)

    keys = {key: getattr(model, key) for key in Processor.model_fields}
    simulate(dataclasses.replace(machine, processor=Recording.model_construct(**keys)))
    cases = []
    covered = 0
    for kernel, cycles in totals.most_common():
        if covered >= share * totals.total():
            break
        covered += cycles
        _, arguments = longest[kernel]
        cases.append(Case(f"{title}: {kernel.source.name}", WORKLOAD, kernel, arguments.restored))
    return cases


# Runs on RTL


def build_simulators(folder: Path | None, progress: Callable[[str], None]) -> dict[str, Path]:
    """Return each core's simulator. They are built in a folder, or else in the user's cache."""
    simulators = {}
    for model in dict.fromkeys(each.model for each in CONFIGURATIONS.values()):
        progress(f"building {model}")
        simulators[model] = bench.simulator_of(model, folder)
    return simulators


def run_on_rtl(
    cases: Sequence[Case], simulators: Mapping[str, Path], progress: Callable[[str], None]
) -> list[Run]:
    """Time every case on every configuration. Fail if the RTL does not do what was priced."""
    cores = {name: configuration.core() for name, configuration in CONFIGURATIONS.items()}
    verilator = bench.verilator_version()
    runs = []
    for number, case in enumerate(cases, 1):
        for name, core in cores.items():
            progress(f"case {number} of {len(cases)}, {case.name}, on {name}")
            priced = case.trial(core)
            timed = bench.on_rtl(simulators[CONFIGURATIONS[name].model], core, priced)
            if not timed.agrees:
                raise SimulationError(f"{case.name} leaves another result on the RTL of {name}")
            if timed.instructions != priced.instructions:
                raise SimulationError(
                    f"{case.name} runs {timed.instructions:,} instructions on the RTL of {name}, "
                    f"but {priced.instructions:,} were priced"
                )
            run = Run(
                case=case.name,
                group=case.group,
                configuration=name,
                rtl_cycles=timed.cycles,
                priced_cycles=priced.cycles,
                code_bytes=priced.code_bytes,
                code_hash=priced.code_hash,
                llvm=bench.LLVM_VERSION,
                verilator=verilator,
            )
            runs.append(run)
    return runs


def as_csv(runs: Iterable[Run]) -> bytes:
    """Return the stored form of some runs."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([Run._fields, *runs])
    return text.getvalue().encode()


def is_stored_form(path: Path) -> bool:
    """Say whether a file is one that `as_csv` made."""
    return path.is_file() and path.read_bytes().startswith(as_csv([]))


def stored_runs() -> list[Run]:
    """Return the runs that archsim ships."""
    rows = csv.DictReader(STORED.read_text(encoding="utf-8").splitlines())
    return TypeAdapter(list[Run]).validate_python(list(rows))


class Errors(NamedTuple):
    """The sizes of some runs' errors."""

    mean: float
    worst: float

    @classmethod
    def of(cls, runs: Iterable[Run]) -> Self:
        errors = [abs(run.error) for run in runs]
        return cls(fmean(errors), max(errors))

    @property
    def holds(self) -> bool:
        return self.mean <= MEAN_TOLERANCE and self.worst <= WORST_TOLERANCE

    def __str__(self) -> str:
        return f"{self.mean:.2%} on average and {self.worst:.2%} at worst"


def by_configuration(runs: Iterable[Run]) -> dict[str, list[Run]]:
    grouped: dict[str, list[Run]] = {}
    for run in runs:
        grouped.setdefault(run.configuration, []).append(run)
    return grouped


def meet_targets(runs: Iterable[Run]) -> bool:
    """Say whether the errors are small enough on each configuration."""
    return all(Errors.of(own).holds for own in by_configuration(runs).values())


# Today's prices beside the stored cycles


class Comparison(NamedTuple):
    """Stored runs, priced afresh. RTL's cycles say nothing of code other than that which it ran."""

    same_code: list[Run]  # with today's prices
    other_code: list[Run]  # as they were stored

    @property
    def is_other_llvm(self) -> bool:
        """Whether there is other code, and another LLVM accounts for all of it."""
        versions = {run.llvm for run in self.other_code}
        return bool(versions) and bench.LLVM_VERSION not in versions

    @property
    def caution(self) -> str:
        """Which runs could not be compared, and why. It is empty if all were."""
        if not self.other_code:
            return ""
        if self.is_other_llvm:
            stored = self.other_code[0].llvm
            cause = f"LLVM {bench.LLVM_VERSION} has emitted other code than LLVM {stored} did"
        else:
            cause = "archsim has emitted other code than it did, with the same LLVM,"
        configurations: dict[str, list[str]] = {}
        for run in self.other_code:
            configurations.setdefault(run.case, []).append(run.configuration)
        listed = "; ".join(f"{case} on {', '.join(on)}" for case, on in configurations.items())
        return (
            f"{cause} when the RTL was timed, so these neither hold nor miss: {listed}. "
            "`archsim validate-cores` times the new code."
        )

    @property
    def claims(self) -> list[Claim]:
        """Each price of the same code, beside the RTL's cycles."""
        return [
            Claim(
                id=f"rtl.{run.case}.{run.configuration}",
                title=f"{run.case} on {run.configuration}",
                published=run.rtl_cycles,
                simulated=run.priced_cycles,
                unit="cycles",
                verdict=Verdict.within(run.priced_cycles, run.rtl_cycles, WORST_TOLERANCE),
                basis="the same code on RTL",
                in_sample=True,
                use="set no timing, but was in view as the pricing was written",
            )
            for run in self.same_code
        ]


def compare_with_stored(cases: Iterable[Case]) -> Comparison:
    """Price some cases on every configuration, and set them beside the stored runs."""
    stored = {(run.case, run.configuration): run for run in stored_runs()}
    cores = {name: configuration.core() for name, configuration in CONFIGURATIONS.items()}
    comparison = Comparison(same_code=[], other_code=[])
    for case in cases:
        for name, core in cores.items():
            run = stored[case.name, name]
            priced = case.trial(core)
            if priced.code_hash == run.code_hash:
                comparison.same_code.append(run._replace(priced_cycles=priced.cycles))
            else:
                comparison.other_code.append(run)
    return comparison
