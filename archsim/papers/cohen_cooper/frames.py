"""Which job comes next when frames are cut into windows and then seamed."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from archsim.counting import Array, Runner
from archsim.engine import Actor, Farm
from archsim.papers.cohen_cooper.feeds import Feed
from archsim.papers.cohen_cooper.replays import Recording
from archsim.papers.cohen_cooper.windows import WindowJobs
from archsim.papers.workloads import compact
from archsim.segmentation.fields import Field
from archsim.segmentation.fitting import Fields
from archsim.segmentation.hierarchy import Models, Ring, ring_terms
from archsim.segmentation.placing import place_in_corners, place_in_windows
from archsim.segmentation.relaxation import Corner, seam_corner

MAX_RECORDINGS = 4096  # jobs in a repeated frame, above which their recordings take too much memory


class WindowJob(NamedTuple):
    """The message that asks for one window of a frame to be segmented."""

    frame: int
    window: int
    pixels: Array
    models: Models | tuple[()]  # the window's, if the root fitted them, and otherwise empty


class CornerJob(NamedTuple):
    """The message that asks for the labels round one window corner to be seamed."""

    frame: int
    corner: int
    pixels: Array
    fields: tuple[Field, ...]  # the corner's, if the root fitted them, and otherwise empty
    labels: Array


@dataclass
class _Frame:
    """A frame that is in the machine."""

    pixels: Array
    labels: Array
    unfinished: int  # jobs


class Stream:
    """The jobs of the frames that a `Feed` lets in, and `labels[picture, row, column]`.

    A frame is taken in as soon as a worker has nothing else to do, so frames overlap. Its corners
    wait for all its windows, and then go before any later frame's windows. Frames past the last of
    the `pictures` repeat it, and only those in the machine hold labels of their own. If it
    `can_replay`, every frame is the same, and each job's arithmetic is done only once.
    """

    def __init__(
        self,
        pictures: Sequence[Array],
        feed: Feed,
        window_jobs: WindowJobs,
        corners: Sequence[Corner] = (),
        *,
        can_replay: bool = False,
    ) -> None:
        self.pictures = [compact(picture) for picture in pictures]
        self.feed = feed
        self.window_jobs = window_jobs
        self.windows = window_jobs.windows
        self.corners = corners
        self.is_fitted = False
        self.labels = np.zeros((len(pictures), *pictures[0].shape), np.uint8)
        self.most_jobs_at_once = feed.most * max(len(self.windows), len(corners))
        self.waiting: deque[WindowJob | CornerJob] = deque()
        self.frames: dict[int, _Frame] = {}
        self.replays = can_replay and len(self.windows) + len(corners) <= MAX_RECORDINGS
        self.recordings: dict[tuple[bool, int], Recording] = {}

    async def use(self, node: Actor, fields: Fields) -> None:
        """On the root, prepare fields that it has fitted. Each job will carry its own part."""
        self.windows = await place_in_windows(node, self.windows, fields, self.window_jobs.options)
        self.corners = await place_in_corners(node, self.corners, fields)
        self.is_fitted = True

    def next_job(self, node: Actor) -> WindowJob | CornerJob | None:
        """Return the job to hand out next, or None if none is ready."""
        if not self.waiting and self.feed.has_more():
            self._take_in(self.feed.start(node.time))
        return self.waiting.popleft() if self.waiting else None

    def _take_in(self, number: int) -> None:
        pixels = self.pictures[self._picture(number)]
        jobs = len(self.windows) + len(self.corners)
        self.frames[number] = _Frame(pixels, np.zeros(pixels.shape, np.uint8), jobs)
        for index, window in enumerate(self.windows):
            models = window.models if self.is_fitted else ()
            self.waiting.append(WindowJob(number, index, pixels[window.area], models))

    def _picture(self, frame: int) -> int:
        return min(frame, len(self.pictures) - 1)

    async def work(self, ring: Ring, node: Actor, *message: Any) -> Array:
        """Do a job on a worker, given the job's fields."""
        is_corner = len(message) == len(CornerJob._fields)
        job = CornerJob(*message) if is_corner else WindowJob(*message)
        if isinstance(job, WindowJob) and job.models:
            held = self.window_jobs.windows  # by the workers, who have only blanks until then
            held[job.window] = held[job.window]._replace(models=job.models)
        if not self.replays:
            return await self._do(job, node, ring)
        _, index, *_ = job
        key = is_corner, index
        if key in self.recordings:
            return await self.recordings[key].replay(node, ring, job)
        recording = Recording(node, ring)
        answer = await recording.make(partial(self._do, job), job)
        self.recordings[key] = recording
        return answer

    async def _do(self, job: WindowJob | CornerJob, node: Runner, ring: Ring) -> Array:
        if isinstance(job, CornerJob):
            return await self._seam(node, job)
        is_last = self._picture(job.frame) == len(self.pictures) - 1
        return await self.window_jobs.segment(
            node, job.window, job.pixels, ring, record_stages=is_last
        )

    async def _seam(self, node: Runner, job: CornerJob) -> Array:
        corner = self.corners[job.corner]
        if self.is_fitted:
            corner = corner._replace(fields=job.fields)
        return await seam_corner(node, corner, job.pixels, job.labels)

    def finish(self, node: Actor, job: WindowJob | CornerJob, answer: Array) -> None:
        """Keep the answer to a job. After a frame's last window, queue its corners."""
        frame = self.frames[job.frame]
        if isinstance(job, CornerJob):
            frame.labels[self.corners[job.corner].core] = answer
        else:
            frame.labels[self.windows[job.window].area] = answer
        frame.unfinished -= 1
        if not frame.unfinished:
            self.labels[self._picture(job.frame)] = self.frames.pop(job.frame).labels
            self.feed.end(job.frame, node.time)
        elif frame.unfinished == len(self.corners):
            corner_jobs = [
                CornerJob(
                    frame=job.frame,
                    corner=index,
                    pixels=frame.pixels[corner.area],
                    fields=corner.fields if self.is_fitted else (),
                    labels=frame.labels[corner.area].copy(),
                )
                for index, corner in enumerate(self.corners)
            ]
            self.waiting.extendleft(reversed(corner_jobs))

    async def run_alone(self, node: Actor) -> None:
        """Do every job in turn, on this node."""
        while job := self.next_job(node):
            self.finish(node, job, await self.work(ring_terms, node, *job))

    async def run_on(self, node: Actor, farm: Farm) -> None:
        """Hand every job to a farm whose task is `work`, with a ring."""
        finish: Callable[..., None] = partial(self.finish, node)
        await farm.serve(node, partial(self.next_job, node), finish)
