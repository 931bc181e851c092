"""Traces, read back by parsers that did not write them."""

import json
from collections import Counter, defaultdict
from itertools import pairwise

import pytest
import pywellen
from bottlenecks import LINE, relay, run_case
from rigs import plain

import archsim
from archsim.report import traces
from archsim.scenario import jobs


def chrome(result):
    """Return each track's slices in nanoseconds, and each arrow's two ends, by their names."""
    events = json.loads(result.attachments["trace.json"])["traceEvents"]
    names = {(e["pid"], e.get("tid")): e["args"]["name"] for e in events if e["ph"] == "M"}
    tracks, arrows = defaultdict(list), defaultdict(dict)
    for event in (e for e in events if e["ph"] in "Xsf"):
        track = names[event["pid"], None], names[event["pid"], event["tid"]]
        start = round(event["ts"] * 1000)
        if event["ph"] == "X":
            tracks[track].append((start, start + round(event["dur"] * 1000), event))
        else:
            arrows[event["id"]][event["ph"]] = *track, start
    return tracks, list(arrows.values())


def waves(result, tmp_path):
    """Return the seconds in a step of time, and the changes of each signal by its name."""
    (path := tmp_path / "trace.vcd").write_bytes(result.attachments["trace.vcd"])
    dump = pywellen.Waveform(str(path))
    step = dump.timescale.factor * 10.0 ** dump.timescale.unit.to_exponent()
    return step, {var.full_name: list(var.signal) for var in dump.all_vars()}


def high(changes):
    return [(start, end) for (start, level), (end, _) in pairwise(changes) if level == 1]


def test_one_message_matches_a_hand_count(tmp_path):
    """100 cycles, then 8 bytes at 10 ns each and 5 ns of latency, and 100 cycles more."""
    result = archsim.run(relay, plain({"latency": "5 ns"}), words=2, cycles=100, trace=True)
    tracks, arrows = chrome(result)
    assert [(a, b, e["cat"]) for a, b, e in tracks["node 1", "processor"]] == [
        (0, 100, "waiting"),
        (100, 185, "awaiting a transfer"),
        (185, 285, "computing"),
    ]
    assert arrows == [{"s": ("node 0", "link to node 1", 100), "f": ("node 1", "arrivals", 185)}]
    step, signals = waves(result, tmp_path)
    assert step == pytest.approx(1e-9)
    assert high(signals["machine.node_0.link_to_node_1"]) == [(100, 180)]
    assert high(signals["machine.node_1.computing"]) == [(185, 285)]


RUNS = {
    "forwarding": lambda **options: run_case("forwarding", **options),
    "timers": lambda **options: run_case("timers", **options),
    "no time": lambda **options: run_case("nothing", **options),
    "odd clock": lambda **options: archsim.run(
        relay, "epiphany-16", messages=3, cycles=7, **options
    ),
    "latency alone": lambda **options: archsim.run(
        relay, plain({"rate": None, "latency": "1 us"}, **LINE), messages=3, **options
    ),
    "pyramid": lambda **options: archsim.run("pyramid", **options),
}


@pytest.mark.parametrize("name", RUNS)
def test_traces_agree_with_the_result_and_change_nothing(name, tmp_path):
    result = RUNS[name](trace=True)
    untraced = RUNS[name]()
    assert (result.json(), result.details) == (untraced.json(), untraced.details)
    tracks, arrows = chrome(result)
    for slices in tracks.values():
        assert all(a[1] <= b[0] for a, b in pairwise(sorted(each[:2] for each in slices)))
    assert len(arrows) == sum(link["messages"] for link in result.links)
    for arrow in arrows:
        assert arrow["s"][2] <= arrow["f"][2]
        for *track, time in arrow.values():
            assert any(start == time for start, *_ in tracks[tuple(track)])

    def ticks(track):
        spent = Counter()
        for *_, event in tracks[track]:
            spent[event["cat"]] += event["args"]["end"] - event["args"]["start"]
        return spent

    assert ticks(("critical path", "steps")) == result.critical_path["by_kind"]
    step, signals = waves(result, tmp_path)
    first = result.nodes[0]
    computing = first["cycles"]["computing"] * result.seconds / (result.cycles or 1)
    traced = ticks((first["name"], "processor"))["computing"] / result.ticks_a_second
    changes = signals.get(f"machine.{first['name'].replace(' ', '_')}.computing", [])
    assert traced == pytest.approx(computing, rel=1e-2)
    assert step * sum(end - start for start, end in high(changes)) == pytest.approx(traced, 1e-3)


@pytest.mark.parametrize(("module", "cap"), [(jobs, "DEFAULT_SPANS"), (traces, "MAX_SPANS")])
def test_a_capped_trace_says_so(module, cap, monkeypatch, tmp_path):
    monkeypatch.setattr(module, cap, 40)
    with pytest.warns(UserWarning, match="truncated: it holds the first 40 spans"):
        result = run_case("overhead", trace=True)
    assert json.loads(result.attachments["trace.json"])["otherData"]["truncated"]
    assert b"truncated" in result.attachments["trace.vcd"]
    assert {changes[-1][1] for changes in waves(result, tmp_path)[1].values()} <= {"x", "x" * 32}


def test_names_cannot_break_a_dump(tmp_path):
    async def actor(node):
        with node.phase("$end #9 ü"):
            await node.spend(5)

    def workload(system):
        for node in 0, 1:
            system.start(node, actor)
        system.run()

    result = archsim.run(workload, plain(graph=[["a $end", "a  end"]]), trace=True)
    assert len(waves(result, tmp_path)[1]) == 2 * 4
