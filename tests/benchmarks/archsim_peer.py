"""The models of the peer programs, on archsim's public API and with its default settings.

archsim_peer.py ring N HOPS | halo n R | alltoall n R | farm W JOBS | pyramid SIZE W

`peers/README.md` defines them.
"""

import json
import sys
import time

import numpy as np

import archsim
from archsim import PerLane, System, kernel

GIGAHERTZ = {"clock": "1 GHz", "costs": {"mul": 200, "add": 100, "other": 0}}


def system_of(link, processor=GIGAHERTZ, **shape):
    return System(archsim.machine(processor=processor, link=link, **shape))


async def relay(node, k, n, hops, inbox, outbox):
    if k == 0:
        await outbox.send(0)
    for hop in range(k or n, hops + 1, n):
        token = await inbox.receive() + 1
        await node.spend(500)
        if hop == hops:
            return token
        await outbox.send(token)
    return 0


def ring(n, hops, system=None):
    system = system or system_of({"startup": "1000 ns"}, topology="ring", nodes=n)
    into = [system.channel((k - 1) % n, k) for k in range(n)]
    return system, [
        system.start(k, relay, k, n, hops, into[k], into[(k + 1) % n]) for k in range(n)
    ]


async def exchange(node, k, rounds, outboxes, inboxes):
    value = k
    for r in range(rounds):
        await node.spend(1000 + 10 * ((7 * k + 13 * r) % 50))
        received = await node.parallel(dict.fromkeys(outboxes, value), inboxes)
        value = (value + sum(received)) % 1000003
    return value


def halo(n, rounds, system=None):
    system = system or system_of({"startup": "2000 ns"}, rows=n, columns=n)
    neighbours = system.machine.topology.neighbours
    nodes = range(n * n)
    outboxes, inboxes = ([[] for _ in nodes] for _ in range(2))
    for k in nodes:
        for other in neighbours(k):
            channel = system.channel(k, other)
            outboxes[k].append(channel)
            inboxes[other].append(channel)
    return system, [system.start(k, exchange, k, rounds, outboxes[k], inboxes[k]) for k in nodes]


async def shifter(node, k, rounds, outboxes, inboxes):
    value = k
    for r in range(rounds):
        for s, (outbox, inbox) in enumerate(zip(outboxes, inboxes, strict=True), 1):
            await node.spend(100 + 10 * ((7 * k + 13 * s + r) % 20))
            (received,) = await node.parallel({outbox: value}, [inbox])
            value = (31 * value + received) % 1000003
    return value + round(node.time * 1e9)


def alltoall(n, rounds, system=None):
    system = system or system_of({"startup": "400 ns", "latency": "50 ns"}, rows=n, columns=n)
    size = n * n
    nodes, shifts = range(size), range(1, size)
    outboxes = [[system.channel(k, (k + s) % size) for s in shifts] for k in nodes]
    inboxes = [[outboxes[k - s][s - 1] for s in shifts] for k in nodes]
    return system, [system.start(k, shifter, k, rounds, outboxes[k], inboxes[k]) for k in nodes]


@kernel
def escape(job):
    real = job % 256 / 100.0 - 2.0
    imaginary = job // 256 / 200.0
    x = y = 0.0
    for step in range(32):
        xx = x * x
        yy = y * y
        if xx + yy > 4.0:
            return step
        y = (x + x) * y + imaginary
        x = xx - yy + real
    return 32


async def worker(node, w, jobs, answers):
    while (job := await jobs.receive()) >= 0:
        await answers.send(64 * w + await node.run(escape, job))


async def master(node, count, jobs, answers):
    x = 1
    total = 0
    for j in range(count + len(jobs)):
        w = j
        if j >= len(jobs):
            _, answer = await node.choose(answers)
            w = answer // 64
            total = (31 * total + answer) % 1000000007
            await node.spend(10)
        x = (1103515245 * x + 12345) % 2**31
        await jobs[w].send(x >> 15 if j < count else -1)
    return total


def farm(workers, count, system=None):
    processor = {"clock": "1 GHz", "costs": {"mul": 20, "add": 10, "other": 0}}
    star = {"topology": "tree", "nodes": workers + 1, "branching": workers}
    system = system or system_of({"startup": "20 ns"}, processor, **star)
    jobs = [system.channel(0, w + 1) for w in range(workers)]
    answers = [system.channel(w + 1, 0) for w in range(workers)]
    for w in range(workers):
        system.start(w + 1, worker, w, jobs[w], answers[w])
    return system, [system.start(0, master, count, jobs, answers)]


DIAGONAL, EAST, SOUTH, SOUTH_EAST, SOUTH_WEST = 32.0, -5.0, -4.0, -2.0, -1.0
DIRECTIONS = (0, 1), (1, 0), (1, 1), (1, -1)


@kernel
def leaf_within(y, at):
    a, b, c, d = y[at[0]], y[at[1]], y[at[2]], y[at[3]]
    squares = a * a + b * b + c * c + d * d
    sides = -0.3125 * (a * b + c * d) + -0.25 * (a * c + b * d)
    return squares + sides + -0.125 * (a * d) + -0.0625 * (b * c)


@kernel
def leaf_between(y, at, weights):
    a, b, c, d = y[at[0]], y[at[1]], y[at[2]], y[at[3]]
    return weights[0] * (a * c + b * d) + weights[1] * (a * d) + weights[2] * (b * c)


@kernel
def upper_within(t):
    return t[0] + t[1] + t[2] + t[3] + 2.0 * (t[4] + t[5] + t[6] + t[7] + t[8] + t[9])


@kernel
def upper_between(t, gain):
    return gain * (t[0] + t[1] + t[2] + t[3])


