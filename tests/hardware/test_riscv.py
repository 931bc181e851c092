"""Kernels on RISC-V cores: hand counts, the 32-bit rule, caches, and the host's answer."""

import math
import re
from collections import OrderedDict
from typing import NamedTuple

import numpy as np
import pytest

import archsim
from archsim import KernelError, System, kernel, processor
from archsim.hardware.riscv.memory import DATA, MEMORY


@kernel
def total(values):
    result = 0
    for value in values:
        result += value
    return result


@pytest.mark.parametrize(
    ("core", "cycles"), [("picorv32", 5 + 3 + 3 + 3 + 5), ("ibex", 2 + 1 + 1 + 1 + 3)]
)
def test_a_trip_takes_what_the_manual_adds_up_to(core, cycles):
    """A trip is a load, two steps, a sum and a taken branch, or one step fewer."""
    chip = processor(core)
    short, long = (chip.count(total, np.ones(n, np.int32)) for n in (100, 101))
    instructions = chip.totals(long)["instructions"] - chip.totals(short)["instructions"]
    assert instructions in (4, 5)
    spared = (5 - instructions) * chip.pipeline.alu.cycles
    assert chip.cycles(long) - chip.cycles(short) == cycles - spared


def test_a_node_takes_its_kernels_cycles_and_gives_the_hosts_answer():
    @kernel
    def tenths(n):
        result = 0.0
        for _ in range(n):
            result += 0.1
        return result

    async def actor(node):
        return await node.run(tenths, 50)

    machine = archsim.machine("t800", processor="vexriscv")
    system = System(machine)
    started = system.start(0, actor)
    assert system.run().cycles == machine.processor.cycles(machine.processor.count(tenths, 50))
    assert started.result == tenths.__wrapped__(50)


def test_work_from_elsewhere_is_not_priced_but_declared_work_is():
    values = np.ones(9, np.int32)
    for work in archsim.count(total, values), processor("picorv32").count(total, values):
        with pytest.raises(ValueError, match="did not run on it"):
            processor("ibex").cycles(work)
    assert processor("ibex", costs={"mul": 90}).cycles(archsim.Work.of(mul=2)) == 180


def test_the_lines_and_the_assembly_account_for_every_cycle():
    @kernel
    def mixed(x):
        count = 0
        for i in range(len(x)):
            count += i & 3
            x[i] = math.exp(x[i])
        return count

    chip = processor("vexriscv")
    work = chip.count(mixed, np.linspace(0, 1, 100))
    lines = chip.lines(work, "on-chip")
    (((_, _, line), cycles),) = lines.most_common(1)
    assert line == mixed.source.line + 4
    assert 0.98 < cycles / chip.cycles(work) < 1
    assert lines.total() == pytest.approx(chip.cycles(work), abs=len(lines))
    rows = re.findall(r"^ +([\d,]+) +(-?[\d,]+) ", chip.assembly(work), re.M)
    runs, spent = np.sum([[int(cell.replace(",", "")) for cell in row] for row in rows], axis=0)
    assert (runs + 1, spent) == (chip.totals(work)["instructions"], chip.cycles(work))
    assert "# __mulsf3" in chip.assembly(work)


def squares(values):
    result = 0
    for value in values:
        result += value * value
    return result  # here


def scaled(a, b):
    return a * b >> 16  # here


def is_large(a):
    return a * a > 5  # here


def far(a, places):
    return a << places & 255  # here


def whole(x):
    return int(x) & 1  # here


def stored(out, a):
    out[0] = a * a  # here


def never_settles(x):
    while x < 1.001:  # here
        x += 1e-8
    return x


@pytest.mark.parametrize(
    ("function", "arguments", "error"),
    [
        (squares, [np.full(9, 30_000, np.int16)], OverflowError),
        (scaled, [-70_000, 70_000], OverflowError),
        (is_large, [70_000], OverflowError),
        (far, [1, 32], OverflowError),
        (whole, [3e9], OverflowError),
        (stored, [np.zeros(1, np.int64), 70_000], OverflowError),
        (never_settles, [1.0], KernelError),
    ],
)
def test_what_the_core_could_not_do_is_an_error_that_names_the_line(function, arguments, error):
    compiled = kernel(function)
    compiled(*arguments)
    lines = enumerate(compiled.source.text.splitlines(), compiled.source.line)
    (line,) = (number for number, text in lines if text.endswith("# here"))
    with pytest.raises(error, match=f"line {line}, in kernel {function.__name__}: .*this"):
        processor("cv32e40p-fpu").count(compiled, *arguments)


class Pair(NamedTuple):
    table: np.ndarray
    shift: int


@kernel
def window(row, width):
    made = np.zeros(width, np.int64)
    made[1:] = row[: width - 1]
    return made


@kernel
def medley(pair, image, seed, step, out):
    for i in range(len(image)):
        seed = (seed * 1664525 + 1013904223) % 2**32
        kept = window(image[i], 2 + i % 3)
        out[i, 0] = (seed >> 9) % 1000 + seed % len(image)
        out[i, 1] = kept[-1] // -7 + kept[1] % pair.shift + (kept[1] >> 2) + kept[1] // 4
        for j in range(3 + 3 * step, 3 - 3 * step, -step):
            out[i, 2] += max(pair.table[j], 3) * (2, -5, 9)[j % 3] + 3**j
    out[1:, 3] = out[:-1, 2]
    out[1:] = out[:-1]
    out[2, 1:] = out[2, :-1]
    out[3] = out[3, ::-1]


