"""Run sweeps from Python."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from archsim.api import GivenMachine, GivenScenario, as_scenario
from archsim.report.pages import framed
from archsim.scenario.folders import check_folder, write_folder
from archsim.scenario.grids import Row
from archsim.scenario.scenarios import Scenario, from_here
from archsim.sweeps import report
from archsim.sweeps.machines import assumptions
from archsim.sweeps.pareto import Columns, names
from archsim.sweeps.plans import make_plan, sweep_keys
from archsim.sweeps.questions import Question
from archsim.sweeps.results import Swept, tabulated
from archsim.sweeps.running import run_points
from archsim.sweeps.text import finding


@dataclass(eq=False, repr=False)
class Sweep(Swept):
    """`rows` has a dict for each point, and `designs` one for each design.

    It prints as a summary, and in a notebook it shows its report.
    """

    reused: int = 0  # points that were found in the output folder, and so not run
    unsettled: list[str] = field(default_factory=list)  # files that changed while it ran

    @property
    def finding(self) -> str:
        return " ".join(finding(self))

    def search(
        self, require: Columns = (), *, minimise: str | None = None, maximise: str | None = None
    ) -> Self:
        """Return the same points with another question put to them. Nothing is simulated."""
        drawn = Question(pareto=self.question.pareto, plot=self.question.plot)
        question = drawn.but(require=names(require), minimise=minimise, maximise=maximise)
        asked = replace(self, question=question)
        asked.verdict  # noqa: B018 (refuses an unknown column)
        return asked

    def json(self) -> str:
        return report.document(self)

    def save(self, folder: str | Path, *, png: bool = False) -> None:
        """Write the rows and the report. With `png`, figures are PNG as well as SVG."""
        write_folder(Path(folder), report.files(self, with_png=png))

    def __repr__(self) -> str:
        return report.summary(self)

    def _repr_html_(self) -> str:
        return framed(report.page(self))


def sweep(
    scenario: GivenScenario,
    vary: Mapping[Any, Any] = {},
    *,
    designs: Sequence[Mapping[str, Any]] = (),
    machine: GivenMachine | None = None,
    overrides: Mapping[str, Any] = {},
    require: Columns = (),
    minimise: str | None = None,
    maximise: str | None = None,
    pareto: Columns = (),
    plot: Columns = (),
    jobs: int | None = None,
    scheduler: str | None = None,
    out: str | Path | None = None,
    progress: Callable[[int, int], None] | None = None,
    **keys: Any,
) -> Sweep:
    """Simulate a scenario at every point of a grid, as in `{"machine.rows": [1, 2, 4]}`.

    `scenario`, `machine`, `overrides` and other keywords are as for `run`. With `out`, each point
    is kept there as it ends and is not run again, and the report is written. `progress` is given
    the number of points that are done, and the total.
    """
    minimise, maximise = keys.pop("minimize", minimise), keys.pop("maximize", maximise)
    given = as_scenario(scenario, machine, overrides, keys)
    plan = make_plan(given, vary, designs, _fixed(machine, overrides, keys))
    question = Question(**sweep_keys(given).model_dump(include=set(Question.model_fields))).but(
        require=names(require),
        minimise=minimise,
        maximise=maximise,
        pareto=names(pareto),
        plot=names(plot),
    )
    if folder := None if out is None else Path(out):
        check_folder(folder, report.NAMES)

    rows: dict[int, Row] = {}
    columns = {"replicates", *(key for point in plan.points for key in point.cells)}
    versions = defaultdict[str, set[str | None]](set)
    reused, spelling_checked = 0, False
    if progress:
        progress(0, len(plan.points))
    with closing(run_points(plan, jobs, scheduler, folder)) as finished:
        for point, (status, cells, files), was_saved in finished:
            rows[point] = plan.points[point].cells | {"status": status} | cells
            reused += was_saved
            columns.update(cells)
            for path, version in files.items():
                versions[path].add(version)
            if status == "ok" and not (was_saved or spelling_checked):
                question.check_spelling(columns)
                spelling_checked = True
            if progress:
                progress(len(rows), len(plan.points))

    title = str(given.table.get("title") or given.name)
    table = tabulated(rows[point] for point in sorted(rows))
    unsettled = sorted(path for path, seen in versions.items() if len(seen) > 1)
    assumed = assumptions(plan.scenario(k) for k in sorted(rows) if rows[k]["status"] == "ok")
    result = Sweep(title, plan.constants(), plan.axes, table, question, assumed, reused, unsettled)
    result.verdict  # noqa: B018 (refuses an unknown column)
    if folder:
        result.save(folder)
    return result


def _fixed(machine: Any, overrides: Mapping[str, Any], keys: Mapping[str, Any]) -> dict[str, Any]:
    """Return all that the caller has set, by dotted key."""
    sections = as_scenario(Scenario("", {}), keys=keys).table
    fixed = {f"{name}.{k}": v for name, section in sections.items() for k, v in section.items()}
    fixed |= {} if machine is None else {"machine": machine}
    return {key: from_here(value) for key, value in (fixed | dict(overrides)).items()}
