"""A farm whose jobs arrive at random, from a SimPy process, beside the M/M/c queue of theory."""

import math
from typing import Annotated

import numpy as np
import simpy
from pydantic import Field, PositiveInt

import archsim
from archsim import Actor, Channel, System, kernel


@kernel
def harmonic(terms):
    total = 0.0
    for k in range(1, terms + 1):
        total += 1.0 / k
    return total


def customers(environment: simpy.Environment, queue: simpy.Store, gaps, lengths):
    """A SimPy process. It is outside the machine, and shares only its clock."""
    for gap, terms in zip(gaps, lengths, strict=True):
        yield environment.timeout(gap)
        queue.put((environment.now, terms))


async def dispatcher(node: Actor, queue: simpy.Store, count: int, jobs_by_request: dict):
    """Give each job, in order of arrival, to a free worker. Return how long each one waited."""
    requests = list(jobs_by_request)
    waits = []
    for _ in range(count):
        arrival, terms = await node.wait(queue.get())
        request, _ = await node.choose(requests)
        waits.append(node.time - arrival)
        await jobs_by_request[request].send(terms)
    for request, jobs in jobs_by_request.items():
        await request.receive()
        await jobs.close()
    return waits


async def worker(node: Actor, requests: Channel, jobs: Channel):
    """Each answer is also a request for another job."""
    await requests.send(None)
    async for terms in jobs:
        await requests.send(await node.run(harmonic, terms))


def erlang_wait(servers: int, load: float, service: float) -> float:
    """Return the mean wait in an M/M/c queue, by Erlang's C formula."""
    offered = servers * load
    blocked = 1.0  # Erlang's B formula, for one server more at each step
    for count in range(1, servers + 1):
        blocked = offered * blocked / (count + offered * blocked)
    chance_of_waiting = blocked / (1 - load * (1 - blocked))
    return chance_of_waiting * service / (servers - offered)


def arrivals(
    system: System,
    jobs: Annotated[int, Field(ge=1, le=10**7)] = 5000,
    workers: PositiveInt = 4,
    load: Annotated[float, Field(gt=0, lt=1)] = 0.7,
    mean_terms: Annotated[int, Field(ge=1, le=10**8)] = 10_000,
    seed: int = 0,
):
    machine = system.machine
    nodes = [node for node in machine.workers if node != machine.root][:workers]
    if not nodes:
        raise ValueError("this farm needs a node for a worker, besides the root")
    service = machine.processor_at(nodes[0]).seconds(archsim.count(harmonic, mean_terms))
    rng = np.random.default_rng(seed)
    gaps = rng.exponential(service / (load * len(nodes)), jobs).tolist()
    lengths = rng.geometric(1 / mean_terms, jobs).tolist()

    queue = simpy.Store(system.environment)
    system.environment.process(customers(system.environment, queue, gaps, lengths))
    jobs_by_request = {}
    for node in nodes:
        request = system.channel(node, machine.root)
        jobs_by_request[request] = system.channel(machine.root, node)
        system.start(node, worker, request, jobs_by_request[request])
    root = system.start(machine.root, dispatcher, queue, jobs, jobs_by_request)
    system.run()
    return {
        "waits": np.array(root.result),
        "mean_wait_seconds": math.fsum(root.result) / jobs,
        "erlang_wait_seconds": erlang_wait(len(nodes), load, service),
    }
