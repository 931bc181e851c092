"""The models of README.md in SimPy. One time unit is 1 ns.

SimPy has no timed channel. The two below use its public event API only and
need fewer events per message than channels made of Stores. The all-to-all and the
farm are tuned further, to what is known of their traffic.
"""

import json
import sys
import time
from collections import deque
from heapq import heappop, heappush
from itertools import product

import simpy


class Total:
    checksum = messages = 0


# --- channels
class Rendezvous:
    """Both ends call meet(); both events fire `delay` after the later call."""

    __slots__ = "delay", "env", "first", "value"

    def __init__(self, env, delay):
        self.env, self.delay, self.first = env, delay, None

    def meet(self, value=None):  # the receiver passes no value
        if value is not None:
            self.value = value
        if self.first is None:
            self.first = self.env.event()
            return self.first
        done = self.env.timeout(self.delay, self.value)
        done.callbacks.append(self.first.trigger)
        self.first = None
        Total.messages += 1
        return done


class Wire:
    """Unbounded FIFO with latency. Each message is its own Timeout."""

    __slots__ = "env", "queue", "reader"

    def __init__(self, env):
        self.env, self.queue, self.reader = env, deque(), None

    def send(self, value):
        arrival = self.env.timeout(WIRE, value)
        if self.reader is None:
            self.queue.append(arrival)
        else:
            arrival.callbacks.append(self.reader.trigger)
            self.reader = None
        Total.messages += 1

    def recv(self):
        if self.queue:
            return self.queue.popleft()
        self.reader = self.env.event()
        return self.reader


# --- ring
def ring(env, n, hops):
    def actor(k, inp, out):
        if k == 0:
            yield out.meet(0)
        for hop in range(k or n, hops + 1, n):
            token = (yield inp.meet()) + 1
            yield env.timeout(500)
            if hop < hops:
                yield out.meet(token)
            else:
                Total.checksum = token

    into = [Rendezvous(env, 1000) for _ in range(n)]
    for k in range(n):
        env.process(actor(k, into[k], into[(k + 1) % n]))


# --- halo
def halo(env, n, rounds):
    def node(k):
        outs = [channel[k, j] for j in neighbours(n, k)]
        ins = [channel[j, k] for j in neighbours(n, k)]
        value = k
        for r in range(rounds):
            yield env.timeout(1000 + 10 * ((7 * k + 13 * r) % 50))
            sends, recvs = [c.meet(value) for c in outs], [c.meet() for c in ins]
            for done in sends:  # all are posted, so waiting in turn is a cheap all_of
                yield done
            for done in recvs:
                value += yield done
            value %= 1000003
        Total.checksum += value

    channel = {(k, j): Rendezvous(env, 2000) for k in range(n * n) for j in neighbours(n, k)}
    for k in range(n * n):
        env.process(node(k))


# --- all-to-all
HOLD, FLIGHT = 400, 50
LATE = 2  # a priority that puts an event after those of every process in its instant


class Bell(simpy.Event):
    """An event that has succeeded already, and so can be scheduled at any priority, many times."""

    def __init__(self, env):
        self.env, self.callbacks, self._ok, self._value = env, [], True, None


