"""Turn a scenario's `[input]` table into the values that a workload is given.

A key holds an array, unless a `Reader` claims it.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from archsim import plugins
from archsim.counting import Array
from archsim.errors import InputError, blaming, located
from archsim.plugins import Hook
from archsim.scenario.arrays import ARRAY_SUFFIXES, read_array


@dataclass(frozen=True)
class Inputs:
    """What a `Reader` makes of its keys.

    `values` go to the workload's parameters of the same names. `pictures` are arrays of bytes to
    keep with the result, and `notes` are anything else that a `Scorer` needs to know.
    """

    values: dict[str, Any]
    pictures: dict[str, Array] = field(default_factory=dict)
    notes: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Reader:
    """Converts keys of `[input]`. A workload asks for it with `Annotated[type, reader]`.

    `read(given, directory, seed)` returns `Inputs`. It is called once, with a dict of all the keys
    that have this reader, the folder that their paths start from, and the scenario's seed.

    A reader that an entry point registers under a key reads that key for every workload. It lists
    in `parameters` the names that are then inputs with no annotation, and in `extras` the keys that
    no parameter need take.
    """

    read: Callable[[dict[str, Any], Path, int], Inputs]
    parameters: tuple[str, ...] = ()
    extras: tuple[str, ...] = ()


def registered_reader(key: str) -> Reader | None:
    if key not in plugins.registered(Hook.READERS):
        return None
    reader: Reader = plugins.load(Hook.READERS, key)
    return reader


def is_input_name(name: str) -> bool:
    """Say whether a parameter of this name is an input, however it is annotated."""
    reader = registered_reader(name)
    return reader is not None and name in reader.parameters


def readers_of(table: Mapping[str, Any], annotated: Mapping[str, Reader]) -> dict[str, Reader]:
    """Return each key's reader: the one that its parameter asks for, or else a registered one."""
    return {key: annotated.get(key) or registered_reader(key) or ARRAYS for key in table}


def load_inputs(
    table: Mapping[str, Any], readers: Mapping[str, Reader], directory: Path, seed: int
) -> Inputs:
    """Call each reader once with its keys, and gather what they make."""
    keys_of = defaultdict[Reader, dict[str, Any]](dict)
    for key, reader in readers.items():
        keys_of[reader][key] = table[key]
    inputs = Inputs({})
    for reader, given in keys_of.items():
        found = _read(reader, given, directory, seed)
        inputs.values.update(found.values)
        inputs.pictures.update(found.pictures)
        inputs.notes.update(found.notes)
    return inputs


def _read(reader: Reader, given: dict[str, Any], directory: Path, seed: int) -> Inputs:
    """Call a reader, and turn whatever it raises into a refusal of its keys."""
    keys = ", ".join(f"input.{key}" for key in given)
    try:
        found = reader.read(given, directory, seed)
    except InputError as error:
        if not (error.key or error.places):
            error.key = keys
        raise
    except Exception as error:
        raise InputError(located(error), keys) from error
    if not (isinstance(found, Inputs) and isinstance(found.values, Mapping)):
        raise InputError("its reader should return archsim.Inputs({key: value})", keys)
    return found


def check_inputs(
    table: Mapping[str, Any], directory: Path, seed: int, *, may_have_readers: bool
) -> list[str]:
    """Read the inputs of a workload whose annotations are not known. Return any keys left unread.

    If it may have readers of its own, only what is plainly an array is read as one.
    """
    readers = {
        key: reader
        for key, reader in readers_of(table, {}).items()
        if reader is not ARRAYS or _is_array_or_file(table[key]) or not may_have_readers
    }
    load_inputs(table, readers, directory, seed)
    return [key for key in table if key not in readers]


def _is_array_or_file(given: Any) -> bool:
    if isinstance(given, list | tuple):
        return all(map(_is_array_or_file, given))
    if isinstance(given, str | Path):
        return Path(given).suffix.lower() in ARRAY_SUFFIXES
    return not isinstance(given, Mapping)


def load_arrays(given: Any, directory: Path) -> Array | list[Array]:
    """Return the array of a file or of nested numbers, or a list of them for a list of files."""
    if isinstance(given, str | Path):
        return read_array(directory / Path(given).expanduser())
    if isinstance(given, list | tuple) and any(
        isinstance(item, str | Path | np.ndarray) for item in given
    ):
        arrays: list[Array] = []
        for item in given:
            loaded = load_arrays(item, directory)
            arrays += loaded if isinstance(loaded, list) else [loaded]
        return arrays
    try:
        array = np.array(given)
        if array.dtype.kind in "biuf" and array.ndim:
            return array
    except ValueError:  # the rows are ragged
        pass
    raise InputError("should be a file, a list of files, or a rectangular array of numbers")


def _read_arrays(given: dict[str, Any], directory: Path, seed: int) -> Inputs:
    values = {}
    for key, value in given.items():
        with blaming(f"input.{key}"):
            values[key] = load_arrays(value, directory)
    return Inputs(values)


ARRAYS = Reader(_read_arrays)
