"""A command. `archsim --help` imports this module, so it imports little."""

import random


def shuffle(rows: int = 8, length: int = 20, seed: int = 0):
    """Print shuffled rows for the sort workload."""
    generator = random.Random(seed)
    for _ in range(rows):
        print(*generator.sample(range(length), length))
