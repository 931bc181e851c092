"""The report of a comparison: in a page, in the terminal, and as files."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from archsim.analysis.comparison import MESSAGES, WAITING, Run, compared
from archsim.analysis.usage import Usage
from archsim.report import text
from archsim.report.csv_files import totals
from archsim.report.finding import finding
from archsim.report.run import PAGE
from archsim.report.run_tables import MAX_ROWS, figures, shown
from archsim.report.tables import Table
from archsim.report.text import clipped, listed, number, percent, seconds, size, times
from archsim.scenario.folders import write_folder

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COMPARISON_FILES = (PAGE, "comparison.csv", "figures/comparison.svg", "comparison.json")
MAX_PARTS = 8
Entry = dict[str, Any]  # of a run, in the document


class Comparison:
    """`document` is what `compare --json` prints, and `results` holds each run by its name."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self.results = {run.name: run.result for run in runs}
        self.document = compared(runs)
        self.runs: list[Entry] = self.document["runs"]

    def json(self) -> str:
        return json.dumps(self.document, indent=2, allow_nan=False) + "\n"

    def save(self, folder: str | Path) -> None:
        """Write the report, `comparison.json` and `comparison.csv`."""
        write_folder(Path(folder), self.files())

    def _repr_html_(self) -> str:
        from archsim.report import pages

        return pages.framed(self.files()[PAGE])

    def __repr__(self) -> str:
        blocks = [
            text.paragraph(" ".join([self.finding(), self.agreement(), *self.cautions()])),
            self.table(leaving_out=("Utilisation", "Messages")).text(),
            self.differences().text(),
            "\n".join(map(text.paragraph, self.notes())),
        ]
        return "\n\n".join(blocks).rstrip()

    def finding(self) -> str:
        """Set the baseline against the fastest run or, if it is that, against the slowest."""
        first, ranked = self.runs[0], sorted(self.runs, key=lambda run: run["seconds"])
        other = ranked[0] if ranked[0]["seconds"] < first["seconds"] else ranked[-1]
        fast, slow = sorted([first, other], key=lambda run: run["seconds"])
        if not (gap := other["seconds"] - first["seconds"]):
            return f"Every run takes the same time, {seconds(first['seconds'])}."
        ratio = slow["seconds"] / (fast["seconds"] or float("nan"))
        faster = (
            f"is {times(ratio)} as fast as"
            if ratio >= 1.1
            else f"takes {percent(abs(gap) / slow['seconds'])} less time than"
        )
        part, change = max(other["difference"].items(), key=lambda item: item[1] / gap)
        phase = part.removeprefix("computing: ")
        where = f"computing in “{clipped(phase)}”" if phase != part else part
        saved, back = abs(change), abs(change) - abs(gap)
        share = f" of the {seconds(abs(gap))}" * (back < -0.01 * saved)
        share += f", but gives {seconds(back)} back" * (back > 0.01 * saved)
        return (
            f"{clipped(fast['name'], 60)} {faster} {clipped(slow['name'], 60)}: "
            f"{seconds(fast['seconds'])} against {seconds(slow['seconds'])}. It saves most on "
            f"{where}: {seconds(saved)}{share}."
        )

    def agreement(self) -> str:
        """Metrics may be times, which differ by right, so they are not part of the answer."""
        first, *others = (result.metrics for result in self.results.values())
        names = dict.fromkeys(name for metrics in (first, *others) for name in metrics)
        unlike = [
            clipped(name) for name in names if any(m.get(name) != first.get(name) for m in others)
        ]
        metrics = f" These metrics differ: {listed(unlike[:MAX_PARTS])}." * bool(unlike)
        if (identical := self.document["identical_answers"]) is None:
            same = " Their metrics are identical." * bool(names)
            return "These runs return no array." + (metrics or same)
        differing = [clipped(run["name"]) for run in self.runs if not run["answer"]["identical"]]
        if identical:
            labelled = all(result.labels is not None for result in self.results.values())
            return (
                "The labels are identical." if labelled else f"The arrays are identical.{metrics}"
            )
        return f"The answer differs from {self._baseline}'s in {listed(differing)}."

    @property
    def _baseline(self) -> str:
        return clipped(self.runs[0]["name"])

    def cautions(self) -> Iterator[str]:
        """Say where the runs were not given the same task."""
        for kind, words in ("inputs", "The inputs differ"), ("keys", "The workloads differ"):
            if runs := [run for run in self.runs if run[f"different_{kind}"]]:
                keys = dict.fromkeys(key for run in runs for key in run[f"different_{kind}"])
                names = listed(clipped(run["name"]) for run in runs)
                yield (
                    f"{words} in {listed(map(clipped, list(keys)[:MAX_PARTS]))}, so "
                    f"{self._baseline} did not have the same task as {names}."
                )
        for run in (run for run in self.runs if run["dropped_mapping"]):
            own = f"its default, {run['mapping']}" if run["mapping"] else "its default"
            yield f"{run['name']} cannot run the {run['dropped_mapping']} mapping, and ran {own}."

    def notes(self) -> Iterator[str]:
        scaled = [run for run in self.runs if run["efficiency"] and run["processors"] > 1]
        if against := dict.fromkeys(clipped(run["efficiency_against"]) for run in scaled):
            yield f"Efficiency is speed-up for each processor, against {listed(against)}."
        if without := [clipped(run["name"]) for run in self.runs if run["efficiency"] is None]:
            yield (
                f"No efficiency is given for {listed(without)}: it needs one kind of processor, "
                "and a run of the same task on fewer of them."
            )
        if long := [clipped(r["name"]) for r in self.runs if r["time_from"] != "critical path"]:
            yield f"No critical path was kept for {listed(long)}; the busiest node stands in."
        for run in self.runs:
            for name, found in list(run["answer"]["differences"].items())[:MAX_PARTS]:
                yield f"{clipped(run['name'])}: {_difference(clipped(name), found)}."

    def table(self, leaving_out: Sequence[str] = ()) -> Table:
        columns = {
            "Run": lambda run: clipped(run["name"]),
            "Mapping": lambda run: shown(run["mapping"]),
            "Time": lambda run: seconds(run["seconds"]),
            "Speed-up": lambda run: _optional(times, run["speed_up"]),
            "Efficiency": lambda run: _optional(percent, run["efficiency"]),
            "Utilisation": lambda run: percent(run["utilisation"]),
            "Processors": lambda run: number(run["processors"]),
            "Operations": lambda run: number(sum(run["operations"].values())),
            "Messages": lambda run: number(run["messages"]),
            "Traffic": lambda run: size(run["link_bytes"]),
            "Error": lambda run: _optional(percent, run["answer"]["pixel_error"]),
            "Answer": lambda run: "baseline" if run is self.runs[0] else _verdict(run["answer"]),
        }
        cells = {
            name: list(map(cell, self.runs))
            for name, cell in columns.items()
            if name not in leaving_out
        }
        if cells["Mapping"] == cells["Run"]:
            del cells["Mapping"]
        cells = {name: column for name, column in cells.items() if set(column) != {"–"}}
        return Table(list(cells), list(zip(*cells.values(), strict=True)))

    def parts(self, key: str) -> dict[str, list[float]]:
        """Return each run's `time` or `difference` by part, with the least phases gathered."""
        weights = Counter[str]()
        for run in self.runs:
            weights.update({part: t / (run["seconds"] or 1) for part, t in run["time"].items()})
        last = [part for part in (MESSAGES, WAITING) if weights.pop(part, None) is not None]
        phases = [part for part, _ in weights.most_common()]
        groups = {part: [part] for part in phases}
        if len(phases) > (most := MAX_PARTS - 2):
            groups = {part: [part] for part in phases[: most - 1]}
            groups["computing: the rest"] = phases[most - 1 :]
        return {
            name: [sum(run[key][part] for part in members) for run in self.runs]
            for name, members in (groups | {part: [part] for part in last}).items()
        }

    def differences(self) -> Table:
        """The baseline's time by part, and how much more or less each other run took."""
        spent, changes = self.parts("time"), self.parts("difference")
        spent["total"] = [run["seconds"] for run in self.runs]
        changes["total"] = [each - spent["total"][0] for each in spent["total"]]
        rows = [
            (clipped(part), seconds(spent[part][0]), *map(_signed, changes[part][1:]))
            for part in spent
        ]
        return Table(("Time in", *(clipped(run["name"], 24) for run in self.runs)), rows)

    def metrics(self) -> Table:
        names = list(dict.fromkeys(name for run in self.runs for name in run["metrics"]))
        rows = [
            (clipped(name), *(shown(run["metrics"].get(name)) for run in self.runs))
            for name in names[:MAX_ROWS]
        ]
        return Table(("Metric", *(clipped(run["name"], 24) for run in self.runs)), rows)

    def limits(self) -> Table:
        rows = [(clipped(name), finding(Usage(r)).cause) for name, r in self.results.items()]
        return Table(("Run", "Finding"), rows)

    def assumptions(self) -> dict[str, Sequence[Sequence[object]]]:
        runs = self.results.items()
        return {clipped(name): figures(Usage(run), "assumption").rows for name, run in runs}

    def figure(self) -> "Figure":
        from archsim.report import charts

        return charts.comparison([run["name"] for run in self.runs], self.parts("time"))

    def files(self) -> dict[str, bytes]:
        from archsim.report import pages, pictures
        from archsim.report.figures import svg

        drawn, first = svg(self.figure()), next(iter(self.results.values()))
        titles = {result.title for result in self.results.values()}
        page = pages.render(
            "comparison.html",
            title=clipped(f"{first.title}, compared", 300) if len(titles) == 1 else "Runs compared",
            comparison=self,
            drawn=drawn,
            pictures=pictures.disagreements(self.results),
        )
        contents = page, self._csv(), drawn, self.json().encode()
        return dict(zip(COMPARISON_FILES, contents, strict=True))

    def _csv(self) -> bytes:
        rows = [
            {key: run[key] for key in ("name", "speed_up", "efficiency")}
            | {"identical": run["answer"]["identical"], **totals(Usage(result))}
            | {f"difference.{part}": change for part, change in run["difference"].items()}
            for run, result in zip(self.runs, self.results.values(), strict=True)
        ]
        header = list(dict.fromkeys(key for row in rows for key in row))
        return Table(header, [list(map(row.get, header)) for row in rows]).csv()


def _optional(form: Any, value: float | None) -> str:
    return "–" if value is None else str(form(value))


def _signed(change: float) -> str:
    return ("+" if change > 0 else "−" if change else "") + seconds(abs(change))


def _verdict(answer: dict[str, Any]) -> str:
    shares = [found.get("share") for found in answer["differences"].values()]
    if not shares:
        return "identical" if answer["identical"] else "–"
    return f"{percent(shares[0])} differs" if len(shares) == 1 and shares[0] else "differs"


def _difference(name: str, found: dict[str, Any]) -> str:
    if "shapes" in found:
        first, own = ("absent" if s is None else " × ".join(map(str, s)) for s in found["shapes"])
        return f"the array {name} is {own}, and in the baseline is {first}"
    if (renumbered := found.get("share_if_renumbered")) is not None:
        after = f", or {percent(renumbered)} once renumbered" * (renumbered < found["share"])
        return f"{percent(found['share'])} of the labels differ{after}"
    most = "" if found["largest"] is None else f", by at most {found['largest']:.3g}"
    return f"{percent(found['share'])} of the values in {name} differ{most}"
