"""Read TOML and check its tables, with errors that name the key and the cause."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic_core import ErrorDetails, PydanticCustomError

from archsim.errors import InputError, UnknownKeyError, suggestion

MAX_FAULTS = 5  # that one message lists


class Schema(BaseModel):
    """The keys that a TOML table may have. Any other is refused."""

    model_config = ConfigDict(
        frozen=True, allow_inf_nan=False, defer_build=True, protected_namespaces=()
    )

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        for key, value in given.items():
            if key not in cls.model_fields:
                context = {"key": key, "hint": suggestion(key, cls.model_fields)}
                raise PydanticCustomError("unknown_key", "unknown key: {hint}", context)
            if isinstance(value, bool) and _is_numeric(cls.model_fields[key].annotation):
                raise key_error(key, "a number is needed, not true or false")
        return given


S = TypeVar("S", bound=Schema)


def _is_numeric(annotation: Any) -> bool:
    options = get_args(annotation)
    return annotation in (int, float) or (bool not in options and any(map(_is_numeric, options)))


def key_error(key: str, cause: str) -> PydanticCustomError:
    """Return an error, for a schema's validator to raise, that blames one of its keys."""
    return PydanticCustomError("key", "{cause}", {"key": key, "cause": cause})


def dotted(*names: object) -> str:
    """Return the key that these tables and this name lead to, leaving out any that is empty."""
    return ".".join(str(name) for name in names if name != "")


def validated(schema: type[S], given: object, name: str = "") -> S:
    """Check the table called `name`. The error's `key` is the first at fault."""
    try:
        return schema.model_validate(given)
    except ValidationError as error:
        faults = error.errors()[:MAX_FAULTS]
    first, *others = (InputError(_cause(fault), _key(name, fault)) for fault in faults)
    cause = "\n".join([first.cause, *map(str, others)])
    if any(fault["type"] == "unknown_key" for fault in faults):
        raise UnknownKeyError(cause, first.key)
    raise InputError(cause, first.key)


def _key(table: str, fault: ErrorDetails) -> str:
    return dotted(table, *fault["loc"], fault.get("ctx", {}).get("key", ""))


def _cause(fault: ErrorDetails) -> str:
    match fault["type"]:
        case "missing":
            return "this key is required"
        case "model_type":
            return f"should be a table, not {fault['input']!r:.60}"
        case "key" | "unknown_key":
            return fault["msg"]
        case "value_error":
            return str(fault["ctx"]["error"])
    return f"{fault['msg'].removeprefix('Input ')}, not {fault['input']!r:.60}"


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
