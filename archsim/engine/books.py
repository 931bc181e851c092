"""The accounts of a run, one for each phase on each node, and the work that is counted in them.

An account is a number. The core keeps its ticks, and the counts of the kernels that it prices.
"""

from collections import Counter, defaultdict

import numpy as np

from archsim.counting import Array, Profile, Work
from archsim.engine.record import Account
from archsim.engine.runtime import Core


class Books:
    """What is known of each account besides its ticks."""

    def __init__(self, core: Core) -> None:
        self.core = core
        self.phases: list[str] = []  # of each account
        self.span_works: dict[int, Work] = {}  # of the banks' spans
        self._executions: dict[int, dict[str, dict[Profile, Array]]] = defaultdict(dict)
        self._first_blocks: dict[tuple[int, Profile], tuple[int, str]] = {}
        self._declared: dict[int, Counter[str]] = defaultdict(Counter)

    def open(self, phase: str) -> int:
        """Return a new account."""
        self.phases.append(phase)
        self.core.reserve("ticks", len(self.phases))
        return len(self.phases) - 1

    def count(self, account: int, profile: Profile, placement: str, times: Array) -> None:
        """Add a kernel call, which ran each block of its profile so many times."""
        executions = self._executions[account].setdefault(placement, {})
        if profile in executions:
            executions[profile] += times
        else:
            executions[profile] = times.copy()

    def blocks(self, account: int, profile: Profile, placement: str, prices: Array) -> int:
        """Return the first of the rows of the core's `blocks` that count a profile's calls."""
        if (account, profile) not in self._first_blocks:
            self.count(account, profile, placement, np.zeros(len(prices), np.int64))
            self._first_blocks[account, profile] = self.core.new_blocks(prices), placement
        return self._first_blocks[account, profile][0]

    def declare(self, account: int, operations: dict[str, int]) -> None:
        """Add operations that were declared, and not counted."""
        self._declared[account] += Counter(operations)

    def accounts(self) -> list[Account]:
        """Return every account of a run that has ended."""
        in_core = self.core["blocks"]["executions"]
        for (account, profile), (first, placement) in self._first_blocks.items():
            self.count(account, profile, placement, in_core[first : first + len(profile.blocks)])
        self._first_blocks.clear()
        ticks = self.core["ticks"][: len(self.phases)].tolist()
        return [
            Account(
                phase,
                ticks[number],
                self._executions.get(number, {}),
                dict(self._declared.get(number, ())),
            )
            for number, phase in enumerate(self.phases)
        ]
