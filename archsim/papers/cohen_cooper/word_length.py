"""How many bits do the pyramid's cells need? The paper counts its multipliers, but not their width.

One sweep runs several images in each of a list of formats. Its `truth` is the labels that the
image gets with no rounding, so its `pixel_error` is the share of labels that a format changes.
Each `Baseline` also explains the sweep's curves, with arithmetic that uses no format.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import archsim
from archsim.counting import FLOAT64, Array, FixedPoint, directly, format_named
from archsim.papers.studies import Progress, silent
from archsim.report import figures
from archsim.report.markdown import Page, render
from archsim.report.tables import Table
from archsim.report.text import MISSING, number, percent
from archsim.scenario.jobs import prepare
from archsim.scenario.scenarios import Scenario
from archsim.segmentation import hierarchy
from archsim.segmentation.fitting import Sources
from archsim.segmentation.hierarchy.pyramid import level_sides
from archsim.segmentation.setup import set_up_hierarchical

TEMPLATE = Path(__file__).with_name("word_length.md.jinja")
KEY = "machine.cell.format"
TOLERANCE = 0.01  # the share of an image's labels that the looser answer lets change
# A centred byte's square is below 2^16, and the largest window has 2^14 pixels. A term is less than
# twice the sum of the squares, and has a sign. So this many integer bits hold any term.
AMPLE_INTEGER_BITS = 32
AMPLE_FRACTION_BITS = 20  # which leaves the word within the 53 bits that a format can have


class Case(NamedTuple):
    """A shipped scenario's image and method, with a window of some side."""

    name: str
    scenario: str
    window: int


CASES = (
    Case("gravel, grass", "pyramid", 64),
    Case("brick, grass", "textures", 128),
    Case("drifting contrast", "fig-13", 32),
    Case("shaded can", "fig-14", 64),
    Case("grass, earth", "grass-earth", 64),
    Case("binary", "auto-binary", 32),
)
FLOATS = ("bfloat16", "float16", "float32", FLOAT64.name)
BY_INTEGER_BITS = tuple(f"q{bits}.{AMPLE_FRACTION_BITS}" for bits in range(8, 29))
BY_FRACTION_BITS = tuple(f"q{AMPLE_INTEGER_BITS}.{bits}" for bits in range(17))
FORMATS = (*FLOATS, *BY_INTEGER_BITS, *BY_FRACTION_BITS)
# The formats in which the first case's overflows are listed by line.
TRACED = ("float16", *(f"q{bits}.{AMPLE_FRACTION_BITS}" for bits in (12, 16, 18, 20)))
# The fraction bits at which rounding everything is set beside rounding only the parameters.
COARSE_FRACTION_BITS = range(3, 10)


class Point(NamedTuple):
    """What one format does to one case. It is a row of `runs.csv`."""

    case: str
    format: str
    labels_changed: float  # as a share of the pixels
    overflows: int
    cost: float


