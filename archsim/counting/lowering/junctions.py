"""Places where paths of the code meet, and bring values with them."""

from collections.abc import Collection, Mapping

from archsim.counting.lowering import floats, integers
from archsim.counting.lowering.builder import Builder
from archsim.counting.lowering.values import (
    Array,
    Float,
    Int,
    Mixed,
    Nothing,
    Tuple,
    Value,
    assembled,
    blank,
    word_types,
    words,
)
from archsim.counting.values import ArrayType, ClashType, FloatType, IntType, TupleType, Type


def converted(b: Builder, value: Value, wanted: Type) -> Value:
    """Return a value as a type that holds its own."""
    if value.type == wanted:
        return value
    match value, wanted:
        case Int(), IntType():
            return integers.converted(b, value, wanted)
        case Int(), FloatType(IntType() as part):
            value = integers.exact(b, value)
            nearest = floats.from_integer(b, value)
            return Mixed(wanted, nearest, "true", integers.converted(b, value, part))
        case Float(), FloatType(IntType() as part):
            return Mixed(wanted, value.ref, "false", Int(part, str(part.low)))
        case Mixed(), FloatType(IntType() as part):
            return value._replace(type=wanted, integer=integers.converted(b, value.integer, part))
        case Array(), ArrayType():
            return value._replace(type=wanted)
        case Tuple(), TupleType():
            pairs = zip(value.items, wanted.items, strict=True)
            return Tuple(wanted, tuple(converted(b, item, inner) for item, inner in pairs))
        case _, ClashType():
            return Nothing()
    raise AssertionError(f"{value.type} is not within {wanted}")


class Junction:
    """A block that several others jump to, each with a value for some names."""

    def __init__(self, b: Builder, types: Mapping[str, Type]) -> None:
        self.b = b
        self.types = types
        self.label = b.name()
        self.arrivals: dict[str, dict[str, Value]] = {}  # by the block that they come from

    def arrive(self, values: Mapping[str, Value]) -> None:
        """Jump here from the present block, if it is still open."""
        b = self.b
        if b.block:
            brought = {
                name: converted(b, values[name], wanted) if name in values else blank(wanted)
                for name, wanted in self.types.items()
            }
            self.arrivals[b.block] = brought
            b.end(f"br label %{self.label}")

    def open(self) -> dict[str, Value]:
        """Start the block, if any path has arrived, and return the values that they brought."""
        if not self.arrivals:
            return {}
        self.b.start(self.label)
        first, *others = self.arrivals.values()
        met = dict(first)
        for name, value in first.items():
            if any(other[name] is not value for other in others):
                refs = [
                    self.b.op(phi) if phi else ref for ref, phi in self._phis(name, lazily=True)
                ]
                met[name] = assembled(value.type, iter(refs))
        return met

    def _phis(self, name: str, lazily: bool) -> list[tuple[str, str | None]]:
        """Return, for each word of a name, what the first path brought and a choice among all."""
        brought = [words(values[name]) for values in self.arrivals.values()]
        phis = []
        for word, *refs in zip(word_types(self.types[name]), *brought, strict=True):
            choices = ", ".join(map("[{}, %{}]".format, refs, self.arrivals))
            is_needed = not lazily or len(set(refs)) > 1
            phis.append((refs[0], f"phi {word} {choices}" if is_needed else None))
        return phis


class LoopTop(Junction):
    """A junction that is opened when only its first path has arrived."""

    def enter(self, values: Mapping[str, Value], changing: Collection[str]) -> dict[str, Value]:
        """Start the block. Return the values, with new registers for those that a trip changes."""
        b = self.b
        self.arrive(values)
        b.start(self.label)
        (first,) = self.arrivals.values()
        self.changing = {
            name: assembled(wanted, iter(lambda: f"%{b.name()}", None))
            for name, wanted in self.types.items()
            if name in changing
        }
        self.place = len(b.lines)
        b.lines.append("")
        return first | self.changing

    def close(self) -> None:
        """Give the new registers their values, once every path has arrived."""
        self.b.lines[self.place] = "\n".join(
            f"{ref} = {phi}"
            for name, value in self.changing.items()
            for ref, (_, phi) in zip(words(value), self._phis(name, lazily=False), strict=True)
        )
