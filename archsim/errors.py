"""The two ways in which archsim fails."""

import difflib
import sysconfig
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

MAX_CANDIDATES = 5  # for a hint
MIN_LIKENESS = 0.6  # the share of two names' letters that match


class InputError(ValueError):
    """A scenario, model, input or option was refused. Commands exit with status 2.

    `cause` says why, and `key` is the dotted key at fault, if it is known. `places` holds the files
    and tables in which that was found, outermost first. The message joins all three.
    """

    def __init__(self, cause: str = "", key: str = "") -> None:
        super().__init__(cause)
        self.cause = cause
        self.key = key
        self.places: list[str] = []

    def __str__(self) -> str:
        return ": ".join(part for part in (*self.places, self.key, str(self.cause)) if part)


class UnknownKeyError(InputError):
    """A table has a key that means nothing there, whatever its value."""


class SimulationError(Exception):
    """A simulation began and could not finish. Commands exit with status 1."""


@contextmanager
def blaming(place: object) -> Iterator[None]:
    """Put a file or a key in front of the message of any InputError."""
    try:
        yield
    except InputError as error:
        error.places.insert(0, str(place))
        raise


def suggestion(given: str, known: Iterable[str]) -> str:
    """Return a clause that offers the nearest known name, or else all of them."""
    names = sorted(known)
    typed = given.lower()
    for name in difflib.get_close_matches(typed, names, MAX_CANDIDATES, cutoff=MIN_LIKENESS):
        if _is_near(typed, name.lower()):
            return f"did you mean {name}?"
    return f"choose from {', '.join(names)}" if names else "there are none to choose from"


def _is_near(typed: str, name: str) -> bool:
    """Say whether two like names differ by a slip, or one has only more or another ending."""
    shorter, longer = sorted((typed, name), key=len)
    stem = shorter[: len(shorter) - len(shorter) // 4]
    if shorter in longer or longer.startswith(stem):
        return True
    matcher = difflib.SequenceMatcher(None, typed, name)
    unmatched = len(longer) - sum(block.size for block in matcher.get_matching_blocks())
    return unmatched <= max(1, len(longer) // 4)


def located(error: BaseException) -> str:
    """Describe an exception, with the last line of the user's own code that it passed through."""
    text = str(error)
    if not isinstance(error, InputError | SimulationError):
        text = f"{type(error).__name__}: {text}"
    return text + users_line(error)


def users_line(error: BaseException) -> str:
    """Return a further line of a message that quotes the user's code, if the error came from it."""
    libraries = sysconfig.get_path("stdlib"), sysconfig.get_path("purelib")
    not_users = (*libraries, str(Path(__file__).parent), "<string", "<frozen")
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if not frame.filename.startswith(not_users):
            return f"\n  {frame.filename}, line {frame.lineno}: {frame.line}"
    return ""


def printable(text: str) -> str:
    """Escape the characters with which a user's text could take control of a terminal."""
    return "".join(
        character if character.isprintable() or character in "\n\t" else ascii(character)[1:-1]
        for character in text
    )
