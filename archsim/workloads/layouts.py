"""Layouts that several workloads share: one processor, and a demand-driven farm."""

from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from archsim.counting import Array
from archsim.engine import Actor, Channel, System
from archsim.errors import InputError

M = TypeVar("M", bound=str)
Job = tuple[Any, ...]
Task = Callable[..., Awaitable[Any]]


def chosen_mapping(
    system: System, given: M | None, on_network: M, *, has_pyramid: bool = False
) -> str:
    """Return the mapping that was asked for, or else the natural one for this machine."""
    machine = system.machine
    if machine.cells and not has_pyramid:
        raise InputError(f"workload.name: {machine.name} runs only the hierarchical workload")
    if given and bool(machine.cells) != (given == "pyramid"):
        raise InputError(f"workload.mapping: {machine.name} cannot run the {given} mapping")
    return given or ("pyramid" if machine.cells else on_network if machine.size > 1 else "serial")


def serial(system: System, routine: Callable[..., Any], *args: Any) -> Any:
    """Run `routine(node, *args)` on one processor, and return its result."""
    actor = system.start(system.machine.root, routine, *args)
    system.run()
    return actor.result


def compact(image: Array) -> Array:
    """Return an image as a machine would hold it: in bytes, if that loses nothing."""
    packed = image.clip(0, 255).astype(np.uint8)
    return packed if np.array_equal(packed, image) else image


class Farm:
    """Workers that are given a new job whenever they hand an answer back.

    `task(node, *job)` gives the answer to a job. There is a worker on each node, nearest first,
    unless `workers` lists each one's node and task. Each has one job in reserve, so that it need
    not wait for the next, unless there are too few to go round.
    """

    def __init__(self, system: System, jobs: int, task: Task | Sequence[tuple[int, Task]]) -> None:
        machine = system.machine
        if callable(task):
            nodes = sorted(machine.workers, key=lambda node: len(machine.route(machine.root, node)))
            task = [(node, task) for node in nodes]
        self.depth = 2 if jobs >= 4 * len(task) else 1
        self.outbox_of: dict[Channel | None, Channel] = {}
        self.inboxes: list[Channel] = []
        for number, (node, own_task) in enumerate(task[:jobs]):
            outbox = system.channel(machine.root, node, capacity=self.depth)
            self.inboxes.append(inbox := system.channel(node, machine.root, capacity=self.depth))
            self.outbox_of[inbox] = outbox
            system.start(node, _worker, own_task, outbox, inbox, name=f"worker {number}")

    async def serve(
        self, node: Actor, next_job: Callable[[], Job | None], finish: Callable[[Job, Any], None]
    ) -> None:
        """Hand out jobs until none is waiting or unanswered. Call it once, at high priority."""
        free = deque([*self.outbox_of.values()] * self.depth)
        unanswered: dict[Channel, deque[Job]] = {outbox: deque() for outbox in free}
        with node.phase("distribute"):
            while True:
                while free and (job := next_job()) is not None:
                    unanswered[outbox := free.popleft()].append(job)
                    await outbox.send(job)
                if len(free) == len(unanswered) * self.depth:
                    break
                inbox, answer = await node.choose(self.inboxes)
                free.append(outbox := self.outbox_of[inbox])
                finish(unanswered[outbox].popleft(), answer)
            for outbox in unanswered:
                await outbox.close()

    async def map(self, node: Actor, jobs: Sequence[Job]) -> list[Any]:
        """Serve a fixed list of jobs, and return their answers in the same order."""
        waiting, answers = iter(jobs), dict[int, Any]()
        await self.serve(node, lambda: next(waiting, None), lambda j, a: answers.update({id(j): a}))
        return [answers[id(job)] for job in jobs]


async def _worker(node: Actor, task: Task, jobs: Channel, answers: Channel) -> None:
    with node.phase("distribute"):
        async for job in jobs:
            await answers.send(await task(node, *job))
