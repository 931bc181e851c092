"""The spans of a run, for other viewers: Chrome's JSON for Perfetto, and VCD for waveforms."""

import io
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from operator import attrgetter
from typing import Any, NamedTuple

from vcd import VCDWriter

from archsim.engine import Record, log
from archsim.engine.log import Span
from archsim.hardware import SWITCH
from archsim.scenario.results import TRACE_FILES
from archsim.scenario.timing import KIND_NAMES

MAX_SPANS = 250_000  # a span makes up to four events, and viewers fail at about a million
SPAN_NAMES = KIND_NAMES | {log.STALLED: "awaiting a transfer", log.WAITING: "waiting"}

# Chrome's format groups tracks into processes and threads. Viewers reserve process 0.
PATH_PROCESS = 1  # holds the critical path
SWITCH_PROCESS = 2  # the nodes' processes follow it
MAIN_THREAD = 1  # a node's processor, or the path's steps
ARRIVALS_THREAD = 2
FIRST_LINK_THREAD = 3
NANOSECONDS = 10**9  # in a second
Event = dict[str, Any]

# The steps of time that VCD allows, coarsest first, by how many there are in a second.
TIMESCALES = {
    per_second // digits: f"{digits} {unit}"
    for unit, per_second in {"ms": 10**3, "us": 10**6, "ns": 10**9, "ps": 10**12}.items()
    for digits in (100, 10, 1)
}
MAX_IDENTIFIER = 80


class Trace:
    """The first `MAX_SPANS` spans of a run. `warning` says so if that is not all of them."""

    def __init__(self, record: Record) -> None:
        self.record = record
        self.spans: list[Span] = record.spans[:MAX_SPANS]
        self.on_nodes = _by_node(self.spans)
        self.warning = ""
        if not record.spans.complete or len(record.spans) > MAX_SPANS:
            self.warning = (
                f"The trace is truncated: it holds the first {len(self.spans):,} spans that were "
                "simulated, so its tracks stop early, and not all at the same time."
            )

    def files(self) -> dict[str, bytes]:
        """Return the contents of each of `TRACE_FILES`, by its name."""
        return dict(zip(TRACE_FILES, (_chrome(self), _vcd(self)), strict=True))

    def name_of(self, place: int) -> str:
        """Return the name of a node, a bank or the switch."""
        return "switch" if place == SWITCH else self.record.nodes[place].name


def _by_node(spans: list[Span]) -> dict[int, list[Span]]:
    """Return each processor's spans in order, with none overlapping.

    A bank's spans follow whichever lane ended last, so one may have to be cut short.
    """
    on_processors = [span for span in spans if span.kind <= log.IDLE]
    by_node: dict[int, list[Span]] = defaultdict(list)
    for span in sorted(on_processors, key=attrgetter("place", "start", "end")):
        earlier = by_node[span.place]
        if earlier and span.start < earlier[-1].end:
            span = span._replace(start=earlier[-1].end)
        if span.start < span.end:
            earlier.append(span)
    return by_node


def _rescaled(ticks: int, ticks_a_second: int, steps_a_second: int) -> int:
    """Return a time as the nearest whole number of a viewer's steps."""
    return (2 * ticks * steps_a_second + ticks_a_second) // (2 * ticks_a_second)


def _chrome(trace: Trace) -> bytes:
    """Return JSON with a process for each node, and threads for its processor and its links out."""
    events = [*_processor_events(trace), *_message_events(trace), *_path_events(trace)]
    names = list(_name_events(trace, {(event["pid"], event["tid"]) for event in events}))
    if trace.warning:
        track = {"pid": PATH_PROCESS, "tid": MAIN_THREAD}
        events.append({"ph": "i", "s": "g", "name": trace.warning, "ts": 0, **track})
    document = {
        "traceEvents": names + events,
        "displayTimeUnit": "ns",
        "otherData": {
            "ticks_a_second": trace.record.machine.ticks_a_second,
            "truncated": bool(trace.warning),
        },
    }
    return json.dumps(document, separators=(",", ":")).encode()


def _slice(span: Span, ticks_a_second: int, process: int, thread: int, name: str) -> Event:
    """Return a span's event. Both ends are rounded, so that neighbours cannot overlap."""
    start = _rescaled(span.start, ticks_a_second, NANOSECONDS)
    end = _rescaled(span.end, ticks_a_second, NANOSECONDS)
    return {
        "ph": "X",
        "name": name,
        "cat": SPAN_NAMES[span.kind],
        "pid": process,
        "tid": thread,
        "ts": start / 1000,  # in microseconds
        "dur": (end - start) / 1000,
        "args": {"phase": span.phase, "start": span.start, "end": span.end},
    }


def _process(place: int) -> int:
    return SWITCH_PROCESS + place - SWITCH


def _processor_events(trace: Trace) -> Iterator[Event]:
    rate = trace.record.machine.ticks_a_second
    for place, spans in trace.on_nodes.items():
        for span in spans:
            name = span.what if span.kind in (log.COUNTED, log.DECLARED) else SPAN_NAMES[span.kind]
            yield _slice(span, rate, _process(place), MAIN_THREAD, name)


