"""What limits a run.

    the run's time = the computing, if spread evenly over the processors + the losses

The time is first divided by what the critical path was doing. The path's computing is then
divided into the even share and the reasons why it was more than that.
"""

from typing import NamedTuple

import numpy as np

from archsim.analysis.usage import Usage

BALANCED = 0.85  # the least even share of a run that is called compute-bound


class Diagnosis(NamedTuple):
    """A run's time, in seconds, divided into `even` and the `losses`, which together sum to it."""

    limit: str  # "nothing", "computing", or the greatest loss
    even: float  # what the computing would take, if spread evenly over the processors
    losses: dict[str, float]  # by cause, the greatest first
    serial: dict[str, int]  # each phase that only one of several nodes computed, and that node


class _PathTime(NamedTuple):
    """The seconds of the critical path, by what it was doing."""

    computing: float
    overhead: float
    links: float
    cells: float
    timers: float


def diagnose(usage: Usage) -> Diagnosis:
    """Divide a run's time into its even share of computing and its losses, and name its limit."""
    path = _measured_path(usage) if usage.result.critical_path else _estimated_path(usage)
    even = min(path.computing, float(usage.worker_computing.mean()))
    serial = _serial_phases(usage)
    losses = _computing_losses(usage, serial, excess=path.computing - even) | {
        "message overhead": path.overhead,
        "links": path.links,
        "cells": path.cells,
        "timers": path.timers,
    }
    ranked = sorted(losses, key=lambda cause: -losses[cause])
    if not usage.seconds:
        limit = "nothing"
    elif even >= BALANCED * usage.seconds:
        limit = "computing"
    else:
        limit = ranked[0]
    return Diagnosis(limit, even, {cause: losses[cause] for cause in ranked}, serial)


def _serial_phases(usage: Usage) -> dict[str, int]:
    if np.count_nonzero(usage.worker_computing) <= 1:
        return {}
    by_phase = usage.computing_by_phase
    return {phase: next(iter(nodes)) for phase, nodes in by_phase.items() if len(nodes) == 1}


def _computing_losses(usage: Usage, serial: dict[str, int], excess: float) -> dict[str, float]:
    """Explain the `excess` of the path's computing over the even share.

    Each cause takes what it can account for, and leaves the rest to the next.
    """
    computing = usage.worker_computing
    working = int(np.count_nonzero(computing)) or 1
    outside_serial = usage.states.computing.copy()
    for phase, place in serial.items():
        outside_serial[place] -= usage.computing_by_phase[phase][place]
    parallel = outside_serial[usage.workers]
    upper_bounds = {
        "idle processors": computing.sum() / working - computing.mean(),
        "serial phase": (computing.sum() - parallel.sum()) * (1 - 1 / working),
        "imbalance": parallel.max() - parallel.sum() / working,
        "dependencies": excess,
    }
    losses = {}
    for cause, bound in upper_bounds.items():
        losses[cause] = float(np.clip(bound, 0, excess))
        excess -= losses[cause]
    return losses


def _measured_path(usage: Usage) -> _PathTime:
    """Divide the critical path. A queue for a processor counts as whatever kept that busy."""
    kinds = usage.on_path("by_kind")
    parts = usage.on_path("by_part")
    computing = usage.states.computing
    handling = usage.handling.sum()
    computing_or_queued = max(parts["processors"] - kinds["timer"] - kinds["message handling"], 0)
    queued = min(kinds["queueing for a processor"], computing_or_queued)

    # The path does not say what a queue was behind. Messages get their share of the processors'
    # time, or else as much as the busiest node's computing cannot explain, if that is more.
    in_proportion = queued * handling / ((handling + computing.sum()) or 1)
    unexplained = min(computing_or_queued - computing.max(), handling - kinds["message handling"])
    behind_messages = min(queued, max(unexplained, in_proportion))
    return _PathTime(
        computing=float(computing_or_queued - behind_messages),
        overhead=float(kinds["message handling"] + behind_messages),
        links=parts["links"],
        cells=sum(spent for part, spent in parts.items() if part not in ("processors", "links")),
        timers=kinds["timer"],
    )


def _estimated_path(usage: Usage) -> _PathTime:
    """Estimate the path as the busiest node's own time, and a mix of the others' while it waits."""
    communicating = usage.states.communicating
    # The rows are computing, message overhead and links, and the columns are nodes.
    spent = np.array(
        [
            usage.states.computing,
            np.minimum(usage.handling, communicating),
            np.maximum(communicating - usage.handling, 0),
        ]
    )
    busiest = spent.sum(axis=0).argmax()
    own = spent[:, busiest]
    # A transfer holds up both of its ends, so the others' time on links counts half.
    others = (spent.sum(axis=1) - own) * (1, 1, 0.5)
    waited = max(usage.seconds - own.sum(), 0)
    computing, overhead, links = own + others * min(waited / (others.sum() or 1), 1)

    # A processor that awaits a message is also waiting for those that forward it.
    on_links = sum(usage.hop_ticks.values()) / usage.result.ticks_a_second
    forwarded = links * usage.forwarding / ((usage.forwarding + on_links) or 1)
    overhead += forwarded
    links -= forwarded

    rest = float(max(usage.seconds - (computing + overhead + links), 0))
    return _PathTime(
        computing=float(computing),
        overhead=float(overhead),
        links=float(links),
        cells=rest if usage.banks else 0.0,
        timers=0.0 if usage.banks else rest,
    )
