"""A run's numbers as tables, rounded for reading."""

from collections import Counter
from collections.abc import Mapping
from itertools import islice
from typing import Any

import numpy as np

from archsim.analysis.bottlenecks import diagnose
from archsim.analysis.usage import Usage
from archsim.counting import Array
from archsim.engine.log import STATES
from archsim.report.tables import Code, Share, Table
from archsim.report.text import clipped, listed, number, percent, plural, seconds, size

MAX_ROWS = 40
BUDGET = {
    "idle processors": "processors with no work",
    "serial phase": "serial phases",
    "imbalance": "load imbalance",
    "dependencies": "waiting for others' results",
    "links": "transfers, and queueing for links",
    "cells": "cells and their wires",
}


def shown(value: object) -> str:
    """Return a metric or a key as a cell."""
    if isinstance(value, int | float) and not isinstance(value, bool):
        return number(value) if isinstance(value, int) else f"{value:,.6g}"
    return "–" if value is None else clipped(str(value), 200)


def headlines(usage: Usage) -> dict[str, str]:
    result = usage.result
    figures = {
        "Time": seconds(result.seconds),
        "Processors": number(result.processors),
        "Utilisation": percent(usage.utilisation),
        "Counted operations": number(sum(result.operations.values())),
        "Messages": number(result.messages),
        "Link traffic": size(result.link_bytes),
    }
    error = result.answer["pixel_error"]
    figures |= {} if error is None else {"Pixel error": percent(error)}
    if (swapped := result.answer.get("pixel_error_if_matched", 1)) < (error or 0) / 2:
        figures["If the truth's classes are swapped"] = percent(swapped)
    return figures


def budget(usage: Usage) -> Table:
    _, even, losses, _ = diagnose(usage)
    own = "computing, if spread evenly" if len(usage.workers) > 1 else "computing"
    parts = {own: even} | {BUDGET.get(cause, cause): lost for cause, lost in losses.items()}
    return _shares(usage, "Time goes to", {k: t for k, t in parts.items() if usage.share(t) > 1e-6})


def path(usage: Usage, division: str) -> Table:
    return _shares(usage, division.capitalize(), usage.on_path(f"by_{division}"), 7)


def _shares(usage: Usage, name: str, parts: Mapping[str, float], most: int = MAX_ROWS) -> Table:
    rows = [(clipped(part), spent) for part, spent in islice(parts.items(), most)]
    if len(parts) > most:
        rows[-1] = "the rest", sum(islice(parts.values(), most - 1, None))
    return Table((name, "Time", "Share"), [(k, seconds(t), Share(usage.share(t))) for k, t in rows])


def longest_phases(usage: Usage) -> dict[str, Any]:
    ranked = sorted(usage.result.phases.items(), key=lambda phase: -phase[1]["seconds"])
    return dict(ranked[:MAX_ROWS])


def phases(usage: Usage) -> Table:
    kinds = [kind for kind, count in usage.result.operations.items() if count]
    rows = [
        (
            clipped(name),
            seconds(phase["seconds"]),
            Share(usage.share(phase["seconds"])),
            seconds(phase["processor_seconds"]),
            *(number(phase["operations"][kind]) for kind in kinds),
        )
        for name, phase in longest_phases(usage).items()
    ]
    return Table(("Phase", "Busiest processor", "Of the run", "All processors", *kinds), rows)


def work(usage: Usage) -> Table:
    """Counted work against declared."""
    result, declared = usage.result, usage.result.declared
    cycles = sum(p["cycles"]["computing"] for node in result.nodes for p in node["phases"].values())
    total = cycles * usage.cycle
    claimed = min(declared["processor_seconds"], total) if any(result.lines) else total
    rows = [
        (name, seconds(spent), Share(spent / (total or 1)), _operations(operations))
        for name, spent, operations in (
            ("counted in kernels", total - claimed, result.operations),
            ("declared by the workload", claimed, declared["operations"]),
        )
    ]
    return Table(("Work", "All processors", "Share", "Operations"), rows)


