"""Run points in worker processes on this computer."""

import gc
import importlib
import logging
import multiprocessing
import os
import signal
import sys
import tempfile
import threading
import warnings
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

from archsim.counting import cache
from archsim.sweeps.plans import Plan
from archsim.sweeps.points import Backend, Outcome, PointRunner, Step

# A forked worker starts with everything imported, and can run a workload that has no file.
FORKS = sys.platform == "linux"
SIGKILL = 9  # which the signal module lacks on Windows
COMPILING = logging.getLogger("archsim.compiling")

_task: Callable[..., Outcome]  # in a worker, what it does with each call's arguments


class WorkerPool:
    """Calls one function in processes that live from call to call. Threads may share it.

    When a process dies, a `ProcessPoolExecutor` fails all its work. So each worker has an executor
    to itself, and a point that kills its process fails alone.
    """

    def __init__(
        self, task: Callable[..., Outcome], method: str, set_up: Callable[[], None] | None = None
    ) -> None:
        context = multiprocessing.get_context(method)
        self._new_worker = partial(ProcessPoolExecutor, 1, context, _start_worker, (task, set_up))
        self._processes: dict[ProcessPoolExecutor, multiprocessing.Process] = {}
        self._idle: list[ProcessPoolExecutor] = []
        self._busy: dict[Future[Outcome], ProcessPoolExecutor] = {}
        self._lock = threading.Lock()

    def start(self, *arguments: Any) -> Future[Outcome]:
        """Begin a call in an idle worker, or else in a new one."""
        with self._lock:
            self._idle = [worker for worker in self._idle if self._processes[worker].is_alive()]
            worker = self._idle.pop() if self._idle else self._new_worker()
            # Python warns of a fork beside other threads, which may hold locks. The pool's threads
            # hold only their own executors', and a worker drops the progress bar's streams.
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                future = worker.submit(_call_task, *arguments)
            self._busy[future] = worker
            if worker not in self._processes:
                # An executor has no public way to kill its process, or to say how it died.
                (self._processes[worker],) = worker._processes.values()
        return future

    def finish(self, future: Future[Outcome]) -> Outcome:
        """Wait for a call to return or for its process to die, and free its worker."""
        died = isinstance(future.exception(), BrokenProcessPool)
        with self._lock:
            worker = self._busy.pop(future)
            if died:
                worker.shutdown()
                return Outcome("failed", {"reason": _cause_of_death(self._processes.pop(worker))})
            self._idle.append(worker)
        return future.result()

    def shutdown(self, wait: bool = True) -> None:
        """Kill the workers, even those in the middle of a point."""
        with self._lock:
            for worker, process in self._processes.items():
                process.kill()
                worker.shutdown(wait)


def _cause_of_death(process: multiprocessing.Process) -> str:
    status = process.exitcode or 0
    if status >= 0:
        return f"its process exited with status {status}"
    hint = ", perhaps for want of memory" if -status == SIGKILL else ""
    return f"its process was killed by signal {-status} ({signal.strsignal(-status)}){hint}"


def _start_worker(task: Callable[..., Outcome], set_up: Callable[[], None] | None) -> None:
    global _task
    _task = task
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the caller's to handle
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    os.dup2(2, 1)  # the caller's standard output may be a JSON document
    sys.stdout = sys.stderr = sys.__stderr__
    gc.freeze()  # the collector would visit, and so copy, all the memory that a fork shares
    if set_up:
        set_up()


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
        importlib.import_module("archsim.counting.builds")  # or each worker would load LLVM
    with tempfile.TemporaryFile() as lock_file, _log_relay() as log:
        pool = WorkerPool(
            task=partial(
                _attempt, plan, PointRunner()
            ),  # a fork inherits the plan, with no pickling
            method="fork" if FORKS else "spawn",
            set_up=partial(_share_compiling, log, lock_file.fileno() if FORKS else None),
        )
        try:
            yield Backend(pool.start, pool.finish, capacity=jobs)
        finally:
            pool.shutdown()


def _attempt(plan: Plan, runner: PointRunner, point: int, step: Step) -> Outcome:
    return runner.attempt(plan.scenario(point), step)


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


def _share_compiling(log: Connection, lock_file: int | None) -> None:
    """Report each kernel to the caller, and take turns at it, so that only one compiles it."""
    COMPILING.handlers = [_PipeHandler(log)]
    COMPILING.propagate = False
    COMPILING.setLevel(logging.INFO)
    if lock_file is not None:
        cache.TURN.set(partial(_turn, lock_file))


@contextmanager
def _turn(lock_file: int, name: str) -> Iterator[None]:
    import fcntl  # which Windows lacks

    own_byte = zlib.crc32(name.encode())
    fcntl.lockf(lock_file, fcntl.LOCK_EX, 1, own_byte)
    try:
        yield
    finally:
        fcntl.lockf(lock_file, fcntl.LOCK_UN, 1, own_byte)
