"""Copy the state of a finished run into a `Record`."""

import functools

import numpy as np

from archsim.counting import Array
from archsim.engine import layout
from archsim.engine.arrays import BankNode, BankProcess
from archsim.engine.channels import name_of
from archsim.engine.log import Spans, Timeline
from archsim.engine.program import Program
from archsim.engine.record import (
    Account,
    ActorRecord,
    CellWires,
    Details,
    LinkRecord,
    NodeRecord,
    Record,
    UnitsRecord,
)
from archsim.engine.shared_units import UnitPool


def record_of(program: Program) -> Record:
    """Return the record of a program that has run."""
    ticks = int(program.core.clock["end"])
    messages = int(program.core["channels"]["messages"].sum())
    messages += sum(taps.messages for taps in program.taps)
    details = functools.partial(_details, program, ticks)
    return Record(program.machine, ticks, messages, details)


def _details(program: Program, ticks: int) -> Details:
    pools = list(program.unit_pools.values())
    spans = _spans(program, ticks)
    return Details(
        nodes=_nodes(program, ticks, pools),
        links=_links(program.core["wires"][1:]),
        cell_wires=CellWires(
            wires=sum(taps.wires for taps in program.taps),
            bytes=sum(taps.bytes for taps in program.taps),
        ),
        units=[_units(pool) for pool in pools],
        actors=_actors(program),
        spans=spans,
        timeline=_timeline(program, ticks) if program.core.logs else None,
    )


class _Whats(dict[int, str]):
    """The text of each span's `what`. A channel's name is made when it is first asked for."""

    def __init__(self, program: Program) -> None:
        super().__init__({number: label for label, number in program.core.labels.items()})
        self.channels = program.channels

    def __missing__(self, number: int) -> str:
        name = self[number] = name_of(self.channels[number - 1])
        return name


def _spans(program: Program, ticks: int) -> Spans:
    core = program.core
    rows = core["spans"][: core.log["kept"]]
    if any(process.daemon for process in program.processes):
        for edge in "start", "end":
            np.minimum(rows[edge], ticks, out=rows[edge])
    books = program.books
    complete = bool(core.log["is_complete"])
    return Spans(rows, books.phases, _Whats(program), books.span_works, complete)


def _timeline(program: Program, ticks: int) -> Timeline:
    core = program.core
    core.complete_timeline(ticks)
    width = 1 << int(core.log["shift"])
    bins = core["bins"][:, :, : -(-ticks // width)]
    row_of = layout.timeline_rows(program.machine.size, len(program.banks))
    return Timeline(width, row_of, bins["rise"].cumsum(axis=2) * width - bins["moment"])


def _nodes(program: Program, ticks: int, pools: list[UnitPool]) -> list[NodeRecord]:
    nodes = [*map(program.node, range(program.machine.size)), *program.banks]
    rows = program.core["nodes"]
    channels = program.core["channels"]
    traffic = np.zeros((2, len(nodes)), np.int64)
    np.add.at(traffic[0], channels["source"], channels["bytes"])
    np.add.at(traffic[1], channels["target"], channels["bytes"])
    sent, received = traffic.tolist()
    for outputs in program.outputs:
        sent[outputs.source.place] += outputs.bytes
    for taps in program.taps:
        received[taps.target.place] += taps.bytes
    memory = (np.maximum(rows["held"], rows["largest_message"]) + rows["buffers"]).tolist()
    accounted = rows["accounted"].tolist()
    for bank in program.banks:
        accounted[bank.place] = int(bank.process.now.sum()) if bank.process else 0

    accounts = program.books.accounts()
    records = [
        NodeRecord(
            place=node.place,
            name=node.name,
            processor=node.model.processor,
            period=node.model.period,
            lanes=node.lanes,
            level=node.level,
            units=pools.index(node.units) if isinstance(node, BankNode) and node.units else None,
            actors=node.actors,
            accounts={phase: accounts[number] for phase, number in node.accounts.items()},
            idle_at_end=ticks * node.lanes - accounted[node.place],
            memory=memory[node.place],
            bytes_sent=sent[node.place],
            bytes_received=received[node.place],
        )
        for node in nodes
    ]
    forwarders = np.flatnonzero(rows["has_forwarded"])
    for place, number in zip(forwarders, rows["forwarding"][forwarders].tolist(), strict=True):
        _add_account(records[place], accounts[number])
    return records


def _add_account(node: NodeRecord, account: Account) -> None:
    """An actor may have given one of its own phases the same name."""
    namesake = node.accounts.setdefault(account.phase, account)
    if namesake is not account:
        namesake.ticks = np.add(namesake.ticks, account.ticks).tolist()


def _links(wires: Array) -> list[LinkRecord]:
    fields = "source", "target", "startup", "byte", "latency", "messages", "bytes", "busy"
    return list(map(LinkRecord, *(wires[field].tolist() for field in fields)))


def _units(pool: UnitPool) -> UnitsRecord:
    return UnitsRecord(
        name=pool.name,
        multipliers=len(pool.multipliers.busy),
        adders=len(pool.adders.busy),
        busiest_multiplier=int(pool.multipliers.busy.max()),
        busiest_adder=int(pool.adders.busy.max()),
    )


def _actors(program: Program) -> list[ActorRecord]:
    return [
        ActorRecord(
            name=process.name,
            place=process.node.place,
            end=process.latest,
            lane_ends=process.now if isinstance(process, BankProcess) else None,
            result=process.result,
            daemon=process.daemon,
            last_span=program.core.last_span[process.number],
        )
        for process in program.processes
    ]
