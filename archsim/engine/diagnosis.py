"""Find out, and say, why a run cannot finish."""

import inspect
import re
import sys
import traceback
import warnings
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple

import numpy as np

from archsim.engine.channels import name_of, number_of, unreceived
from archsim.engine.core import steps, tables
from archsim.engine.processes import NOT_ASYNCIO, Process
from archsim.engine.program import Program
from archsim.errors import SimulationError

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


def fault(program: Program) -> SimulationError:
    """Return the error for which the core has stopped the run."""
    core = program.core
    kind = core.clock["fault"]
    subject = int(core.clock["fault_subject"])
    process: Process | None = core.processes[core.clock["fault_actor"]]
    error: Exception
    if kind == tables.OUT_OF_MEMORY:
        error = program.node(subject).too_small()
    elif kind == tables.RECEIVED_TWICE:
        error = ValueError("a channel cannot be received from twice at once")
    else:
        error = _trespass(program, subject, is_send=kind == tables.CANNOT_SEND)
    if process is None:
        return SimulationError(error)
    with suppress(Exception):
        process.coroutine.throw(error)  # which gives it the line at which the actor waits
    failure = process.failure(error)
    failure.__cause__ = error
    return failure


def _trespass(program: Program, number: int, is_send: bool) -> SimulationError:
    core = program.core
    name = name_of(program.channels[number - 1])
    node = program.node(int(core["channels"][number]["source" if is_send else "target"]))
    if core.processes[core.clock["fault_actor"]].node is not node:
        verb = "send" if is_send else "receive"
        return SimulationError(f"only an actor on {node.name} can {verb} on channel {name}")
    owner = core.processes[core["senders" if is_send else "receivers"][number]["actor"]]
    return SimulationError(
        f"{owner} already uses this end of channel {name}: give each actor its own channel, and "
        "choose among them"
    )


def deadlock(program: Program, stuck: Collection[Process] | None = None) -> SimulationError:
    """Return an error that follows who waits for whom, to a cycle or to one that cannot answer.

    `stuck` are those that can never go on, if that is not all that are unfinished.
    """
    waits = {each: own for each, own in _waits(program).items() if stuck is None or each in stuck}
    lines: dict[Process, str] = {}
    process: Process | None = next(process for process in waits if not process.daemon)
    while process and process not in lines:
        what, provider = _most_telling_wait(process, waits)
        whom = _provider_phrase(process, provider)
        lines[process] = f"  {process} ({_source_line(process)}) waits {what}, {whom}"
        process = provider if provider in waits else None

    seconds = max(each.seconds for each in program.processes)
    total = len(program.processes)
    heading = f"deadlock at {seconds:.9g} s, with {len(waits)} of {total} actors blocked"
    chain = list(lines.values())
    if process:  # it was met twice, and those before it only lead into the cycle
        heading += ", in this cycle"
        chain = chain[list(lines).index(process) :]
    elif any(each.event is not None for each in lines):  # SimPy does not say who would answer
        for other in waits:
            if other.event is not None and other not in lines:
                chain.append(
                    f"  {other} ({_source_line(other)}) waits for {_described(other.event)}"
                )
    if len(chain) > MAX_LINES:
        left_out = chain[MAX_LINES - 2 : -1]
        chain[MAX_LINES - 2 : -1] = [f"  ... and so on through {len(left_out)} more"]
    return SimulationError("\n".join([f"{heading}:", *chain]))


def _waits(program: Program) -> dict[Process, list[Wait]]:
    """Return what each blocked process waits for."""
    waits: dict[Process, list[Wait]] = {
        process: [] for process in program.processes if not process.finished
    }
    core = program.core
    channels = core["channels"]
    owners = {"source": core["senders"]["actor"], "target": core["receivers"]["actor"]}
    residents = _residents(program)

    def wait(number: int, verb: str, other_end: str) -> Wait:
        owner = core.processes[owners[other_end][number]]
        providers = [owner] if owner else residents[channels[other_end][number]]
        return Wait(f"to {verb} on channel {name_of(program.channels[number - 1])}", providers)

    is_sending = core["senders"]["is_waiting"]
    is_receiving = core["receivers"]["is_waiting"].copy()
    for chooser in np.flatnonzero(core["choosers"]["is_open"]):
        is_receiving[[number_of(channel) for channel in core.processes[chooser].choices]] = True
    is_receiving &= channels["parcels"]["head"] == 0  # or a message is on its way
    for number in np.flatnonzero(is_sending | is_receiving).tolist():
        if is_sending[number]:
            waits[core.processes[owners["source"][number]]].append(wait(number, "send", "target"))
        if is_receiving[number]:
            receiver = core.processes[owners["target"][number]]
            waits[receiver].append(wait(number, "receive", "source"))
    for process, own in waits.items():
        if process.event is not None:
            own.append(Wait(f"for {_described(process.event)}", ()))
    for pool in program.unit_pools.values():
        for request in pool.requests:
            sharers = [core.processes[sharer.number] for sharer in pool.processes]
            turn = Wait(f"for its turn on the units of {pool.name}", sharers)
            waits[core.processes[request.process.number]].append(turn)
    for taps in program.taps:
        if taps.waiting:
            queues = zip(taps.sources, taps.queues, strict=True)
            silent = next(outputs for outputs, queue in queues if not queue)
            waits[taps.waiting].append(Wait(f"on the {taps.name}", residents[silent.source.place]))
    return waits


def _residents(program: Program) -> dict[int, list[Process]]:
    """Return the processes at each place."""
    residents = defaultdict(list)
    for process in program.processes:
        residents[process.node.place].append(process)
    return residents


