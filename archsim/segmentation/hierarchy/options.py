"""The choices that define a hierarchical segmentation."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args, get_origin, get_type_hints

import numpy as np

from archsim.counting import Array
from archsim.errors import InputError
from archsim.segmentation.fields import offsets


@dataclass(frozen=True)
class Options:
    """The choices that define a hierarchical segmentation. `docs/hierarchy.md` describes each.

    `datapath`, `layout` and `method` change the work that is done, and not the labels. A bad choice
    raises an `InputError` whose key is its name.
    """

    order: int = 2  # of the highest-order field that the ring can take
    window: int = 64
    functional: Literal["L", "LW", "PL", "PL-all", "auto-binary"] = "L"
    first_block: int = 16  # no more than half the window is used, which is the paper's start
    last_block: int = 4
    connected: tuple[int, ...] = ()  # the classes held to one region in each window
    adapt: bool = False
    datapath: Literal["uniform", "minimal"] = "uniform"
    layout: Literal["pairs", "nine"] = "pairs"
    method: Literal["ring", "direct", "shared", "scratch"] = "ring"

    def __post_init__(self) -> None:
        object.__setattr__(self, "connected", tuple(self.connected))
        for name, hint in get_type_hints(Options).items():
            value = getattr(self, name)
            if get_origin(hint) is Literal and value not in get_args(hint):
                raise InputError(
                    f"should be one of {', '.join(get_args(hint))}, not {value!r}", name
                )
        for name in "window", "first_block", "last_block":
            value = getattr(self, name)
            if not isinstance(value, int | np.integer) or value < 1 or value & (value - 1):
                raise InputError(f"should be a power of two, not {value!r}", name)
        if self.last_block > self.first_block:
            raise InputError(
                f"{self.last_block} is larger than first_block ({self.first_block})", "last_block"
            )
        try:
            offsets(self.order)
        except ValueError as error:
            raise InputError(str(error), "order") from None
        if self.adapt and self.functional == "auto-binary":
            raise InputError("only Gaussian fields can adapt, and not auto-binary ones", "adapt")
        if self.method == "shared" and self.functional == "PL-all":
            raise InputError(
                "PL-all has no sums to share, since each class has its own residuals", "method"
            )
        if self.window < self.leaf:
            raise InputError(
                f"{self.functional} at order {self.order} needs a window of at least {self.leaf}",
                "window",
            )

    @cached_property
    def lags(self) -> Array:
        """The offsets, one of each ± pair, at which the functional multiplies two pixels."""
        neighbours = offsets(self.order)
        if self.functional == "PL-all":
            return neighbours[:0].copy()
        if self.functional != "PL":
            return neighbours
        # A squared residual multiplies any two of a pixel and its neighbours (section 3.3.2).
        support = np.concatenate([[(0, 0)], neighbours, -neighbours])
        differences = np.unique((support[:, None] - support).reshape(-1, 2), axis=0)
        return differences[len(differences) // 2 + 1 :]  # those that sort after (0, 0)

    @cached_property
    def leaf(self) -> int:
        """The side of the smallest block that interacts only with the eight around it."""
        reach = int(np.abs(self.lags).max(initial=2))
        return 1 << (reach - 1).bit_length()  # rounded up to a power of two

    @cached_property
    def stages(self) -> tuple[int, ...]:
        """The sides of the blocks that are labelled, in turn."""
        sides = [min(self.first_block, self.window // 2)]
        while sides[-1] > self.last_block:
            sides.append(sides[-1] // 2)
        return tuple(sides)

    @cached_property
    def levels_read(self) -> tuple[int, ...]:
        """The sides of the blocks whose terms the decisions read, largest first."""
        return tuple(side for side in self.stages if side >= self.leaf)

    @cached_property
    def reads_centred(self) -> bool:
        """Whether the decisions read centred pixels."""
        return self.method == "scratch" or self.functional == "PL" or self.stages[-1] < self.leaf
