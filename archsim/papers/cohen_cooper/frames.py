"""Which job comes next when frames are cut into windows and then seamed, and how fast they flow."""

from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from archsim.counting import Array
from archsim.engine import Actor, Record
from archsim.papers.cohen_cooper.windows import WindowJobs
from archsim.papers.workloads import compact
from archsim.segmentation.hierarchy import Ring
from archsim.segmentation.relaxation import Corner, seam_corner


class WindowJob(NamedTuple):
    """The message that asks for one window of a frame to be segmented."""

    frame: int
    window: int
    pixels: Array


class CornerJob(NamedTuple):
    """The message that asks for the labels round one window corner to be seamed."""

    frame: int
    corner: int
    pixels: Array
    labels: Array


class Stream:
    """The jobs of some frames, and the labels that come back, as `labels[frame, row, column]`.

    A frame is taken in as soon as a worker has nothing else to do, so frames overlap. Its corners
    wait for all its windows, and then go before any later frame's windows.
    """

    def __init__(
        self, frames: Sequence[Array], window_jobs: WindowJobs, corners: Sequence[Corner]
    ) -> None:
        self.frames = [compact(frame) for frame in frames]
        self.window_jobs = window_jobs
        self.windows = window_jobs.windows
        self.corners = corners
        self.labels = np.zeros((len(frames), *frames[0].shape), np.uint8)
        self.most_jobs_at_once = len(frames) * max(len(self.windows), len(corners))
        self.waiting: deque[WindowJob | CornerJob] = deque()
        self.unfinished = [len(self.windows) + len(corners)] * len(frames)  # jobs of each frame
        self.began: list[float] = []
        self.ended = [0.0] * len(frames)

    def next_job(self, node: Actor) -> WindowJob | CornerJob | None:
        """Return the job to hand out next, or None if none is ready."""
        frame = len(self.began)
        if not self.waiting and frame < len(self.frames):
            self.began.append(node.time)
            for index, window in enumerate(self.windows):
                self.waiting.append(WindowJob(frame, index, self.frames[frame][window.area]))
        return self.waiting.popleft() if self.waiting else None

    async def work(
        self,
        ring: Ring,
        node: Actor,
        frame: int,
        index: int,
        pixels: Array,
        labels: Array | None = None,
    ) -> Array:
        """Do a job on a worker, given the job's fields. Only a corner's job has `labels`."""
        if labels is not None:
            return await seam_corner(node, self.corners[index], pixels, labels)
        is_last = frame == len(self.frames) - 1
        return await self.window_jobs.segment(node, index, pixels, ring, record_stages=is_last)

    def finish(self, node: Actor, job: WindowJob | CornerJob, answer: Array) -> None:
        """Keep the answer to a job. After a frame's last window, queue its corners."""
        labels = self.labels[job.frame]
        if isinstance(job, CornerJob):
            labels[self.corners[job.corner].core] = answer
        else:
            labels[self.windows[job.window].area] = answer
        self.unfinished[job.frame] -= 1
        self.ended[job.frame] = node.time
        if self.unfinished[job.frame] == len(self.corners):
            pixels = self.frames[job.frame]
            corner_jobs = [
                CornerJob(job.frame, index, pixels[corner.area], labels[corner.area].copy())
                for index, corner in enumerate(self.corners)
            ]
            self.waiting.extendleft(reversed(corner_jobs))

    def rates(self, record: Record) -> dict[str, Any]:
        """Return the worst latency, and the steady rate from the first frame's end to the last's.

        The frames of a short stream can end in a burst, so the rate is held to what the busiest
        unit could keep up.
        """
        frames = len(self.frames)
        if frames > 1:
            period = (max(self.ended) - min(self.ended)) / (frames - 1)
        else:
            period = record.seconds
        busiest, busy_seconds = record.busiest()
        period = max(period, busy_seconds / frames)
        return {
            "frames": frames,
            "frames_per_second": 1 / period if period else None,
            "latency_seconds": max(np.subtract(self.ended, self.began)),
            "bottleneck": busiest,
            "bottleneck_busy": busy_seconds / (frames * period) if period else None,
            "frame_ends": np.array(self.ended),
        }
