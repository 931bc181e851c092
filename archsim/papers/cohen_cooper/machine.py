"""The keys of a machine whose `kind` is "pyramid", and the machine that they describe."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import (
    BeforeValidator,
    Field,
    PositiveInt,
    ValidationInfo,
    field_validator,
    model_validator,
)

from archsim.errors import blaming
from archsim.hardware import (
    SWITCH,
    Attachment,
    Cells,
    Cost,
    Crossbar,
    Link,
    Machine,
    MachineKind,
    NodeCount,
    Processor,
)

MAX_COPIES = 256

PerLevel = Annotated[
    tuple[PositiveInt, ...], BeforeValidator(lambda n: [n] if isinstance(n, int) else n)
]


class Ports(NamedTuple):
    """The nodes by which data enters and leaves one copy of the pyramid."""

    pixels: int
    read_out: int


@dataclass(frozen=True)
class PyramidCells(Cells):
    ports: tuple[Ports, ...]  # of each copy
    classes: Literal["shared", "duplicated"]
    multipliers: tuple[int, ...]  # of each level from the leaves; if empty, one for each cell
    adders: tuple[int, ...]


class Pyramid(MachineKind):
    """Arrays of cells behind ports, on a bus with the processors that control them."""

    kind: Literal["pyramid"]
    cell: Processor
    wire: Link
    pixel_port: Link
    subtractor: Processor  # in the pixel port
    read_out_port: Link
    controller: Processor
    bus: Link
    controllers: NodeCount = 1
    copies: int = Field(1, ge=1, le=MAX_COPIES)
    classes: Literal["shared", "duplicated"] = "shared"
    multipliers: PerLevel = ()
    adders: PerLevel = ()

    @model_validator(mode="before")
    @classmethod
    def _subtractor_is_a_cell_unless_given(cls, keys: dict[str, Any]) -> dict[str, Any]:
        return {"subtractor": keys["cell"], **keys} if "cell" in keys else keys

    @field_validator("cell")
    @classmethod
    def _cell_is_priced_by_costs(cls, cell: Processor) -> Processor:
        if cell.isa:
            raise ValueError(
                f"a cell is timed from its `costs`, so it cannot have an isa, as {cell.model} does"
            )
        return cell

    @field_validator("subtractor")
    @classmethod
    def _subtractor_has_the_cells_format_unless_given(
        cls, subtractor: Processor, info: ValidationInfo
    ) -> Processor:
        cell = info.data.get("cell")  # which is missing if it was refused
        if cell is None or "format" in subtractor.model_fields_set:
            return subtractor
        return subtractor.changed(format=cell.format)

    def _idle_keys(self) -> dict[str, str]:
        idle = super()._idle_keys()
        for key in "messages", "links", "scheduler":
            idle[f"cell.{key}"] = "a cell runs one loop on fixed wires, and sends no messages"
        for key in "capacity", "on_chip", "parts.memory":
            idle[f"cell.{key}"] = "a cell has only registers"
        if "cell.external_cycles" in idle and "cell.prefix_bits" in idle:
            idle["cell.word"] = "cells hold and send only floats, whose size it does not set"
        for key in "links", "scheduler", "messages.forward", "parts.memory":
            idle[f"subtractor.{key}"] = "a port runs one loop on one link, in memory of its own"
        idle["controller.messages.forward"] = "the switch passes on all messages"
        return idle

    def built(self) -> Machine:
        latch = self.cell.changed(model="latch", costs={"other": Cost()}, parts={})
        ports, attachments = [], {}
        for copy in range(self.copies):
            pixels = self.controllers + 2 * copy
            read_out = pixels + 1
            ports.append(Ports(pixels, read_out))
            attachments[pixels] = Attachment(
                f"pixel port {copy}", SWITCH, self.pixel_port, self.subtractor
            )
            attachments[read_out] = Attachment(
                f"read-out port {copy}", SWITCH, self.read_out_port, latch
            )
        cells = PyramidCells(
            processor=self.cell,
            wire=self.wire,
            ports=tuple(ports),
            classes=self.classes,
            multipliers=self.multipliers,
            adders=self.adders,
        )
        figures = list(self.figures())
        for key in self.part_folders():
            figures += getattr(self, key).figures(f"{key}.")
        with blaming("machine"):
            return Machine(
                name=self.model,
                description=self.description,
                topology=Crossbar("crossbar", self.controllers),
                processor=self.controller,
                link=self.bus,
                switching="cut-through",
                attachments=attachments,
                cells=cells,
                figures=tuple(figures),
            )
