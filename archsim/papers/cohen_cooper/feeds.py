"""How many frames to feed to a machine, and their rate and latency once it is steady.

The first frames find the machine empty, and the last leave it so, and neither kind is typical. In
between, a farm's latencies wander by a fifth or so from frame to frame, and its workers fall in and
out of step. So a figure counts as steady only when it is the mean of many frames, whose first and
second halves agree. Against long runs of 131 machines, mostly farms, these constants gave errors
with a standard deviation of 0.3% in rate and 1.3% in latency. The worst were 1.1% and 6%.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from archsim.counting import Array
from archsim.engine import Record

# A machine's *depth* is the most frames that it has held at once.
WARM_UP_DEPTHS = 2  # frames that are not measured
WARM_UP_SHARE = 0.25  # of a longer stream, so that a slow start is outgrown
MEASURED_DEPTHS = 6
MEASURED_FRAMES = 32
MEASURED_REGULAR_FRAMES = 8  # are enough if their latencies are regular
REGULAR = 0.02  # the standard deviation of such latencies, as a share of their mean
HALVES_AGREE = 0.03  # as a share of the mean
STANDARD_ERROR = 0.025  # of the mean latency, as a share of it
# An image is repeated until the figures are steady, or else until one of these limits.
PATIENCE_FRAMES = 400
PATIENCE_DEPTHS = 40
MAX_REPEATS = 20_000


class Steady(NamedTuple):
    """The steady state, in seconds. A figure that is not known is None, and `reason` says why."""

    period: float | None = None  # from one frame to the next
    latency: float | None = None
    reason: str | None = None


class Feed:
    """Lets frames into a machine, and times them.

    It lets in `frames` of them. If it `can_repeat` the last, it goes on until the machine is
    steady. A machine whose frames cannot overlap is steady from the first.
    """

    def __init__(self, frames: int, *, can_repeat: bool = False, can_overlap: bool = True) -> None:
        self.least = frames
        self.most = max(frames, MAX_REPEATS) if can_repeat and can_overlap else frames
        self.can_overlap = can_overlap
        self.starts: list[float] = []
        self.ends: list[float] = []  # infinite, for a frame that is still in the machine
        self.held = 0
        self.depth = 0
        self.steady: Steady | None = None  # as it was measured when the feed stopped

    def has_more(self) -> bool:
        """Say whether to let another frame in, now that the machine has room for one."""
        fed = len(self.starts)
        if fed < self.least:
            return True
        if self.steady is None:
            found = self._measure()
            patience = max(PATIENCE_FRAMES, PATIENCE_DEPTHS * self.depth)
            if not found.reason or fed >= min(self.most, patience) or self._needed > self.most:
                self.steady = found
        return self.steady is None

    def start(self, time: float) -> int:
        """Note that the next frame enters, and return its number."""
        self.starts.append(time)
        self.ends.append(math.inf)
        self.held += 1
        self.depth = max(self.depth, self.held)
        return len(self.starts) - 1

    def end(self, frame: int, time: float) -> None:
        """Note that a frame has its last label."""
        self.ends[frame] = time
        self.held -= 1

    @property
    def _needed(self) -> int:
        """The fewest frames that could show a steady state: those still held are not measured."""
        measured = max(MEASURED_DEPTHS * self.depth, MEASURED_REGULAR_FRAMES)
        return (WARM_UP_DEPTHS + 1) * self.depth + measured

    def _measure(self) -> Steady:
        """Return the steady state, from what has happened while frames were still entering."""
        fed = len(self.starts)
        if self.can_overlap and fed < self._needed:
            return Steady(
                reason=f"the stream is too short: this machine held {self.depth:,} of its {fed:,} "
                f"frames at once, so it needs at least {self._needed:,}"
            )
        starts = np.array(self.starts)
        latencies = np.array(self.ends) - starts
        if not self.can_overlap:
            return Steady(period=latencies.mean(), latency=latencies.mean())

        first = max(WARM_UP_DEPTHS * self.depth, int(WARM_UP_SHARE * fed))
        gaps = np.diff(starts[first:])
        # To skip a frame that is slow to end would flatter the mean, so stop short of it.
        ended = np.logical_and.accumulate(np.isfinite(latencies))
        latency = self._steady_latency(latencies[ended][first:])
        period = _steady_period(gaps) if latency is not None or len(gaps) >= self._enough else None
        if period is not None and latency is not None:
            return Steady(period, latency)
        if period is None:
            return Steady(reason=f"the rate had not settled after {fed:,} frames: give more")
        return Steady(period, reason=f"the latency had not settled after {fed:,} frames: give more")

    @property
    def _enough(self) -> int:
        """How many frames to measure, unless they are regular."""
        return max(MEASURED_DEPTHS * self.depth, MEASURED_FRAMES)

    def _steady_latency(self, latencies: Array) -> float | None:
        count = len(latencies)
        if count < max(MEASURED_DEPTHS * self.depth, MEASURED_REGULAR_FRAMES):
            return None
        mean = float(latencies.mean())
        deviation = latencies.std()
        if count < self._enough and deviation > REGULAR * mean:
            return None
        early, late = (half.mean() for half in np.array_split(latencies, 2))
        is_precise = deviation / math.sqrt(count) <= STANDARD_ERROR * mean
        return mean if is_precise and abs(early - late) <= HALVES_AGREE * mean else None

    def metrics(self, record: Record) -> dict[str, Any]:
        """Return what a result says of the stream, once the run has ended."""
        assert self.steady
        period, latency, reason = self.steady
        frames = len(self.starts)
        if period == 0:
            reason = "the frames took no simulated time"
        busiest, busy_seconds = record.busiest()
        seconds = self.starts[0] + frames * period if period else record.seconds
        return {
            "frames": frames,
            "frames_per_second": 1 / period if period else None,
            "latency_seconds": latency,
            "longest_latency_seconds": max(np.subtract(self.ends, self.starts)),
            **({"not_steady": reason} if reason else {}),
            "bottleneck": busiest,
            "bottleneck_busy": min(busy_seconds / seconds, 1.0) if seconds else None,
            "frame_starts": np.array(self.starts),
            "frame_ends": np.array(self.ends),
        }


def _steady_period(gaps: Array) -> float | None:
    """Return the mean gap between frames, or None if the two halves of them disagree."""
    period = _tapered_mean(gaps)
    early, late = map(_tapered_mean, np.array_split(gaps, 2))
    return period if abs(early - late) <= HALVES_AGREE * period else None


def _tapered_mean(gaps: Array) -> float:
    """Return a mean that fades out both ends, since a plain one depends on where bursts fall."""
    position = (np.arange(len(gaps)) + 0.5) / len(gaps)
    return float(np.average(gaps, weights=np.sin(np.pi * position) ** 2))
