"""How long a link takes to carry a message."""

from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple, Self

from pydantic import Field

from archsim.hardware.catalogue import Model, Part
from archsim.hardware.quantities import Duration, Quantity, Rate, parse
from archsim.schema import Schema


class Framing(Schema):
    """The bit times that one byte takes at one rate, with acknowledgements and gaps."""

    rate: Rate
    one_way: float = Field(ge=8)
    both_ways: float = Field(ge=8)


class Timing(NamedTuple):
    """A link's times, in seconds."""

    startup: Fraction = Fraction(0)
    byte: Fraction = Fraction(0)
    byte_both_ways: Fraction = Fraction(0)  # while the other direction is busy too
    latency: Fraction = Fraction(0)


class Link(Model):
    """Two wires, one each way. With no rate, bytes take no time."""

    rate: Rate | None = None
    framing: list[Framing] = []
    startup: Duration = parse("0 s", "s")  # holds the wire, once for each message
    latency: Duration = parse("0 s", "s")  # delays the message, and leaves the wire free
    part: Part = Part()

    def timing(self, clock: Fraction) -> Timing:
        one_way = both_ways = Fraction(0)
        if self.rate:
            rate = self.rate.at(clock)
            one_way, both_ways = (self._bits(way, clock) / rate for way in ("one_way", "both_ways"))
        return Timing(self.startup.at(clock), one_way, both_ways, self.latency.at(clock))

    def in_seconds(self, clock: Fraction) -> Self:
        """Return a link with these same times, whatever the clock."""
        times = {"rate": self.rate, "startup": self.startup, "latency": self.latency}
        fixed = {key: Quantity(q.at(clock), "", q.text) for key, q in times.items() if q}
        return self.model_copy(update=fixed)

    def _bits(self, way: str, clock: Fraction) -> Fraction:
        """Interpolate the framing, so that a faster link is never a slower one."""
        rows = sorted((r.rate.at(clock), Fraction(str(getattr(r, way)))) for r in self.framing)
        if not (rows and self.rate):
            return Fraction(8)
        rate = max(self.rate.at(clock), rows[0][0])
        for (low, low_bits), (high, high_bits) in pairwise(rows):
            if low <= rate < high:
                return low_bits + (high_bits - low_bits) * (rate - low) / (high - low)
        return rows[-1][1]
