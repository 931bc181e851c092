"""The spans of a run, for other viewers: Chrome's JSON for Perfetto, and VCD for waveforms."""

import io
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Any

from vcd import VCDWriter

from archsim.engine import Record, log
from archsim.engine.log import Span
from archsim.hardware import SWITCH
from archsim.scenario.timing import KINDS

TRACE_FILES = ("trace.json", "trace.vcd")
MAX_SPANS = 250_000  # a span makes up to four events, and viewers fail at about a million
TIMESCALES = [f"{digits} {unit}" for unit in ("ms", "us", "ns", "ps") for digits in (100, 10, 1)]
CPU, ARRIVALS, FIRST_LINK = range(1, 4)  # the threads of a node's process
Event = dict[str, Any]


class Trace:
    def __init__(self, record: Record) -> None:
        assert record.system.log
        self.record, self.rate = record, record.machine.ticks_a_second
        self.spans = list(islice(record.spans(), MAX_SPANS))
        self.wires = list(record.system.wires.values())
        self.warning = ""
        if not record.system.log.complete or len(record.system.log.spans) > MAX_SPANS:
            self.warning = (
                f"The trace is truncated: it holds the first {len(self.spans):,} spans that were "
                "simulated, so its tracks stop early, and not all at the same time."
            )
        self.on_nodes = _by_node(self.spans)

    def files(self) -> dict[str, bytes]:
        return dict(zip(TRACE_FILES, (self.chrome(), self.vcd()), strict=True))

    def chrome(self) -> bytes:
        """A process for each node, with a thread for its processor and one for each link out."""
        events = [*self._processors(), *self._messages(), *self._critical_path()]
        threads = {(event["pid"], event["tid"]) for event in events}
        if self.warning:
            events.append({"ph": "i", "s": "g", "name": self.warning, "ts": 0, "pid": 1, "tid": 1})
        about = {"ticks_a_second": self.rate, "truncated": bool(self.warning)}
        document = {"traceEvents": [*self._names(threads), *events], "displayTimeUnit": "ns"}
        return json.dumps(document | {"otherData": about}, separators=(",", ":")).encode()

    def _slice(self, span: Span, process: int, thread: int, name: str) -> Event:
        """Both ends are rounded to a viewer's nanoseconds, so that neighbours cannot overlap."""
        start, end = (self._rounded(ticks, 10**9) for ticks in (span.start, span.end))
        return {
            "ph": "X",
            "name": name,
            "cat": _kind(span),
            "pid": process,
            "tid": thread,
            "ts": start / 1000,
            "dur": (end - start) / 1000,
            "args": {"phase": span.phase, "start": span.start, "end": span.end},
        }

    def _rounded(self, ticks: int, rate: int) -> int:
        return (2 * ticks * rate + self.rate) // (2 * self.rate)

    def _processors(self) -> Iterator[Event]:
        for place, spans in self.on_nodes.items():
            for span in spans:
                name = span.what if span.kind <= log.DECLARED else _kind(span)
                yield self._slice(span, _process(place), CPU, name)

    def _messages(self) -> Iterator[Event]:
        """Each hop is a slice on its link, and an arrow from there to its arrival."""
        for number, span in enumerate(self.spans):
            if span.kind not in (log.TRANSFER, log.LATENCY) or span.place < 0:
                continue
            wire = self.wires[span.place]
            if span.kind == log.TRANSFER:
                arrival = span.end + wire.latency
            elif not (wire.startup or wire.byte):  # its messages hold the link for no time
                arrival, span = span.end, span._replace(end=span.start)
            else:
                continue
            sent = self._slice(span, _process(wire.source), FIRST_LINK + span.place, span.what)
            landing = span._replace(start=arrival, end=arrival)
            received = self._slice(landing, _process(wire.target), ARRIVALS, span.what)
            flow = {"name": "message", "cat": "message", "id": number + 1}
            for event, end in (sent, {"ph": "s"}), (received, {"ph": "f", "bp": "e"}):
                yield event
                yield flow | end | {key: event[key] for key in ("pid", "tid", "ts")}

    def _critical_path(self) -> Iterator[Event]:
        for span in [] if self.warning else self.record.critical_path() or []:
            yield self._slice(span, 1, CPU, f"{KINDS[span.kind]}: {span.what}")

    def _names(self, threads: set[tuple[int, int]]) -> Iterator[Event]:
        for process in sorted({process for process, _ in threads}):
            name = self._name(process - _process(0)) if process > 1 else "critical path"
            yield {"ph": "M", "name": "process_name", "pid": process, "args": {"name": name}}
        for process, thread in sorted(threads):
            own = {CPU: "processor" if process > 1 else "steps", ARRIVALS: "arrivals"}.get(thread)
            name = own or f"link to {self._name(self.wires[thread - FIRST_LINK].target)}"
            track = {"pid": process, "tid": thread, "args": {"name": name}}
            yield {"ph": "M", "name": "thread_name", **track}

    def _name(self, place: int) -> str:
        return "switch" if place == SWITCH else self.record.nodes[place].name

    def vcd(self) -> bytes:
        """A module for each node: a wire for each state and each link out, and a phase number."""
        whole = (k for k in range(len(TIMESCALES)) if 10 ** (k + 1) % self.rate == 0)
        scale = next(whole, len(TIMESCALES) - 1)
        phases = {phase: k for k, phase in enumerate(sorted({s.phase for s in self.spans}), 1)}
        key = ", ".join(f"{k} {_identifier(phase)}" for phase, k in phases.items())
        pulses = defaultdict[tuple[int, str], list[tuple[int, int, int]]](list)
        for place, spans in self.on_nodes.items():
            for state in log.STATES[:-1]:
                own = (s for s in spans if log.STATES[log.STATE_OF[s.kind]] == state)
                pulses[place, state] = [(span.start, span.end, 1) for span in own]
            pulses[place, "phase"] = [(s.start, s.end, phases[s.phase]) for s in spans]
        for span in (span for span in self.spans if span.kind == log.TRANSFER):
            wire = self.wires[span.place]
            name = f"link_to_{self._module(wire.target)}"
            pulses[wire.source, name].append((span.start, span.end, 1))

        stream, comment = io.StringIO(), f"Phases: {key or 'none'}. {self.warning}"
        writer = VCDWriter(stream, TIMESCALES[scale], date="", comment=comment, version="archsim")
        changes: list[tuple[int, int, int | str]] = []
        signals = []
        for number, ((place, name), found) in enumerate(sorted(pulses.items())):
            kind, bits = ("integer", 32) if name == "phase" else ("wire", 1)
            signals.append(
                writer.register_var(("machine", self._module(place)), name, kind, bits, 0)
            )
            levels: dict[int, int | str] = {}  # a pulse's end gives way to the next one's start
            for start, end, value in sorted(found):
                levels[self._rounded(start, 10 ** (scale + 1))] = value
                levels[self._rounded(end, 10 ** (scale + 1))] = 0
            if self.warning:  # what followed is unknown
                levels[max(levels, default=0)] = "x"
            changes += ((time, number, value) for time, value in levels.items())
        for time, number, level in sorted(changes):
            writer.change(signals[number], time, level)
        writer.close(self._rounded(self.record.ticks, 10 ** (scale + 1)))
        return stream.getvalue().encode()

    def _module(self, place: int) -> str:
        """A user's names may differ only in what an identifier cannot hold, so add the place."""
        name = self._name(place)
        plain = place == SWITCH or name in (f"node {place}", "host", f"controller {place}")
        return _identifier(name if plain else f"n{place} {name}")


def _by_node(spans: list[Span]) -> dict[int, list[Span]]:
    """A bank's spans follow whichever lane ended last, so one may have to be cut short."""
    found = defaultdict[int, list[Span]](list)
    for span in sorted((s for s in spans if s.kind < log.TRANSFER), key=lambda s: s[1:4]):
        own = found[span.place]
        if own and span.start < own[-1].end:
            span = span._replace(start=own[-1].end)
        if span.start < span.end:
            own.append(span)
    return found


def _kind(span: Span) -> str:
    return KINDS.get(span.kind) or (
        "awaiting a transfer" if span.kind == log.STALLED else "waiting"
    )


def _process(place: int) -> int:
    """Viewers reserve 0, the critical path is 1, and the switch comes next."""
    return place - SWITCH + 2


def _identifier(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "_", name.replace("×", "x"))[:80]
