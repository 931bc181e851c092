"""Say in words what limits a run, and what to change."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from archsim.analysis.bottlenecks import Diagnosis, diagnose
from archsim.analysis.usage import Usage
from archsim.report.text import clipped, listed, percent, plural, seconds, size, times

LOSSES = {
    "idle processors": "idle processors",
    "serial phase": "a serial phase",
    "imbalance": "load imbalance",
    "dependencies": "dependencies",
    "links": "its links",
    "message overhead": "message overhead",
    "cells": "its cells",
    "timers": "timers",
}
MOSTLY = 2 / 3
SATURATED = 0.5  # the share of the run for which a link is busy when its rate is what matters


class Finding(NamedTuple):
    limit: str  # a key of LOSSES, or "computing", "controller" or "nothing"
    cause: str
    advice: str

    def __str__(self) -> str:
        return f"{self.cause} {self.advice}"


def finding(usage: Usage) -> Finding:
    diagnosis = diagnose(usage)
    limit, even, losses, _ = diagnosis
    if limit == "nothing":
        return Finding(
            limit,
            "This run took no simulated time, so nothing limits it.",
            "Plain Python is free: put the work in a kernel, or declare it with node.spend.",
        )
    if usage.is_pyramid and usage.seconds - losses["links"] - losses["cells"] > max(
        losses["links"], losses["cells"], 2 * losses["timers"]
    ):
        return _controller(usage, diagnosis)
    if limit == "computing":
        return _computing(usage, diagnosis)
    evidence, advice = _EVIDENCE[limit](usage, diagnosis)
    lost = "about " * (not usage.result.critical_path) + percent(usage.share(losses[limit]))
    opening = (
        f"This run is mostly compute-bound, but loses {lost} of its time to {LOSSES[limit]}"
        if usage.share(even) > MOSTLY
        else f"This run is limited by {LOSSES[limit]}, at a cost of {lost} of its time"
    )
    return Finding(limit, f"{opening}: {evidence}.", advice)


def explanation(usage: Usage) -> str:
    """Return what the reruns of `--explain` found, or else say if the path needs that option."""
    result, words = usage.result, []
    if usage.seconds and "what_if" in result.document:
        reruns = (
            f"with {change} it takes {seconds(rerun['seconds'])} "
            f"({percent(usage.share(rerun['seconds']))} of the time)"
            for change, rerun in result.what_if.items()
        )
        words.append(f"Rerun {listed(reruns)}.")
    if result.critical_path is None:
        words.append("The critical path was too long to keep, so this is estimated from totals.")
        words += ["Run with --explain to keep it."] * ("what_if" not in result.document)
    return " ".join(words)


def _phases(usage: Usage) -> list[tuple[str, float]]:
    """Return the phases in which nodes computed, longest first, with their shares of that."""
    spent = {phase: sum(nodes.values()) for phase, nodes in usage.computing.items()}
    total = sum(spent.values())
    return [(f"“{clipped(phase)}”", t / total) for phase, t in Counter(spent).most_common()]


def _computing(usage: Usage, diagnosis: Diagnosis) -> Finding:
    count, busy, phases = len(usage.workers), percent(usage.share(diagnosis.even)), _phases(usage)
    cause = (
        f"This run is compute-bound: its one processor computes for {busy} of the time"
        if count == 1
        else f"This run is compute-bound and balanced: its {count:,} processors compute for "
        f"{busy} of the time"
    )
    if len(phases) > 1:
        cause += f", and {percent(phases[0][1])} of that is in phase {phases[0][0]}"
    advice = f"Cut the work{' there' * (len(phases) > 1)}, or use faster processors or more of them"
    messages = diagnosis.losses["links"] + diagnosis.losses["message overhead"]
    if count > 1 and usage.result.critical_path:
        advice += f"; messages are only {percent(usage.share(messages))} of the critical path"
    return Finding("computing", f"{cause}.", f"{advice}.")


def _controller(usage: Usage, diagnosis: Diagnosis) -> Finding:
    count, cells = usage.in_topology, diagnosis.losses["cells"]
    working = int(np.count_nonzero(usage.states[:count, 0]))
    own = usage.seconds - cells - diagnosis.losses["links"]
    phases = listed(phase for phase, share in _phases(usage) if share >= 0.2)
    cause = (
        f"This run is limited by its controller{'s' * (count > 1)}, whose own work takes "
        f"{percent(usage.share(own))} of the time{f', chiefly in {phases}' * bool(phases)}"
    )
    if usage.result.critical_path:
        cause += f"; the ring of cells takes {seconds(cells)} ({percent(usage.share(cells))})"
    advice = (
        f"Only {working:,} of the {count:,} controllers had work, so use faster ones, or smaller "
        "windows to make more jobs."
        if working < count
        else "Use faster controllers, or more of them (machine.controllers) while there are "
        "windows to go round; faster cells will do little."
    )
    return Finding("controller", f"{cause}.", advice)


def _idle(usage: Usage, _: Diagnosis) -> tuple[str, str]:
    working = int(np.count_nonzero(usage.states[usage.workers, 0]))
    evidence = f"only {working:,} of its {len(usage.workers):,} processors had any work"
    if usage.result.workload["mapping"] == "serial":
        return evidence, "Choose a mapping other than serial, or a machine with one processor."
    return evidence, f"Split the work into more jobs, or keep only {plural(working, 'processor')}."


def _serial(usage: Usage, diagnosis: Diagnosis) -> tuple[str, str]:
    phase, node = max(diagnosis.serial.items(), key=lambda p: usage.computing[p[0]][p[1]])
    return (
        f"“{clipped(phase)}” runs on {usage.name(node)} alone, for "
        f"{seconds(usage.computing[phase][node])} of the {seconds(usage.seconds)}",
        "Spread that phase over the processors, or overlap it with other work; adding "
        "processors will not shorten it.",
    )


def _imbalance(usage: Usage, _: Diagnosis) -> tuple[str, str]:
    computing = usage.states[: len(usage.nodes), 0]
    most, mean = computing.max(), computing[computing > 0].mean()
    return (
        f"{usage.name(int(computing.argmax()))} computes for {seconds(most)}, "
        f"{times(most / mean)} the mean of {seconds(mean)}",
        "Divide the work more evenly, or into smaller jobs that are handed out on demand.",
    )


def _dependencies(usage: Usage, _: Diagnosis) -> tuple[str, str]:
    most = percent(usage.share(usage.states[usage.workers, 0].max()))
    return (
        f"processors wait for one another's results, so that the busiest is only {most} used",
        "Pass results on sooner and in smaller pieces, or keep more independent work in flight.",
    )


def _links(usage: Usage, _: Diagnosis) -> tuple[str, str]:
    link = usage.busiest_links[0]
    name, busy = usage.link_name(link), usage.share(link["busy_seconds"])
    if usage.is_pyramid:
        return (
            f"loading and read-out outweigh the ring, and keep {name} {percent(busy)} busy",
            "Use a faster bus and ports (machine.bus, machine.pixel_port, machine.read_out_port).",
        )
    if busy >= SATURATED:
        return (
            f"{name} is busy for {percent(busy)} of the run, carrying {size(link['bytes'])}",
            "Use faster links, send less, or spread the traffic over more routes.",
        )
    busiest = f"though the busiest link, {name}, is busy for only {percent(busy)} of the run"
    hops = usage.result.details["timeline"]["links"]
    if hops["latency"] > hops["bytes"]:
        return (
            f"processors wait on the latency of each hop, {busiest}",
            "Send fewer messages over shorter routes, or overlap them with computing; a higher "
            "data rate will do little.",
        )
    return (
        f"processors stand waiting for data to arrive, {busiest}",
        "Overlap transfers with computing and with each other, send less, or use faster links.",
    )


def _overhead(usage: Usage, _: Diagnosis) -> tuple[str, str]:
    result = usage.result
    if 2 * usage.forwarding * result.ticks_a_second > sum(result.details["timeline"]["handling"]):
        return (
            "processors are kept busy forwarding one another's messages",
            "Send fewer and larger messages, shorten their routes, or use cut-through switching.",
        )
    mean = sum(node["bytes_sent"] for node in result.nodes) / (result.messages or 1)
    return (
        f"processors are kept busy starting and copying {plural(result.messages, 'message')} "
        f"that average {size(mean)}",
        "Send fewer and larger messages.",
    )


def _cells(usage: Usage, _: Diagnosis) -> tuple[str, str]:
    cells, parts = sum(bank["count"] for bank in usage.banks), usage.result.parts
    counts = [parts[unit]["count"] for unit in ("multipliers", "adders")]
    if min(counts) < parts["processors"]["count"]:
        shared = (count - parts["processors"]["count"] + cells for count in counts)
        return (
            "{:,} cells queue for {} and {}".format(
                cells, *map(plural, shared, ("multiplier", "adder"))
            ),
            "Give them more multipliers and adders.",
        )
    return (
        f"the processors wait while data passes through {plural(cells, 'cell')}",
        "Use faster cells and wires, or keep more data in flight through them.",
    )


def _timers(usage: Usage, _: Diagnosis) -> tuple[str, str]:
    return (
        "actors sleep, or wait for a time-out",
        "Shorten those waits; faster processors or links will not.",
    )


_EVIDENCE = dict(
    zip(
        LOSSES,
        (_idle, _serial, _imbalance, _dependencies, _links, _overhead, _cells, _timers),
        strict=True,
    )
)
