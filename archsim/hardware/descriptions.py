"""The keys of a machine's TOML table, and the machine that they describe."""

import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PositiveInt

from archsim.errors import InputError
from archsim.hardware.catalogue import RIVALS, Figure, Model, resolved
from archsim.hardware.links import Link
from archsim.hardware.machines import Attachment, Cells, Machine
from archsim.hardware.processors import Cost, Processor
from archsim.hardware.topologies import SWITCH, Crossbar, Lattice, Topology, Tree, read_graph
from archsim.schema import Table, blaming, validated

MOST_NODES = 2**20
MOST_COPIES = 256
Count = Annotated[int, Field(ge=1, le=MOST_NODES)]
PerLevel = Annotated[
    tuple[PositiveInt, ...], BeforeValidator(lambda n: [n] if isinstance(n, int) else n)
]


def _as_graph(given: Any) -> Any:
    """A networkx graph stands for its edges."""
    given = list(given.edges()) if hasattr(given, "edges") else given
    pairs = isinstance(given, list | tuple) and all(
        isinstance(pair, list | tuple) and len(pair) == 2 for pair in given
    )
    if not (pairs or isinstance(given, str)):
        raise InputError("should be a file, or a list of pairs such as [[0, 1], [1, 2]]")
    return given


class Host(Table):
    processor: Processor | None = None  # the machine's, unless given
    link: Link | None = None
    node: int | str | None = None  # the first, unless given