def _operations(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {kind}" for kind, count in counts.items() if count) or "none"


def levels(usage: Usage) -> Table:
    rows = [
        (
            level.level,
            number(level.cells),
            *(number(level.operations[kind]) for kind in ("mul", "add")),
            seconds(level.busy),
            "–" if level.on_path is None else seconds(level.on_path),
        )
        for level in usage.levels[::-1][:MAX_ROWS]
    ]
    return Table(("Level", "Cells", "mul", "add", "Mean cell computes", "On the path"), rows)


def busiest_nodes(usage: Usage) -> Table:
    """Every node of a small machine; of a large one, those that computed most and least."""
    places = list(range(len(usage.nodes)))
    if len(places) > 20:
        ranked = np.argsort(-usage.states[places, 0], kind="stable").tolist()
        places = ranked[:10] + ranked[-5:]
    rows = [
        (
            clipped(usage.name(k)),
            Share(usage.share(usage.states[k, 0])),
            *(percent(usage.share(spent)) for spent in usage.states[k, 1:]),
            *(size(usage.nodes[k][key]) for key in ("bytes_sent", "bytes_received", "memory")),
        )
        for k in places
    ]
    return Table(("Node", *map(str.capitalize, STATES), "Sent", "Received", "Memory"), rows)


def busiest_links(usage: Usage) -> Table:
    rows = [
        (
            clipped(usage.link_name(link), 60),
            Share(usage.share(link["busy_seconds"])),
            size(link["bytes"]),
            number(link["messages"]),
        )
        for link in usage.busiest_links[:6]
    ]
    return Table(("Busiest links", "Busy", "Carried", "Messages"), rows)


def lines(usage: Usage) -> Table:
    rows = [
        (
            Share(line["share"]),
            clipped(line["kernel"]),
            f"{clipped(line['file'])}:{line['line']}",
            Code(clipped(line["text"], 120)),
        )
        for line in usage.result.lines[:10]
    ]
    return Table(("Of counted work", "Kernel", "Where", "Line"), rows)


def facts(usage: Usage) -> dict[str, str]:
    machine = usage.result.machine
    kinds = Counter[str]()
    for node in [*usage.nodes[: usage.in_topology if usage.is_pyramid else None], *usage.banks]:
        kinds[clipped(node["processor"])] += node["count"]
    offline = usage.result.workload["offline"]
    grid = machine["topology"] in ("mesh", "torus")
    shape = " × ".join(map(str, machine["shape"])) + " " if grid else ""
    network = {
        "Topology": shape + machine["topology"] + ", with a host" * bool(machine["root"]),
        "Switching": machine["switching"],
        "Routing": machine["routing"],
    }
    return {
        "Processors": listed(f"{count:,} × {kind}" for kind, count in kinds.most_common(8)),
        "Clock": machine["clock"],
        "Memory placement": machine["memory"],
        **(network if len(usage.nodes) > 1 else {}),
        **({"Offline, and not timed": clipped(offline)} if offline else {}),
    }


def figures(usage: Usage, basis: str) -> Table:
    """The figures of the machine's model that have a source, or those that are assumed."""
    rows = [
        (Code(clipped(each["key"])), clipped(each["value"]), clipped(each["note"], 600))
        for each in usage.result.machine["figures"]
        if each["basis"] == basis
    ]
    return Table(("Figure", "Value", "Source" if basis == "source" else "Why"), rows)


def parts(usage: Usage) -> Table:
    result = usage.result
    rows = [
        (name.replace("_mib", ", MiB"), *(number(part[k]) for k in ("count", "price", "watts")))
        for name, part in result.parts.items()
        if part["price"] or part["watts"] or (part["count"] and name in ("processors", "wires"))
    ]
    if not (result.cost or result.watts):
        return Table(("Part", "Count"), [row[:2] for row in rows])
    total = "total", "", number(result.cost), number(result.watts)
    return Table(("Part", "Count", "Price", "Watts"), [*rows, total])


def named(kind: str, values: Mapping[str, Any]) -> Table:
    rows = [(clipped(name), shown(value)) for name, value in islice(values.items(), MAX_ROWS)]
    if len(values) > MAX_ROWS:
        rows.append((f"{len(values) - MAX_ROWS:,} more are in result.json", ""))
    return Table((kind, "Value"), rows)


def arrays(usage: Usage) -> Table:
    rows = [
        (clipped(name), " × ".join(map(str, array.shape)), array.dtype.name, _values(array))
        for name, array in islice(usage.result.arrays.items(), MAX_ROWS)
    ]
    return Table(("Array", "Shape", "Type", "Values"), rows)


def _values(array: Array) -> str:
    if array.size <= 6:
        return ", ".join(map(shown, array.ravel().tolist()))
    if array.dtype.kind == "b":
        return f"{percent(array.mean())} true"
    finite = (abs(array) if array.dtype.kind == "c" else array)[np.isfinite(array)]
    words = [f"{shown(finite.min().item())} to {shown(finite.max().item())}"] if finite.size else []
    if array.dtype.kind == "c" and finite.size:
        words[0] += " in magnitude"
    if finite.size < array.size:
        words.append(f"{plural(array.size - finite.size, 'value')} not finite")
    return "; ".join(words)
