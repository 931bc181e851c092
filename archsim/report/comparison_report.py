"""A comparison in words, tables and a chart, from which its page and its summary are made."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from archsim.analysis.comparison import MESSAGES, WAITING, Part, time_by_part
from archsim.analysis.usage import float_operations, integer_operations
from archsim.counting import FLOAT64
from archsim.report.run import MAX_TITLE_LENGTH, finding_of
from archsim.report.run_tables import CODE_HEADINGS, MAX_ROWS, model_figures, where
from archsim.report.tables import Table
from archsim.report.text import (
    MISSING,
    clipped,
    dimensions,
    listed,
    number,
    paragraph,
    percent,
    plural,
    seconds,
    shown,
    size,
    times,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from archsim.report.comparison import Comparison

MAX_LISTED = 8  # metrics, keys or arrays in one sentence
MAX_PHASES = 6  # that have a row or a colour, the last of which may be OTHER_PHASES
OTHER_PHASES = Part("computing: the rest")
MIN_RATIO = 1.1  # a smaller speed-up is given as a percentage of the time
NEGLIGIBLE = 0.01  # the share of a saving that is too small to mention

Entry = dict[str, Any]  # of a run in comparison.json


class ComparisonReport:
    """The sentences, tables and chart that describe a `Comparison`."""

    def __init__(self, comparison: "Comparison") -> None:
        self._runs = comparison.runs
        self._baseline = comparison.runs[0]
        self._results = comparison.results
        self._identical: bool | None = comparison.document["identical_answers"]
        self._parts = {
            part.name: part for result in self._results.values() for part in time_by_part(result)
        }

    def summary(self) -> str:
        """Return the verdict and the main tables, for a terminal."""
        omitted = ["Utilisation", "Messages"]
        if any("instructions" in run for run in self._runs):  # which takes their room
            omitted += "Float ops", "Integer ops"
        blocks = [
            paragraph(" ".join([self.verdict(), self.agreement(), *self.cautions()])),
            self.table(leaving_out=omitted).text(),
            self.differences().text(),
            "\n".join(map(paragraph, self.notes())),
        ]
        return "\n\n".join(blocks).rstrip()

    def title(self) -> str:
        """Return the page's title, which has the runs' own if they share one."""
        titles = {result.title for result in self._results.values()}
        if len(titles) > 1:
            return "Runs compared"
        return clipped(f"{titles.pop()}, compared", MAX_TITLE_LENGTH)

    def verdict(self) -> str:
        """Set the baseline against the fastest run or, if it is that, against the slowest."""
        fastest, *_, slowest = sorted(self._runs, key=itemgetter("seconds"))
        if fastest["seconds"] == slowest["seconds"]:
            return f"Every run takes the same time, {seconds(fastest['seconds'])}."
        if fastest["seconds"] < self._baseline["seconds"]:
            fast, slow = fastest, self._baseline
        else:
            fast, slow = self._baseline, slowest
        ratio = slow["seconds"] / fast["seconds"] if fast["seconds"] else math.nan
        if ratio >= MIN_RATIO:
            beats = f"is {times(ratio)} as fast as"
        else:
            share = (slow["seconds"] - fast["seconds"]) / slow["seconds"]
            beats = f"takes {percent(share)} less time than"
        return (
            f"{clipped(fast['name'], 60)} {beats} {clipped(slow['name'], 60)}: "
            f"{seconds(fast['seconds'])} against {seconds(slow['seconds'])}. "
            f"{self._greatest_saving(fast, slow)}"
        )

    def _greatest_saving(self, fast: Entry, slow: Entry) -> str:
        savings = {
            name: slow["difference"][name] - fast["difference"][name] for name in fast["time"]
        }
        part = self._parts[max(savings, key=lambda name: savings[name])]
        place = part.name if part.phase is None else f"computing in “{clipped(part.phase)}”"
        saved = savings[part.name]
        gap = slow["seconds"] - fast["seconds"]
        sentence = f"It saves most on {place}: {seconds(saved)}"
        if gap - saved > NEGLIGIBLE * saved:
            sentence += f" of the {seconds(gap)}"
        elif saved - gap > NEGLIGIBLE * saved:
            sentence += f", but gives {seconds(saved - gap)} back"
        return f"{sentence}."

    def agreement(self) -> str:
        """Say whether the runs gave the same answer.

        Metrics may be times, which are expected to differ, so they are not part of the answer.
        """
        if self._identical is False:
            differing = [run for run in self._runs if not run["answer"]["identical"]]
            return f"The answer differs from {_names([self._baseline])}'s in {_names(differing)}."
        if all(result.labels is not None for result in self._results.values()):
            return "The labels are identical."
        words = "The arrays are identical." if self._identical else "These runs return no array."
        metrics = self._metric_names()
        if unlike := [name for name in metrics if self._metric_differs(name)]:
            words += f" These metrics differ: {_first_few(unlike)}."
        elif metrics and self._identical is None:
            words += " Their metrics are identical."
        return words

    def _metric_names(self) -> list[str]:
        return _distinct(name for run in self._runs for name in run["metrics"])

    def _metric_differs(self, name: str) -> bool:
        baseline, *others = (run["metrics"].get(name) for run in self._runs)
        return any(value != baseline for value in others)

    def cautions(self) -> list[str]:
        """Say which runs had another task, could not use the same mapping, or had overflows."""
        cautions = []
        for key, subject in ("different_inputs", "inputs"), ("different_keys", "workloads"):
            if runs := [run for run in self._runs if run[key]]:
                differing = _distinct(name for run in runs for name in run[key])
                cautions.append(
                    f"The {subject} differ in {_first_few(differing)}, so "
                    f"{_names([self._baseline])} did not have the same task as {_names(runs)}."
                )
        for run in self._runs:
            if dropped := run["dropped_mapping"]:
                own = f"its default, {run['mapping']}" if run["mapping"] else "its default"
                cautions.append(f"{run['name']} cannot run the {dropped} mapping, and ran {own}.")
            if run["overflows"]:
                first, *_ = self._results[run["name"]].overflow_lines
                cautions.append(
                    f"{clipped(run['name'])} had {plural(run['overflows'], 'overflow')}, most "
                    f"often at {where(first)}, so its answer may be wrong."
                )
        return cautions

    def notes(self) -> list[str]:
        """Say how the efficiencies and times were found, and how each differing array differs."""
        notes = []
        scaled = [run for run in self._runs if run["efficiency"] and run["processors"] > 1]
        if scaled:
            against = _distinct(clipped(run["efficiency_against"]) for run in scaled)
            notes.append(f"Efficiency is speed-up for each processor, against {listed(against)}.")
        unscaled = [run for run in self._runs if run["efficiency"] is None]
        if unscaled:
            notes.append(
                f"No efficiency is given for {_names(unscaled)}: it needs one kind of processor, "
                "and a run of the same task on fewer of them."
            )
        pathless = [run for run in self._runs if not self._results[run["name"]].critical_path]
        if pathless:
            notes.append(
                f"No critical path was kept for {_names(pathless)}; the busiest node stands in."
            )
        for run in self._runs:
            for array, difference in list(run["answer"]["differences"].items())[:MAX_LISTED]:
                notes.append(f"{clipped(run['name'])}: {_described(clipped(array), difference)}.")
        return notes

    def table(self, leaving_out: Sequence[str] = ()) -> Table:
        """Tabulate the runs' totals, less any empty column and those headed as in `leaving_out`."""
        records = [self._totals(run) for run in self._runs]
        header = [
            heading
            for heading in records[0]
            if heading not in leaving_out and any(record[heading] for record in records)
        ]
        if all(run["name"] == run["mapping"] for run in self._runs) and "Mapping" in header:
            header.remove("Mapping")
        rows = [[record[heading] or MISSING for heading in header] for record in records]
        return Table(header, rows)

    def _totals(self, run: Entry) -> dict[str, str | None]:
        formats = run["formats"]
        if not formats and any(other["formats"] for other in self._runs):
            formats = [FLOAT64.name]
        return {
            "Run": clipped(run["name"]),
            "Mapping": _if_known(shown, run["mapping"]),
            "Format": clipped(", ".join(formats)),
            "Time": seconds(run["seconds"]),
            "Speed-up": _if_known(times, run["speed_up"]),
            "Efficiency": _if_known(percent, run["efficiency"]),
            "Utilisation": percent(run["utilisation"]),
            "Processors": number(run["processors"]),
            "Float ops": number(float_operations(run["operations"])),
            "Integer ops": _if_known(number, integer_operations(run["operations"])),
            **{heading: _if_known(number, run.get(key)) for key, heading in CODE_HEADINGS.items()},
            "Messages": number(run["messages"]),
            "Traffic": size(run["link_bytes"]),
            "Error": _if_known(percent, run["answer"]["pixel_error"]),
            "Answer": "baseline" if run is self._baseline else _likeness(run["answer"]),
        }

    def differences(self) -> Table:
        """Tabulate the baseline's time by part, and how much more or less each other run took."""
        others = self._runs[1:]
        rows = []
        for part, members in self._groups().items():
            spent = _sum_of(self._baseline["time"], members)
            changes = [_signed(_sum_of(run["difference"], members)) for run in others]
            rows.append((clipped(part.name), seconds(spent), *changes))
        total = self._baseline["seconds"]
        rows.append(("total", seconds(total), *(_signed(run["seconds"] - total) for run in others)))
        return Table(("Time in", *self._run_headings()), rows)

    def figure(self) -> "Figure":
        """Draw each run's time, and how it divides into parts."""
        from archsim.report import charts

        parts = {
            part: [_sum_of(run["time"], members) for run in self._runs]
            for part, members in self._groups().items()
        }
        return charts.comparison([run["name"] for run in self._runs], parts)

    def _groups(self) -> dict[Part, list[Part]]:
        """Return the parts to show, in order, each with the parts that it stands for.

        Phases come first, by their share of the runs. Those that do not fit are gathered as one.
        """
        weights = Counter[Part]()
        for run in self._runs:
            for name, spent in run["time"].items():
                weights[self._parts[name]] += spent / (run["seconds"] or 1)
        phases = [part for part, _ in weights.most_common() if part.phase is not None]
        if len(phases) > MAX_PHASES:
            groups = {part: [part] for part in phases[: MAX_PHASES - 1]}
            groups[OTHER_PHASES] = phases[MAX_PHASES - 1 :]
        else:
            groups = {part: [part] for part in phases}
        return groups | {part: [part] for part in (MESSAGES, WAITING) if part in weights}

    def metrics(self) -> Table:
        """Tabulate each metric that any run's workload returned."""
        rows = [
            (clipped(name), *(shown(run["metrics"].get(name)) for run in self._runs))
            for name in self._metric_names()[:MAX_ROWS]
        ]
        return Table(("Metric", *self._run_headings()), rows)

    def _run_headings(self) -> list[str]:
        return [clipped(run["name"], 24) for run in self._runs]

    def limits(self) -> Table:
        """Tabulate what limits each run."""
        rows = [(clipped(name), finding_of(result).cause) for name, result in self._results.items()]
        return Table(("Run", "Finding"), rows)

    def assumptions(self) -> dict[str, Sequence[Sequence[object]]]:
        """Return, by run, a row for each figure of its machine that is assumed."""
        return {
            clipped(name): model_figures(result, "assumption").rows
            for name, result in self._results.items()
        }


