"""Check the simulated T800 and its links against outside figures, and the VAX against its one."""

import runpy
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from archsim.analysis.claims import Claim, Verdict, published
from archsim.counting import Work, count
from archsim.engine import Actor, Channel, System
from archsim.hardware import machine, processor
from archsim.plugins import SHIPPED

KERNEL_TOLERANCE = 0.15
BENCHMARK_TOLERANCE = 0.15
LINK_TOLERANCE = 0.03
CALIBRATION_TOLERANCE = 0.01
# For each placement of code and data, the key of a reference kernel's cycles in twins.py.
CYCLES_KEYS = {"on-chip": "cycles", "off-chip": "cycles_e3_all"}
SECOND_HAND = "quoted second-hand"
MESSAGE_BYTES = 100_000
WARM_UP_ROUNDS = 10
TIMED_ROUNDS = 200


class Validation(NamedTuple):
    """Every check of the timing model."""

    kernels: dict[str, list[Claim]]  # by the placement of code and data
    benchmarks: list[Claim]
    links: list[Claim]
    vax: Claim

    @property
    def kernel_claims(self) -> list[Claim]:
        """The cycles of every reference kernel, at every placement."""
        return [claim for claims in self.kernels.values() for claim in claims]

    @property
    def claims(self) -> list[Claim]:
        """The kernels, the benchmarks, the links and then the VAX."""
        return [*self.kernel_claims, *self.benchmarks, *self.links, self.vax]


def validate() -> Validation:
    """Simulate the reference kernels, three benchmarks, the links and the VAX, and judge each."""
    twins = runpy.run_path(str(SHIPPED / "models" / "published" / "twins.py"))
    works = {}
    kernels: dict[str, list[Claim]] = {memory: [] for memory in CYCLES_KEYS}
    for name, case in zip(twins["NAMES"], twins["CASES"], strict=True):
        function, make_arguments, reference = case
        works[name] = count(function, *make_arguments())
        for memory, claims in kernels.items():
            claims.append(_kernel(name, works[name], reference, memory))

    figures = published("t800")
    benchmarks = [
        _livermore(works["liv7"], figures["livermore"]),
        _linpack(works["saxpy"], figures["linpack"]),
        _commstime(figures["commstime"]),
    ]
    links = list(_links(figures["links"]))
    vax = _vax_linpack(works["saxpy"], published("vax")["linpack"])
    return Validation(kernels, benchmarks, links, vax)


def error_summary(claims: Sequence[Claim]) -> str:
    """Return the sizes of some claims' errors, as "1.6% on average and 5.7% at worst"."""
    errors = [abs(claim.error) for claim in claims]
    return f"{fmean(errors):.1%} on average and {max(errors):.1%} at worst"


def _kernel(name: str, work: Work, reference: dict[str, int], memory: str) -> Claim:
    expected = reference[CYCLES_KEYS[memory]]
    cycles = processor("t800-20", memory=memory).cycles(work)
    if all(work.counts[kind] == reference[kind] for kind in ("mul", "add", "div")):
        verdict = Verdict.within(cycles, expected, KERNEL_TOLERANCE)
    else:
        verdict = Verdict(holds=False, reason="operation counts")
    return Claim(
        id=f"t800.{name}.{memory}",
        title=name,
        published=expected,
        simulated=cycles,
        unit="cycles",
        verdict=verdict,
        basis="derived from an emulator",
        in_sample=True,
        use="used to set the code patterns",
    )


def _mflops(work: Work, model: str = "t800-20", **keys: str) -> float:
    return (work.mul + work.add) / processor(model, **keys).seconds(work) / 1e6


def _livermore(work: Work, figure: dict[str, Any]) -> Claim:
    rate = _mflops(work, memory="on-chip")
    return Claim(
        id="t800.livermore7",
        title="Livermore loop 7",
        published=figure["mflops"],
        simulated=rate,
        unit="MFLOPS",
        verdict=Verdict.within(rate, figure["mflops"], BENCHMARK_TOLERANCE),
        basis=SECOND_HAND,
        in_sample=False,
        use="not used to set a constant",
        note=f"From {figure['source']}. The simulation is of C, on chip.",
    )


def _linpack(work: Work, figure: dict[str, Any]) -> Claim:
    off_chip = _mflops(work, memory="off-chip", precision="double")
    on_chip = _mflops(work, memory="on-chip", precision="double")
    return Claim(
        id="t800.linpack",
        title="Linpack's inner loop",
        published=figure["mflops"],
        simulated=off_chip,
        unit="MFLOPS",
        verdict=Verdict.within(off_chip, figure["mflops"], BENCHMARK_TOLERANCE),
        basis=SECOND_HAND,
        in_sample=False,
        use="not used to set a constant",
        note=f"From {figure['source']}, which does not give the memory's speed. The simulation is "
        f"of the inner loop alone, not unrolled, off chip; on chip it gives {on_chip:.2f}.",
    )


