"""Which job comes next when frames are cut into windows and then seamed, and how fast they flow."""

from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np

from archsim.counting import Array
from archsim.engine import Actor, Job, Record
from archsim.papers.layouts import compact
from archsim.segmentation.hierarchy import Window
from archsim.segmentation.relaxation import Corner


class Stream:
    """A frame is taken in as soon as a worker has nothing else to do, so frames overlap.

    A window's job is (frame, window, pixels), and a corner's has its labels too. A frame's corners
    wait for all its windows, and then go before any later frame's windows.
    """

    def __init__(
        self, frames: Sequence[Array], windows: Sequence[Window], corners: Sequence[Corner]
    ) -> None:
        self.frames, self.windows, self.corners = list(map(compact, frames)), windows, corners
        self.labels = np.zeros((len(frames), *frames[0].shape), np.uint8)
        self.jobs = len(frames) * max(len(windows), len(corners))
        self.waiting: deque[Job] = deque()
        self.left = [len(windows) + len(corners)] * len(frames)
        self.began: list[float] = []
        self.ended = [0.0] * len(frames)

    def next_job(self, node: Actor) -> Job | None:
        if not self.waiting and (frame := len(self.began)) < len(self.frames):
            self.began.append(node.time)
            self.waiting += [
                (frame, k, self.frames[frame][w.area]) for k, w in enumerate(self.windows)
            ]
        return self.waiting.popleft() if self.waiting else None

    def finish(self, node: Actor, job: Job, labels: Array) -> None:
        frame, k, _, *start = job
        self.labels[frame][self.corners[k].core if start else self.windows[k].area] = labels
        self.left[frame] -= 1
        self.ended[frame] = node.time
        if self.left[frame] == len(self.corners):
            pixels, found = self.frames[frame], self.labels[frame]
            seams = [
                (frame, k, pixels[c.area], found[c.area].copy()) for k, c in enumerate(self.corners)
            ]
            self.waiting.extendleft(reversed(seams))

    def rates(self, record: Record) -> dict[str, Any]:
        """Return the worst latency, and the steady rate from the first frame's end to the last's.

        The frames of a short stream can end in a burst, so the rate is held to what the busiest
        unit could keep up.
        """
        busiest, busy = record.busiest()
        frames, spread = len(self.frames), max(self.ended) - min(self.ended)
        period = max(spread / (frames - 1) if frames > 1 else record.seconds, busy / frames)
        return {
            "frames": frames,
            "frames_per_second": 1 / period if period else None,
            "latency_seconds": max(np.subtract(self.ended, self.began)),
            "bottleneck": busiest,
            "bottleneck_busy": busy / (frames * period) if period else None,
            "frame_ends": np.array(self.ended),
        }
