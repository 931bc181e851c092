"""Hand jobs to workers as they become free."""

from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from archsim.engine.actors import Actor
from archsim.engine.channels import Channel
from archsim.engine.system import System

Job = tuple[Any, ...]
Task = Callable[..., Awaitable[Any]]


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
