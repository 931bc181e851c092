"""What limits a run: its time as an even share of the computing, plus what was lost."""

from typing import NamedTuple

import numpy as np

from archsim.analysis.usage import Usage
from archsim.counting import Array

BALANCED = 0.85  # the even share of a run that is compute-bound and balanced


class Diagnosis(NamedTuple):
    limit: str  # "nothing", "computing", or the greatest loss
    even: float  # the seconds that the computing would take, spread evenly over the processors
    losses: dict[str, float]  # in seconds. With `even`, they sum to the run's time
    serial: dict[str, int]  # each phase that only one processor ran, and its node


def diagnose(usage: Usage) -> Diagnosis:
    chain = _from_path(usage) if usage.result.critical_path else _from_totals(usage)
    computing = usage.states[usage.workers, 0]
    working = int(np.count_nonzero(computing))
    serial = {
        phase: next(iter(nodes))
        for phase, nodes in usage.computing.items()
        if len(nodes) == 1 < working
    }
    shared = usage.states[:, 0].copy()
    for phase, node in serial.items():
        shared[node] -= usage.computing[phase][node]
    shared, among = shared[usage.workers], working or 1
    # Each cause explains what it can of the chain's computing, and leaves the rest to the next.
    left = chain.pop("computing")
    left -= (even := min(left, float(computing.mean())))
    causes = {
        "idle processors": computing.sum() / among - computing.mean(),
        "serial phase": (computing.sum() - shared.sum()) * (1 - 1 / among),
        "imbalance": shared.max() - shared.sum() / among,
        "dependencies": left,
    }
    losses = {}
    for cause, most in causes.items():
        losses[cause] = float(np.clip(most, 0, left))
        left -= losses[cause]
    losses = dict(sorted((losses | chain).items(), key=lambda loss: -loss[1]))
    limit = "computing" if even >= BALANCED * usage.seconds else next(iter(losses))
    return Diagnosis(limit if usage.seconds else "nothing", even, losses, serial)


def _from_path(usage: Usage) -> dict[str, float]:
    """Divide the critical path. A queue for a processor counts as whatever kept it busy."""
    kinds, parts = usage.on_path("by_kind"), usage.on_path("by_part")
    handling, computing = _handling(usage).sum(), usage.states[: len(usage.nodes), 0]
    on_processors = max(parts["processors"] - kinds["timer"] - kinds["message handling"], 0)
    queued = min(kinds["queueing for a processor"], on_processors)
    beyond_computing = min(on_processors - computing.max(), handling - kinds["message handling"])
    in_proportion = queued * handling / ((handling + computing.sum()) or 1)
    queued = min(queued, max(beyond_computing, in_proportion))  # that was behind messages
    return {
        "computing": float(on_processors - queued),
        "message overhead": float(kinds["message handling"] + queued),
        "links": parts["links"],
        "cells": sum(t for part, t in parts.items() if part not in ("processors", "links")),
        "timers": kinds["timer"],
    }


def _from_totals(usage: Usage) -> dict[str, float]:
    """Estimate the path: the busiest node's own time, and a mix of the others' while it waits."""
    handling = _handling(usage)
    computing, communicating = usage.states[: len(usage.nodes), :2].T
    spent = np.array([computing, np.minimum(handling, communicating), communicating - handling])
    spent = spent.clip(0)
    own = spent[:, spent.sum(axis=0).argmax()]
    others = spent.sum(axis=1) - own
    others[2] /= 2  # a transfer holds up both of its ends
    waited = max(usage.seconds - own.sum(), 0)
    explained = own + others * min(waited / (others.sum() or 1), 1)
    # A processor that awaits a message is also waiting for those that forward it.
    on_links = sum(usage.result.details["timeline"]["links"].values()) / usage.result.ticks_a_second
    forwarded = explained[2] * usage.forwarding / ((usage.forwarding + on_links) or 1)
    explained += 0, forwarded, -forwarded
    rest = max(usage.seconds - explained.sum(), 0)
    chain = dict(zip(("computing", "message overhead", "links"), explained.tolist(), strict=True))
    return chain | {"cells": 0.0, "timers": 0.0, "cells" if usage.banks else "timers": float(rest)}


def _handling(usage: Usage) -> Array:
    ticks = usage.result.details["timeline"]["handling"][: len(usage.nodes)]
    return np.asarray(np.array(ticks, float) / usage.result.ticks_a_second)
