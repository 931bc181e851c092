"""The keys of a machine's TOML table, and the machine that they describe."""

import math
import re
from abc import abstractmethod
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from archsim import plugins
from archsim.errors import InputError, blaming, suggestion
from archsim.hardware.catalogue import EXCLUSIVE_KEYS, Model, NotedValue, resolved
from archsim.hardware.links import Link
from archsim.hardware.machines import Attachment, Machine
from archsim.hardware.processors import Processor
from archsim.hardware.topologies import Crossbar, Lattice, Topology, Tree, read_graph
from archsim.plugins import Hook
from archsim.schema import Schema, validated

MAX_NODES = 2**20
NODE_RANGE = re.compile(r"(?P<first>\d{1,9})(?: *[-–] *(?P<last>\d{1,9}))?")
NodeCount = Annotated[int, Field(ge=1, le=MAX_NODES)]


def _as_graph(given: Any) -> Any:
    """Accept a file's name or a list of pairs. A networkx graph stands for its edges."""
    if hasattr(given, "edges"):
        return list(given.edges())
    is_pairs = isinstance(given, list | tuple) and all(
        isinstance(pair, list | tuple) and len(pair) == 2 for pair in given
    )
    if not (is_pairs or isinstance(given, str)):
        raise InputError("should be a file, or a list of pairs such as [[0, 1], [1, 2]]")
    return given


class Host(Schema):
    """A further node, outside the topology, on which the input starts."""

    processor: Processor | None = None  # the machine's, unless given
    link: Link | None = None
    node: int | str | None = None  # the first, unless given


class MachineKind(Model):
    """The keys of one `kind` of machine. A plug-in's subclass adds its own keys, and `built`."""

    @abstractmethod
    def built(self) -> Machine:
        """Return the machine that these keys describe."""

    @classmethod
    def part_folders(cls) -> dict[str, str]:
        """Return each key that holds a processor or a link, and the folder of its models."""
        folders: dict[object, str] = {Processor: "processors", Link: "links"}
        return {
            key: folders[field.annotation]
            for key, field in cls.model_fields.items()
            if field.annotation in (Processor, Link)
        }


class Network(MachineKind):
    """Processors joined by links."""

    kind: Literal["network"] = "network"
    processor: Processor
    processors: dict[str, Processor] = {}  # exceptions, by node or by a range such as "4-7"
    link: Link = Link(model="free")
    switching: Literal["store-and-forward", "cut-through"] = "store-and-forward"
    topology: Literal["mesh", "torus", "ring", "pipeline", "tree", "hypercube", "crossbar"] = "mesh"
    graph: Annotated[str | list[tuple[object, object]] | None, BeforeValidator(_as_graph)] = None
    nodes: NodeCount | None = None
    rows: NodeCount | None = None
    columns: NodeCount | None = None
    branching: NodeCount = 2
    host: Host | None = None

    def built(self) -> Machine:
        topology = self._topology()
        figures = [*self.figures(), *self.processor.figures("processor.")]
        if topology.nodes > 1 or self.host:
            figures += self.link.figures("link.")

        mixed: dict[int, Processor] = {}
        for nodes, processor in self.processors.items():
            mixed |= dict.fromkeys(_nodes(topology, nodes, "machine.processors"), processor)
            figures += _new_figures(processor.figures(f"processors.{nodes}."), figures)

        attachments = {}
        if self.host:
            host = self._attached(self.host, topology)
            attachments[topology.nodes] = host
            own = [*host.link.figures("host.link."), *host.processor.figures("host.processor.")]
            figures += _new_figures(own, figures)

        with blaming("machine"):
            return Machine(
                name=self.model,
                description=self.description,
                topology=topology,
                processor=self.processor,
                link=self.link,
                switching=self.switching,
                mixed=mixed,
                attachments=attachments,
                root=topology.nodes if self.host else 0,
                figures=tuple(figures),
            )

    def _attached(self, host: Host, topology: Topology) -> Attachment:
        node = 0 if host.node is None else _nodes(topology, str(host.node), "machine.host.node")[0]
        return Attachment("host", node, host.link or self.link, host.processor or self.processor)

    def _topology(self) -> Topology:
        if self.graph is not None:
            if conflicts := self.model_fields_set & set(EXCLUSIVE_KEYS["graph"]):
                cause = "the graph sets this: leave it out, or set a topology in place of the graph"
                raise InputError(cause, f"machine.{min(conflicts)}")
            with blaming("machine.graph"):
                return read_graph(self.graph)
        rows, columns = self._shape()
        nodes = rows * columns
        match self.topology:
            case "mesh" | "torus":
                return Lattice(self.topology, (rows, columns), wraps=self.topology == "torus")
            case "pipeline" | "ring":
                return Lattice(self.topology, (nodes,), wraps=self.topology == "ring")
            case "hypercube" if nodes.bit_count() > 1:
                raise InputError(f"a hypercube has a power of two, not {nodes}", "machine.nodes")
            case "hypercube":
                return Lattice(self.topology, (2,) * (nodes.bit_length() - 1))
            case "tree":
                return Tree(nodes, self.branching)
            case "crossbar":
                return Crossbar(self.topology, nodes)

    def _shape(self) -> tuple[int, int]:
        """Return the rows and columns. A bare number of nodes is made as square as it can be."""
        rows = self.rows or 1
        columns = self.columns or 1
        if nodes := self.nodes:
            if not self.rows:
                rows = nodes // columns if self.columns else _largest_factor_to_root(nodes)
            if not self.columns:
                columns = nodes // rows
            if rows * columns != nodes:
                raise InputError(f"{nodes} do not fill these rows and columns", "machine.nodes")
        if rows * columns > MAX_NODES:
            cause = f"{rows} × {columns} nodes is past the limit of {MAX_NODES:,}"
            raise InputError(cause, "machine")
        return rows, columns


