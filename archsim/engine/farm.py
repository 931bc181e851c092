"""Hand jobs to workers as they become free."""

import numbers
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from archsim.counting import Kernel
from archsim.engine.actors import Actor
from archsim.engine.channels import Channel
from archsim.engine.system import System
from archsim.errors import InputError

Job = tuple[Any, ...]  # a task's arguments, after its node
Task = Callable[..., Awaitable[Any]]

# With fewer jobs than this for each worker, one held in reserve would leave another worker idle.
JOBS_EACH_FOR_A_RESERVE = 4


@dataclass
class _Worker:
    jobs: Channel
    unanswered: deque[tuple[int, Job]] = field(default_factory=deque)  # each with its number


class Farm:
    """Workers that are each given a new job whenever they hand an answer back.

    A farm suits independent jobs of unequal length. A *job* is a tuple of arguments, and the
    `async def` function `task(node, *job)` returns its answer. Make the farm before the run, which
    starts its workers. Then have one actor on the machine's root call `map` or `serve`, once. Give
    that actor high priority, so that a worker on the root does not hold it up.

    >>> import archsim
    >>> async def square(node, x):
    ...     await node.spend(1000 * x)
    ...     return x * x
    >>> async def master(node, farm, jobs):
    ...     return await farm.map(node, jobs)
    >>> system = archsim.System(archsim.machine("t800-grid"))
    >>> jobs = [(x,) for x in range(5)]
    >>> farm = archsim.Farm(system, len(jobs), square)
    >>> started = system.start(system.machine.root, master, farm, jobs, priority="high")
    >>> record = system.run()
    >>> started.result
    [0, 1, 4, 9, 16]

    There is a worker on each of the machine's workers, nearest to the root first. To place them
    yourself, give a list of `(node, task)` pairs as `task`.

    `jobs` is how many jobs to expect. It sizes the farm, and is not a limit. No more workers than
    that are started. With four jobs or more for each worker, each holds a second job in reserve, so
    that it need not wait for its next.
    """

    def __init__(self, system: System, jobs: int, task: Task | Sequence[tuple[int, Task]]) -> None:
        if not isinstance(jobs, numbers.Integral):
            given = type(jobs).__name__
            raise InputError(f"a farm takes the number of jobs to expect, not a {given}")
        if jobs < 0:
            raise InputError(f"a farm cannot expect {jobs} jobs")
        placed = _placed_tasks(system, task)
        self._root: int = system.machine.root
        self._jobs_held: int = 2 if jobs >= JOBS_EACH_FOR_A_RESERVE * len(placed) else 1
        self._workers: dict[Channel, _Worker] = {}  # by the channel that brings its answers
        self._has_served: bool = False
        for number, (node, own_task) in enumerate(placed[:jobs]):
            to_worker = system.channel(self._root, node, capacity=self._jobs_held)
            answers = system.channel(node, self._root, capacity=self._jobs_held)
            self._workers[answers] = _Worker(to_worker)
            system.start(node, _work, own_task, to_worker, answers, name=f"worker {number}")

    async def map(self, node: Actor, jobs: Sequence[Job]) -> list[Any]:
        """Have the workers do a list of jobs, and return their answers in the same order."""
        waiting = deque(map(_checked, jobs))
        answers: list[Any] = [None] * len(waiting)

        def next_job() -> Job | None:
            return waiting.popleft() if waiting else None

        def finish(number: int, job: Job, answer: Any) -> None:
            answers[number] = answer

        await self._hand_out(node, next_job, finish)
        return answers

    async def serve(
        self, node: Actor, next_job: Callable[[], Job | None], finish: Callable[[Job, Any], None]
    ) -> None:
        """Have the workers do jobs that are not all known at the start.

        Whenever a worker has room, `next_job()` gives a job, or `None` if there is none at present.
        `finish(job, answer)` is called as each answer arrives, and may make more jobs available.
        This returns when there is no job to give and every job has been answered.
        """
        await self._hand_out(node, next_job, lambda number, job, answer: finish(job, answer))

    async def _hand_out(
        self,
        node: Actor,
        next_job: Callable[[], Job | None],
        finish: Callable[[int, Job, Any], None],
    ) -> None:
        if node.index != self._root:
            raise ValueError(f"a farm is served from the machine's root, node {self._root}")
        if self._has_served:
            raise ValueError("a farm's workers stop after one map or serve: make another farm")
        self._has_served = True
        if not self._workers and next_job() is not None:
            raise ValueError("this farm expected no jobs, so it has no workers")
        inboxes = list(self._workers)
        free = deque(list(self._workers.values()) * self._jobs_held)  # once for each job it lacks
        given = answered = 0
        with node.phase("distribute"):
            while True:
                while free:
                    job = next_job()
                    if job is None:
                        break
                    worker = free.popleft()
                    worker.unanswered.append((given, _checked(job)))
                    given += 1
                    await worker.jobs.send(job)
                if answered == given:
                    break
                inbox, answer = await node.choose(inboxes)
                assert inbox
                worker = self._workers[inbox]
                free.append(worker)
                answered += 1
                number, job = worker.unanswered.popleft()
                finish(number, job, answer)
            for worker in self._workers.values():
                await worker.jobs.close()


def _placed_tasks(
    system: System, task: Task | Sequence[tuple[int, Task]]
) -> list[tuple[int, Task]]:
    """Return each possible worker's node and task, in the order in which they are used."""
    if callable(task):
        machine = system.machine
        nodes = np.array(machine.workers)
        hops = machine.moves(np.full_like(nodes, machine.root), nodes).hops(len(nodes))
        placed = [(node, task) for node in nodes[hops.argsort(kind="stable")].tolist()]
    else:
        placed = list(task)
    if not placed or not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in placed):
        raise InputError("a farm takes a task, or a list of one or more (node, task) pairs")
    for _, own_task in placed:
        if isinstance(own_task, Kernel) or not callable(own_task):
            raise InputError(
                "a farm's task is an async def function of a node and a job's arguments, "
                "which runs any kernel with `await node.run(kernel, ...)`"
            )
    return placed


def _checked(job: object) -> Job:
    if not isinstance(job, tuple):
        raise TypeError(
            f"a job is a tuple of the task's arguments, such as (x,), and not {type(job).__name__}"
        )
    return job


async def _work(node: Actor, task: Task, jobs: Channel, answers: Channel) -> None:
    with node.phase("distribute"):
        async for job in jobs:
            call = task(node, *job)
            if not isinstance(call, Awaitable):
                raise TypeError("a farm's task is a function written with async def")
            await answers.send(await call)
