"""A run's numbers as tables, rounded for reading. `templates/run.html` sets them in order."""

from collections import Counter
from collections.abc import Mapping
from itertools import islice
from typing import Any

import numpy as np

from archsim.analysis.bottlenecks import diagnose
from archsim.analysis.usage import (
    StateSeconds,
    Usage,
    float_operations,
    formats_of,
    integer_operations,
)
from archsim.counting import Array
from archsim.report.tables import Code, Share, Table
from archsim.report.text import (
    MISSING,
    clipped,
    dimensions,
    listed,
    number,
    percent,
    plural,
    seconds,
    shown,
    size,
)
from archsim.scenario.answers import SCORER_ERROR
from archsim.scenario.results import Result

MAX_ROWS = 40
MAX_PATH_ROWS = 7
MAX_LINKS = 6
MAX_LINES = 10
MAX_NODES = 20  # a larger machine's table has only the busiest and the least busy
MAX_FURTHER_HEADLINES = 6
MAX_LISTED_VALUES = 6  # a larger array is described by its range
NEGLIGIBLE_SHARE = 1e-6

# The entries of `answer` that archsim itself defines. Any other is from a plug-in's scorer.
STANDARD_ANSWERS = ("sha256", "pixel_error", "matched", "pixel_error_if_matched", SCORER_ERROR)
SOURCE_HEADINGS = ("Kernel", "Where", "Line")
CODE_HEADINGS = {
    "instructions": "Instructions",
    "instruction_misses": "Code misses",
    "data_misses": "Data misses",
}
LOSS_NAMES = {
    "idle processors": "processors with no work",
    "serial phase": "serial phases",
    "imbalance": "load imbalance",
    "dependencies": "waiting for others' results",
    "links": "transfers, and queueing for links",
    "message overhead": "message overhead",
    "cells": "cells and their wires",
    "timers": "timers",
}


def further_answers(result: Result) -> dict[str, Any]:
    """Return the entries that scorers added to a result's `answer`, beyond the standard ones."""
    return {name: value for name, value in result.answer.items() if name not in STANDARD_ANSWERS}


def headlines(usage: Usage) -> dict[str, str]:
    """Return the main figures of a run and the scores of its answer, by their headings."""
    result = usage.result
    figures = {
        "Time": seconds(result.seconds),
        "Processors": number(result.processors),
        "Utilisation": percent(usage.utilisation),
        "Float operations": number(float_operations(result.operations)),
    }
    if (integers := integer_operations(result.operations)) is not None:
        figures["Integer operations"] = number(integers)
    if "instructions" in usage.code_counts:
        figures["Instructions"] = number(result.instructions)
    if usage.overflows or formats_of(result):
        figures["Overflows"] = _if_known(usage.overflows)
    figures["Messages"] = number(result.messages)
    figures["Link traffic"] = size(result.link_bytes)
    error = result.answer["pixel_error"]
    if error is not None:
        figures["Pixel error"] = percent(error)
        error_if_matched = result.answer.get("pixel_error_if_matched", error)
        if error_if_matched < error / 2:
            figures["If the truth's classes are swapped"] = percent(error_if_matched)
    for name, value in islice(further_answers(result).items(), MAX_FURTHER_HEADLINES):
        heading = clipped(name)
        if heading in figures:
            heading = f"answer.{heading}"
        figures[heading] = clipped(shown(value))
    return figures


def losses(usage: Usage) -> Table:
    """Divide the run's time into its even share of computing, and each loss."""
    diagnosis = diagnose(usage)
    computing = "computing, if spread evenly" if len(usage.workers) > 1 else "computing"
    parts = {computing: diagnosis.even}
    for cause, lost in diagnosis.losses.items():
        parts[LOSS_NAMES[cause]] = lost
    visible = {part: time for part, time in parts.items() if usage.share(time) > NEGLIGIBLE_SHARE}
    return _shares(usage, "Time goes to", visible, MAX_ROWS)


def critical_path(usage: Usage, division: str) -> Table:
    """Divide the critical path by `kind`, `phase` or `place`."""
    return _shares(usage, division.capitalize(), usage.on_path(f"by_{division}"), MAX_PATH_ROWS)


def _shares(usage: Usage, heading: str, parts: Mapping[str, float], max_rows: int) -> Table:
    """Tabulate times with their shares of the run. The last row gathers any that do not fit."""
    kept = list(parts.items())
    if len(kept) > max_rows:
        rest = sum(time for _, time in kept[max_rows - 1 :])
        kept = [*kept[: max_rows - 1], ("the rest", rest)]
    rows = [(clipped(part), seconds(time), Share(usage.share(time))) for part, time in kept]
    return Table((heading, "Time", "Share"), rows)


def longest_phases(usage: Usage, count: int = MAX_ROWS) -> dict[str, Any]:
    """Return the result's entries for its longest phases, the longest first."""
    phases = usage.result.phases
    ranked = sorted(phases, key=lambda name: -phases[name]["seconds"])
    return {name: phases[name] for name in ranked[:count]}


