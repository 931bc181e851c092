"""The two ways in which archsim fails."""

import difflib
import sysconfig
import traceback
from collections.abc import Iterable
from pathlib import Path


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


def located(error: BaseException) -> str:
    """Describe an exception, with the last line of the user's own code that it passed through."""
    ours = sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"), str(Path(__file__).parent)
    frames = traceback.extract_tb(error.__traceback__)
    own = [f for f in frames if not f.filename.startswith((*ours, "<string", "<frozen"))]
    kind = "" if isinstance(error, InputError | SimulationError) else f"{type(error).__name__}: "
    place = f"\n  {own[-1].filename}, line {own[-1].lineno}: {own[-1].line}" if own else ""
    return f"{kind}{error}{place}"


def printable(text: str) -> str:
    """Escape the characters with which a user's text could take control of a terminal."""
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)
