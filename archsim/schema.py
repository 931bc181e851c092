"""Read TOML into typed tables, with errors that name the key and the cause."""

import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic_core import ErrorDetails, PydanticCustomError

from archsim.errors import InputError, suggestion

_PACKAGE = Path(__file__).parent
# A wheel holds models/ and scenarios/ inside the package, and a checkout beside it.
SHIPPED = _PACKAGE if (_PACKAGE / "models").is_dir() else _PACKAGE.parent


class Table(BaseModel):
    """A TOML table whose unknown keys are refused."""

    model_config = ConfigDict(
        frozen=True, allow_inf_nan=False, defer_build=True, protected_namespaces=()
    )

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, given: Any) -> Any:
        for key, value in given.items() if isinstance(given, Mapping) else ():
            if key not in cls.model_fields:
                raise key_error(key, f"unknown key: {suggestion(key, cls.model_fields)}")
            if isinstance(value, bool) and _is_numeric(cls.model_fields[key].annotation):
                raise key_error(key, "a number is needed, not true or false")
        return given


T = TypeVar("T", bound=Table)


def _is_numeric(annotation: Any) -> bool:
    options = get_args(annotation)
    return annotation in (int, float) or (bool not in options and any(map(_is_numeric, options)))


def key_error(key: str, cause: str) -> PydanticCustomError:
    """Return an error, for a table's validator to raise, that blames one of its keys."""
    return PydanticCustomError("key", "{cause}", {"key": key, "cause": cause})


def validated(table: type[T], given: object, name: str = "") -> T:
    """Check the table called `name`."""
    try:
        return table.model_validate(given)
    except ValidationError as error:
        raise InputError("\n".join(_explain(name, e) for e in error.errors()[:5])) from None


def _explain(table: str, error: ErrorDetails) -> str:
    path = table, *error["loc"], error.get("ctx", {}).get("key", "")
    key = ".".join(str(part) for part in path if part != "")
    cause = error["msg"].removeprefix("Value error, ")
    if error["type"] == "missing":
        cause = "this key is required"
    elif error["type"] == "model_type":
        cause = f"should be a table, not {error['input']!r:.60}"
    elif error["type"] not in ("key", "value_error"):
        cause = f"{cause.removeprefix('Input ')}, not {error['input']!r:.60}"
    return f"{key}: {cause}" if key else cause


@contextmanager
def blaming(place: object) -> Iterator[None]:
    """Put a file or a key in front of any refusal."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def shipped_models(kind: str) -> dict[str, Path]:
    return {path.stem: path for path in sorted((SHIPPED / "models" / kind).glob("*.toml"))}


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(
            f"{path}: not UTF-8 text, but UTF-16 or a Windows code page: save it as UTF-8"
        ) from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        hint = 'text and quantities go in straight quotes, as in "20 MHz", and paths use /'
        raise InputError(f"{path}: not valid TOML: {error}; {hint}") from None