def phase_times(usage: Usage, count: int = MAX_ROWS) -> Table:
    """Tabulate the time that each of the longest phases took on its busiest processor."""
    rows = [
        (clipped(name), seconds(phase["seconds"]), Share(usage.share(phase["seconds"])))
        for name, phase in longest_phases(usage, count).items()
    ]
    return Table(("Phase", "Busiest processor", "Of the run"), rows)


def phases(usage: Usage) -> Table:
    """Extend `phase_times` with each phase's time on all processors, and its operations."""
    times = phase_times(usage)
    kinds = [kind for kind, count in usage.result.operations.items() if count]
    rows = []
    for row, phase in zip(times.rows, longest_phases(usage).values(), strict=True):
        counts = [number(phase["operations"][kind]) for kind in kinds]
        rows.append((*row, seconds(phase["processor_seconds"]), *counts))
    return Table((*times.header, "All processors", *kinds), rows)


def counted_and_declared(usage: Usage) -> Table:
    """Set the work that kernels counted beside the work that the workload declared."""
    result = usage.result
    cycles = sum(
        phase["cycles"]["computing"] for node in result.nodes for phase in node["phases"].values()
    )
    total = cycles * usage.cycle
    # With no kernel, all the work was declared, whatever rounding to cycles makes of the total.
    declared = min(result.declared["processor_seconds"], total) if result.lines else total

    def row(name: str, time: float, operations: Mapping[str, int]) -> tuple[object, ...]:
        counts = [f"{count:,} {kind}" for kind, count in operations.items() if count]
        return name, seconds(time), Share(time / (total or 1)), ", ".join(counts) or "none"

    rows = [
        row("counted in kernels", total - declared, result.operations),
        row("declared by the workload", declared, result.declared["operations"]),
    ]
    return Table(("Work", "All processors", "Share", "Operations"), rows)


def levels(usage: Usage) -> Table:
    """Tabulate the cells, operations and time of each level of cells, from the highest down."""
    kinds = ["mul", "add"]
    if any(level.is_integer for level in usage.levels):
        kinds += ["int_mul", "int_add"]
    rows = [
        (
            level.level,
            number(level.cells),
            *(number(level.operations[kind]) for kind in kinds),
            seconds(level.mean_computing),
            MISSING if level.on_path is None else seconds(level.on_path),
        )
        for level in islice(reversed(usage.levels), MAX_ROWS)
    ]
    return Table(("Level", "Cells", *kinds, "Mean cell computes", "On the path"), rows)


def nodes(usage: Usage) -> Table:
    """Tabulate every node of a small machine, or those that computed most and least."""
    states = usage.states
    places = list(range(len(usage.nodes)))
    if len(places) > MAX_NODES:
        ranked = np.argsort(-states.computing, kind="stable").tolist()
        places = ranked[:10] + ranked[-5:]
    counts = {key: heading for key, heading in CODE_HEADINGS.items() if key in usage.code_counts}
    rows = [
        (
            clipped(usage.name(place)),
            Share(usage.share(states.computing[place])),
            percent(usage.share(states.communicating[place])),
            percent(usage.share(states.waiting[place])),
            percent(usage.share(states.idle[place])),
            size(usage.nodes[place]["bytes_sent"]),
            size(usage.nodes[place]["bytes_received"]),
            size(usage.nodes[place]["memory"]),
            *(_if_known(usage.nodes[place].get(key)) for key in counts),
        )
        for place in places
    ]
    state_headings = [state.capitalize() for state in StateSeconds._fields]
    return Table(("Node", *state_headings, "Sent", "Received", "Memory", *counts.values()), rows)


def busiest_links(usage: Usage) -> Table:
    """Tabulate the links that were busy for longest, with their traffic."""
    rows = [
        (
            clipped(usage.link_name(link), 60),
            Share(usage.share(link["busy_seconds"])),
            size(link["bytes"]),
            number(link["messages"]),
        )
        for link in usage.busiest_links[:MAX_LINKS]
    ]
    return Table(("Busiest links", "Busy", "Carried", "Messages"), rows)


def caches(usage: Usage) -> Table:
    """Tabulate the hits and misses of each kind of cache, over all nodes."""
    rows = [
        (name, number(cache.hits), number(cache.misses), percent(cache.miss_rate))
        for name, cache in usage.caches.items()
    ]
    return Table(("Cache", "Hits", "Misses", "Miss rate"), rows)


def costliest_lines(usage: Usage) -> Table:
    """Tabulate the lines of kernel source that took the most counted time."""
    rows = [(Share(line["share"]), *_source(line)) for line in usage.result.lines[:MAX_LINES]]
    return Table(("Of counted work", *SOURCE_HEADINGS), rows)


