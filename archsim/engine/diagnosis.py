"""Find out, and say, why a run cannot finish."""

import inspect
import re
import sys
import traceback
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING, Any, NamedTuple

from archsim.engine.log import COUNTED, DECLARED
from archsim.engine.processes import NOT_ASYNCIO, Process
from archsim.errors import SimulationError

if TYPE_CHECKING:
    from archsim.engine.simulation import Simulation

MAX_LINES = 12  # of a message that lists actors or channels
STEPS_WITHOUT_PROGRESS = 2**20
STEPS_FOR_EACH_ACTOR = 16
NEVER_AWAITED = "coroutine '(?P<function>.*)' was never awaited"  # Python's warning
CREATED_AT = r'File "(?P<file>.*)", line (?P<line>\d+)'


class Wait(NamedTuple):
    """Something for which a blocked process waits, and the processes that could provide it."""

    what: str
    providers: Sequence[Process]


class ForgottenCall(NamedTuple):
    """A call to an `async def` function that was never awaited."""

    function: str
    file: str
    line: int


def deadlock(simulation: "Simulation") -> SimulationError:
    """Return an error that follows who waits for whom, to a cycle or to one that cannot answer."""
    waits = _waits(simulation)
    lines: dict[Process, str] = {}
    process: Process | None = next(process for process in waits if not process.daemon)
    while process and process not in lines:
        what, provider = _most_telling_wait(process, waits)
        whom = _provider_phrase(process, provider)
        lines[process] = f"  {process} ({_source_line(process)}) waits {what}, {whom}"
        process = provider if provider in waits else None

    seconds = max(each.seconds for each in simulation.processes)
    total = len(simulation.processes)
    heading = f"deadlock at {seconds:.9g} s, with {len(waits)} of {total} actors blocked"
    chain = list(lines.values())
    if process:  # it was met twice, and those before it only lead into the cycle
        heading += ", in this cycle"
        chain = chain[list(lines).index(process) :]
    if len(chain) > MAX_LINES:
        left_out = chain[MAX_LINES - 2 : -1]
        chain[MAX_LINES - 2 : -1] = [f"  ... and so on through {len(left_out)} more"]
    return SimulationError("\n".join([f"{heading}:", *chain]))


def _waits(simulation: "Simulation") -> dict[Process, list[Wait]]:
    """Return what each blocked process waits for."""
    waits: dict[Process, list[Wait]] = {
        process: [] for process in simulation.processes if not process.finished
    }
    for channel in simulation.channels:
        if channel.sender:
            readers = [channel.reader] if channel.reader else channel.target.processes
            waits[channel.sender].append(Wait(f"to send on channel {channel.name}", readers))
        receiver = channel.chooser.actor if channel.chooser else channel.receiver
        if receiver:
            writers = [channel.writer] if channel.writer else channel.source.processes
            waits[receiver].append(Wait(f"to receive on channel {channel.name}", writers))
    for pool in simulation.unit_pools.values():
        for request in pool.requests:
            turn = Wait(f"for its turn on the units of {pool.name}", pool.processes)
            waits[request.process].append(turn)
    for taps in simulation.taps:
        if taps.waiting:
            queues = zip(taps.sources, taps.queues, strict=True)
            silent = next(outputs for outputs, queue in queues if not queue)
            waits[taps.waiting].append(Wait(f"on the {taps.name}", silent.source.processes))
    return waits


def _most_telling_wait(
    process: Process, waits: dict[Process, list[Wait]]
) -> tuple[str, Process | None]:
    """Return what a process waits for and from whom, preferring one that is blocked too."""
    if not waits[process]:
        return f"for something that is not archsim's: {NOT_ASYNCIO}", None
    candidates = [
        (wait.what, provider)
        for wait in waits[process]
        for provider in wait.providers
        if provider is not process
    ]
    for what, provider in candidates:
        if provider in waits:
            return what, provider
    return candidates[0] if candidates else (waits[process][0].what, None)


def _provider_phrase(process: Process, provider: Process | None) -> str:
    if provider is None:
        return "and nothing can end the wait"
    if not provider.finished:
        return f"for {provider}"
    if any(frame.f_code.co_name == "__anext__" for frame in _frames(process)):
        return f"for {provider}, which has finished without calling close() on the channel"
    return f"for {provider}, which has finished"


