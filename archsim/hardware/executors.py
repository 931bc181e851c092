"""What runs the kernels of one node."""

from typing import TYPE_CHECKING, Any, TypeVar

from archsim.counting import Array, Format, Kernel, PerLane, Profile

if TYPE_CHECKING:
    from archsim.counting.builds import Call

R = TypeVar("R")


class Executor:
    """Runs the kernels of one node, and counts what its processor prices."""

    has_state = False  # whether a call's counts depend on the calls before it

    def __init__(self, rounding: Format) -> None:
        self.rounding = rounding

    def execute(self, kernel: Kernel[..., R], args: tuple[Any, ...]) -> tuple[R, "Call", Array]:
        """Return a kernel's result, how it ran, and the count of each block of its profile."""
        return kernel.execute(args, self.rounding)

    def execute_lanes(
        self, kernel: Kernel[..., Any], lanes: int, args: tuple[Any, ...]
    ) -> tuple[PerLane, Profile, Array]:
        """Run once for each lane. Return the results, the profile, and each lane's counts."""
        return kernel.measure_lanes(lanes, *args, format=self.rounding)
