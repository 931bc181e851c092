"""Quantities as people type them, read exactly from a closed table of units."""

import re
import unicodedata
from dataclasses import dataclass
from fractions import Fraction
from typing import Annotated

from pydantic import PlainSerializer, PlainValidator

from archsim.errors import InputError

DECIMAL = {"": 1, "k": 10**3, "M": 10**6, "G": 10**9, "T": 10**12}
BINARY = {"Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40}
SMALL = {"": 1, "m": 10**3, "u": 10**6, "μ": 10**6, "n": 10**9, "p": 10**12}


def _prefixed(prefixes: dict[str, int], *names: str) -> dict[str, int]:
    return {prefix + name: size for prefix, size in prefixes.items() for name in names}


def _spellings(unit: str) -> list[str]:
    """A frequency is never milli-, so any case is safe: MHz, mhz, MHZ, Mhz or KHz."""
    return [unit, unit.lower(), unit.upper(), unit.capitalize(), unit[0].upper() + unit[1:]]


BYTES = _prefixed(DECIMAL | BINARY, "B", "byte", "bytes")
BITS = _prefixed(DECIMAL | {"K": 1000}, "b", "bit", "bits")
IN_BITS = BITS | {unit: 8 * size for unit, size in BYTES.items()}
# Each unit's size, in the base unit under which it is listed.
UNITS: dict[str, dict[str, Fraction | int]] = {
    "Hz": {
        spelling: size
        for unit, size in _prefixed(DECIMAL, "Hz").items()
        for spelling in _spellings(unit)
    },
    "s": {unit: Fraction(1, parts) for unit, parts in _prefixed(SMALL, "s", "sec").items()},
    "cycle": {"cycle": 1, "cycles": 1},
    "B": dict(BYTES),
    "bit/s": {unit + per: size for unit, size in IN_BITS.items() for per in ("/s", "/sec", "ps")},
    "bit/cycle": {f"{unit}/cycle": size for unit, size in IN_BITS.items()},
    "W": {"kW": 1000} | {unit: Fraction(1, parts) for unit, parts in _prefixed(SMALL, "W").items()},
}
EXAMPLES = {"Hz": "20 MHz", "s": "50 ns", "B": "4 KiB", "bit/s": "20 Mbit/s", "W": "1.5 W"}
NUMBER_AND_UNIT = re.compile(r"\+?((?:\d{1,20}\.?\d{0,20}|\.\d{1,20})(?:[eE][-+]?\d\d?)?)(.*)")


@dataclass(frozen=True)
class Quantity:
    """An exact value in a base unit, and the text that it was read from."""

    value: Fraction
    unit: str  # a key of UNITS
    text: str

    def at(self, clock: Fraction) -> Fraction:
        """Return the value in seconds or bits a second, if it was given in cycles of a clock."""
        if self.unit == "cycle":
            return self.value / clock
        if self.unit == "bit/cycle":
            return self.value * clock
        return self.value

    def __str__(self) -> str:
        return self.text


def parse(given: object, *bases: str) -> Quantity:
    """Read a number and a unit that measures one of these base units."""
    example = f'as in "{EXAMPLES[bases[0]]}"'
    text = unicodedata.normalize("NFKC", str(given)).strip()
    if not (match := NUMBER_AND_UNIT.fullmatch(text.replace("_", ""))):
        raise InputError(f"{given!r} is not a positive number and a unit, {example}")
    unit = "".join(match[2].split())
    for base in bases:
        if unit in UNITS[base]:
            return Quantity(Fraction(match[1]) * UNITS[base][unit], base, text)
    if not unit:
        raise InputError(f"{given!r} needs a unit, {example}")
    if unit.startswith(","):
        raise InputError(f"the comma in {given!r} is ambiguous: use a decimal point, or nothing")
    alike = {known for base in bases for known in UNITS[base] if known.lower() == unit.lower()}
    if unit.lower().partition("/")[0] in ("k", "kb"):
        alike |= {"kB", "KiB"} if "B" in bases else {"kB/s", "KiB/s"}
    if alike and not any(unit in units for units in UNITS.values()):
        raise InputError(f"the unit in {given!r} is ambiguous: write {' or '.join(sorted(alike))}")
    raise InputError(f"{given!r} has the wrong unit for this key, which is written {example}")


def _validator(*bases: str, zero: bool = False) -> PlainValidator:
    def read(given: object) -> Quantity:
        quantity = parse(given, *bases)
        if not (quantity.value or zero):
            raise InputError(f"{given!r} should be more than zero")
        return quantity

    return PlainValidator(read)


_TEXT = PlainSerializer(Quantity.__str__, str)

Frequency = Annotated[Quantity, _validator("Hz"), _TEXT]
Duration = Annotated[Quantity, _validator("s", "cycle", zero=True), _TEXT]
Size = Annotated[Quantity, _validator("B"), _TEXT]
Rate = Annotated[Quantity, _validator("bit/s", "bit/cycle"), _TEXT]
Power = Annotated[Quantity, _validator("W", zero=True), _TEXT]
