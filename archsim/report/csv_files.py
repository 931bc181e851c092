"""A run's numbers in full, as CSV."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from archsim.analysis.usage import Usage
from archsim.report.tables import Table

Rows = Iterator[Sequence[object]]  # the header first


def csv_files(usage: Usage) -> dict[str, bytes]:
    sheets = {name: rows(usage) for name, rows in SHEETS.items()}
    return {
        name: Table(list(map(str, next(rows))), list(rows)).csv() for name, rows in sheets.items()
    }


def totals(usage: Usage) -> dict[str, Any]:
    result = usage.result
    keys = "seconds", "cycles", "processors", "messages", "link_bytes", "cost", "joules"
    return {
        "machine": result.machine["name"],
        "mapping": result.workload["mapping"],
        **{key: result[key] for key in keys},
        "utilisation": usage.utilisation,
        "pixel_error": result.answer["pixel_error"],
        **result.operations,
        **{f"metrics.{name}": value for name, value in result.metrics.items()},
    }


def _summary(usage: Usage) -> Rows:
    figures: Mapping[str, Any] = {"title": usage.result.title, **totals(usage)}
    yield list(figures)
    yield list(figures.values())


def _phases(usage: Usage) -> Rows:
    yield "phase", "seconds", "processor_seconds", *usage.result.operations
    for name, phase in usage.result.phases.items():
        yield name, phase["seconds"], phase["processor_seconds"], *phase["operations"].values()


def _nodes(usage: Usage) -> Rows:
    keys = "name", "processor", "count", "level", "bytes_sent", "bytes_received", "memory"
    yield *keys, *(f"{state}_cycles" for state in usage.nodes[0]["cycles"])
    for node in usage.result.nodes:
        yield *map(node.get, keys), *node["cycles"].values()


def _links(usage: Usage) -> Rows:
    keys = "messages", "bytes", "busy_seconds"
    yield "source", "target", *keys
    for link in usage.result.links:
        yield usage.name(link["source"]), usage.name(link["target"]), *map(link.get, keys)


def _path(usage: Usage) -> Rows:
    yield "division", "name", "ticks", "seconds"
    for division in ("kind", "phase", "part", "place") if usage.result.critical_path else ():
        for name, ticks in usage.result.critical_path[f"by_{division}"].items():
            yield division, name, ticks, ticks / usage.result.ticks_a_second


SHEETS = {
    "summary.csv": _summary,
    "phases.csv": _phases,
    "nodes.csv": _nodes,
    "links.csv": _links,
    "critical-path.csv": _path,
}
