"""Any value of a scenario or a result, as JSON can hold it and as a hash."""

import dataclasses
import hashlib
import json
import math
from collections.abc import Mapping
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from archsim.hardware import Machine


def plain(value: Any) -> Any:
    """Return a value as JSON can hold it. What has no such form is described."""
    match value:
        case np.generic() | np.ndarray(ndim=0):
            return plain(value.item())
        case Fraction() | float():
            return float(value) if math.isfinite(value) else None
        case None | int() | str():
            return value
        case Mapping():
            return {str(key): plain(item) for key, item in value.items()}
        case list() | tuple():
            return [plain(item) for item in value]
        case np.ndarray():
            return value.tolist() if value.size <= 64 else f"array of shape {value.shape}"
        case Path():
            return str(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type | Machine):
        return {f.name: plain(getattr(value, f.name)) for f in dataclasses.fields(value)}
    name = getattr(value, "name", None) or getattr(value, "__name__", None)
    return str(name or type(value).__name__)


def digest(value: Any) -> str:
    """Return a hash of arrays, or of anything that `plain` can describe."""
    if isinstance(value, np.ndarray):
        content = f"{value.dtype.name}{value.shape}".encode() + value.tobytes()
    elif isinstance(value, Mapping):
        digests = {key: digest(item) for key, item in value.items()}
        content = json.dumps(digests, sort_keys=True).encode()
    elif isinstance(value, list | tuple):
        content = json.dumps([digest(item) for item in value]).encode()
    else:
        content = json.dumps(plain(value)).encode()
    return hashlib.sha256(content).hexdigest()
