"""The simulated T800 and its links, beside figures from outside archsim."""

import runpy
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from archsim.analysis.claims import Claim, closeness, published
from archsim.counting import Work, count
from archsim.engine import Actor, Channel, System
from archsim.hardware import machine, processor
from archsim.plugins import SHIPPED

KERNEL_TOLERANCE, LINK_TOLERANCE, BENCHMARK_TOLERANCE = 0.15, 0.03, 0.15
COLUMNS = {"on-chip": "cycles", "off-chip": "cycles_e3_all"}
EMULATED = "derived from an emulator; used to set the code patterns"
MESSAGE_BYTES = 100_000
ROUNDS = 200


class Validation(NamedTuple):
    kernels: dict[str, list[Claim]]  # by memory placement
    benchmarks: list[Claim]
    links: list[Claim]

    @property
    def claims(self) -> list[Claim]:
        return [*(c for each in self.kernels.values() for c in each), *self.benchmarks, *self.links]


def validation() -> Validation:
    twins, figures = runpy.run_path(str(SHIPPED / "models/published/twins.py")), published("t800")
    cases = dict(zip(twins["NAMES"], twins["CASES"], strict=True))
    works = {name: count(function, *make()) for name, (function, make, _) in cases.items()}
    kernels = {
        memory: [_kernel(name, works[name], case[2], memory) for name, case in cases.items()]
        for memory in COLUMNS
    }
    benchmarks = [
        _livermore(works["liv7"], figures["livermore"]),
        _linpack(works["saxpy"], figures["linpack"]),
        _commstime(figures["commstime"]),
    ]
    return Validation(kernels, benchmarks, list(_links(figures["links"])))


def _kernel(name: str, work: Work, reference: dict[str, int], memory: str) -> Claim:
    figure, cycles = reference[COLUMNS[memory]], processor("t800-20", memory=memory).cycles(work)
    exact = all(work.counts[kind] == reference[kind] for kind in ("mul", "add", "div"))
    verdict = closeness(figure, cycles, KERNEL_TOLERANCE) if exact else "miss: operation counts"
    return Claim(f"t800.{name}.{memory}", name, figure, cycles, "cycles", EMULATED, verdict)


def _mflops(work: Work, **keys: str) -> float:
    return (work.mul + work.add) / processor("t800-20", **keys).seconds(work) / 1e6


def _benchmark(name: str, title: str, figure: float, simulated: float, *texts: str) -> Claim:
    unit, use, note = texts
    verdict = closeness(figure, simulated, BENCHMARK_TOLERANCE)
    basis = f"quoted second-hand; {use}"
    return Claim(f"t800.{name}", title, figure, simulated, unit, basis, verdict, note)


def _livermore(work: Work, figure: dict[str, Any]) -> Claim:
    rate = _mflops(work, memory="on-chip")
    note = f"From {figure['source']}. The simulation is of C, on chip."
    texts = "MFLOPS", "not used to set a constant", note
    return _benchmark("livermore7", "Livermore loop 7", figure["mflops"], rate, *texts)


def _linpack(work: Work, figure: dict[str, Any]) -> Claim:
    off_chip, on_chip = (
        _mflops(work, memory=m, precision="double") for m in ("off-chip", "on-chip")
    )
    note = (
        f"From {figure['source']}, which does not give the memory's speed. The simulation is of "
        f"the inner loop alone, not unrolled, off chip; on chip it gives {on_chip:.2f}."
    )
    texts = "MFLOPS", "used only to scale the VAX", note
    return _benchmark("linpack", "Linpack's inner loop", figure["mflops"], off_chip, *texts)


def _commstime(figure: dict[str, Any]) -> Claim:
    """Three actors pass a count round a ring, and one of them copies it to a fourth."""

    async def relay(node: Actor, inbox: Channel, outboxes: list[Channel], step: int) -> None:
        async for value in inbox:
            await node.declare(jump=1, int_read=step, int_add_constant=step)
            await node.parallel(send=dict.fromkeys(outboxes, value + step))

    async def prefix(node: Actor, inbox: Channel, outbox: Channel) -> None:
        value = 0
        for _ in range(2 * ROUNDS):
            await outbox.send(value)
            value = await inbox.receive()
            await node.declare(jump=1)

    async def consumer(node: Actor, inbox: Channel, times: list[float]) -> None:
        async for _ in inbox:
            await node.declare(loop_step=1)
            times.append(node.time)

    system, times = System(machine("t800", processor={"memory": "on-chip"})), list[float]()
    a, b, c, d = (system.channel(0, 0, name=name) for name in "abcd")
    system.start(0, prefix, b, a)
    system.start(0, relay, a, [c, d], 0, name="delta", daemon=True)
    system.start(0, relay, c, [b], 1, name="successor", daemon=True)
    system.start(0, consumer, d, times, daemon=True)
    system.run()
    nanoseconds = 1e9 * (times[ROUNDS + 10] - times[10]) / ROUNDS
    note = (
        f"From {figure['source']}, with no word on memory. The simulation is on chip. The message "
        "costs are sums of instruction times; the loading of operands was added when a hand "
        "count without it fell a quarter short."
    )
    texts = "ns", "prompted a correction, but set no constant", note
    return _benchmark("commstime", "Commstime", figure["nanoseconds"], nanoseconds, *texts)


def _links(figures: dict[str, dict[str, int]]) -> Iterator[Claim]:
    for rate, ways in figures.items():
        for way, figure in ways.items():
            simulated = link_rate(f"{rate} Mbit/s", way == "both_ways") / 1000
            title, verdict = f"Link at {rate} Mbit/s", closeness(figure, simulated, LINK_TOLERANCE)
            yield Claim(
                f"link.{rate}.{way.replace('_', '-')}",
                f"{title}, {way.replace('_', ' ')}",
                figure,
                simulated,
                "kB/s",
                "datasheet; used to set the framing",
                verdict,
            )


def link_rate(rate: str, both_ways: bool) -> float:
    """Return the bytes a second that two T800s exchange in long messages."""

    async def end(node: Actor, outboxes: list[Channel], inboxes: list[Channel]) -> None:
        await node.parallel(dict.fromkeys(outboxes, np.zeros(MESSAGE_BYTES, np.uint8)), inboxes)

    system = System(machine("t800-grid", nodes=2, link={"rate": rate}))
    there, back = [system.channel(0, 1)], [system.channel(1, 0)] if both_ways else []
    system.start(0, end, there, back)
    system.start(1, end, back, there)
    record = system.run()
    return record.link_bytes / record.seconds
