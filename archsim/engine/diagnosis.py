"""Find out, and say, why a run cannot finish."""

import inspect
import re
import sys
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING, Any

from archsim.engine.log import COUNTED, DECLARED
from archsim.engine.processes import NOT_ASYNCIO, Process
from archsim.errors import SimulationError

if TYPE_CHECKING:
    from archsim.engine.system import System

MAX_LINES = 12
STEPS_WITHOUT_PROGRESS = 2**20
NEVER_AWAITED = "coroutine '(.*)' was never awaited"


def frames(process: Process) -> Iterator[FrameType]:
    coroutine: Any = process.coroutine
    while frame := getattr(coroutine, "cr_frame", None):
        yield frame
        coroutine = coroutine.cr_await


def source_line(process: Process) -> str:
    """Return the innermost line, outside the engine, at which a process is suspended."""
    libraries = __package__, "asyncio"
    own = [f for f in frames(process) if not f.f_globals.get("__name__", "").startswith(libraries)]
    return f"{Path(own[-1].f_code.co_filename).name}, line {own[-1].f_lineno}" if own else "?"


def _waits(system: "System") -> dict[Process, list[tuple[str, list[Process]]]]:
    """Return what each blocked process waits for, and who could provide it."""
    waits: dict[Process, list[tuple[str, list[Process]]]]
    waits = {process: [] for process in system.processes if not process.finished}
    for channel in system.channels:
        readers = [channel.reader] if channel.reader else channel.target.processes
        writers = [channel.writer] if channel.writer else channel.source.processes
        if channel.sender:
            waits[channel.sender].append((f"to send on channel {channel.name}", [*readers]))
        if receiver := channel.receiver or (channel.choice and channel.choice.actor):
            waits[receiver].append((f"to receive on channel {channel.name}", [*writers]))
    for units in {bank.units for bank in system.banks if bank.units}:
        others = [process for bank in units.banks for process in bank.processes]
        for lanes, *_ in units.requests.values():
            waits[lanes].append((f"for its turn on the units of {units.name}", others))
    for taps in system.all_taps:
        if taps.waiting:
            silent = [s for s, queue in zip(taps.sources, taps.queues, strict=True) if not queue]
            waits[taps.waiting].append((f"on the {taps.name}", silent[0].source.processes))
    return waits


def deadlock(system: "System") -> SimulationError:
    """Follow who waits for whom, as far as a cycle or an actor that will never answer."""
    waits = _waits(system)
    lines: dict[Process, str] = {}
    process: Process | None = next(process for process in waits if not process.daemon)
    while process and process not in lines:
        options = waits[process] or [(f"for something that is not archsim's: {NOT_ASYNCIO}", [])]
        pairs = [
            (what, other) for what, others in options for other in others if other is not process
        ]
        what, other = max(pairs, key=lambda p: p[1] in waits, default=(options[0][0], None))
        whom = f"for {other}" if other else "and nothing can end the wait"
        whom += ", which has finished" if other and other not in waits else ""
        if (
            other
            and other not in waits
            and any(f.f_code.co_name == "__anext__" for f in frames(process))
        ):
            whom += " without calling close() on the channel"
        lines[process] = f"  {process} ({source_line(process)}) waits {what}, {whom}"
        process = other if other in waits else None
    chain = list(lines.values())[list(lines).index(process) if process else 0 :]
    if len(chain) > MAX_LINES:
        chain[MAX_LINES - 2 : -1] = [f"  ... and so on through {len(chain) - MAX_LINES + 1} more"]
    time = max(process.time for process in system.processes)
    heading = (
        f"deadlock at {time:.9g} s, with {len(waits)} of {len(system.processes)} actors blocked"
    )
    return SimulationError("\n".join([heading + (", in this cycle:" if process else ":"), *chain]))


def check_all_received(system: "System") -> None:
    left = [
        (f"channel {channel.name}", len(getattr(channel, "parcels", ())) + bool(channel.sender))
        for channel in system.channels
        if channel.bytes_sent != channel.bytes_received or channel.capacity
    ]
    left += [
        (f"the {t.name}", max(sum(len(w.values) > 0 for w in q) for q in t.queues))
        for t in system.all_taps
    ]
    if lines := [f"  {count} on {name}" for name, count in left if count]:
        raise SimulationError("\n".join(["messages were never received:", *lines[:MAX_LINES]]))


@contextmanager
def forgotten_awaits(system: "System") -> Iterator[None]:
    """Make a call that was never awaited the run's error, above any that it has caused.

    Python warns when such a call is dropped. One that is still held is found in the actors' frames.
    """
    found: list[tuple[str, str, object]] = []
    show, depth = warnings.showwarning, sys.get_coroutine_origin_tracking_depth()

    def catch(message: Any, category: Any, file: str, line: int, *rest: Any) -> None:
        if not (call := re.match(NEVER_AWAITED, str(message))):
            return show(message, category, file, line, *rest)
        origin = re.search(r'File "(.*)", line (\d+)', str(message))
        found.append((call[1], origin[1], origin[2]) if origin else (call[1], file, line))

    with warnings.catch_warnings():
        warnings.filterwarnings("always", NEVER_AWAITED)
        warnings.showwarning = catch  # type: ignore[assignment]
        sys.set_coroutine_origin_tracking_depth(1)
        try:
            yield
        except SimulationError as error:
            failed = traceback.walk_tb((error.__cause__ or error).__traceback__)
            held = [
                *(frame for frame, _ in failed),
                *(f for p in system.processes for f in frames(p)),
            ]
            found += _unstarted_calls(held)
            if not found:
                raise
        finally:
            sys.set_coroutine_origin_tracking_depth(depth)
    for name, file, line in found:
        call = name.rpartition(".")[2]
        raise SimulationError(f"{file}, line {line}: a call to {call} was never awaited")


def _unstarted_calls(held: list[FrameType]) -> Iterator[tuple[str, str, object]]:
    for frame in held:
        for value in frame.f_locals.values():
            if inspect.iscoroutine(value) and inspect.getcoroutinestate(value) == "CORO_CREATED":
                value.close()
                file, line, *_ = (value.cr_origin or [(frame.f_code.co_filename, frame.f_lineno)])[
                    0
                ]
                yield value.__name__, file, line


class Watchdog:
    """Stops a run in which nothing is computed, and no message takes any time, for too long."""

    def __init__(self, system: "System") -> None:
        self.system = system
        self.limit = max(STEPS_WITHOUT_PROGRESS, 16 * len(system.processes))
        self.steps = self.computed = self.time = self.messages = 0

    def check(self, steps: int, process: Process) -> None:
        self.steps += steps
        if self.steps < self.limit:
            return
        system = self.system
        accounts = [account for node in system.nodes.values() for account in node.accounts.values()]
        computed = sum(account.ticks[COUNTED] + account.ticks[DECLARED] for account in accounts)
        time = max(process.latest for process in system.processes)
        messages = sum(channel.messages for channel in system.channels)
        if computed == self.computed and (time == self.time or messages == self.messages):
            raise SimulationError(
                f"no progress at {process.time:.9g} s: in {self.limit:,} steps nothing was "
                f"computed and no message took any time. The last to run was {process} "
                f"({source_line(process)})"
            )
        self.steps, self.computed, self.time, self.messages = 0, computed, time, messages