def pairs(n):
    """Return the direction, row and column of every neighbouring pair of n x n blocks."""
    exists = np.ones((4, n, n), bool)
    exists[[0, 2], :, -1] = exists[1:, -1] = exists[3, :, 0] = False
    return np.nonzero(exists)


def pyramid(size, windows):
    """Terms are in units of the diagonal, in which they are exact."""

    async def cells(node, cell, output, inputs, *args):
        total = 0
        for window in windows:
            terms = await node.run(cell, await inputs.receive() if inputs else window, *args)
            if output:
                await output.send(terms)
            else:
                total += round(DIAGONAL * terms.values[0])
        return total

    system = system_of({"latency": "50 ns"})

    def level(n):
        banks = [system.bank(f"within {n}", n * n)]
        if n > 1:
            ways, _, _ = pairs(n)
            banks.append(system.bank(f"between {n}", len(ways)))
        return banks, [system.outputs(bank) if n > 1 else None for bank in banks]

    # A leaf reads its pixels by index; the last pixel of a window is a zero for unused inputs.
    n = size // 2
    zero = size * size
    (within, *between), below = level(n)
    corners = (2 * size * np.arange(n)[:, None] + 2 * np.arange(n)).reshape(-1, 1)
    at = PerLane(corners + np.array([0, 1, size, size + 1]))
    root = system.start(within, cells, leaf_within, below[0], None, at)
    way, row, column = pairs(n)
    offsets = np.array(
        [
            [1, size + 1, 2, size + 2],
            [size, size + 1, 2 * size, 2 * size + 1],
            [size + 1, zero, 2 * size + 2, zero],
            [size, zero, 2 * size - 1, zero],
        ]
    )
    weights = [[EAST, SOUTH_EAST, SOUTH_WEST], [SOUTH, SOUTH_EAST, SOUTH_WEST]]
    weights = np.array([*weights, [SOUTH_EAST, 0, 0], [SOUTH_WEST, 0, 0]]) / DIAGONAL
    at = PerLane(np.minimum(corners[row * n + column] + offsets[way], zero))
    for bank in between:
        system.start(bank, cells, leaf_between, below[1], None, at, PerLane(weights[way]))

    # Each input of an upper cell, as (direction, row, column) from its first child; 4 is within.
    ring = [(4, 0, 0), (4, 0, 1), (4, 1, 0), (4, 1, 1), (0, 0, 0), (0, 1, 0), (1, 0, 0), (1, 0, 1)]
    ring = np.array([*ring, (2, 0, 0), (3, 0, 1)])
    none = (5, 0, 0)
    across = np.array(
        [
            [(0, 0, 1), (0, 1, 1), (2, 0, 1), (3, 0, 2)],
            [(1, 1, 0), (1, 1, 1), (2, 1, 0), (3, 1, 1)],
            [(2, 1, 1), none, none, none],
            [(3, 1, 0), none, none, none],
        ]
    )
    while n > 1:
        number = np.full((6, n, n), -1)
        number[4] = np.arange(n * n).reshape(n, n)
        number[way, row, column] = n * n + np.arange(len(way))
        n //= 2
        way, row, column = pairs(n)
        banks, outputs = level(n)
        blocks = np.indices((n, n)).reshape(2, -1)
        wiring = (
            (upper_within, ring, blocks, ()),
            (upper_between, across[way], (row, column), (1.0,)),
        )
        for bank, output, (cell, inputs, (i, j), args) in zip(banks, outputs, wiring, strict=False):
            rows, columns = 2 * i[:, None] + inputs[..., 1], 2 * j[:, None] + inputs[..., 2]
            taps = system.taps(below, bank, number[inputs[..., 0], rows, columns])
            root = system.start(bank, cells, cell, output, taps, *args)
        below = outputs
    return system, [root]


def pixel_windows(size, count):
    x = 1
    pixels = []
    for _ in range(count * size * size):
        x = (1103515245 * x + 12345) % 2**31
        pixels.append((x >> 16) % 256 - 128)
    return np.pad(np.array(pixels, float).reshape(count, -1), ((0, 0), (0, 1)))


def direct(window, size):
    """y'By without the pyramid."""
    y = window[:-1].reshape(size, size)
    products = (
        y[:, :-1] * y[:, 1:],
        y[:-1] * y[1:],
        y[:-1, :-1] * y[1:, 1:],
        y[:-1, 1:] * y[1:, :-1],
    )
    weights = EAST, SOUTH, SOUTH_EAST, SOUTH_WEST
    cross = sum(weight * each.sum() for weight, each in zip(weights, products, strict=True))
    return round(DIAGONAL * (y * y).sum() + 2 * cross)


MODELS = {model.__name__: model for model in (ring, halo, alltoall, farm, pyramid)}


def simulate(name, a, b):
    model = MODELS[name]
    # As the peers' imports are, loading the compiled kernels and the schemas is left untimed.
    model(4, pixel_windows(4, 1) if name == "pyramid" else 4)[0].run()
    if name == "pyramid":
        pyramid(8, pixel_windows(8, 1))[0].run()
        b = pixel_windows(a, b)
    began = time.process_time()
    system, actors = model(a, b)
    built = time.process_time()
    record = system.run()
    checksum = sum(actor.result for actor in actors)
    messages = record.messages
    ended = time.process_time()
    if name == "pyramid" and checksum != sum(direct(window, a) for window in b):
        sys.exit("the root values differ from y'By")
    times = {"setup_s": round(built - began, 4), "run_s": round(ended - built, 4)}
    return {"end_ns": record.cycles, "checksum": checksum, "messages": messages, **times}


if __name__ == "__main__":
    if len(sys.argv) != 4 or sys.argv[1] not in MODELS:
        sys.exit(__doc__)
    print(json.dumps(simulate(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))))
