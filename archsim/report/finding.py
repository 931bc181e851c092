"""Say in words what limits a run, and what to change."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from archsim.analysis.bottlenecks import Diagnosis, diagnose
from archsim.analysis.usage import Usage
from archsim.report.text import clipped, listed, percent, plural, seconds, size, times

MOSTLY_COMPUTING = 2 / 3  # the even share above which a run is "mostly compute-bound"
SATURATED = 0.5  # the share of the run for which a link is busy when its rate is what matters
CHIEF_PHASE = 0.2  # the least share of the computing for which a phase is named
COSTLY_MISSES = 0.1  # the least share of the computing for which cache misses are named
SOFT_FLOAT_INSTRUCTIONS = 200  # a run with fewer for each float in software is told of them
UNTIMED = "untimed"  # the metric that names work on a run's own input that was not simulated
MAX_UNTIMED_LENGTH = 200


class Finding(NamedTuple):
    """What limits a run, as `result.finding` gives it. It prints as its cause and its advice.

    `limit` is for programs. It is one of `computing`, `idle processors`, `serial phase`,
    `imbalance`, `dependencies`, `links`, `message overhead`, `cells`, `timers`, `controller` and
    `nothing`. `cause` is a sentence that gives the evidence, and `advice` says what to change.
    If the workload returned `untimed`, `cause` goes on to say that the time leaves that work out.
    """

    limit: str
    cause: str
    advice: str

    def __str__(self) -> str:
        return f"{self.cause} {self.advice}"


class _Account(NamedTuple):
    """The words for one loss."""

    evidence: str  # a clause
    advice: str  # a sentence


class _Loss(NamedTuple):
    name: str  # as it follows "limited by"
    account: Callable[[Usage, Diagnosis], _Account]


def finding(usage: Usage) -> Finding:
    """Name what limits a run, with the evidence and some advice, and what its time leaves out."""
    found = _limit_finding(usage)
    found = found._replace(advice=" ".join([found.advice, *_core_advice(usage)]))
    untimed = usage.result.metrics.get(UNTIMED)
    if not (untimed and isinstance(untimed, str)):
        return found
    left_out = clipped(untimed.rstrip("."), MAX_UNTIMED_LENGTH)
    return found._replace(cause=f"{found.cause} The time leaves out {left_out}.")


def _limit_finding(usage: Usage) -> Finding:
    diagnosis = diagnose(usage)
    if diagnosis.limit == "nothing":
        return Finding(
            limit="nothing",
            cause="This run took no simulated time, so nothing limits it.",
            advice="Plain Python is free: put the work in a kernel, or declare it with node.spend.",
        )
    if _ports_dominate(usage, diagnosis):
        return _ports_finding(usage)
    if _controllers_dominate(usage, diagnosis):
        return _controller_finding(usage, diagnosis)
    if diagnosis.limit == "computing":
        return _computing_finding(usage, diagnosis)
    return _loss_finding(usage, diagnosis)


def _core_advice(usage: Usage) -> list[str]:
    """Say what would speed up cores that wait for their caches, or that do floats in software."""
    advice = []
    if usage.miss_share >= COSTLY_MISSES:
        worst = max(usage.caches, key=lambda name: usage.caches[name].misses)
        advice.append(
            f"Cache misses take {percent(usage.miss_share)} of the computing, and most are in the "
            f"{worst} cache: try another size, line or ways for machine.processor.{worst}_cache."
        )
    floats = usage.soft_float_operations
    busiest = usage.nodes[usage.states.computing.argmax()]
    is_soft = busiest.get("isa") == "rv32im"
    if is_soft and usage.result.instructions < SOFT_FLOAT_INSTRUCTIONS * floats:
        advice.append(
            f"The run does {plural(floats, 'float operation')} in software: use integers, or a "
            "core with an FPU."
        )
    return advice


def explanation(usage: Usage) -> str:
    """Say what the reruns of `--explain` found, and whether the finding is only an estimate."""
    result = usage.result
    was_rerun = "what_if" in result.document
    sentences = []
    if usage.seconds and was_rerun:
        reruns = (
            f"with {change} it takes {seconds(rerun['seconds'])} "
            f"({percent(usage.share(rerun['seconds']))} of the time)"
            for change, rerun in result.what_if.items()
        )
        sentences.append(f"Rerun {listed(reruns)}.")
    if result.critical_path is None:
        sentences.append(
            "The critical path was too long to keep, so this is estimated from totals."
        )
        if not was_rerun:
            sentences.append("Run with --explain to keep it.")
    return " ".join(sentences)


def overflow_warning(usage: Usage) -> str:
    """Say that the answer rests on floats that overflowed. With none, there is nothing to say."""
    if not usage.overflows:
        return ""
    lines = plural(len(usage.result.overflow_lines), "source line")
    return (
        f"The answer may be wrong: this run had {plural(usage.overflows, 'overflow')}, on {lines}. "
        "An overflow is a number too large for its processor's format, which saturates in fixed "
        "point and otherwise becomes infinite. Use a format with more range, or scale the data."
    )


def _phase_shares(usage: Usage) -> dict[str, float]:
    """Return each phase's share of the nodes' computing, the greatest first."""
    spent = {phase: sum(nodes.values()) for phase, nodes in usage.computing_by_phase.items()}
    total = sum(spent.values())
    return {phase: time / total for phase, time in Counter(spent).most_common()}


def _quoted(phase: str) -> str:
    return f"“{clipped(phase)}”"


def _computing_finding(usage: Usage, diagnosis: Diagnosis) -> Finding:
    count = len(usage.workers)
    busy = percent(usage.share(diagnosis.even))
    if count == 1:
        cause = f"This run is compute-bound: its one processor computes for {busy} of the time"
    else:
        cause = (
            f"This run is compute-bound and balanced: its {count:,} processors compute for "
            f"{busy} of the time"
        )
    advice = "Cut the work"
    shares = _phase_shares(usage)
    if len(shares) > 1:
        longest = next(iter(shares))
        cause += f", and {percent(shares[longest])} of that is in phase {_quoted(longest)}"
        advice += " there"
    advice += ", or use faster processors or more of them"
    if count > 1 and usage.result.critical_path:
        messages = diagnosis.losses["links"] + diagnosis.losses["message overhead"]
        advice += f"; messages are only {percent(usage.share(messages))} of the critical path"
    return Finding("computing", f"{cause}.", f"{advice}.")


def _controller_seconds(usage: Usage, diagnosis: Diagnosis) -> float:
    """Return the time that a machine with cells spent outside its cells, ports and links."""
    elsewhere = diagnosis.losses["links"] + diagnosis.losses["cells"] + usage.port_computing
    return max(usage.seconds - elsewhere, float(usage.worker_computing.max()))


def _ports_dominate(usage: Usage, diagnosis: Diagnosis) -> bool:
    losses = diagnosis.losses
    others = _controller_seconds(usage, diagnosis), losses["links"], losses["cells"]
    return usage.port_computing > max(others)


def _ports_finding(usage: Usage) -> Finding:
    busy = percent(usage.share(usage.port_computing))
    cause = f"This run is limited by the ports of its cells: one computes for {busy} of the time."
    return Finding("cells", cause, "Give the ports a faster processor, or use more of them.")


def _controllers_dominate(usage: Usage, diagnosis: Diagnosis) -> bool:
    """Say whether the controllers' time exceeds the cells' and the links', and is mostly work."""
    if not usage.has_cells:
        return False
    own = _controller_seconds(usage, diagnosis)
    losses = diagnosis.losses
    return own > max(losses["links"], losses["cells"]) and losses["timers"] < own / 2


