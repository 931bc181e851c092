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
        """Return the link's times on a machine whose cycles are of this clock."""
        timing = Timing(startup=self.startup.at(clock), latency=self.latency.at(clock))
        if not self.rate:
            return timing
        rate = self.rate.at(clock)
        one_way = [(row.rate.at(clock), row.one_way) for row in self.framing]
        both_ways = [(row.rate.at(clock), row.both_ways) for row in self.framing]
        return timing._replace(
            byte=_bits_a_byte(one_way, rate) / rate,
            byte_both_ways=_bits_a_byte(both_ways, rate) / rate,
        )

    def _idle_keys(self) -> dict[str, str]:
        return {} if self.rate else {"framing": "a link with no rate carries bytes in no time"}

    def in_seconds(self, clock: Fraction) -> Self:
        """Return a link with these same times, whatever the clock."""
        times = {"rate": self.rate, "startup": self.startup, "latency": self.latency}
        fixed = {
            key: Quantity(given.at(clock), "", given.text) for key, given in times.items() if given
        }
        return self.model_copy(update=fixed)


def _bits_a_byte(framing: list[tuple[Fraction, float]], rate: Fraction) -> Fraction:
    """Interpolate between pairs of a rate and its bits, so that a faster link is never slower."""
    if not framing:
        return Fraction(8)
    rows = sorted((row_rate, Fraction(str(bits))) for row_rate, bits in framing)
    slowest, slowest_bits = rows[0]
    if rate < slowest:
        return slowest_bits
    for (low, low_bits), (high, high_bits) in pairwise(rows):
        if low <= rate < high:
            return low_bits + (high_bits - low_bits) * (rate - low) / (high - low)
    _, fastest_bits = rows[-1]
    return fastest_bits
