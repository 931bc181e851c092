"""Run points in worker processes on this computer."""

import logging
import multiprocessing
import os
import signal
import sys
import tempfile
import threading
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

from archsim.sweeps.plans import Plan
from archsim.sweeps.points import Backend, Outcome, Runner, Step

# A forked worker starts with everything imported, and can run a workload that has no file.
FORKS = sys.platform == "linux"
COMPILING = logging.getLogger("archsim.compiling")

_task: Callable[..., Outcome]  # in a worker, what it does with each call's arguments


class WorkerPool(Executor):
    """Calls one function in processes that live from call to call. Threads may share it.

    When a process dies, a `ProcessPoolExecutor` fails all its work. So each worker has an executor
    to itself, and a point that kills its process fails alone.
    """

    def __init__(self, task: Callable[..., Outcome], start_method: str) -> None:
        context = multiprocessing.get_context(start_method)
        self._new_worker = partial(ProcessPoolExecutor, 1, context, _set_up_worker, (task,))
        self._processes: dict[ProcessPoolExecutor, multiprocessing.Process] = {}
        self._idle: list[ProcessPoolExecutor] = []
        self._lock = threading.Lock()
        self._is_shut_down = False

    def add_worker(self) -> None:
        """Start a process. `call` does so too, if none is idle."""
        worker = self._new_worker()
        worker.submit(os.getpid)  # the first call starts the process
        # An executor has no public way to kill its process, or to say how it died.
        (self._processes[worker],) = worker._processes.values()
        self._idle.append(worker)

    def call(self, *arguments: Any) -> Outcome:
        """Call the function in an idle worker, and wait for it to return or die."""
        with self._lock:
            if self._is_shut_down:
                return Outcome("failed", {"reason": "the sweep was stopped"})
            self._idle = [worker for worker in self._idle if self._processes[worker].is_alive()]
            if not self._idle:
                self.add_worker()
            worker = self._idle.pop()
            future = worker.submit(_call_task, *arguments)
        died = isinstance(future.exception(), BrokenProcessPool)
        with self._lock:
            if not died:
                self._idle.append(worker)
                return future.result()
            worker.shutdown()
            return Outcome("failed", {"reason": _cause_of_death(self._processes.pop(worker))})

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Kill the workers, even those in the middle of a point."""
        with self._lock:
            self._is_shut_down = True
            for process in self._processes.values():
                process.kill()
            for worker in self._processes:
                worker.shutdown(wait)


def _cause_of_death(process: multiprocessing.Process) -> str:
    status = process.exitcode or 0
    if status >= 0:
        return f"its process exited with status {status}"
    hint = ", perhaps for want of memory" if -status == signal.SIGKILL else ""
    return f"its process was killed by signal {-status} ({signal.strsignal(-status)}){hint}"


def _set_up_worker(task: Callable[..., Outcome]) -> None:
    global _task
    _task = task
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the caller's to handle
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    os.dup2(2, 1)  # the caller's standard output may be a JSON document
    sys.stdout = sys.stderr = sys.__stderr__


def _call_task(*arguments: Any) -> Outcome:
    return _task(*arguments)


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)


def cores() -> int:
    """Return the number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


@contextmanager
def local(plan: Plan, jobs: int) -> Iterator[Backend]:
    """Run a plan's points in so many workers, which are killed when the block ends."""
    if FORKS:
        from numba.core.registry import cpu_target

        cpu_target.target_context.refresh()  # each worker would do this at its first kernel
    with tempfile.TemporaryFile() as lock_file, _log_relay() as log:
        task = _LocalTask(plan, log, lock_file.fileno() if FORKS else None)
        start_method = "fork" if FORKS else "spawn"
        with ThreadPoolExecutor(jobs) as threads, WorkerPool(task, start_method) as pool:
            for _ in range(jobs):
                pool.add_worker()
            yield Backend(partial(threads.submit, pool.call), Future.result, capacity=2 * jobs)


class _LocalTask:
    """What a local worker does with a point. A forked one inherits the plan, with no pickling."""

    def __init__(self, plan: Plan, log: Connection, lock_file: int | None) -> None:
        self._plan = plan
        self._log = log
        self._lock_file = lock_file
        self._runner: Runner | None = None

    def __call__(self, point: int, step: Step) -> Outcome:
        if self._runner is None:
            self._runner = Runner()
            COMPILING.handlers = [_PipeHandler(self._log)]
            COMPILING.propagate = False
            COMPILING.setLevel(logging.INFO)
            if self._lock_file is not None:
                _compile_in_turn(self._lock_file)
        return self._runner.attempt(self._plan.scenario(point), step)


class _PipeHandler(logging.Handler):
    def __init__(self, pipe: Connection) -> None:
        super().__init__()
        self._pipe = pipe

    def emit(self, record: logging.LogRecord) -> None:
        self._pipe.send(record.getMessage())


@contextmanager
def _log_relay() -> Iterator[Connection]:
    """Yield a pipe whose messages are logged here. A killed worker could leave a queue locked."""
    reader, writer = multiprocessing.Pipe(duplex=False)

    def relay() -> None:
        for message in iter(reader.recv, None):
            COMPILING.info(message)

    with reader, writer, ThreadPoolExecutor(1) as thread:
        thread.submit(relay)
        try:
            yield writer
        finally:
            writer.send(None)


def _compile_in_turn(lock_file: int) -> None:
    """Have workers take turns at each kernel, so that one compiles it and the rest load it."""
    import fcntl

    from numba.core.dispatcher import Dispatcher

    from archsim.counting import compiler

    compile_or_load = Dispatcher.compile

    def in_turn(dispatcher: Any, signature: Any) -> Any:
        if dispatcher.py_func.__module__ != compiler.__name__:
            return compile_or_load(dispatcher, signature)
        own_byte = zlib.crc32(dispatcher.py_func.__qualname__.encode())
        fcntl.lockf(lock_file, fcntl.LOCK_EX, 1, own_byte)
        try:
            return compile_or_load(dispatcher, signature)
        finally:
            fcntl.lockf(lock_file, fcntl.LOCK_UN, 1, own_byte)

    Dispatcher.compile = in_turn  # type: ignore[method-assign, assignment]