class Network(Model):
    """Processors joined by links."""

    kind: Literal["network"] = "network"
    processor: Processor
    processors: dict[str, Processor] = {}  # exceptions, by node or by a range such as "4-7"
    link: Link = Link(model="free")
    switching: Literal["store-and-forward", "cut-through"] = "store-and-forward"
    topology: Literal["mesh", "torus", "ring", "pipeline", "tree", "hypercube", "crossbar"] = "mesh"
    graph: Annotated[str | list[tuple[object, object]] | None, BeforeValidator(_as_graph)] = None
    nodes: Count | None = None
    rows: Count | None = None
    columns: Count | None = None
    branching: Count = 2
    host: Host | None = None

    def built(self) -> Machine:
        if self.graph is None:
            topology = self._regular()
        elif rivals := self.model_fields_set & {*RIVALS["graph"]}:
            raise InputError(
                f"machine.{min(rivals)}: the graph sets this, so give only one of them"
            )
        else:
            with blaming("machine.graph"):
                topology = read_graph(self.graph)
        figures = [*self.figures(), *_figures(processor=self.processor)]
        if topology.nodes > 1 or self.host:
            figures += _figures(link=self.link)
        mixed: dict[int, Processor] = {}
        for key, processor in self.processors.items():
            mixed |= dict.fromkeys(_nodes(topology, key, "processors"), processor)
            figures += [f for f in processor.figures(f"processors.{key}.") if _is_news(f, figures)]
        attachments = {}
        if host := self.host:
            node = 0 if host.node is None else _nodes(topology, str(host.node), "host.node")[0]
            parts = host.link or self.link, host.processor or self.processor
            attachments[topology.nodes] = Attachment("host", node, *parts)
            own = _figures(link=parts[0], processor=parts[1])
            figures += [f._replace(key=f"host.{f.key}") for f in own if _is_news(f, figures)]
        with blaming("machine"):
            parts_ = topology, self.processor, self.link, self.switching, mixed, attachments
            return Machine(self.model, self.description, *parts_, figures=tuple(figures))

    def _regular(self) -> Topology:
        rows, columns = self._shape()
        nodes = rows * columns
        match self.topology:
            case "mesh" | "torus":
                return Lattice(self.topology, (rows, columns), wraps=self.topology == "torus")
            case "pipeline" | "ring":
                return Lattice(self.topology, (nodes,), wraps=self.topology == "ring")
            case "hypercube" if nodes.bit_count() > 1:
                raise InputError(f"machine.nodes: a hypercube has a power of two, not {nodes}")
            case "hypercube":
                return Lattice(self.topology, (2,) * (nodes.bit_length() - 1))
            case "tree":
                return Tree(nodes, self.branching)
        return Crossbar(self.topology, nodes)

    def _shape(self) -> tuple[int, int]:
        """Return the rows and columns. A bare number of nodes is made as square as it can be."""
        rows, columns, nodes = self.rows, self.columns, self.nodes
        if nodes and not (rows or columns):
            rows = max(k for k in range(1, math.isqrt(nodes) + 1) if nodes % k == 0)
        rows = rows or (nodes // columns if nodes and columns else 1)
        columns = columns or (nodes // rows if nodes and rows else 1)
        if nodes and nodes != rows * columns:
            raise InputError(f"machine.nodes: {nodes} do not fill these rows and columns")
        if rows * columns > MOST_NODES:
            raise InputError(
                f"machine: {rows} × {columns} nodes is past the limit of {MOST_NODES:,}"
            )
        return rows, columns


class Pyramid(Model):
    """Arrays of cells behind ports, on a bus with the processors that control them."""

    kind: Literal["pyramid"]
    cell: Processor
    wire: Link
    pixel_port: Link
    read_out_port: Link
    controller: Processor
    bus: Link
    controllers: Count = 1
    copies: int = Field(1, ge=1, le=MOST_COPIES)
    classes: Literal["shared", "duplicated"] = "shared"
    multipliers: PerLevel = ()
    adders: PerLevel = ()

    def built(self) -> Machine:
        latch = self.cell.changed(model="latch", costs={"other": Cost()}, parts={})
        ports = [
            (self.controllers + 2 * k, self.controllers + 2 * k + 1) for k in range(self.copies)
        ]
        attachments = {}
        for copy, (pixels, terms) in enumerate(ports):
            attachments[pixels] = Attachment(f"pixel port {copy}", SWITCH, self.pixel_port, latch)
            attachments[terms] = Attachment(
                f"read-out port {copy}", SWITCH, self.read_out_port, latch
            )
        parts = {key: part for key, part in self if isinstance(part, Model)}
        with blaming("machine"):
            return Machine(
                self.model,
                self.description,
                Crossbar("crossbar", self.controllers),
                self.controller,
                self.bus,
                "cut-through",
                attachments=attachments,
                cells=Cells(
                    self.cell, self.wire, tuple(ports), self.classes, self.multipliers, self.adders
                ),
                figures=(*self.figures(), *_figures(**parts)),
            )


def _figures(**parts: Model) -> list[Figure]:
    return [figure for key, part in parts.items() for figure in part.figures(f"{key}.")]


def _is_news(figure: Figure, known: list[Figure]) -> bool:
    return all(figure[1:] != other[1:] for other in known)


def _nodes(topology: Topology, text: str, key: str) -> range:
    """Return the nodes meant by a name, a number or a range."""
    if text in topology.names:
        first = last = topology.names.index(text)
    elif not topology.names and (match := re.fullmatch(r"(\d{1,9})(?: *[-–] *(\d{1,9}))?", text)):
        first, last = int(match[1]), int(match[2] or match[1])
    else:
        first, last = 1, 0
    if not first <= last < topology.nodes:
        raise InputError(f"machine.{key}: this {topology.name} has no node {text}")
    return range(first, last + 1)


def load_machine(given: str | Mapping[str, Any], directory: Path = Path()) -> Machine:
    """Build the machine of a name, a path or a `[machine]` table."""
    table = resolved("machines", given, directory, "machine")
    if table.get("kind") == "pyramid":
        return validated(Pyramid, table, "machine").built()
    return validated(Network, table, "machine").built()


def machine(model: str | Path | None = None, **keys: Any) -> Machine:
    """Return a shipped machine or that of a TOML file, with `keys` in place of the model's."""
    return load_machine(keys | ({"model": str(model)} if model else {}))


def processor(model: str | Path, **keys: Any) -> Processor:
    """Return a shipped processor or that of a TOML file, with `keys` in place of the model's."""
    table = resolved("processors", {"model": str(model), **keys}, Path(), "processor")
    return validated(Processor, table, "processor")