def _names(runs: Iterable[Entry]) -> str:
    return listed(clipped(run["name"]) for run in runs)


def _first_few(names: Sequence[str]) -> str:
    return listed(clipped(name) for name in names[:MAX_LISTED])


def _distinct(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(names))


def _sum_of(seconds_by_name: dict[str, float], parts: Iterable[Part]) -> float:
    return sum(seconds_by_name[part.name] for part in parts)


def _if_known(formatted: Callable[[Any], str], value: object) -> str | None:
    return None if value is None else formatted(value)


def _signed(change: float) -> str:
    if change > 0:
        return f"+{seconds(change)}"
    if change < 0:
        return f"−{seconds(-change)}"
    return seconds(0)


def _likeness(answer: dict[str, Any]) -> str | None:
    """Say in a word or two how an answer compares with the baseline's, if there is one."""
    if answer["identical"] is None:
        return None
    if answer["identical"]:
        return "identical"
    first, *others = answer["differences"].values()
    if "share" in first and not others:
        return f"{percent(first['share'])} differs"
    return "differs"


def _described(array: str, difference: dict[str, Any]) -> str:
    """Say how one array differs from the baseline's."""
    if "shapes" in difference:
        baseline, own = (
            "absent" if shape is None else dimensions(shape) for shape in difference["shapes"]
        )
        return f"the array {array} is {own}, and in the baseline is {baseline}"
    share = difference["share"]
    if "share_if_renumbered" in difference:
        words = f"{percent(share)} of the labels differ"
        if difference["share_if_renumbered"] < share:
            words += f", or {percent(difference['share_if_renumbered'])} once renumbered"
        return words
    words = f"{percent(share)} of the values in {array} differ"
    if difference["largest"] is not None:
        words += f", by at most {difference['largest']:.3g}"
    return words