def alltoall(env, n, rounds):
    """A hop is one event and no process. A node has one message under way at most."""
    size = n * n
    schedule = env.schedule
    free_at = [0] * (4 * size)
    packets = [Bell(env) for _ in range(size)]
    unmet = {}  # the arrival of each rendezvous to which only one end has come

    def cross(packet):
        here, target = packet.here, packet.target
        if columns := target % n - here % n:
            wire, here = (4 * here, here + 1) if columns > 0 else (4 * here + 1, here - 1)
        else:
            wire, here = (4 * here + 2, here + n) if target > here else (4 * here + 3, here - n)
        now, free = env.now, free_at[wire]
        free_at[wire] = free = (now if now > free else free) + HOLD
        if here == target:
            schedule(packet.arrival, 1, free + FLIGHT - now)
        else:
            packet.here, packet.callbacks = here, crossing
            schedule(packet, packet.priority, free + FLIGHT - now)

    crossing = [cross]

    def meet(source, target, value=None):
        pair = source * size + target
        arrival = unmet.pop(pair, None)
        if arrival is None:
            arrival = unmet[pair] = Bell(env)
        else:
            packet = packets[source]
            packet.here, packet.target, packet.arrival = source, target, arrival
            packet.callbacks, packet.priority = crossing, LATE + source
            schedule(packet, LATE + source)
            Total.messages += 1
        if value is not None:
            arrival._value = value
        return arrival

    def node(k):
        value = k
        for r in range(rounds):
            for s in range(1, size):
                yield env.timeout(100 + 10 * ((7 * k + 13 * s + r) % 20))
                sending, receiving = meet(k, (k + s) % size, value), meet((k - s) % size, k)
                yield sending
                value = (31 * value + (yield receiving)) % 1000003
        Total.checksum += value + env.now

    for k in range(size):
        env.process(node(k))


# --- farm
MESSAGE, TALLY, STEPS = 20, 10, 32


def escape(job):
    real, imaginary, x, y = job % 256 / 100.0 - 2.0, job // 256 / 200.0, 0.0, 0.0
    for step in range(STEPS):
        xx, yy = x * x, y * y
        if xx + yy > 4.0:
            return step
        y = (x + x) * y + imaginary
        x = xx - yy + real
    return STEPS


def farm(env, workers, count):
    """Answers wait in a heap. A receiver is always ready, so a message is one time-out."""
    answers = []
    inboxes = [None] * workers
    asleep = None  # the master's event, while there is no answer

    def worker(w):
        nonlocal asleep
        inboxes[w] = env.event()
        while (job := (yield inboxes[w])) >= 0:
            steps = escape(job)
            yield env.timeout(10 + 110 * steps + (50 if steps < STEPS else 0))
            heappush(answers, (env.now, w, 64 * w + steps))
            inboxes[w] = env.event()
            if asleep is not None:
                env.schedule(asleep, LATE)
                asleep = None

    def master():
        nonlocal asleep
        x, total = 1, 0
        for j in range(count + workers):
            w = j
            if j >= workers:
                if not answers:
                    asleep = Bell(env)
                    yield asleep
                elif answers[0][0] == env.now:  # another may still come in this instant
                    env.schedule(last := Bell(env), LATE)
                    yield last
                _, w, answer = heappop(answers)
                total = (31 * total + answer) % 1000000007
                yield env.timeout(MESSAGE + TALLY)
            x = (1103515245 * x + 12345) % 2**31
            message = env.timeout(MESSAGE, x >> 15 if j < count else -1)
            message.callbacks += inboxes[w].callbacks
            Total.messages += 1 if j < workers else 2
            yield message
        Total.checksum = total

    for w in range(workers):
        env.process(worker(w))
    env.process(master())


# --- pyramid
def pyramid(env, size, ys):
    def processor(block, cost, inputs, out):
        for y in ys:
            value = 0 if inputs else leaf_term(y, size, *block)
            for child, weight in inputs:
                value += weight * (yield wires[child].recv())
            yield env.timeout(cost)
            if out is wires[-1]:  # the root
                Total.checksum += value
            else:
                out.send(value)

    wires = []
    for block, cost, inputs in processors(size):
        wires.append(Wire(env))
        env.process(processor(block, cost, inputs, wires[-1]))


# --- workload: no simulator code, the same in every Python peer
DIAG, BH, BV, BD, BA = 32, 5, 4, 2, 1  # B: diagonal; minus the E, S, SE, SW weights
MUL, ADD, WIRE = 200, 100, 50  # ns


