"""What a sweep asks of the place where its points run."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from itertools import islice
from queue import SimpleQueue
from typing import NamedTuple

from archsim.sweeps.points import Outcome, Step


class Executor(NamedTuple):
    submit: Callable[[int, Step], Future[Outcome]]  # given the number of a point
    outcome: Callable[[int, Future[Outcome]], Outcome]  # given that, and its finished future
    width: int  # how many points to have submitted at once

    def each(self, step: Step, points: Iterable[int]) -> Iterator[tuple[int, Outcome]]:
        """Yield points as they end. A point is taken from `points` only when there is room."""
        waiting, running = iter(points), dict[Future[Outcome], int]()
        ended = SimpleQueue[Future[Outcome]]()
        while True:
            for point in islice(waiting, self.width - len(running)):
                running[future := self.submit(point, step)] = point
                future.add_done_callback(ended.put)
            if not running:
                return
            point = running.pop(future := ended.get())
            yield point, self.outcome(point, future)