def _vax_linpack(work: Work, figure: dict[str, Any]) -> Claim:
    rate = _mflops(work, "cvax", precision="double")
    return Claim(
        id="vax.linpack",
        title="Linpack's inner loop, VAX",
        published=figure["mflops"],
        simulated=rate,
        unit="MFLOPS",
        verdict=Verdict.within(rate, figure["mflops"], CALIBRATION_TOLERANCE),
        basis="recalled, not verified",
        in_sample=True,
        use="used to set the VAX's scale",
        note=f"From {figure['source']}. The VAX's one constant was solved from this figure, so "
        "the check is no evidence about a real VAX.",
    )


def _commstime(figure: dict[str, Any]) -> Claim:
    nanoseconds = _commstime_nanoseconds()
    return Claim(
        id="t800.commstime",
        title="Commstime",
        published=figure["nanoseconds"],
        simulated=nanoseconds,
        unit="ns",
        verdict=Verdict.within(nanoseconds, figure["nanoseconds"], BENCHMARK_TOLERANCE),
        basis=SECOND_HAND,
        in_sample=True,
        use="prompted a correction, but set no constant",
        note=f"From {figure['source']}, with no word on memory. The simulation is on chip. The "
        "message costs are sums of instruction times; the loading of operands was added when a "
        "hand count without it fell a quarter short.",
    )


def _commstime_nanoseconds() -> float:
    """Time one round of Commstime, the usual benchmark of channels inside one processor.

    Three actors pass a count round a loop, and one of them copies it to a fourth. The actors'
    names are the benchmark's own.
    """
    arrivals: list[float] = []

    async def prefix(node: Actor, inbox: Channel, outbox: Channel) -> None:
        value = 0
        for _ in range(2 * TIMED_ROUNDS):
            await outbox.send(value)
            value = await inbox.receive()
            await node.declare(jump=1)

    async def relay(node: Actor, inbox: Channel, outboxes: list[Channel], step: int) -> None:
        async for value in inbox:
            await node.declare(jump=1, int_read=step, int_add_constant=step)
            await node.parallel(send=dict.fromkeys(outboxes, value + step))

    async def consumer(node: Actor, inbox: Channel) -> None:
        async for _ in inbox:
            await node.declare(loop_step=1)
            arrivals.append(node.time)

    system = System(machine("t800", processor={"memory": "on-chip"}))
    to_delta = system.channel(0, 0)
    to_prefix = system.channel(0, 0)
    to_successor = system.channel(0, 0)
    to_consumer = system.channel(0, 0)
    system.start(0, prefix, to_prefix, to_delta)
    system.start(0, relay, to_delta, [to_successor, to_consumer], 0, name="delta", daemon=True)
    system.start(0, relay, to_successor, [to_prefix], 1, name="successor", daemon=True)
    system.start(0, consumer, to_consumer, daemon=True)
    system.run()
    elapsed = arrivals[WARM_UP_ROUNDS + TIMED_ROUNDS] - arrivals[WARM_UP_ROUNDS]
    return 1e9 * elapsed / TIMED_ROUNDS


def _links(figures: dict[str, dict[str, int]]) -> Iterator[Claim]:
    for megabits, ways in figures.items():
        for way, expected in ways.items():
            kilobytes = _link_rate(f"{megabits} Mbit/s", both_ways=way == "both_ways") / 1000
            yield Claim(
                id=f"link.{megabits}.{way.replace('_', '-')}",
                title=f"Link at {megabits} Mbit/s, {way.replace('_', ' ')}",
                published=expected,
                simulated=kilobytes,
                unit="kB/s",
                verdict=Verdict.within(kilobytes, expected, LINK_TOLERANCE),
                basis="datasheet",
                in_sample=True,
                use="used to set the framing",
            )


def _link_rate(rate: str, both_ways: bool) -> float:
    """Return the bytes a second that two T800s exchange in long messages."""

    async def end(node: Actor, outboxes: list[Channel], inboxes: list[Channel]) -> None:
        await node.parallel(dict.fromkeys(outboxes, np.zeros(MESSAGE_BYTES, np.uint8)), inboxes)

    system = System(machine("t800-grid", nodes=2, link={"rate": rate}))
    there = [system.channel(0, 1)]
    back = [system.channel(1, 0)] if both_ways else []
    system.start(0, end, there, back)
    system.start(1, end, back, there)
    record = system.run()
    return record.link_bytes / record.seconds