def _largest_factor_to_root(number: int) -> int:
    return max(factor for factor in range(1, math.isqrt(number) + 1) if number % factor == 0)


def _new_figures(figures: Iterable[NotedValue], known: list[NotedValue]) -> list[NotedValue]:
    """Leave out the figures that are already listed under another key."""
    listed = {(figure.value, figure.basis, figure.note) for figure in known}
    return [figure for figure in figures if (figure.value, figure.basis, figure.note) not in listed]


def _nodes(topology: Topology, text: str, key: str) -> range:
    """Return the nodes meant by a name, a number or a range."""
    if text in topology.names:
        node = topology.names.index(text)
        return range(node, node + 1)
    if not topology.names and (match := NODE_RANGE.fullmatch(text)):
        first = int(match["first"])
        last = int(match["last"] or first)
        if first <= last < topology.nodes:
            return range(first, last + 1)
    raise InputError(f"this {topology.name} has no node {text}", key)


def load_machine(given: str | Mapping[str, Any], directory: Path = Path()) -> Machine:
    """Build the machine of a name, a path or a `[machine]` table."""
    table = resolved("machines", given, directory, "machine", parts_of=_parts_of)
    return validated(_kind_of(table), table, "machine").built()


def _kind_of(table: Mapping[str, Any]) -> type[MachineKind]:
    name = table.get("kind", "network")
    if name == "network":
        return Network
    installed = plugins.registered(Hook.MACHINE_KINDS)
    if not (isinstance(name, str) and name in installed):
        hint = suggestion(str(name), ["network", *installed])
        raise InputError(f"there is no kind of machine {name!r}: {hint}", "machine.kind")
    kind: type[MachineKind] = plugins.load(Hook.MACHINE_KINDS, name)
    return kind


def _parts_of(table: Mapping[str, Any]) -> dict[str, str]:
    return _kind_of(table).part_folders()


def machine(model: str | Path | None = None, **keys: Any) -> Machine:
    """Build a `Machine` from a model, which is a name from `archsim list` or a TOML file.

    Each keyword is a key of `[machine]`, and overrides the model's. With no model, the keywords
    describe the whole machine.

    >>> import archsim
    >>> ring = archsim.machine("t800-grid", topology="ring", nodes=8)
    >>> ring.size, ring.route(0, 6)
    (8, [0, 7, 6])
    """
    return load_machine({**keys, "model": str(model)} if model else keys)


def processor(model: str | Path, **keys: Any) -> Processor:
    """Build a `Processor` from a model, which is a name from `archsim list` or a TOML file.

    Each keyword is a key of `[machine.processor]`, and overrides the model's.

    >>> import archsim
    >>> print(archsim.processor("t800-20", clock="25 MHz").clock)
    25 MHz
    """
    table = resolved("processors", {"model": str(model), **keys}, Path(), "processor")
    return validated(Processor, table, "processor")
