"""The keys of a machine's TOML table, and the machine that they describe."""

import math
import re
from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from archsim import plugins
from archsim.errors import InputError, blaming, suggestion
from archsim.hardware.catalogue import (
    EXCLUSIVE_KEYS,
    Model,
    NotedValue,
    covers,
    idle_in_all,
    leaves,
    resolved,
)
from archsim.hardware.links import Link
from archsim.hardware.machines import Attachment, Machine
from archsim.hardware.processors import Processor
from archsim.hardware.topologies import Crossbar, Lattice, Topology, Tree, read_graph
from archsim.plugins import Hook
from archsim.schema import Schema, read_toml, validated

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

    def _idle_keys(self) -> dict[str, str]:
        idle: dict[str, str] = {}
        for key in self.part_folders():
            idle |= idle_in_all(key, [getattr(self, key)])
        return idle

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

    def _idle_keys(self) -> dict[str, str]:
        # A host's parts, and the exceptions to `processor`, inherit the machine's keys.
        processors = {f"processors.{nodes}": each for nodes, each in self.processors.items()}
        links = {}
        if self.host and self.host.processor:
            processors["host.processor"] = self.host.processor
        if self.host and self.host.link:
            links["host.link"] = self.host.link
        idle = idle_in_all("processor", [self.processor, *processors.values()])
        idle |= idle_in_all("link", [self.link, *links.values()])
        for key, part in (*processors.items(), *links.items()):
            idle |= idle_in_all(key, [part])

        if self.topology != "tree":
            idle["branching"] = "only a tree has branches"
        if self.processor.links == 0 and not self.processors:
            for key in "link", "topology", "switching":
                idle[key] = f"a {self.processor.model} has no links"
        if self.switching == "cut-through" or (self.topology == "crossbar" and not self.host):
            for key in "processor", *processors:
                idle[f"{key}.messages.forward"] = "no processor here passes on messages"
        idle["host.processor.messages.forward"] = "no route leads through a host"
        idle["host.processor.links"] = "a host has one link, whatever its processor"
        return idle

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


def load_machine(
    given: str | Mapping[str, Any], directory: Path = Path(), *, allow_idle: bool = False
) -> Machine:
    """Build the machine of a name, a path or a `[machine]` table.

    A key of the user's that can have no effect is refused, unless `allow_idle`.
    """
    described = _described(given, directory)
    built = described.built()
    if not allow_idle:
        refuse_idle(_reasons(described, _users_keys(given, directory)), "machine")
    return built


def idle_reasons(given: str | Mapping[str, Any], directory: Path) -> dict[str, str | None]:
    """Return each key that the user gives a machine, with why it can have no effect, or None."""
    return _reasons(_described(given, directory), _users_keys(given, directory))


def refuse_idle(reasons: Mapping[str, str | None], table: str) -> None:
    """Refuse the first key of a table for which there is a reason that it has no effect."""
    for key, reason in reasons.items():
        if reason:
            raise InputError(f"this key would have no effect: {reason}", f"{table}.{key}")


def _reasons(model: Model, keys: Sequence[str]) -> dict[str, str | None]:
    idle = model._idle_keys() if keys else {}
    if "switching" in keys:  # so that one description can be tried with each way of switching
        idle = {key: reason for key, reason in idle.items() if not key.endswith(".forward")}
    return {
        key: next((reason for table, reason in idle.items() if covers(table, key)), None)
        for key in keys
    }


def _users_keys(given: str | Mapping[str, Any], directory: Path) -> list[str]:
    """Return the keys of a table, or of the file that is all it names. The rest are inherited."""
    table = {"model": given} if isinstance(given, str) else given
    name = str(table.get("model"))
    if len(table) == 1 and name.lower().endswith(".toml"):
        table = read_toml(directory / Path(name).expanduser())
    return [key for key in leaves(table) if key != "model"]


def _described(given: str | Mapping[str, Any], directory: Path) -> MachineKind:
    table = resolved("machines", given, directory, "machine", parts_of=_parts_of)
    return validated(_kind_of(table), table, "machine")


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
    built = validated(Processor, table, "processor")
    refuse_idle(_reasons(built, list(leaves(keys))), "processor")
    return built
