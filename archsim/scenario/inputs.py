"""Turn a scenario's `[input]` table into the values that a workload is given.

A key holds an array, unless a `Reader` claims it.
"""

import typing
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from archsim import plugins
from archsim.counting import Array
from archsim.errors import InputError, blaming, located
from archsim.plugins import Hook
from archsim.scenario.arrays import Total, as_array, read_array


@dataclass(frozen=True)
class Inputs:
    """What a `Reader` makes of its keys.

    `values` go to the workload's parameters of the same names. `pictures` are arrays of bytes to
    keep with the result, and `notes` are anything else that a `Scorer` needs to know.
    """

    values: dict[str, Any]
    pictures: dict[str, Array] = field(default_factory=dict)
    notes: dict[str, Any] = field(default_factory=dict)


class Given(dict[str, Any]):
    """The keys that have one reader, and the `annotations` of the parameters that ask for it."""

    def __init__(self, annotations: Mapping[str, Any]) -> None:
        super().__init__()
        self.annotations = annotations


@dataclass(frozen=True)
class Reader:
    """Converts keys of `[input]`. A workload asks for it with `Annotated[type, reader]`.

    `read(given, directory, seed)` returns `Inputs`. It is called once, with a dict of all the keys
    that have this reader, the folder that their paths start from, and the scenario's seed.
    `given.annotations` holds, by name, the annotation of each parameter that asks for this reader.

    A reader that an entry point registers under a key reads that key if no parameter has its name.
    """

    read: Callable[[Given, Path, int], Inputs]


def parts(annotation: Any) -> Iterator[Any]:
    """Yield an annotation, and all that is nested in it."""
    yield annotation
    for argument in typing.get_args(annotation):
        yield from parts(argument)


def annotated_reader(annotation: Any) -> Reader | None:
    """Return the reader that an annotation asks for, if it does."""
    return next((part for part in parts(annotation) if isinstance(part, Reader)), None)


def registered_keys() -> set[str]:
    """Return the keys that a plug-in reads, and that no parameter need take."""
    return set(plugins.registered(Hook.READERS))


def reader_of(key: str, annotations: Mapping[str, Any]) -> Reader:
    """Return a key's reader, given the annotation of each of the workload's parameters."""
    if key in annotations or key not in registered_keys():
        return annotated_reader(annotations.get(key)) or ARRAYS
    reader: Reader = plugins.load(Hook.READERS, key)
    return reader


def load_inputs(
    table: Mapping[str, Any], annotations: Mapping[str, Any], directory: Path, seed: int
) -> Inputs:
    """Call each reader once with its keys, and gather what they make."""
    keys_of: dict[Reader, Given] = {}
    for key, value in table.items():
        reader = reader_of(key, annotations)
        asking = {name: its for name, its in annotations.items() if annotated_reader(its) == reader}
        keys_of.setdefault(reader, Given(asking))[key] = value
    inputs = Inputs({})
    for reader, given in keys_of.items():
        found = _read(reader, given, directory, seed)
        if both := found.values.keys() & table.keys() - given.keys():
            raise InputError("this is generated, and so cannot be given too", f"input.{min(both)}")
        inputs.values.update(found.values)
        inputs.pictures.update(found.pictures)
        inputs.notes.update(found.notes)
    return inputs


def _read(reader: Reader, given: Given, directory: Path, seed: int) -> Inputs:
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


def is_list_of_arrays(given: Any) -> bool:
    """Say whether a value lists files or arrays, and is not itself an array of numbers."""
    if not isinstance(given, list | tuple):
        return False
    return any(isinstance(item, str | Path | np.ndarray) for item in given)


def sources_of(given: Any, directory: Path) -> list[Path | Array]:
    """Return each file or array that a key's value holds. No file is opened."""
    if is_list_of_arrays(given):
        return [source for item in given for source in sources_of(item, directory)]
    if isinstance(given, str | Path):
        return [directory / Path(given).expanduser()]
    return [as_array(given)]


def load_arrays(
    table: Mapping[str, Any], directory: Path, total: Total, *, masked: bool = False
) -> dict[str, list[Array]]:
    """Return the arrays of each key. All are added to `total` before any file is decoded.

    `masked` is as for `read_array`.
    """
    sources = {}
    for key, given in table.items():
        with blaming(f"input.{key}"):
            sources[key] = sources_of(given, directory)
            total.add_all(sources[key], key)
    arrays = {}
    for key, found in sources.items():
        with blaming(f"input.{key}"):
            arrays[key] = [read_array(source, key, masked=masked) for source in found]
    return arrays


def _read_arrays(given: Given, directory: Path, seed: int) -> Inputs:
    values = {}
    for key, arrays in load_arrays(given, directory, Total()).items():
        values[key] = arrays if is_list_of_arrays(given[key]) else arrays[0]
    return Inputs(values)


ARRAYS = Reader(_read_arrays)