def _controller_finding(usage: Usage, diagnosis: Diagnosis) -> Finding:
    count = usage.topology_size
    noun = "controllers" if count > 1 else "controller"
    own = percent(usage.share(_controller_seconds(usage, diagnosis)))
    cause = f"This run is limited by its {noun}, whose own work takes {own} of the time"
    chief = [phase for phase, share in _phase_shares(usage).items() if share >= CHIEF_PHASE]
    if chief:
        cause += f", chiefly in {listed(map(_quoted, chief))}"
    if usage.result.critical_path:
        cells = diagnosis.losses["cells"]
        cause += f"; its cells take {seconds(cells)} ({percent(usage.share(cells))})"

    working = int(np.count_nonzero(usage.states.computing[:count]))
    if working < count:
        advice = (
            f"Only {working:,} of the {count:,} controllers had work, so use faster ones, or "
            "split the work into more jobs."
        )
    else:
        advice = (
            "Use faster controllers, or more of them (machine.controllers) while there are "
            "jobs to go round; faster cells will do little."
        )
    return Finding("controller", f"{cause}.", advice)


def _loss_finding(usage: Usage, diagnosis: Diagnosis) -> Finding:
    loss = _LOSSES[diagnosis.limit]
    lost = percent(usage.share(diagnosis.losses[diagnosis.limit]))
    if not usage.result.critical_path:
        lost = f"about {lost}"
    if usage.share(diagnosis.even) > MOSTLY_COMPUTING:
        opening = f"This run is mostly compute-bound, but loses {lost} of its time to {loss.name}"
    else:
        opening = f"This run is limited by {loss.name}, at a cost of {lost} of its time"
    account = loss.account(usage, diagnosis)
    return Finding(diagnosis.limit, f"{opening}: {account.evidence}.", account.advice)


