"""Regions with high scores and short boundaries: the Potts model, by its convex relaxation.

Each site holds shares of the classes, and a boundary's length is their total variation. That has
no local optima, so a whole region can change class, which it cannot in a greedy relaxation.
"""

import numpy as np

from archsim.counting import Array

STEP = 0.35  # the primal-dual iteration is stable below 1 / √8


def shares(scores: Array, start: Array, steps: int, price: Array | float = 1.0) -> Array:
    """Climb Σ scores × shares − Σ price × length. Arrays are indexed by class, row and column."""
    scores = scores.astype(np.float32)
    current = ahead = start
    down, across = np.zeros_like(scores), np.zeros_like(scores)
    for _ in range(steps):
        down[:, :-1] += STEP * (ahead[:, 1:] - ahead[:, :-1])
        across[..., :-1] += STEP * (ahead[..., 1:] - ahead[..., :-1])
        # A boundary is in the variation of two classes, so each pays half.
        excess = np.maximum(np.sqrt(down * down + across * across) * (2 / price), 1)
        down /= excess
        across /= excess
        gain = scores + down + across
        gain[:, 1:] -= down[:, :-1]
        gain[..., 1:] -= across[..., :-1]
        moved = _on_simplex(current + STEP * gain)
        ahead = 2 * moved - current
        current = moved
    return current


def _on_simplex(points: Array) -> Array:
    """Return the nearest shares that are not negative and sum to one."""
    level = (points.sum(axis=0) - 1) / len(points)
    for _ in range(len(points) - 1):
        above = points > level
        level = ((points * above).sum(axis=0) - 1) / above.sum(axis=0, dtype=np.float32)
    return np.asarray(np.maximum(points - level, 0))