def _message_events(trace: Trace) -> Iterator[Event]:
    """Yield, for each hop, a slice on its link and an arrow from there to its arrival."""
    rate = trace.record.machine.ticks_a_second
    links = trace.record.links
    for number, span in enumerate(trace.spans, 1):
        if span.kind not in (log.TRANSFER, log.LATENCY) or span.place == log.CELL_WIRE:
            continue
        link = links[span.place]
        if span.kind == log.TRANSFER:
            arrival = span.end + link.latency
        elif link.startup or link.byte_ticks:
            continue  # the hop's transfer stands for it
        else:  # messages hold this link for no time, so a hop has only its latency
            arrival = span.end
            span = span._replace(end=span.start)
        sent = _slice(span, rate, _process(link.source), FIRST_LINK_THREAD + span.place, span.what)
        landing = span._replace(start=arrival, end=arrival)
        received = _slice(landing, rate, _process(link.target), ARRIVALS_THREAD, span.what)
        arrow = {"name": "message", "cat": "message", "id": number}
        yield sent
        yield arrow | {"ph": "s"} | _position(sent)
        yield received
        yield arrow | {"ph": "f", "bp": "e"} | _position(received)


def _position(event: Event) -> Event:
    return {"pid": event["pid"], "tid": event["tid"], "ts": event["ts"]}


def _path_events(trace: Trace) -> Iterator[Event]:
    if trace.warning:
        return
    rate = trace.record.machine.ticks_a_second
    for span in trace.record.critical_path() or []:
        yield _slice(span, rate, PATH_PROCESS, MAIN_THREAD, f"{KIND_NAMES[span.kind]}: {span.what}")


def _name_events(trace: Trace, threads: set[tuple[int, int]]) -> Iterator[Event]:
    for process in sorted({process for process, _ in threads}):
        name = "critical path" if process == PATH_PROCESS else trace.name_of(process - _process(0))
        yield {"ph": "M", "name": "process_name", "pid": process, "args": {"name": name}}
    for process, thread in sorted(threads):
        if thread == MAIN_THREAD:
            name = "steps" if process == PATH_PROCESS else "processor"
        elif thread == ARRIVALS_THREAD:
            name = "arrivals"
        else:
            link = trace.record.links[thread - FIRST_LINK_THREAD]
            name = f"link to {trace.name_of(link.target)}"
        track = {"pid": process, "tid": thread}
        yield {"ph": "M", "name": "thread_name", **track, "args": {"name": name}}


class Signal(NamedTuple):
    """A variable of a VCD file, in the module of one node."""

    place: int
    name: str
    kind: str = "wire"
    bits: int = 1


def _vcd(trace: Trace) -> bytes:
    """Return VCD with a module for each node: a wire for each state and link out, and its phase."""
    rate = trace.record.machine.ticks_a_second
    exact = [steps for steps in TIMESCALES if steps % rate == 0]
    steps_a_second = min(exact, default=max(TIMESCALES))
    phase_names = sorted({span.phase for span in trace.spans})
    phase_numbers = {phase: number for number, phase in enumerate(phase_names, 1)}
    legend = ", ".join(f"{number} {_identifier(phase)}" for phase, number in phase_numbers.items())

    stream = io.StringIO()
    comment = f"Phases: {legend or 'none'}. {trace.warning}"
    timescale = TIMESCALES[steps_a_second]
    writer = VCDWriter(stream, timescale, date="", comment=comment, version="archsim")
    variables = []
    changes: list[tuple[int, int, int | str]] = []  # the time, the variable's number, the level
    for number, (signal, spans) in enumerate(sorted(_signals(trace).items())):
        scope = "machine", _module(trace, signal.place)
        variables.append(writer.register_var(scope, signal.name, signal.kind, signal.bits, 0))
        levels: dict[int, int | str] = {}  # one span's end gives way to the next one's start
        for span in sorted(spans, key=attrgetter("start", "end")):
            level = 1 if signal.kind == "wire" else phase_numbers[span.phase]
            levels[_rescaled(span.start, rate, steps_a_second)] = level
            levels[_rescaled(span.end, rate, steps_a_second)] = 0
        if trace.warning:  # what followed is unknown
            levels[max(levels, default=0)] = "x"
        changes += ((time, number, level) for time, level in levels.items())
    for time, number, value in sorted(changes):
        writer.change(variables[number], time, value)
    writer.close(_rescaled(trace.record.ticks, rate, steps_a_second))
    return stream.getvalue().encode()


def _signals(trace: Trace) -> dict[Signal, list[Span]]:
    """Return each signal, with the spans during which it is not zero."""
    signals: dict[Signal, list[Span]] = defaultdict(list)
    for place, spans in trace.on_nodes.items():
        signals[Signal(place, "phase", kind="integer", bits=32)] = spans
        for number, state in enumerate(log.STATES):
            if state != "idle":
                in_state = [span for span in spans if log.STATE_OF[span.kind] == number]
                signals[Signal(place, state)] = in_state
    transfers: dict[int, list[Span]] = defaultdict(list)
    for span in trace.spans:
        if span.kind == log.TRANSFER:
            transfers[span.place].append(span)
    for place, spans in transfers.items():
        link = trace.record.links[place]
        signals[Signal(link.source, f"link_to_{_module(trace, link.target)}")] += spans
    return signals


def _module(trace: Trace, place: int) -> str:
    """Return the name of a node's module, with its place added if that keeps it unique.

    A user's names for two nodes may differ only in characters that an identifier cannot hold.
    """
    name = trace.name_of(place)
    is_unique = place == SWITCH or name in (f"node {place}", "host", f"controller {place}")
    return _identifier(name if is_unique else f"n{place} {name}")


def _identifier(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "_", name.replace("×", "x"))[:MAX_IDENTIFIER]
