"""A comparison of runs as a user holds it, and the files that it is saved as."""

import json
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from archsim.analysis.comparison import Run, compared
from archsim.analysis.usage import Usage
from archsim.report.comparison_report import ComparisonReport
from archsim.report.csv_files import table_of, totals
from archsim.report.run import PAGE
from archsim.scenario.folders import Output
from archsim.scenario.results import Result

_CSV = "comparison.csv"
_FIGURE = "figures/comparison.svg"
_DOCUMENT = "comparison.json"
COMPARISON_FILES = (PAGE, _CSV, _FIGURE, _DOCUMENT)


class Comparison:
    """Runs set side by side, as `archsim.compare` returns them. The first is the baseline.

    `runs` has a dict for each run, with its `name`, its `seconds`, its `speed_up` and the other
    keys that `docs/reports.md` lists. `results` holds each run's `Result` by that name.
    `document` is the whole of `comparison.json`.

    A comparison prints as a summary, and in a notebook it shows its report.
    """

    def __init__(self, runs: Sequence[Run], input_files: Collection[Path] = ()) -> None:
        self._input_files = input_files
        self.results: dict[str, Result] = {run.name: run.result for run in runs}
        self.document: dict[str, Any] = compared(runs)
        self.runs: list[dict[str, Any]] = self.document["runs"]

    def json(self) -> str:
        """Return the text of `comparison.json`, which is what `archsim compare --json` prints."""
        return json.dumps(self.document, indent=2, allow_nan=False) + "\n"

    def save(self, folder: str | Path) -> None:
        """Write `report.html`, its figure, `comparison.csv` and `comparison.json` to a folder."""
        output(Path(folder), self._input_files).write(files(self))

    def __repr__(self) -> str:
        return ComparisonReport(self).summary()

    def _repr_html_(self) -> str:
        from archsim.report import pages

        return pages.framed(files(self)[PAGE])


def output(folder: Path, inputs: Collection[Path] = ()) -> Output:
    """Return the writer of a comparison's folder."""
    return Output(folder, "compare", COMPARISON_FILES, inputs)


def files(comparison: Comparison) -> dict[str, bytes]:
    """Return the content of each of `COMPARISON_FILES`."""
    from archsim.report import pages, pictures
    from archsim.report.figures import svg

    report = ComparisonReport(comparison)
    chart = svg(report.figure())
    page = pages.render(
        "comparison.html",
        title=report.title(),
        report=report,
        chart=chart,
        pictures=pictures.disagreements(comparison.results),
    )
    return {
        PAGE: page,
        _CSV: _csv(comparison),
        _FIGURE: chart,
        _DOCUMENT: comparison.json().encode(),
    }


def _csv(comparison: Comparison) -> bytes:
    records = [
        {
            "name": run["name"],
            "speed_up": run["speed_up"],
            "efficiency": run["efficiency"],
            "identical": run["answer"]["identical"],
            **totals(Usage(comparison.results[run["name"]])),
            **{f"difference.{part}": change for part, change in run["difference"].items()},
        }
        for run in comparison.runs
    ]
    return table_of(records).csv()
