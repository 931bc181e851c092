"""The keys of a machine's TOML table, and the machine that they describe."""

import math
import re
from abc import abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from archsim import plugins
from archsim.errors import InputError, blaming, suggestion
from archsim.hardware.catalogue import RIVALS, Figure, Model, resolved
from archsim.hardware.links import Link
from archsim.hardware.machines import Attachment, Machine
from archsim.hardware.processors import Processor
from archsim.hardware.topologies import Crossbar, Lattice, Topology, Tree, read_graph
from archsim.plugins import Hook
from archsim.schema import Schema, validated

MAX_NODES = 2**20
NodeCount = Annotated[int, Field(ge=1, le=MAX_NODES)]


def _as_graph(given: Any) -> Any:
    """A networkx graph stands for its edges."""
    given = list(given.edges()) if hasattr(given, "edges") else given
    pairs = isinstance(given, list | tuple) and all(
        isinstance(pair, list | tuple) and len(pair) == 2 for pair in given
    )
    if not (pairs or isinstance(given, str)):
        raise InputError("should be a file, or a list of pairs such as [[0, 1], [1, 2]]")
    return given


class Host(Schema):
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
        if rows * columns > MAX_NODES:
            raise InputError(
                f"machine: {rows} × {columns} nodes is past the limit of {MAX_NODES:,}"
            )
        return rows, columns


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
    """Return a shipped machine or that of a TOML file, with `keys` in place of the model's."""
    return load_machine(keys | ({"model": str(model)} if model else {}))


def processor(model: str | Path, **keys: Any) -> Processor:
    """Return a shipped processor or that of a TOML file, with `keys` in place of the model's."""
    table = resolved("processors", {"model": str(model), **keys}, Path(), "processor")
    return validated(Processor, table, "processor")