def check_all_received(simulation: "Simulation") -> None:
    """Raise an error that names each channel or wire on which a message was left."""
    lines = [
        f"  {channel.unreceived} on channel {channel.name}"
        for channel in simulation.channels
        if channel.unreceived
    ]
    lines += [
        f"  {taps.unreceived} on the {taps.name}" for taps in simulation.taps if taps.unreceived
    ]
    if lines:
        raise SimulationError("\n".join(["messages were never received:", *lines[:MAX_LINES]]))


@contextmanager
def forgotten_awaits(simulation: "Simulation") -> Iterator[None]:
    """Make a call that was never awaited the run's error, above any that it has caused.

    Python warns when such a call is dropped. One that is still held is found in the actors' frames.
    """
    found: list[ForgottenCall] = []
    show_warning = warnings.showwarning
    tracking_depth = sys.get_coroutine_origin_tracking_depth()

    def catch(message: Any, category: Any, file: str, line: int, *rest: Any) -> None:
        # The warning's text is the only place where Python says which call it was.
        call = re.match(NEVER_AWAITED, str(message))
        if not call:
            return show_warning(message, category, file, line, *rest)
        if origin := re.search(CREATED_AT, str(message)):
            file, line = origin["file"], int(origin["line"])
        found.append(ForgottenCall(call["function"].rpartition(".")[-1], file, line))

    with warnings.catch_warnings():
        warnings.filterwarnings("always", NEVER_AWAITED)
        warnings.showwarning = catch  # type: ignore[assignment]
        sys.set_coroutine_origin_tracking_depth(1)
        try:
            yield
        except SimulationError as error:
            failure = error.__cause__ or error
            frames = [frame for frame, _ in traceback.walk_tb(failure.__traceback__)]
            for process in simulation.processes:
                frames += _frames(process)
            found += _unstarted_calls(frames)
            if not found:
                raise
        finally:
            sys.set_coroutine_origin_tracking_depth(tracking_depth)
    if found:
        first = found[0]
        raise SimulationError(
            f"{first.file}, line {first.line}: a call to {first.function} was never awaited"
        )


def _unstarted_calls(frames: list[FrameType]) -> Iterator[ForgottenCall]:
    for frame in frames:
        for value in frame.f_locals.values():
            if inspect.iscoroutine(value) and inspect.getcoroutinestate(value) == "CORO_CREATED":
                value.close()
                if value.cr_origin:
                    file, line, _ = value.cr_origin[0]
                else:
                    file, line = frame.f_code.co_filename, frame.f_lineno
                yield ForgottenCall(value.__name__, file, line)


class Progress(NamedTuple):
    """How far a run has got."""

    computed: int = 0  # the ticks of counted and declared work
    time: int = 0
    messages: int = 0


class Watchdog:
    """Stops a run in which nothing is computed, and no message takes any time, for too long."""

    def __init__(self, simulation: "Simulation") -> None:
        self.simulation = simulation
        self.limit = max(STEPS_WITHOUT_PROGRESS, STEPS_FOR_EACH_ACTOR * len(simulation.processes))
        self.steps = 0
        self.before = Progress()

    def check(self, steps: int, process: Process) -> None:
        """Count some more steps, the last of which was this process's."""
        self.steps += steps
        if self.steps < self.limit:
            return
        after = self._progress()
        has_computed = after.computed != self.before.computed
        has_communicated = after.time != self.before.time and after.messages != self.before.messages
        if not has_computed and not has_communicated:
            raise SimulationError(
                f"no progress at {process.seconds:.9g} s: in {self.limit:,} steps nothing was "
                f"computed and no message took any time. The last to run was {process} "
                f"({_source_line(process)})"
            )
        self.steps = 0
        self.before = after

    def _progress(self) -> Progress:
        simulation = self.simulation
        nodes = [*simulation.nodes.values(), *simulation.banks]
        accounts = [account for node in nodes for account in node.accounts.values()]
        return Progress(
            computed=sum(account.ticks[COUNTED] + account.ticks[DECLARED] for account in accounts),
            time=max(process.latest for process in simulation.processes),
            messages=sum(channel.messages for channel in simulation.channels),
        )


def _frames(process: Process) -> Iterator[FrameType]:
    """Yield the frames of a suspended process, outermost first."""
    coroutine: Any = process.coroutine
    while frame := getattr(coroutine, "cr_frame", None):
        yield frame
        coroutine = coroutine.cr_await


def _source_line(process: Process) -> str:
    """Return the innermost line, outside the engine, at which a process is suspended."""
    for frame in reversed(list(_frames(process))):
        if frame.f_globals.get("__package__") not in (__package__, "asyncio"):
            return f"{Path(frame.f_code.co_filename).name}, line {frame.f_lineno}"
    return "inside archsim"
