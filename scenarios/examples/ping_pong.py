"""Bounce a message between two nodes, to measure a route's latency and bandwidth."""

import numpy as np
from pydantic import PositiveInt

from archsim import Actor, Channel, System


async def ping(node: Actor, out: Channel, back: Channel, ball: np.ndarray, rounds: int):
    for _ in range(rounds):
        await out.send(ball)
        ball = await back.receive()
    await out.close()
    return ball


async def pong(node: Actor, out: Channel, back: Channel):
    async for ball in out:
        await back.send(ball[::-1])


def ping_pong(system: System, size: PositiveInt = 1000, rounds: PositiveInt = 11, to: int = 1):
    out, back = system.channel(0, to), system.channel(to, 0)
    player = system.start(0, ping, out, back, np.arange(size).astype(np.uint8), rounds)
    system.start(to, pong, out, back)
    one_way = system.run().seconds / (2 * rounds)
    rate = size / one_way if one_way else None
    return {"ball": player.result, "one_way_seconds": one_way, "bytes_per_second": rate}
