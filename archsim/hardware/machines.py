"""A machine as the engine sees it: processors at the vertices of a topology, and a tick."""

import functools
import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Literal, NamedTuple, Self

from archsim.errors import InputError
from archsim.hardware.catalogue import NotedValue
from archsim.hardware.links import Link
from archsim.hardware.processors import Messages, Processor
from archsim.hardware.quantities import Quantity
from archsim.hardware.topologies import SWITCH, Topology

MAX_TICKS_A_SECOND = 10**15


class Attachment(NamedTuple):
    """A node outside the topology, on a link of its own: a host, or a port of a cell array."""

    name: str
    vertex: int
    link: Link
    processor: Processor


@dataclass(frozen=True)
class Cells:
    """The parts from which a mapping lays out arrays of small processors.

    On a machine that has cells, the topology's nodes are controllers and the attachments are ports.
    """

    processor: Processor
    wire: Link


@dataclass(frozen=True)
class Machine:
    """Processors joined by links. `archsim.machine` makes one, and a workload has `system.machine`.

    Nodes are numbered from 0: first those of the `topology`, and then any host or ports. `root` is
    the node on which input starts and answers end: the host, or else node 0.
    `topology.neighbours(node)` lists the nodes that are one link away.
    """

    name: str
    description: str
    topology: Topology
    processor: Processor  # of every node that is not in `mixed`; its clock is the reference
    link: Link
    switching: Literal["store-and-forward", "cut-through"]
    mixed: dict[int, Processor] = field(default_factory=dict)
    attachments: dict[int, Attachment] = field(default_factory=dict)  # numbered after the nodes
    root: int = 0
    cells: Cells | None = None
    figures: tuple[NotedValue, ...] = ()
    ticks_a_second: int = field(init=False)

    def __post_init__(self) -> None:
        self._check_links()
        object.__setattr__(self, "ticks_a_second", self._tick_rate())

    @property
    def size(self) -> int:
        """The number of nodes, with any host or ports."""
        return self.topology.nodes + len(self.attachments)

    @property
    def processors(self) -> range:
        """The nodes that are processors, which is all but the ports of an array of cells."""
        return range(self.topology.nodes if self.cells else self.size)

    @property
    def workers(self) -> list[int]:
        """Every node but a host or a port, in an order that keeps consecutive ones close."""
        return self.topology.chain()

    @property
    def models(self) -> list[Processor | Link]:
        """The description of each kind of processor and link that the machine has."""
        exceptions = {id(processor): processor for processor in self.mixed.values()}
        models: list[Processor | Link] = [self.processor, self.link, *exceptions.values()]
        models += [attachment.processor for attachment in self.attachments.values()]
        models += [attachment.link for attachment in self.attachments.values()]
        if self.cells:
            models += [self.cells.processor, self.cells.wire]
        return models

    @functools.cached_property
    def clock(self) -> Fraction:
        """The reference clock in hertz, by which a result counts its cycles."""
        return self.processor.clock.value

    def node_name(self, node: int) -> str:
        """Return what reports and errors call a node, such as "node 3" or "host"."""
        if node == SWITCH:
            return "switch"
        if node in self.attachments:
            return self.attachments[node].name
        if self.cells:
            return f"controller {node}"
        names = self.topology.names
        return f"node {names[node] if names else node}"

    def processor_at(self, node: int) -> Processor:
        """Return a node's `Processor`."""
        if node in self.attachments:
            return self.attachments[node].processor
        return self.mixed.get(node, self.processor)

    def link_between(self, a: int, b: int) -> Link:
        """Return the description of the link that joins two neighbours."""
        attachment = self.attachments.get(a) or self.attachments.get(b)
        return attachment.link if attachment else self.link

    def edges(self) -> Iterator[tuple[int, int]]:
        """Yield the two ends of each link, once. A switch is -1."""
        yield from self.topology.edges()
        yield from ((node, attachment.vertex) for node, attachment in self.attachments.items())

    def route(self, source: int, target: int) -> list[int]:
        """Return the nodes that a message visits, both ends included. A switch is -1."""
        if source == target:
            return [source]
        if source in self.attachments:
            return [source, *self.route(self.attachments[source].vertex, target)]
        if target in self.attachments:
            return [*self.route(source, self.attachments[target].vertex), target]
        if SWITCH in (source, target):
            return [source, target]
        return self.topology.route(source, target)

    def with_free_links(self) -> Self:
        """Return this machine with messages that cost no time, on the wire or the processor."""
        return self._with_parts(
            lambda processor: processor.changed(messages=Messages()), lambda _: Link(model="free")
        )

    def with_faster_processors(self, factor: int) -> Self:
        """Return this machine with every clock multiplied, and its links as they were."""

        def faster(processor: Processor) -> Processor:
            clock = Quantity(factor * processor.clock.value, "Hz", f"{factor} × {processor.clock}")
            return processor.changed(clock=clock)

        return self._with_parts(faster, lambda link: link.in_seconds(self.clock))

    def _with_parts(
        self, new_processor: Callable[[Processor], Processor], new_link: Callable[[Link], Link]
    ) -> Self:
        """Return a copy in which every processor and every link has been through a function."""
        attachments = {
            node: old._replace(link=new_link(old.link), processor=new_processor(old.processor))
            for node, old in self.attachments.items()
        }
        cells = self.cells
        if cells:
            cells = replace(
                cells, processor=new_processor(cells.processor), wire=new_link(cells.wire)
            )
        return replace(
            self,
            processor=new_processor(self.processor),
            link=new_link(self.link),
            mixed={node: new_processor(old) for node, old in self.mixed.items()},
            attachments=attachments,
            cells=cells,
        )

    def _tick_rate(self) -> int:
        """Return the least rate at which each clock period and link time is a whole tick count."""
        processors = [model for model in self.models if isinstance(model, Processor)]
        links = [model for model in self.models if isinstance(model, Link)]
        times = [
            (f"the clock of {processor.model}, {processor.clock},", 1 / processor.clock.value)
            for processor in processors
        ]
        for link in links:
            times += [(f"link {link.model}", time) for time in link.timing(self.clock)]
        rate = 1
        for owner, time in times:
            rate = math.lcm(rate, time.denominator)
            if rate > MAX_TICKS_A_SECOND:
                raise InputError(
                    f"{owner} has no tick of a femtosecond or more in common with the rest of "
                    "the machine: write its figures with fewer digits"
                )
        return rate

    def _check_links(self) -> None:
        """Refuse a node that needs more links than its processor has."""
        attached = Counter(attachment.vertex for attachment in self.attachments.values())
        # A large topology is slow to walk, so its ordinary nodes are checked only if one may fail.
        to_check = {*self.mixed, *attached} - {SWITCH}
        limit = self.processor.links
        if limit != "unlimited" and self.topology.max_links() > limit:
            to_check.update(range(self.topology.nodes))
        for node in sorted(to_check):
            processor = self.processor_at(node)
            needed = len(self.topology.neighbours(node)) + attached[node]
            if processor.links != "unlimited" and needed > processor.links:
                to_host = ", one of them to the host" if attached[node] else ""
                raise InputError(
                    f"this {self.topology.name} needs {needed} links at {self.node_name(node)}"
                    f"{to_host}, and a {processor.model} has {processor.links}"
                )