class Baseline:
    """A case with no rounding."""

    def __init__(self, case: Case) -> None:
        self.case = case
        changes = {"machine": "pyramid", "workload.window": case.window}
        job = prepare(Scenario.installed(case.scenario).changed(changes))
        self.result = job.run()
        self.labels = self.result.arrays["labels"]
        self.scenario = {
            "workload": job.scenario.table["workload"],
            "input": job.inputs.values | {"truth": self.labels},
        }

        given = job.arguments
        self.options: hierarchy.Options = given["options"]
        sources = Sources(*(given.get(name, ()) for name in Sources._fields))
        setup = set_up_hierarchical(given["image"], sources, self.options, given["fitting"])
        (self._image,) = setup.frames
        self._windows = hierarchy.windows(self._image.shape, setup.classes, self.options)

    def bits_for_terms(self, sides: Sequence[int]) -> int:
        """Return the integer bits, with the sign, that hold the terms of blocks of these sides."""
        options = self.options
        largest = 0.0
        for area, models in self._windows:
            centred = directly(hierarchy.centre_window, self._image[area], models, options)
            terms = directly(hierarchy.ring_terms, centred, models, options)
            for side in sides:
                level = hierarchy.level_terms(terms, options.window // side)
                largest = max(largest, np.abs(level).max())
        return math.floor(math.log2(largest)) + 2

    def changed_by_parameters(self, fraction_bits: int) -> float:
        """Return the share of labels that change if only the means and coefficients are rounded."""

        def rounded(values: Array) -> Array:
            return np.ldexp(np.rint(np.ldexp(values, fraction_bits)), -fraction_bits)

        labels = np.empty_like(self.labels)
        for area, models in self._windows:
            coarse = models._replace(
                textures=models.textures._replace(mean=rounded(models.textures.mean)),
                coefficients=rounded(models.coefficients),
            )
            pixels = self._image[area]
            labels[area] = directly(hierarchy.segment_window, pixels, coarse, self.options)
        return float(np.mean(labels != self.labels))


def sweep_points(
    baselines: Sequence[Baseline], formats: Sequence[str], progress: Progress = silent
) -> list[Point]:
    """Run each case in each format."""
    sweep = archsim.sweep(
        {"machine": "pyramid"},
        {KEY: list(formats)},
        designs=[{"name": each.case.name, **each.scenario} for each in baselines],
        progress=lambda done, total: progress(f"{done} of {total} runs"),
    )
    points = []
    for row in sweep.rows:
        if row["status"] != "ok":
            raise archsim.SimulationError(f"{row['design']} in {row[KEY]}: {row['reason']}")
        points.append(
            Point(
                case=row["design"],
                format=row[KEY],
                labels_changed=row["pixel_error"],
                overflows=row["overflows"],
                cost=round(row["cost"]),
            )
        )
    return points


class Outcomes:
    """Some points, by format and then by case."""

    def __init__(self, points: Sequence[Point]) -> None:
        self.by_format: dict[str, dict[str, Point]] = {}
        for point in points:
            self.by_format.setdefault(point.format, {})[point.case] = point

    def most_changed(self, format: str) -> float:
        """Return the greatest share of labels that a format changes in any case."""
        return max(point.labels_changed for point in self.by_format[format].values())

    def overflows(self, format: str) -> int:
        """Return a format's overflows in all the cases."""
        return sum(point.overflows for point in self.by_format[format].values())

    def cost(self, format: str) -> float:
        """Return the cost of the first case's machine."""
        return self.by_format[format][CASES[0].name].cost

    def word_within(self, tolerance: float) -> str | None:
        """Join the fewest integer bits and fraction bits that each change no more labels."""
        integer, fraction = (
            shortest(series, lambda format: self.most_changed(format) <= tolerance)
            for series in (BY_INTEGER_BITS, BY_FRACTION_BITS)
        )
        if integer is None or fraction is None:
            return None
        return f"q{integer_bits(integer)}.{fraction_bits(fraction)}"

    def keeping_labels(self, case: Case, series: Sequence[str]) -> str | None:
        """Return the format of a series from which on a case's labels are unchanged."""
        return shortest(series, lambda format: not self.by_format[format][case.name].labels_changed)

    def without_overflow(self, case: Case) -> str | None:
        """Return the format from which on more integer bits save a case no overflow."""
        return shortest(
            BY_INTEGER_BITS, lambda format: not self.by_format[format][case.name].overflows
        )


def shortest(series: Sequence[str], is_enough: Callable[[str], bool]) -> str | None:
    """Return the first format that is enough along with all after it, if the last one is."""
    found = None
    for format in reversed(series):
        if not is_enough(format):
            break
        found = format
    return found


def bits(format: str) -> int:
    """Return the length of a format's word."""
    return format_named(format).bits


def fraction_bits(format: str) -> int:
    """Return the bits after the point of a fixed-point format."""
    fixed = format_named(format)
    assert isinstance(fixed, FixedPoint)
    return fixed.fraction


def integer_bits(format: str) -> int:
    """Return the bits before the point of a fixed-point format, with the sign."""
    return bits(format) - fraction_bits(format)


def page(progress: Progress = silent) -> Page:
    """Run the sweep, and then the words that it suggests. Return the report."""
    baselines = [Baseline(case) for case in CASES]
    points = sweep_points(baselines, FORMATS, progress)
    exact = Outcomes(points).word_within(0)
    near = Outcomes(points).word_within(TOLERANCE)
    words = [word for word in dict.fromkeys([near, exact]) if word]
    if untried := [word for word in words if word not in FORMATS]:
        points += sweep_points(baselines, untried, progress)

    outcomes = Outcomes(points)
    safe = shortest(BY_INTEGER_BITS, lambda format: not outcomes.overflows(format))
    text = render(
        TEMPLATE,
        cases=CASES,
        outcomes=outcomes,
        exact=exact,
        near=near,
        safe=safe,
        tolerance=TOLERANCE,
        ample_integer_bits=AMPLE_INTEGER_BITS,
        ample_fraction_bits=AMPLE_FRACTION_BITS,
        bits=bits,
        integer_bits=integer_bits,
        fraction_bits=fraction_bits,
        word_table=_format_table(outcomes, [*FLOATS, *words]),
        case_table=_case_table(baselines),
        range_table=_range_table(baselines, outcomes),
        line_table=_line_table(baselines[0]),
        fraction_table=_fraction_table(baselines, outcomes),
    )
    runs = Table(Point._fields, points).csv()
    return Page(text, {"word-length.svg": figures.svg(chart(outcomes)), "runs.csv": runs})


def _case_table(baselines: Sequence[Baseline]) -> Table:
    rows = []
    for each in baselines:
        name, scenario, window = each.case
        height, width = each.labels.shape
        first_block, *_ = each.options.stages
        error = percent(each.result.answer["pixel_error"])
        rows.append([name, f"`{scenario}`", f"{width} × {height}", window, first_block, error])
    header = ["Image", "Scenario", "Pixels", "Window", "First block", "Error with no rounding"]
    return Table(header, rows)


def _range_table(baselines: Sequence[Baseline], outcomes: Outcomes) -> Table:
    """Set the integer bits that the terms take beside those that the sweep finds enough."""

    def found(format: str | None) -> object:
        return integer_bits(format) if format else MISSING

    rows = [
        [
            each.case.name,
            each.bits_for_terms(each.options.levels_read),
            found(outcomes.keeping_labels(each.case, BY_INTEGER_BITS)),
            each.bits_for_terms(level_sides(each.options)),
            found(outcomes.without_overflow(each.case)),
        ]
        for each in baselines
    ]
    header = ["Image", "Terms read", "No label changes", "All terms", "No overflow"]
    return Table(header, rows)


def _line_table(baseline: Baseline) -> Table:
    """Count one case's overflows on each source line, in each of the `TRACED` formats."""
    counts: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for format in TRACED:
        result = archsim.run({"machine": "pyramid", **baseline.scenario}, overrides={KEY: format})
        for line in result.overflow_lines:
            counts[line["kernel"], line["text"]][format] += line["count"]
    rows = [
        [f"`{kernel}`", f"`{text}`", *(number(count[format]) for format in TRACED)]
        for (kernel, text), count in sorted(counts.items())
    ]
    return Table(["Kernel", "Line", *(f"`{format}`" for format in TRACED)], rows)


def _fraction_table(baselines: Sequence[Baseline], outcomes: Outcomes) -> Table:
    """Set the labels that few fraction bits change beside those that the parameters' alone do."""

    def pair(baseline: Baseline, bits: int) -> str:
        point = outcomes.by_format[BY_FRACTION_BITS[bits]][baseline.case.name]
        return f"{percent(point.labels_changed)} ({percent(baseline.changed_by_parameters(bits))})"

    rows = [[bits, *(pair(each, bits) for each in baselines)] for bits in COARSE_FRACTION_BITS]
    return Table(["Fraction bits", *(case.name for case in CASES)], rows)


def _format_table(outcomes: Outcomes, formats: Sequence[str]) -> Table:
    names = [case.name for case in CASES]
    rows = []
    for format in formats:
        changed = [percent(outcomes.by_format[format][name].labels_changed) for name in names]
        totals = number(outcomes.overflows(format)), number(outcomes.cost(format))
        rows.append([f"`{format}`", bits(format), *changed, *totals])
    return Table(["Format", "Bits", *names, "Overflows", "Cost, $"], rows)


def chart(outcomes: Outcomes) -> Figure:
    """Draw labels changed, overflows and cost, in a column of panels for each series of formats."""
    columns = {
        "Floating point": FLOATS[:-1],
        f"Fixed point qI.{AMPLE_FRACTION_BITS}: integer bits vary": BY_INTEGER_BITS,
        f"Fixed point q{AMPLE_INTEGER_BITS}.F: fraction bits vary": BY_FRACTION_BITS,
    }
    drawing = figures.figure(figures.WIDTH, 7.5)
    panels = drawing.subplots(
        3, 3, sharex="col", sharey="row", width_ratios=(4, 10, 9), height_ratios=(3, 2, 2)
    )
    for (title, series), column in zip(columns.items(), panels.T, strict=True):
        _draw_series(outcomes, series, *column)
        column[0].set_title(title, fontsize=10)
    changed_axes, overflow_axes, cost_axes = panels[:, 0]
    changed_axes.set_yscale("symlog", linthresh=0.01, linscale=0.6)
    changed_axes.set(ylabel="Labels changed, %", ylim=(-0.003, 130))
    changed_axes.yaxis.set_major_formatter(lambda share, _: f"{share:g}")
    overflow_axes.set_yscale("symlog", linthresh=1)
    overflow_axes.set(ylabel="Overflows", ylim=(-0.4, 3e6), yticks=[0, 10, 1000, 100_000])
    cost_axes.set(ylabel=f"Cost of {CASES[0].window} × {CASES[0].window}, $ million", ylim=0)
    drawing.legend(
        *changed_axes.get_legend_handles_labels(),
        loc="outside upper center",
        ncols=len(CASES),
        frameon=False,
        fontsize=9,
    )
    return drawing


def _draw_series(
    outcomes: Outcomes,
    series: Sequence[str],
    changed_axes: Axes,
    overflow_axes: Axes,
    cost_axes: Axes,
) -> None:
    is_fixed = isinstance(format_named(series[0]), FixedPoint)
    line = "-" if is_fixed else "none"
    places = range(len(series))
    for case, marker, colour in zip(CASES, "osD^vP", figures.COLOURS, strict=False):
        points = [outcomes.by_format[format][case.name] for format in series]
        style: dict[str, Any] = {"marker": marker, "color": colour, "linestyle": line}
        style |= {"markersize": 4, "linewidth": 1, "label": f"{case.name} ({case.window})"}
        changed_axes.plot(places, [100 * point.labels_changed for point in points], **style)
        overflow_axes.plot(places, [point.overflows for point in points], **style)
    costs = [outcomes.cost(format) / 1e6 for format in series]
    cost_axes.plot(places, costs, marker="o", markersize=4, color=figures.INK, linestyle=line)
    if is_fixed:
        varied = integer_bits if series == BY_INTEGER_BITS else fraction_bits
        ticks = [f"{varied(format)}\n({bits(format)})" for format in series]
        cost_axes.set_xlabel("Bits (and the whole word's)")
    else:
        ticks = [f"{format}\n({bits(format)})" for format in series]
    step = 2 if is_fixed else 1
    cost_axes.set_xticks(places[::step], ticks[::step])
    cost_axes.set_xlim(-0.5, len(series) - 0.5)
    for axes in changed_axes, overflow_axes, cost_axes:
        axes.grid(axis="y", color=figures.FAINT)