@pytest.mark.parametrize("step", [1, -1])
def test_the_machine_code_computes_what_the_host_does(step):
    image = np.random.default_rng(0).integers(-100, 100, (20, 12)).astype(np.int8)
    out = np.zeros((10, 4), np.int64)
    executor = processor("ibex").executor()
    executor.execute(
        medley, (Pair(np.arange(7, dtype="u2"), -6), image[::-2, 1::2], 2**32 - 5, step, out)
    )
    start = DATA + 32 + 256  # after the table and the image, each padded to 32 bytes
    assert MEMORY.bytes[start : start + 160].view(np.int32).tolist() == out.ravel().tolist()
    assert np.count_nonzero(out) > 30


@kernel
def gather(table, places):
    result = 0
    for place in places:
        result += table[place]
    return result


@pytest.mark.parametrize(("size", "line", "ways"), [(4096, 32, 1), (1024, 16, 4), (512, 64, 8)])
def test_the_data_cache_misses_as_a_list_of_recent_lines_does(size, line, ways):
    chip = processor(
        "vexriscv", data_cache={"size": f"{size} B", "line": f"{line} B", "ways": ways}
    )
    table = np.zeros(2000, np.int32)
    places = np.random.default_rng(0).integers(0, 2000, 3000).astype(np.int32)
    sets = [OrderedDict() for _ in range(size // line // ways)]
    misses = 0
    for k, place in enumerate(places):
        for address in DATA + table.nbytes + 4 * k, DATA + 4 * place:
            recent = sets[address // line % len(sets)]
            misses += not recent.pop(address // line, False)
            recent[address // line] = True
            if len(recent) > ways:
                recent.popitem(last=False)
    totals = chip.totals(chip.count(gather, table, places))
    assert (totals["data_misses"], totals["data_hits"]) == (misses, 6000 - misses)


def test_caches_stay_warm_on_a_node_for_the_arrays_that_it_has_used():
    chip = processor("vexriscv")

    def misses(executor, values):
        _, call, counts = executor.execute(total, (values,))
        totals = chip.totals(archsim.Work({call.profile: counts}))
        return totals["data_misses"], totals["instruction_misses"] > 0

    node, other = chip.executor(), chip.executor()
    values = np.ones(256, np.int32)
    assert misses(node, values) == (32, True)
    assert misses(node, values) == (0, False)
    assert misses(node, values[64:]) == (0, False)
    assert misses(node, values.copy()) == (32, False)
    assert misses(node, values.copy()) == (32, False)
    assert misses(other, values) == (32, True)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"format": "q8.8"}, "format: .*with integers"),
        ({"precision": "double"}, "precision: .*single"),
        ({"word": "8 B"}, "word: "),
        ({"data_cache": {"size": "4 kB"}}, "data_cache.size: .*1 KiB is 1,024"),
        ({"data_cache": {"line": "24 B"}}, "data_cache.line: "),
    ],
)
def test_a_core_that_cannot_be_timed_is_refused(keys, words):
    with pytest.raises(archsim.InputError, match=words):
        processor("vexriscv", **keys)


def test_a_kernel_that_can_only_fail_raises_the_hosts_error():
    @kernel
    def broken(n):
        return n // 0

    with pytest.raises(ZeroDivisionError, match="in kernel broken"):
        processor("ibex").count(broken, 1)


def test_a_window_and_a_view_of_another_type_lie_in_their_array():
    @kernel
    def corner(windows):
        return windows[-1, -1] + windows[0, 0]

    chip = processor("vexriscv")
    node = chip.executor()
    values = np.ones(64, np.int32)
    node.execute(total, (values,))
    windows = np.lib.stride_tricks.sliding_window_view(values, 8)
    for function, view in (corner, windows), (total, values.view(np.uint8)):
        _, call, counts = node.execute(function, (view,))
        assert chip.totals(archsim.Work({call.profile: counts}))["data_misses"] == 0


def test_arrays_that_grow_use_the_heap_again():
    @kernel
    def pascal(rows):
        row = np.ones(1, np.int32)
        for n in range(2, rows + 1):
            below = np.ones(n, np.int32)
            for k in range(1, n - 1):
                below[k] = (row[k - 1] + row[k]) % 1000
            row = below
        return row[2]

    ibex = processor("ibex")
    assert ibex.totals(ibex.count(pascal, 500))["instructions"] > 5 * 500**2 / 2


def test_the_lines_are_right_in_a_kernel_that_makes_arrays():
    @kernel
    def divides(values):
        result = 0
        for n in range(1, 40):
            kept = np.zeros(n % 3 + 1, np.int32)
            other = np.zeros(2, np.int32)
            for value in values:
                kept[0] += value // n
            result += kept[0] + other[n & 1]
        return result

    ibex = processor("ibex")
    work = ibex.count(divides, np.arange(50, dtype=np.uint8))
    lines = ibex.lines(work, "on-chip")
    assert lines[__file__, "divides", divides.source.line + 6] > 39 * 50 * 37
    assert lines.total() == pytest.approx(ibex.cycles(work), abs=len(lines))


def test_with_no_instruction_cache_every_instruction_waits_for_the_memory():
    values = np.ones(500, np.int32)
    cached, bare = (
        processor("vexriscv", word_cycles=8, **keys) for keys in ({}, {"instruction_cache": "none"})
    )
    work = bare.count(total, values)
    assert bare.cycles(work) > 8 * bare.totals(work)["instructions"]
    assert bare.cycles(work) > 2 * cached.cycles(cached.count(total, values))