def neighbours(n, k):
    r, c = divmod(k, n)
    around = (r - 1, c), (r + 1, c), (r, c - 1), (r, c + 1)
    return [i * n + j for i, j in around if 0 <= i < n and 0 <= j < n]


def windows(size, count):
    x, pixels = 1, []
    for _ in range(count * size * size):
        x = (1103515245 * x + 12345) % 2**31
        pixels.append((x >> 16) % 256 - 128)
    return [pixels[i : i + size * size] for i in range(0, len(pixels), size * size)]


def direct(y, s):
    """y'By without the pyramid."""
    total = DIAG * sum(v * v for v in y)
    for dr, dc, beta in (0, 1, BH), (1, 0, BV), (1, 1, BD), (1, -1, BA):
        for r in range(s - dr):
            for c in range(max(0, -dc), min(s, s - dc)):
                total -= 2 * beta * y[r * s + c] * y[(r + dr) * s + c + dc]
    return total


def leaf_term(y, s, row, col, dr, dc):
    """Term of 2x2 block (row, col) with the block at offset (dr, dc)."""
    i = 2 * (row * s + col)
    a, b, c, d = y[i], y[i + 1], y[i + s], y[i + s + 1]
    if dr == dc == 0:
        cross = BH * (a * b + c * d) + BV * (a * c + b * d) + BD * a * d + BA * b * c
        return DIAG * (a * a + b * b + c * c + d * d) - 2 * cross
    if dr == 0:
        e, f = y[i + 2], y[i + s + 2]
        return -(BH * (b * e + d * f) + BD * b * f + BA * d * e)
    if dc == 0:
        e, f = y[i + 2 * s], y[i + 2 * s + 1]
        return -(BV * (c * e + d * f) + BD * c * f + BA * d * e)
    return -BD * d * y[i + 2 * s + 2] if dc == 1 else -BA * c * y[i + 2 * s - 1]


def processors(size):
    """Yield (block, cost_ns, inputs), leaves first and root last.

    inputs lists (index of a child, weight); it is empty for a leaf.
    """
    n, index, below = size // 2, 0, {}
    while n:
        above = {}
        for r, c in product(range(n), repeat=2):
            for dr, dc in (0, 0), (0, 1), (1, 0), (1, 1), (1, -1):
                if r + dr < n and 0 <= c + dc < n:
                    within = dr == dc == 0
                    inputs = below.get(((r, c), (r + dr, c + dc)), [])
                    muls = 1 if inputs else 14 if within else 7
                    yield (r, c, dr, dc), muls * MUL + (9 if within else 3) * ADD, inputs
                    p, q = sorted([(r // 2, c // 2), ((r + dr) // 2, (c + dc) // 2)])
                    weight = 2 if p == q and not within else 1
                    above.setdefault((p, q), []).append((index, weight))
                    index += 1
        n, below = n // 2, above


# --- driver
def main():
    models = {model.__name__: model for model in (ring, halo, alltoall, farm, pyramid)}
    if len(sys.argv) != 4 or sys.argv[1] not in models:
        sys.exit(f"usage: {sys.argv[0]} {'|'.join(models)} A B")
    name, a, b = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
    if a < 2 or b < (a if name == "farm" else 1) or (name == "pyramid" and a & (a - 1)):
        sys.exit("sizes start at 2, each worker has a job, and SIZE is a power of two")
    if name == "pyramid":
        b = windows(a, b)
    t0 = time.process_time()
    env = simpy.Environment()
    models[name](env, a, b)
    t1 = time.process_time()
    env.run()
    t2 = time.process_time()
    if name == "pyramid" and Total.checksum != sum(direct(y, a) for y in b):
        sys.exit("the root values differ from y'By")
    print(
        json.dumps(
            {
                "end_ns": env.now,
                "checksum": Total.checksum,
                "messages": Total.messages,
                "setup_s": round(t1 - t0, 4),
                "run_s": round(t2 - t1, 4),
            }
        )
    )


if __name__ == "__main__":
    main()
