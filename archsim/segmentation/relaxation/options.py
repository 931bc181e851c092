"""What can be chosen about a relaxation, and what those choices ask of a division into bands."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, get_args

from archsim.errors import InputError
from archsim.segmentation.fields import Band, Prior, reach
from archsim.segmentation.fields.conditionals import check_degrees

DataTerm = Literal["all-neighbours", "same-class", "true-conditional", "energy"]
Schedule = Literal["coded", "sequential"]
Pixels = Literal["all", "boundary"]
_MIN_WHOLE = {"max_passes": 1, "block": 1, "perturbations": 0, "seed": 0, "refits": 0}


@dataclass(frozen=True, kw_only=True)
class Procedure:
    """The options that are plain values, and so keys of a scenario as they stand."""

    data_term: DataTerm = "all-neighbours"
    degrees: float | None = None  # of freedom of a Student-t residual; None is Gaussian
    schedule: Schedule = "coded"
    pixels: Pixels = "all"
    max_passes: int = 200  # in each stage

    block: int = 8  # the side of the first blocks, when no start is given
    block_strength: float = 1.0  # b between blocks, for each pixel of their common side

    perturbations: int = 0
    epsilon: float = 2.0  # the bound on |ln R| in the first perturbation
    shrink: float = 1.0  # what each perturbation multiplies ε by
    flip_probability: float = 1.0
    seed: int = 0

    refits: int = 0  # how many passes of each stage are followed by adaptation
    tile: int | None = None  # adaptation lets the parameters vary between tiles of this side

    def __post_init__(self) -> None:
        for name, choices in ("data_term", DataTerm), ("schedule", Schedule), ("pixels", Pixels):
            allowed = get_args(choices)
            self._require(name, getattr(self, name) in allowed, f"one of {allowed}")
        for name, least in _MIN_WHOLE.items():
            self._require_whole(name, least)
        for name in "block_strength", "epsilon":
            self._require(name, 0 <= getattr(self, name) < math.inf, "finite and not negative")
        for name in "shrink", "flip_probability":
            self._require(name, 0 < getattr(self, name) <= 1, "above 0 and at most 1")
        self._require("block", self.block & (self.block - 1) == 0, "a power of two")
        self._require("seed", self.seed < 2**32, "below 2**32")
        check_degrees(self.degrees)
        if self.data_term == "energy" and self.degrees is not None:
            raise InputError(
                "the energy of eq. 20 is Gaussian, and takes no degrees of freedom", "degrees"
            )
        if self.tile is not None:
            self._require_whole("tile", 1)
            if not self.refits:
                raise InputError(
                    "this lets adapted parameters vary, so it needs refits above 0", "tile"
                )

    def _require_whole(self, name: str, least: int) -> None:
        value = getattr(self, name)
        whole = hasattr(value, "__index__") and value >= least
        self._require(name, whole, f"a whole number, {least} or more")

    def _require(self, name: str, holds: bool, wanted: str) -> None:
        if not holds:
            raise InputError(f"must be {wanted}, not {getattr(self, name)!r}", name)


@dataclass(frozen=True, kw_only=True)
class RelaxationOptions(Procedure):
    """The choices that define a relaxation. `docs/relaxation.md` describes each.

    A bad choice raises an `InputError` whose key is its name.
    """

    prior: Prior = Prior.isotropic(5, 1.0)  # noqa: RUF009 (a Prior is immutable)
    seam: int | None = None  # the side of the windows that the start was segmented in

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require("prior", isinstance(self.prior, Prior), "a Prior")
        if self.seam is not None:
            self._require_whole("seam", 1)

    def halo(self, order: int) -> int:
        """Return how many rows a band needs from each side, for textures of this order."""
        return reach(max(order, self.prior.order, 1))

    def bands(self, height: int, order: int, most: int) -> list[Band]:
        """Divide an image's rows as evenly as whole blocks allow, among at most `most` processors.

        No band's halo reaches beyond the next band. A sequential scan cannot be divided.
        """
        if self.schedule == "sequential":
            most = 1
        halo = self.halo(order)
        blocks = math.ceil(height / self.block)
        fewest_blocks = math.ceil(halo / self.block)  # with which a band fills a neighbour's halo
        count = max(1, min(most, blocks // fewest_blocks))
        edges = [min(blocks * k // count * self.block, height) for k in range(count + 1)]
        return [Band(start, stop, halo, height) for start, stop in pairwise(edges)]