def overflow_lines(usage: Usage) -> Table:
    """Tabulate the lines of kernel source on which floats overflowed most often."""
    lines = usage.result.overflow_lines[:MAX_LINES]
    rows = [(number(line["count"]), *_source(line)) for line in lines]
    return Table(("Overflows", *SOURCE_HEADINGS), rows)


def _source(line: Mapping[str, Any]) -> tuple[object, ...]:
    return clipped(line["kernel"]), where(line), Code(clipped(line["text"], 120))


def where(line: Mapping[str, Any]) -> str:
    """Return the file and the number of one of a result's source lines, as in `ring.py:12`."""
    return f"{clipped(line['file'])}:{line['line']}"


def machine_facts(usage: Usage) -> dict[str, str]:
    """Describe the machine's processors and its network, by heading."""
    machine = usage.result.machine
    # Ports are nodes, but they are not processors.
    processors = usage.nodes[: usage.topology_size] if usage.has_cells else usage.nodes
    has_formats = bool(formats_of(usage.result))
    kinds = Counter[str]()
    for entry in processors + usage.banks:
        kind = clipped(entry["processor"])
        if has_formats:
            kind += f" in {entry['format']}"
        kinds[kind] += entry["count"]
    facts = {
        "Processors": listed(f"{count:,} × {kind}" for kind, count in kinds.most_common(8)),
        "Clock": machine["clock"],
    }
    if isas := sorted({entry["isa"] for entry in processors if "isa" in entry}):
        facts["Instruction set"] = listed(isas)
    if any("isa" not in entry for entry in processors):
        facts["Memory placement"] = machine["memory"]
    if len(usage.nodes) > 1:
        facts["Topology"] = _topology(machine)
        facts["Switching"] = machine["switching"]
        facts["Routing"] = machine["routing"]
    if offline := usage.result.workload["offline"]:
        facts["Offline, and not timed"] = clipped(offline)
    return facts


def _topology(machine: Mapping[str, Any]) -> str:
    words: str = machine["topology"]
    if machine["topology"] in ("mesh", "torus"):
        words = f"{dimensions(machine['shape'])} {words}"
    if machine["root"]:  # which is node 0 unless there is a host
        words += ", with a host"
    return words


def model_figures(result: Result, basis: str) -> Table:
    """Tabulate the figures of the machine's model whose basis is `source`, or is `assumption`."""
    rows = [
        (Code(clipped(figure["key"])), clipped(figure["value"]), clipped(figure["note"], 600))
        for figure in result.machine["figures"]
        if figure["basis"] == basis
    ]
    return Table(("Figure", "Value", "Source" if basis == "source" else "Why"), rows)


def parts(usage: Usage) -> Table:
    """Tabulate the machine's parts, with their prices and power if its model gives any."""
    result = usage.result
    listed_parts = {
        name.replace("_mib", ", MiB"): part
        for name, part in result.parts.items()
        if part["price"] or part["watts"] or (part["count"] and name in ("processors", "wires"))
    }
    if result.cost is None and result.watts is None:
        counts = [(name, number(part["count"])) for name, part in listed_parts.items()]
        return Table(("Part", "Count"), counts)
    rows = [
        (name, number(part["count"]), _if_known(part["price"]), _if_known(part["watts"]))
        for name, part in listed_parts.items()
    ]
    rows.append(("total", "", _if_known(result.cost), _if_known(result.watts)))
    return Table(("Part", "Count", "Price", "Watts"), rows)


def _if_known(figure: float | None) -> str:
    return MISSING if figure is None else number(figure)


def named_values(heading: str, values: Mapping[str, Any]) -> Table:
    """Tabulate metrics or keys, under a heading that says which they are."""
    rows = [(clipped(name), shown(value)) for name, value in islice(values.items(), MAX_ROWS)]
    if len(values) > MAX_ROWS:
        rows.append((f"{len(values) - MAX_ROWS:,} more are in result.json", ""))
    return Table((heading, "Value"), rows)


def arrays(usage: Usage) -> Table:
    """Tabulate the shape, the type and the values of each array that the workload returned."""
    rows = [
        (clipped(name), dimensions(array.shape), array.dtype.name, _described_values(array))
        for name, array in islice(usage.result.arrays.items(), MAX_ROWS)
    ]
    return Table(("Array", "Shape", "Type", "Values"), rows)


def _described_values(array: Array) -> str:
    if array.size <= MAX_LISTED_VALUES:
        return ", ".join(map(shown, array.ravel().tolist()))
    if array.dtype == bool:
        return f"{percent(array.mean())} true"
    finite = array[np.isfinite(array)]
    clauses = []
    if finite.size and np.iscomplexobj(finite):
        clauses.append(f"{_range(abs(finite))} in magnitude")
    elif finite.size:
        clauses.append(_range(finite))
    if finite.size < array.size:
        clauses.append(f"{plural(array.size - finite.size, 'value')} not finite")
    return "; ".join(clauses)


def _range(values: Array) -> str:
    return f"{shown(values.min().item())} to {shown(values.max().item())}"
