"""Find the arguments whose arrays a kernel may write to."""

from collections import defaultdict

from archsim.counting import language as lang
from archsim.counting.inference import Typing
from archsim.counting.values import ArrayType, parts


def written(typing: Typing) -> set[str]:
    """Return the parameters that hold an array which is stored to, through views and callees too.

    The order of statements is ignored, so a variable stands for every array that it ever holds.
    """
    nodes = list(lang.walk(typing.program.body))
    origins = defaultdict(set, {name: {name} for name in typing.program.source.parameters})

    def origins_of(node: lang.Expression) -> set[str]:
        kind = typing.types.get(node)
        if kind is None or not any(isinstance(part, ArrayType) for part in parts(kind)):
            return set()
        match node:
            case lang.Variable(name):
                return origins[name]
            case lang.Allocation():
                return set()
        inner = (part for part in lang.children(node) if isinstance(part, lang.Expression))
        return set().union(*map(origins_of, inner))

    def flow(target: lang.Expression, value: lang.Expression) -> None:
        match target, value:
            case lang.Variable(name), _:
                origins[name] |= origins_of(value)
            case lang.Tuple(targets), lang.Tuple(values):
                for inner, item in zip(targets, values, strict=False):
                    flow(inner, item)
            case lang.Tuple(targets), _:
                for inner in targets:
                    flow(inner, value)

    assignments = [node for node in nodes if isinstance(node, lang.Assign)]
    known = -1
    while known != (known := sum(map(len, origins.values()))):
        for assignment in assignments:
            for target in assignment.targets:
                flow(target, assignment.value)

    changed = [node.owner for node in typing.stores]
    for site, callee in typing.callees.items():
        changed += [site.arguments[name] for name in written(callee)]
    return set().union(*map(origins_of, changed))
