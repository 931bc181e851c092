"""Find the checks that can follow an inner loop, since LLVM cannot vectorise one that holds them.

- A sum of small integers starts from 0, where the terms and the trips are too few to overflow it.
  It is added to the variable's old value after the loop.
- A store that ends a straight trip skips a number that does not fit. The error follows the loop.
"""

from collections import Counter
from typing import NamedTuple

from archsim.counting import language as lang
from archsim.counting import ranges
from archsim.counting.inference import Typing
from archsim.counting.values import INT64, IntType

MAX_TERM = 2**31


class Sum(NamedTuple):
    """A variable that a loop adds to in one statement, and does not otherwise use."""

    name: str
    statement: lang.Update | lang.Assign
    operator: str
    term: lang.Expression
    max_trips: int


def sums_of(loop: lang.For, typing: Typing) -> list[Sum]:
    """Return the sums of a loop that has no loop and no jump inside it."""
    nodes = list(lang.walk(loop.body))
    if any(isinstance(node, lang.For | lang.While | lang.Jump | lang.Return) for node in nodes):
        return []
    uses = Counter(node.name for node in nodes if isinstance(node, lang.Variable))
    sums = []
    for node in nodes:
        match node:
            case lang.Update(lang.Variable(name), "+" | "-" as operator, term) if uses[name] == 1:
                pass
            case lang.Assign(
                [lang.Variable(name)], lang.Binary("+" | "-" as operator, lang.Variable(old), term)
            ) if old == name and uses[name] == 2:
                pass
            case _:
                continue
        top = typing.meetings[loop]
        whole, part = top.types.get(name), typing.types.get(term)
        if name == loop.name or name in top.unset:
            continue
        if isinstance(whole, IntType) and isinstance(part, IntType) and not whole.is_wide:
            size = ranges.magnitude(part)
            if 0 < size <= MAX_TERM and whole.low <= 0 <= whole.high:
                sums.append(Sum(name, node, operator, term, INT64.high // size))
    return sums


def closing_store(loop: lang.For) -> lang.Subscript | None:
    """Return the `a[..., i]` that ends a trip over `i`, if the rest only assigns to variables."""
    targets: list[lang.Expression] = []
    for statement in loop.body:
        match statement:
            case lang.Assign([target]) | lang.Update(target):
                targets.append(target)
            case _:
                return None
    *others, last = targets
    calls_a_kernel = any(isinstance(node, lang.KernelCall) for node in lang.walk(loop.body))
    if calls_a_kernel or not all(isinstance(target, lang.Variable) for target in others):
        return None
    match last:
        case lang.Subscript(_, [*_, lang.Variable(name)]) if name == loop.name:
            return last
    return None
