"""Keep Python's garbage collector from walking a large machine's objects again and again.

With its default settings, it takes half the time of making, running and summing up such a machine.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

OBJECTS_BETWEEN_FREEZES = 64
RARE_THRESHOLD = 1_000_000


def spare_new_objects() -> None:
    """Move new objects to the oldest generation unexamined: they live as long as the run."""
    gc.freeze()
    gc.unfreeze()


@contextmanager
def collecting_rarely() -> Iterator[None]:
    """Collect only after a great many objects have been made."""
    thresholds = gc.get_threshold()
    gc.set_threshold(RARE_THRESHOLD)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
