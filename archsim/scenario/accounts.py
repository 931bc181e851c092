"""A run's time, work and traffic: by node, by phase, by link and by source line."""

import linecache
from collections import Counter, defaultdict
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

from archsim.counting import Work
from archsim.engine import Record
from archsim.engine.log import DECLARED
from archsim.engine.nodes import Account, Node

COSTLIEST_LINES = 15


def nodes(record: Record) -> list[dict[str, Any]]:
    """A bank of cells is one entry, with its `count` and its figures summed over them."""
    period = int(record.machine.ticks_a_second / record.machine.clock)
    return [
        {
            "name": node.name,
            "processor": node.processor.model,
            "count": node.lanes,
            "level": node.level,
            "cycles": _whole_cycles(record, node, period),
            "memory": node.memory,
            "bytes_sent": sent,
            "bytes_received": received,
            "phases": {
                account.phase: {
                    "cycles": {state: ticks / period for state, ticks in account.states.items()},
                    "operations": _nonzero(account.work.operations),
                }
                for account in _used(node)
            },
        }
        for node, sent, received in zip(record.nodes, *record.traffic(), strict=True)
    ]


def _whole_cycles(record: Record, node: Node, period: int) -> dict[str, int]:
    """Round the running total, so that the parts still add up. The last cycle may be part idle."""
    ticks = record.states(node)
    ticks["idle"] += node.lanes * (record.cycles * period - record.ticks)
    ends = [(total + period // 2) // period for total in accumulate(ticks.values(), initial=0)]
    return {state: end - start for state, (start, end) in zip(ticks, pairwise(ends), strict=True)}


def phases(record: Record) -> dict[str, dict[str, Any]]:
    """A phase's `seconds` are those for which it kept its busiest processor busy."""
    found: dict[str, list[tuple[Node, Account]]] = defaultdict(list)
    for node in record.nodes:
        for account in _used(node):
            found[account.phase].append((node, account))
    second = record.machine.ticks_a_second
    return {
        phase: {
            "seconds": max(account.busy / node.lanes for node, account in parts) / second,
            "processor_seconds": sum(account.busy for _, account in parts) / second,
            "operations": sum((account.work for _, account in parts), Work()).operations,
        }
        for phase, parts in found.items()
    }


def declared(record: Record) -> dict[str, Any]:
    """The work that actors declared, which no other count includes."""
    accounts = [account for node in record.nodes for account in node.accounts.values()]
    ticks = sum(account.ticks[DECLARED] for account in accounts)
    return {
        "processor_seconds": ticks / record.machine.ticks_a_second,
        "operations": dict(
            sum((Counter(account.declared) for account in accounts), Counter[str]())
        ),
    }


def links(record: Record) -> list[dict[str, Any]]:
    """Each direction that carried anything. Its ends index `nodes`, and -1 is the switch."""
    return [
        {
            "source": source,
            "target": target,
            "messages": wire.messages,
            "bytes": wire.bytes,
            "busy_seconds": wire.busy / record.machine.ticks_a_second,
        }
        for (source, target), wire in sorted(record.system.wires.items())
        if wire.messages
    ]


def costliest_lines(record: Record) -> list[dict[str, Any]]:
    works: dict[tuple[int, Any], tuple[Node, Work]] = {}
    for node in record.nodes:
        for account in node.accounts.values():
            for placement, executions in account.executions.items():
                key = id(node.processor), placement
                works[key] = node, works.get(key, (node, Work()))[1] + Work(executions)
    ticks: Counter[tuple[str, str, int]] = Counter()
    for (_, placement), (node, work) in works.items():
        for line, cycles in node.processor.lines(work, placement).items():
            ticks[line] += cycles * node.period
    return [
        {
            "kernel": kernel,
            "file": Path(file).name,
            "line": line,
            "text": linecache.getline(file, line).strip(),
            "processor_seconds": spent / record.machine.ticks_a_second,
            "share": spent / ticks.total(),
        }
        for (file, kernel, line), spent in ticks.most_common(COSTLIEST_LINES)
        if spent
    ]


def _used(node: Node) -> list[Account]:
    return [a for a in node.accounts.values() if any(a.ticks) or a.executions]


def _nonzero(counts: dict[str, int]) -> dict[str, int]:
    return {kind: times for kind, times in counts.items() if times}
