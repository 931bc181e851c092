"""Run points on the cores of this computer."""

import os
import sys
import tempfile
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

from archsim.sweeps.crews import Crew
from archsim.sweeps.executors import Executor
from archsim.sweeps.machines import Machines
from archsim.sweeps.plans import Plan
from archsim.sweeps.points import Outcome, Step, attempt

# A forked worker starts with everything imported, and can run a workload that has no file.
FORKS = sys.platform == "linux"


def cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


@contextmanager
def local(plan: Plan, jobs: int) -> Iterator[Executor]:
    with tempfile.TemporaryFile() as locks, ThreadPoolExecutor(jobs) as threads:
        function = partial(_attempt, plan, Machines())
        if FORKS:
            _load_numba()
            crew = Crew(function, "fork", partial(_compile_once, locks.fileno()))
        else:
            crew = Crew(function, "spawn")
        try:
            for _ in range(jobs):
                crew.hire()
            yield Executor(partial(threads.submit, crew.call), lambda _, f: f.result(), 2 * jobs)
        finally:
            crew.dismiss()


def _attempt(plan: Plan, machines: Machines, point: int, step: Step) -> Outcome:
    return attempt(plan.scenario(point), step, machines)


def _load_numba() -> None:
    """Do here, once, what Numba does before it first loads a kernel."""
    from numba.core.registry import cpu_target

    cpu_target.target_context.refresh()


def _compile_once(locks: int) -> None:
    """Have workers take turns at each kernel, so that one compiles it and the rest load it."""
    import fcntl

    from numba.core.dispatcher import Dispatcher

    from archsim.counting import compiler

    compile_or_load = Dispatcher.compile

    def in_turn(dispatcher: Any, signature: Any) -> Any:
        if dispatcher.py_func.__module__ != compiler.__name__:
            return compile_or_load(dispatcher, signature)
        own_byte = 1, zlib.crc32(dispatcher.py_func.__qualname__.encode())
        fcntl.lockf(locks, fcntl.LOCK_EX, *own_byte)
        try:
            return compile_or_load(dispatcher, signature)
        finally:
            fcntl.lockf(locks, fcntl.LOCK_UN, *own_byte)

    Dispatcher.compile = in_turn  # type: ignore[method-assign, assignment]
