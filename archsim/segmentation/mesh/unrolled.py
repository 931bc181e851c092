"""The factored recurrence for a few states, with its loops over r, s and t written out.

Those loops would cost more than their arithmetic. In the generated source, the digits of a name are
its indices: `Z10` is Z(1,0), and `f011` is the term of F for r = 0, s = 1 and t = 1.
"""

from collections.abc import Callable, Iterable
from functools import cache
from itertools import pairwise, product
from typing import TypeVar

from archsim.counting import Kernel
from archsim.segmentation.hierarchy.generated import generated_kernel, indented

MAX_UNROLLED_STATES = 4  # the source, and the time to compile it, grow as states³

T = TypeVar("T")


@cache
def unrolled_scan(bounds: tuple[int, ...], look_ahead: bool) -> Kernel[..., None]:
    """Return a kernel that does `scan` for a model with these bounds, inside the image's border.

    Under look-ahead, a pixel is decided at its lower-right neighbour, so only the image's last row
    and last column are decided from their own H.
    """
    states = range(bounds[-1])
    step = _Step(states, look_ahead)
    own_label = _decision([f"H[{q}]" for q in states], bounds, "labels[i + 1, j + 1]")

    pixel = ["b, Y, H = emission[greys[j + 1]], columns_Y[j], upper[j]", *step.source()]
    if look_ahead:
        pixel += _decision([f"behind{s}" for s in states], bounds, "decided[j]")
    else:
        pixel += own_label

    # These stay in variables along a row.
    elements = {f"G{s}": f"carried[i, {s}]" for s in states}
    if not step.loops_over_q:
        elements |= {f"Z{q}{r}": f"Z[{q}, {r}]" for q, r in product(states, states)}
    row = ["greys, decided, Z = levels[i + 1], labels[i], rows_Z[i]"]
    row += [f"{variable} = {element}" for variable, element in elements.items()]
    row += ["for j in range(columns):", *indented(pixel)]
    row += [f"{element} = {variable}" for variable, element in elements.items()]
    if look_ahead:
        row += [
            "if last_column or (last_row and i == rows - 1):",
            "    first = 0 if last_row and i == rows - 1 else columns - 1",
            "    for j in range(first, columns):",
            *indented(["H = upper[j]", *own_label], 2),
        ]

    lines = [
        "def unrolled_scan(emission, P, levels, labels, above, left, last_row, last_column):",
        "    columns_Y, upper = above",
        "    rows_Z, carried = left",
        "    rows, columns = len(rows_Z), len(columns_Y)",
        *indented(step.preamble()),
        "    for i in range(rows):",
        *indented(row, 2),
    ]
    return generated_kernel("unrolled_scan", lines)


class _Step:
    """Writes the source of `factored_step`, and under look-ahead of `look_behind`.

    With two states the loop over q is written out too. With more it costs little beside its body,
    and keeping it makes the source shorter, and so quicker to compile.
    """

    def __init__(self, states: range, look_ahead: bool) -> None:
        self.states = states
        self.look_ahead = look_ahead
        self.loops_over_q = len(states) > 2

    def preamble(self) -> list[str]:
        """Return the lines that come once, before any step."""
        return [] if self.loops_over_q else [f"P{q} = P[{q}]" for q in self.states]

    def source(self) -> list[str]:
        """Return the lines of one step, which leave the next pixel's G in place of this one's."""
        states = self.states
        lines = []
        if self.loops_over_q:
            lines += [f"Z{t}{s} = Z[{t}, {s}]" for t, s in _last_first(product(states, states))]
        for r, s in _last_first(product(states, states)):
            lines.append(f"ratio = Y[{r}, {s}] / G{s}")
            lines += [f"w{r}{s}{t} = ratio * Z{t}{s}" for t in states]
        lines += [f"G{s} = H[{s}]" for s in states]
        if self.loops_over_q and self.look_ahead:
            lines += [f"behind{s} = 0.0" for s in states]
        lines += self._for_each_q(self._marginals)
        lines.append(f"N = {_sum(self._at('H', q) for q in states)}")
        return lines + self._for_each_q(self._normalised)

    def _marginals(self, q: int | str) -> list[str]:
        """Return the lines that form the terms P·W of one q, and sum them along each axis."""
        states = self.states
        lines = [f"b{q} = b[{q}]"]
        if self.loops_over_q:
            lines.append("Pq = P[q]")
        for k, (r, s, t) in _last_first(enumerate(product(states, repeat=3))):
            lines.append(f"f{r}{s}{t} = P{q}[{k}] * w{r}{s}{t}")
        for t in states:
            terms = (f"f{r}{s}{t}" for r, s in product(states, states))
            lines.append(f"{self._at('Y', q, t)} = {_sum(terms)}")
        for r in states:
            lines += [f"part{r}{s} = {_sum(f'f{r}{s}{t}' for t in states)}" for s in states]
            lines.append(f"{self._at('Z', q, r)} = {_sum(f'part{r}{s}' for s in states)}")
        lines.append(f"{self._at('H', q)} = b{q} * ({_sum(self._at('Z', q, r) for r in states)})")
        if self.look_ahead:
            assign = "=" if q == 0 else "+="
            for s in states:
                lines.append(f"behind{s} {assign} b{q} * ({_sum(f'part{r}{s}' for r in states)})")
        return lines

    def _normalised(self, q: int | str) -> list[str]:
        """Return the lines that apply b and the norm to the marginals of one q."""
        lines = [f"scale = {self._at('b', q)} / N", f"H[{q}] = {self._at('H', q)} / N"]
        lines += [f"Y[{q}, {t}] = scale * {self._at('Y', q, t)}" for t in self.states]
        lines += [f"{self._at('Z', q, r)} *= scale" for r in self.states]
        return lines

    def _for_each_q(self, body: Callable[[int | str], list[str]]) -> list[str]:
        if self.loops_over_q:
            return [f"for q in range({len(self.states)}):", *indented(body("q"))]
        return [line for q in self.states for line in body(q)]

    def _at(self, name: str, *indices: int | str) -> str:
        """Return a value that depends on q: an element in a loop over q, and else a variable."""
        if self.loops_over_q:
            return f"{name}[{', '.join(map(str, indices))}]"
        return name + "".join(map(str, indices))


def _decision(posterior: list[str], bounds: tuple[int, ...], target: str) -> list[str]:
    """Return the source of `decide`, which stores its label in `target`."""
    first, *others = (_sum(posterior[start:stop]) for start, stop in pairwise(bounds))
    lines = [f"best, most = 0, {first}"]
    for label, total in enumerate(others, start=1):
        lines += [f"total = {total}", "if total > most:", f"    best, most = {label}, total"]
    return [*lines, f"{target} = best"]


def _last_first(indices: Iterable[T]) -> list[T]:
    """Reverse indices. The first bounds check then implies the rest, which speeds up compiling."""
    return list(indices)[::-1]


def _sum(terms: Iterable[str]) -> str:
    return " + ".join(terms)
