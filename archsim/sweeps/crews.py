"""Processes that live from one point to the next, and are replaced if a point kills them.

A `ProcessPoolExecutor` fails all its work when one process dies, cannot say which task did it, and
cannot stop a task on Ctrl-C.
"""

import logging
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any

from archsim.sweeps.points import Outcome

COMPILING = logging.getLogger("archsim.compiling")


class Crew:
    """Calls a function in another process. Each thread that calls at once gets one of its own."""

    def __init__(
        self, function: Callable[..., Outcome], method: str, set_up: Callable[[], Any] = tuple
    ) -> None:
        self.serving = function, set_up
        self.context: Any = multiprocessing.get_context(method)
        self.idle: list[tuple[Any, Connection]] = []
        self.processes: list[Any] = []
        self.lock = threading.Lock()
        self.dismissed = False

    def hire(self) -> None:
        ours, theirs = self.context.Pipe()
        process = self.context.Process(target=_serve, args=(theirs, *self.serving), daemon=True)
        process.start()
        theirs.close()
        self.processes.append(process)
        self.idle.append((process, ours))

    def call(self, *arguments: Any) -> Outcome:
        with self.lock:
            if self.dismissed:
                return Outcome("failed", {"reason": "the sweep was stopped"})
            self.idle = [member for member in self.idle if member[0].is_alive()]
            if not self.idle:
                self.hire()
            process, connection = member = self.idle.pop()
        with suppress(EOFError, OSError):
            connection.send(arguments)
            while connection in wait([connection, process.sentinel]):
                if isinstance(message := connection.recv(), Outcome):
                    with self.lock:
                        self.idle.append(member)
                    return message
                COMPILING.info(message)
        with self.lock:
            process.join()
            self.processes.remove(process)
        return Outcome("failed", {"reason": f"its process {_ending(process.exitcode)}"})

    def dismiss(self) -> None:
        with self.lock:
            self.dismissed = True
            for process in self.processes:
                process.kill()
            for process in self.processes:
                process.join()


def _ending(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    hint = ", perhaps for want of memory" if -status == signal.SIGKILL else ""
    return f"was killed by signal {-status} ({signal.strsignal(-status)}){hint}"


class _Relay(logging.Handler):
    def __init__(self, connection: Connection) -> None:
        super().__init__()
        self.connection = connection

    def emit(self, record: logging.LogRecord) -> None:
        self.connection.send(record.getMessage())


def _serve(
    connection: Connection, function: Callable[..., Outcome], set_up: Callable[[], Any]
) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the caller's to handle
    threading.Thread(target=_end_with_parent, daemon=True).start()
    os.dup2(2, 1)  # the caller's standard output may be a JSON document
    sys.stdout = sys.stderr = sys.__stderr__
    COMPILING.handlers, COMPILING.propagate = [_Relay(connection)], False
    COMPILING.setLevel(logging.INFO)
    set_up()
    with suppress(EOFError, BrokenPipeError):
        while True:
            connection.send(function(*connection.recv()))


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)