def _described(event: Any) -> str:
    """Return a SimPy event in words."""
    if hasattr(event, "is_alive"):
        return f"the SimPy process {event.name}"
    resource = getattr(event, "resource", None)
    whose = "" if resource is None else f" of a {type(resource).__name__}"
    return f"a SimPy event ({type(event).__name__}{whose})"


def _is_coming(event: Any) -> bool:
    """Say whether a SimPy event is scheduled, or is the end of a process whose next one is."""
    seen = set()
    while getattr(event, "is_alive", False) and event not in seen:
        seen.add(event)
        event = event.target
    parts = getattr(event, "_events", ())  # of a condition, such as `timeout | event`
    return bool(event.triggered) or any(_is_coming(part) for part in parts if not part.processed)


def _stuck(program: Program) -> set[Process]:
    """Return the processes that can never go on, in a run in which something still happens."""
    core = program.core
    waits = _waits(program)
    dependents: dict[Process, list[Process]] = defaultdict(list)
    live = []
    for process, own in waits.items():
        chooser = core["choosers"][process.number]
        if chooser["is_open"]:
            first = core["guards"][chooser["tree"] + 1]["time"] if own else tables.NEVER
            is_blocked = min(first, chooser["deadline"]) == tables.NEVER
        else:
            is_blocked = core["actors"][process.number]["step"] == steps.RESUME
        if not own or not is_blocked or process.event is not None:
            live.append(process)
        for wait in own:
            for provider in wait.providers:
                dependents[provider].append(process)
    stuck = set(waits)
    while live:
        process = live.pop()
        if process in stuck:
            stuck.remove(process)
            live += dependents[process]
    return stuck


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


def check_all_received(program: Program) -> None:
    """Raise an error that names each channel or wire on which a message was left.

    The end of the run may leave a message on its way to a daemon, or from one that has served.
    """
    core = program.core
    has_daemon = {each.node.place for each in program.processes if not each.finished}
    channels = core["channels"]
    is_left = core["senders"]["is_waiting"] | (channels["parcels"]["head"] > 0)
    lines = []
    for number in np.flatnonzero(is_left).tolist():
        writer = core.processes[core["senders"][number]["actor"]]
        reader = core.processes[core["receivers"][number]["actor"]]
        if reader:
            is_excused = writer.daemon or not reader.finished
        else:
            is_excused = channels[number]["target"] in has_daemon
        if not is_excused:
            channel = program.channels[number - 1]
            lines.append(f"  {unreceived(channel)} on channel {name_of(channel)}")
    for taps in program.taps:
        is_from_daemon = any(ends.source.place in has_daemon for ends in taps.sources)
        is_excused = taps.target.place in has_daemon or (is_from_daemon and taps.waves)
        if taps.unreceived and not is_excused:
            lines.append(f"  {taps.unreceived} on the {taps.name}")
    if lines:
        raise SimulationError("\n".join(["messages were never received:", *lines[:MAX_LINES]]))


@contextmanager
def forgotten_awaits(program: Program) -> Iterator[None]:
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
            for process in program.processes:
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
    common_time: int = 0
    messages: int = 0


class Watchdog:
    """Stops a run in which nothing is computed, and no message takes any time, for too long.

    It also finds a deadlock that daemons or SimPy processes would hide by going on for ever.
    """

    def __init__(self, program: Program) -> None:
        self.program = program
        self.limit = max(STEPS_WITHOUT_PROGRESS, STEPS_FOR_EACH_ACTOR * len(program.processes))
        self.has_daemons = any(process.daemon for process in program.processes)
        self.last_check = 0
        self.before = Progress()
        self.clocks = program.core["actors"]["now"].copy()  # at the last call of `check`

    def check(self) -> None:
        """Raise an error if the run has had its turns since the last check, and cannot end."""
        program = self.program
        core = program.core
        clocks, self.clocks = self.clocks, core["actors"]["now"].copy()
        if core.clock["turns"] - self.last_check < self.limit:
            return
        self.last_check = int(core.clock["turns"])
        if self.has_daemons or core.environment is not None:
            stuck = _stuck(program)
            if not all(process.daemon for process in stuck):
                raise deadlock(program, stuck)
        before = self.before
        self.before = after = self._progress()
        has_communicated = after.time != before.time and after.messages != before.messages
        if after.computed != before.computed or has_communicated:
            return
        waiting = [each for each in program.processes if each.event is not None]
        is_awaited = any(_is_coming(each.event) for each in waiting if not each.daemon)
        is_under_way = any(  # in one long computation or sleep, which will end
            not waits and not each.daemon and clocks[each.number] == self.clocks[each.number]
            for each, waits in _waits(program).items()
        )
        if (is_awaited or is_under_way) and after.common_time != before.common_time:
            return
        process = core.processes[core.clock["last_to_run"]]
        seconds = max(process.seconds, core.environment.now if core.environment else 0)
        lines = [
            f"no progress at {seconds:.9g} s: in {self.limit:,} steps nothing was computed and no "
            f"message took any time. The last to run was {process} ({_source_line(process)})"
        ]
        for each in waiting[:MAX_LINES]:
            lines.append(f"  {each} ({_source_line(each)}) waits for {_described(each.event)}")
        raise SimulationError("\n".join(lines))

    def _progress(self) -> Progress:
        core = self.program.core
        return Progress(
            computed=int(core["ticks"][:, [tables.COUNTED, tables.DECLARED]].sum()),
            time=max(process.latest for process in self.program.processes),
            common_time=int(core.clock["now"]),
            messages=int(core["channels"]["messages"].sum()),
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