def _idle(usage: Usage, _: Diagnosis) -> _Account:
    working = int(np.count_nonzero(usage.worker_computing))
    evidence = f"only {working:,} of its {len(usage.workers):,} processors had any work"
    if usage.result.workload["mapping"] == "serial":
        advice = "Choose a mapping other than serial, or a machine with one processor."
    else:
        advice = f"Split the work into more jobs, or keep only {plural(working, 'processor')}."
    return _Account(evidence, advice)


def _serial(usage: Usage, diagnosis: Diagnosis) -> _Account:
    spent = {
        phase: usage.computing_by_phase[phase][place] for phase, place in diagnosis.serial.items()
    }
    longest = max(spent, key=lambda phase: spent[phase])
    return _Account(
        f"{_quoted(longest)} runs on {usage.name(diagnosis.serial[longest])} alone, for "
        f"{seconds(spent[longest])} of the {seconds(usage.seconds)}",
        "Spread that phase over the processors, or overlap it with other work; adding "
        "processors will not shorten it.",
    )


def _imbalance(usage: Usage, _: Diagnosis) -> _Account:
    computing = usage.states.computing
    busiest = int(computing.argmax())
    mean = computing[computing > 0].mean()
    return _Account(
        f"{usage.name(busiest)} computes for {seconds(computing[busiest])}, "
        f"{times(computing[busiest] / mean)} the mean of {seconds(mean)}",
        "Divide the work more evenly, or into smaller jobs that are handed out on demand.",
    )


def _dependencies(usage: Usage, _: Diagnosis) -> _Account:
    used = percent(usage.share(usage.worker_computing.max()))
    return _Account(
        f"processors wait for one another's results, so that the busiest is only {used} used",
        "Pass results on sooner and in smaller pieces, or keep more independent work in flight.",
    )


def _links(usage: Usage, _: Diagnosis) -> _Account:
    link = usage.busiest_links[0]
    name = usage.link_name(link)
    busy = usage.share(link["busy_seconds"])
    if usage.has_cells:
        return _Account(
            "transfers to and from the ports take longer than the cells do, and keep "
            f"{name} {percent(busy)} busy",
            "Use a faster bus (machine.bus) and faster ports.",
        )
    if busy >= SATURATED:
        return _Account(
            f"{name} is busy for {percent(busy)} of the run, carrying {size(link['bytes'])}",
            "Use faster links, send less, or spread the traffic over more routes.",
        )
    busiest = f"though the busiest link, {name}, is busy for only {percent(busy)} of the run"
    if usage.hop_ticks["latency"] > usage.hop_ticks["bytes"]:
        return _Account(
            f"processors wait on the latency of each hop, {busiest}",
            "Send fewer messages over shorter routes, or overlap them with computing; a higher "
            "data rate will do little.",
        )
    return _Account(
        f"processors stand waiting for data to arrive, {busiest}",
        "Overlap transfers with computing and with each other, send less, or use faster links.",
    )


def _overhead(usage: Usage, _: Diagnosis) -> _Account:
    if usage.forwarding > usage.handling.sum() / 2:
        return _Account(
            "processors are kept busy forwarding one another's messages",
            "Send fewer and larger messages, shorten their routes, or use cut-through switching.",
        )
    result = usage.result
    mean_bytes = sum(node["bytes_sent"] for node in result.nodes) / (result.messages or 1)
    return _Account(
        f"processors are kept busy starting and copying {plural(result.messages, 'message')} "
        f"that average {size(mean_bytes)}",
        "Send fewer and larger messages.",
    )


def _cells(usage: Usage, _: Diagnosis) -> _Account:
    cells = usage.cell_count
    parts = usage.result.parts
    # The count of each unit includes one for each processor that is not a cell.
    other_processors = parts["processors"]["count"] - cells
    multipliers = parts["multipliers"]["count"] - other_processors
    adders = parts["adders"]["count"] - other_processors
    if min(multipliers, adders) < cells:
        return _Account(
            f"{cells:,} cells queue for {plural(multipliers, 'multiplier')} and "
            f"{plural(adders, 'adder')}",
            "Give them more multipliers and adders.",
        )
    return _Account(
        f"the processors wait while data passes through {plural(cells, 'cell')}",
        "Use faster cells and wires, or keep more data in flight through them.",
    )


def _timers(usage: Usage, _: Diagnosis) -> _Account:
    return _Account(
        "actors sleep, or wait for a time-out or a SimPy event",
        "Shorten those waits; faster processors or links will not.",
    )


_LOSSES = {
    "idle processors": _Loss("idle processors", _idle),
    "serial phase": _Loss("a serial phase", _serial),
    "imbalance": _Loss("load imbalance", _imbalance),
    "dependencies": _Loss("dependencies", _dependencies),
    "links": _Loss("its links", _links),
    "message overhead": _Loss("message overhead", _overhead),
    "cells": _Loss("its cells", _cells),
    "timers": _Loss("timers", _timers),
}
