"""Run a program: fill in the core's tables, and resume each actor when the core says so."""

import inspect
import sys
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from archsim.counting import SIMULATING, Array
from archsim.engine import diagnosis, layout
from archsim.engine.arrays import BankProcess
from archsim.engine.collector import collecting_rarely
from archsim.engine.core import tables
from archsim.engine.core.scheduler import ATTEND, OUTSIDE
from archsim.engine.core.steps import RESUME
from archsim.engine.processes import too_long
from archsim.engine.program import Program, Start
from archsim.engine.ranks import identity
from archsim.engine.runtime import follower
from archsim.errors import SimulationError, located

if TYPE_CHECKING:
    from archsim.engine.environment import Environment

FIRST_STEPS = 2**10  # in which Python notes where each coroutine was made
STEPS_BETWEEN_CHECKS = 2**15


class _CaughtUp(BaseException):
    """Leaves a loop that runs inside an actor's call."""


class _Failed(BaseException):
    """Carries the error of such a loop out through that actor, which must not catch it."""

    def __init__(self, error: SimulationError) -> None:
        self.error = error


class Simulation:
    """One run of a program."""

    def __init__(
        self,
        program: Program,
        spans: int | None,
        run_ahead: bool,
        progress: Callable[[float], None] | None,
    ) -> None:
        self.program = program
        self.core = program.core
        self.spans = spans
        self.run_ahead = run_ahead
        self.progress = progress
        self._resumes: list[Callable[[None], object]] = []  # by row, while the run lasts

    def environment(self) -> "Environment":
        """Return SimPy's environment, which is made when it is first asked for."""
        core = self.core
        if core.environment is None:
            from archsim.engine.environment import Environment  # most runs need no SimPy

            core.environment = Environment(core, self.program.machine.ticks_a_second)
            if self._resumes:
                core.environment.attach()
                self._catch_up()
        environment: Environment = core.environment
        return environment

    @collecting_rarely()
    def run(self) -> None:
        """Simulate until every actor has finished, or raise an error that says why one cannot."""
        program = self.program
        simulating = SIMULATING.set(True)
        try:
            self._begin()
            with diagnosis.forgotten_awaits(program):
                try:
                    self._loop()
                except _Failed as failed:
                    raise failed.error from failed.error.__cause__
                if self.core.clock["unfinished"]:
                    raise diagnosis.deadlock(program)
                diagnosis.check_all_received(program)
            self._stop_daemons()
        finally:
            SIMULATING.reset(simulating)
            self._resumes = []
            self.core.close()
            for process in program.processes:
                if hasattr(process, "coroutine"):
                    # A `finally` that awaits is refused, since the run is over.
                    with suppress(SimulationError, RuntimeError):
                        process.coroutine.close()
                if isinstance(process, BankProcess):
                    process.copies.unlock()
            program.gifts.hand_back()

    def _loop(self) -> None:
        advance = self.core.advance
        resumes = self._resumes
        processes = self.core.processes
        while True:
            try:
                number = advance()
            except OverflowError:
                raise too_long(self.program.machine) from None
            if number > 0:
                try:
                    resumes[number](None)
                except StopIteration as stop:
                    processes[number].finish(stop.value)
                except Exception as error:
                    raise processes[number].failure(error) from error
            elif number == ATTEND:
                self._attend()
            elif number == OUTSIDE:
                self._step_environment()
            else:
                return

    def _attend(self) -> None:
        core = self.core
        if core.clock["fault"]:
            raise diagnosis.fault(self.program)
        core.current[0] = 0
        sys.set_coroutine_origin_tracking_depth(0)  # too slow to keep up after the first steps
        self._watchdog.check()
        if self.progress:
            latest = max(core.now[core.clock["last_to_run"]], core.clock["now"], core.clock["end"])
            self.progress(int(latest) / self.program.machine.ticks_a_second)
        core.refill(STEPS_BETWEEN_CHECKS)

    def _step_environment(self) -> None:
        environment = self.core.environment
        try:
            environment.take_turn()
        except Exception as error:
            cause = error.__cause__ if type(error.__cause__) is type(error) else error
            assert cause  # SimPy raises a copy of a process's exception
            message = f"a SimPy process failed at {environment.now:.9g} s: {located(cause)}"
            raise SimulationError(message) from cause

    def _catch_up(self) -> None:
        """Run the others until the common clock reaches the running actor, which was ahead."""
        number = self.core.current[0]
        if not number or not self.core.perform(RESUME, 0, 0):
            return

        def leave(_: None) -> None:
            raise _CaughtUp

        resume = self._resumes[number]
        self._resumes[number] = leave
        try:
            with suppress(_CaughtUp):
                self._loop()
        except SimulationError as error:
            raise _Failed(error) from None
        self._resumes[number] = resume

    def _begin(self) -> None:
        """Rank the processes, load the core, and call the processes' functions."""
        program = self.program
        core = self.core
        dealt = program.gifts.deal()
        starts = [
            Start(start.process, given[0], start.handle, given[1:])
            if (given := dealt.pop(start.process, None))
            else start
            for start in program.starts
        ]
        program.starts.clear()
        _rank(starts)
        program.processes = [start.process for start in starts]
        core.processes = [None, *program.processes]
        for number, process in enumerate(program.processes, 1):
            process.number = number
            node = process.node
            if not node.accounts:
                node.accounts["main"] = len(program.books.phases)
                program.books.phases.append("main")
            process.account = node.accounts["main"]
        try:
            self._load_core()
        except OverflowError:
            raise too_long(program.machine) from None
        self._watchdog = diagnosis.Watchdog(program)

        resumes: list[Any] = [None]
        checked = object()  # most actors have the function of the one before
        for process, function, handle, args in starts:
            if function is not checked and not inspect.iscoroutinefunction(function):
                raise SimulationError(f"{process} is not a function written with async def")
            checked = function
            try:
                process.coroutine = function(handle, *args)
                program.gifts.place(process)
            except (TypeError, SimulationError) as error:
                raise process.failure(error) from None
            resumes.append(process.coroutine.send)
        self._resumes = resumes
        if core.environment is not None:
            core.environment.attach()

    def _load_core(self) -> None:
        program = self.program
        processes = program.processes
        actors = np.zeros(len(processes) + 1, tables.ACTOR)
        started = actors[1:]
        started["node"] = [process.node.place for process in processes]
        started["account"] = [process.account for process in processes]
        started["is_urgent"] = [process.urgent for process in processes]
        started["is_daemon"] = [process.daemon for process in processes]
        started["last_span"] = tables.NO_CAUSE
        started["step"] = RESUME
        started["next"][:-1] = np.arange(2, len(actors))
        # A daemon stops when the others end, and SimPy sees actors in the order in which they run.
        # So what those do must wait for the common clock.
        is_in_step = started["is_daemon"].any() or self.core.environment is not None
        run_ahead = self.run_ahead and not is_in_step

        ends = np.array(program.ends, np.int64)
        network = layout.network(program.machine, ends[::2], ends[1::2], run_ahead, follower)
        capacities = [min(each, tables.NEVER) for each in program.capacities.values()]
        network.channels["capacity"][list(program.capacities)] = capacities
        nodes = self._nodes(started["node"], network.forwarders, run_ahead)
        rows = min(program.machine.size, layout.MAX_NODE_ROWS) + len(program.banks)
        rows = 0 if self.spans is None else rows
        self.core.load(nodes, actors, network, len(program.books.phases), rows, self.spans)
        clock = self.core.clock
        clock["ready"] = min(len(processes), 1), len(processes)
        clock["unfinished"] = np.count_nonzero(~started["is_daemon"])
        clock["budget"] = FIRST_STEPS

    def _nodes(self, homes: Array, forwarders: Array, run_ahead: bool) -> Array:
        """Return the table of nodes, in which only those in use are filled in."""
        program = self.program
        machine = program.machine
        size = machine.size
        nodes = np.zeros(size + len(program.banks), tables.NODE)
        is_used = np.zeros(len(nodes), bool)
        is_used[list(program.nodes)] = is_used[forwarders] = is_used[size:] = True
        used = np.flatnonzero(is_used)
        nodes[used] = layout.node_row(machine, machine.processor)
        unusual = {place: machine.processor_at(place) for place in machine.mixed}
        unusual |= {
            place: attachment.processor for place, attachment in machine.attachments.items()
        }
        rows: dict[int, Array] = {}
        for place, processor in unusual.items():
            if id(processor) not in rows:
                rows[id(processor)] = layout.node_row(machine, processor)
            nodes[place] = rows[id(processor)]

        actors = np.bincount(homes, minlength=len(nodes))[used]
        nodes["unfinished"][used] = actors
        nodes["last_finish"][used] = -1
        nodes["is_shared"][used] = ((actors > 1) | (not run_ahead)) & (used < size)
        forwarders = np.unique(forwarders[nodes["forward"][forwarders] > 0])
        nodes["is_shared"][forwarders] = True
        phases = program.books.phases
        nodes["forwarding"][forwarders] = len(phases) + np.arange(len(forwarders))
        phases += ["forwarding"] * len(forwarders)
        nodes["row"][used] = layout.timeline_rows(size, len(program.banks))[used]
        return nodes

    def _stop_daemons(self) -> None:
        daemons = [process for process in self.program.processes if process.daemon]
        if not daemons:
            return
        self.core.cut()
        for process in daemons:
            process.finished = True
            if isinstance(process, BankProcess):
                process.cut(int(self.core.clock["end"]))


def _rank(starts: list[Start]) -> None:
    """Sort processes by what they are."""
    namesakes = Counter((start.process.node.place, start.process.name) for start in starts)

    def stable_rank(start: Start) -> tuple[object, ...]:
        key = start.process.node.place, start.process.name
        if namesakes[key] == 1:
            return key
        return *key, identity(start.function, start.args)

    starts.sort(key=stable_rank)
