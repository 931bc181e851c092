"""Find the integer arithmetic whose result is only on its way to a mask or a modulus.

Hashes and random generators let such results grow past 64 bits. They get more room, and may wrap.
This pass decides only that: if a result that has wrapped reaches any other use, the run notices
and raises. So a mistake here can cost speed or cause an error, but cannot give a wrong value.
"""

from collections.abc import Sequence
from enum import Flag, auto

from archsim.counting import language as lang
from archsim.counting.ranges import MODULAR


class Use(Flag):
    """What may become of a value."""

    MASKED = auto()
    EXACT = auto()


UNUSED = Use(0)
Uses = dict[str, Use]  # of the value that each variable holds at one point


class Masking:
    """Follows the uses of each variable backwards through one program."""

    def __init__(self, program: lang.Program, result: Use, known: "Maskings") -> None:
        self.result = result
        self.known = known
        self.nodes: dict[lang.Node, Use] = {}
        self.heads: dict[int, Uses] = {}  # at the top of each loop, by its label
        self.ends: dict[int, Uses] = {}
        self.uses: Uses = {}
        self.changed = program.masks or result is Use.MASKED
        while self.changed:
            self.changed = False
            self.uses = {}
            self.suite(program.body)

    def is_masked(self, node: lang.Node) -> bool:
        """Say whether all that uses the result of an operator or a call is a mask or a modulus."""
        return self.nodes.get(node) is Use.MASKED

    def suite(self, statements: list[lang.Statement]) -> None:
        for statement in reversed(statements):
            self.statement(statement)

    def statement(self, node: lang.Statement) -> None:
        match node:
            case lang.Assign([lang.Tuple(targets)], lang.Tuple(values)):
                uses = [self.assigned(target) for target in targets]
                for value, use in zip(values, uses, strict=False):
                    self.read(value, use)
            case lang.Assign(targets, value):
                self.read(value, self.assigned(lang.Tuple(targets, line=node.line)))
            case lang.Update(target, operator, value):
                self.operation(node, operator, target, value, self.assigned(target))
            case lang.Evaluate(value):
                self.read(value, UNUSED)
            case lang.If(test, then, otherwise):
                after = dict(self.uses)
                self.suite(then)
                before_then = self.uses
                self.uses = after
                self.suite(otherwise)
                self.include(before_then)
                self.read(test)
            case lang.Labelled():
                self.labelled(node)
            case lang.Jump(label, to_end):
                self.uses = dict(self.ends[label] if to_end else self.heads[label])
            case lang.Return(value):
                self.uses = {}
                self.read(value, self.result)
            case lang.Raise():
                self.uses = {}

    def labelled(self, node: lang.Labelled) -> None:
        after = self.ends[node.label] = dict(self.uses)
        if isinstance(node, lang.Section):
            self.suite(node.body)
            return
        head = self.heads.setdefault(node.label, {})
        self.uses = dict(head)
        self.suite(node.body)
        if isinstance(node, lang.For):
            self.uses.pop(node.name, None)
        elif isinstance(node, lang.While):
            self.read(node.test)
        self.include(after)
        self.include(head)
        if self.uses != head:
            self.heads[node.label] = dict(self.uses)
            self.changed = True
        if isinstance(node, lang.For):
            self.read_all([node.start, node.stop, node.step])

    def include(self, others: Uses) -> None:
        for name, use in others.items():
            if self.uses.setdefault(name, use) is not use:
                self.uses[name] |= use

    def assigned(self, target: lang.Expression) -> Use:
        """Return the use of a value that is assigned to a target."""
        match target:
            case lang.Variable(name):
                return self.uses.pop(name, UNUSED)
            case lang.Tuple(targets):
                use = UNUSED
                for inner in targets:
                    use |= self.assigned(inner)
                return use
        self.read(target)
        return Use.EXACT

    def operation(
        self,
        node: lang.Node,
        operator: str,
        left: lang.Expression,
        right: lang.Expression,
        use: Use,
    ) -> None:
        self.nodes[node] = use
        if operator in ("&", "%"):
            self.read_all([left, right], Use.MASKED)
        elif operator in ("<<", ">>", "**"):
            self.read(left, use)
            self.read(right)
        else:
            self.read_all([left, right], use if operator in MODULAR else Use.EXACT)

    def read_all(self, nodes: Sequence[lang.Expression | None], use: Use = Use.EXACT) -> None:
        for node in nodes:
            if node:
                self.read(node, use)

    def read(self, node: lang.Expression, use: Use = Use.EXACT) -> None:
        match node:
            case lang.Variable(name):
                self.include({name: use})
            case lang.Binary(operator, left, right):
                self.operation(node, operator, left, right, use)
            case lang.Unary("-" | "+" | "~", operand) | lang.Call("int", [operand]):
                self.nodes[node] = use
                self.read(operand, use)
            case lang.Subscript(owner, indices):
                self.read(owner, use)
                for index in indices:
                    self.read_all(index.bounds if isinstance(index, lang.Slice) else [index])
            case lang.Tuple(items):
                self.read_all(items, use)
            case lang.Conditional(test, then, otherwise):
                self.read(test)
                self.read_all([then, otherwise], use)
            case lang.KernelCall(program, arguments):
                self.nodes[node] = use
                callee = self.known.of(program, masked=use is Use.MASKED)
                for parameter, argument in arguments.items():
                    self.read(argument, callee.uses.get(parameter, Use.EXACT))
            case lang.Compare(_, left, right):
                self.read_all([left, right])
            case lang.Logical(_, operands) | lang.Call(_, operands):
                self.read_all(operands)
            case lang.Unary(_, inner) | lang.Cast(_, inner) | lang.Kept(inner):
                self.read(inner)
            case lang.Attribute(inner):
                self.read(inner)
            case lang.Allocation(_, shape, fill):
                self.read_all([shape, fill])


class Maskings:
    """The `Masking` of each program of one family, found once."""

    def __init__(self) -> None:
        self.found: dict[tuple[lang.Program, bool], Masking] = {}

    def of(self, program: lang.Program, masked: bool) -> Masking:
        """Return that of a program whose result its caller masks, or does not."""
        if (program, masked) not in self.found:
            result = Use.MASKED if masked else Use.EXACT
            self.found[program, masked] = Masking(program, result, self)
        return self.found[program, masked]
