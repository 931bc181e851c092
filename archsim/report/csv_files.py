"""A run's numbers in full, as CSV files."""

from collections.abc import Mapping, Sequence
from typing import Any

from archsim.analysis.usage import StateSeconds, Usage
from archsim.report.run_tables import further_answers
from archsim.report.tables import Table


def csv_files(usage: Usage) -> dict[str, bytes]:
    """Return the content of each CSV file, by its name."""
    return {name: table(usage).csv() for name, table in CSV_TABLES.items()}


def totals(usage: Usage) -> dict[str, Any]:
    """Return the figures of a whole run, by the names of their columns."""
    result = usage.result
    keys = "seconds", "cycles", "processors", "messages", "link_bytes", "cost", "joules"
    return {
        "machine": result.machine["name"],
        "mapping": result.workload["mapping"],
        **{key: result[key] for key in keys},
        "utilisation": usage.utilisation,
        "pixel_error": result.answer["pixel_error"],
        **result.operations,
        "overflows": usage.overflows,
        **usage.code_counts,
        **{f"answer.{name}": value for name, value in further_answers(result).items()},
        **{f"metrics.{name}": value for name, value in result.metrics.items()},
    }


def table_of(records: Sequence[Mapping[str, Any]]) -> Table:
    """Return a table with a row for each record, and a column for each key that any has."""
    header = list(dict.fromkeys(key for record in records for key in record))
    return Table(header, [[record.get(key) for key in header] for record in records])


def _summary(usage: Usage) -> Table:
    return table_of([{"title": usage.result.title, **totals(usage)}])


def _phases(usage: Usage) -> Table:
    rows = [
        (name, phase["seconds"], phase["processor_seconds"], *phase["operations"].values())
        for name, phase in usage.result.phases.items()
    ]
    return Table(("phase", "seconds", "processor_seconds", *usage.result.operations), rows)


def _nodes(usage: Usage) -> Table:
    keys = "name", "processor", "count", "level", "bytes_sent", "bytes_received", "memory"
    records = [
        {key: node.get(key) for key in keys}
        | {f"{state}_cycles": node["cycles"][state] for state in StateSeconds._fields}
        | {"format": node.get("format")}
        | {key: node.get(key) for key in usage.code_counts}
        for node in usage.result.nodes
    ]
    return table_of(records)


def _links(usage: Usage) -> Table:
    keys = "messages", "bytes", "busy_seconds"
    rows = [
        (usage.name(link["source"]), usage.name(link["target"]), *(link[key] for key in keys))
        for link in usage.result.links
    ]
    return Table(("source", "target", *keys), rows)


def _critical_path(usage: Usage) -> Table:
    result = usage.result
    rows = []
    if result.critical_path:
        for division in "kind", "phase", "part", "place":
            for name, ticks in result.critical_path[f"by_{division}"].items():
                rows.append((division, name, ticks, ticks / result.ticks_a_second))
    return Table(("division", "name", "ticks", "seconds"), rows)


CSV_TABLES = {
    "summary.csv": _summary,
    "phases.csv": _phases,
    "nodes.csv": _nodes,
    "links.csv": _links,
    "critical-path.csv": _critical_path,
}
