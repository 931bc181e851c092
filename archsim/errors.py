"""The two ways in which archsim fails."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """A scenario, model, image or option was refused."""


class SimulationError(Exception):
    """A simulation began and could not finish."""


def suggestion(given: str, known: Iterable[str]) -> str:
    """Return a clause that offers the nearest known name, or else all of them."""
    names = sorted(known)
    if nearest := difflib.get_close_matches(given.lower(), names, 1):
        return f"did you mean {nearest[0]}?"
    return f"choose from {', '.join(names)}" if names else "there are none to choose from"
