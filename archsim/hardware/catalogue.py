"""Find model files, and lay one table's keys over the model that it names."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import NonNegativeFloat

from archsim import plugins
from archsim.errors import InputError, suggestion
from archsim.hardware.quantities import Power
from archsim.schema import Schema, read_toml

# The keys of a host that hold a model of their own, and the folder in which each is looked up.
HOST_PARTS = {"processor": "processors", "link": "links"}
# Ways to give a machine's shape: a key that is set displaces the inherited others. A size does
# not displace a graph, which would silently become a mesh.
EXCLUSIVE_KEYS = {
    "nodes": ("rows", "columns"),
    "rows": ("nodes",),
    "columns": ("nodes",),
    "topology": ("graph",),
    "graph": ("topology", "nodes", "rows", "columns"),
}
NOTES = ("model", "description", "sources", "assumptions")
MAX_INHERITANCE_DEPTH = 20
BY_USER = "Set by the user."


class NotedValue(NamedTuple):
    """A value in a model, and why it should be believed."""

    key: str
    value: str
    basis: Literal["source", "assumption"]
    note: str


class Part(Schema):
    """What one of something costs to buy and to run. A figure that is left out is not known."""

    price: NonNegativeFloat | None = None
    power: Power | None = None


class Model(Schema):
    """A table that may come from a file, and that says where its figures come from."""

    model: str = "custom"
    description: str = ""
    sources: dict[str, str] = {}
    assumptions: dict[str, str] = {}

    def _idle_keys(self) -> dict[str, str]:
        """Return each dotted key that can have no effect on this model, with the reason."""
        return {}

    def figures(self, prefix: str = "") -> Iterator[NotedValue]:
        """Yield each key that has a source or an assumption, with `prefix` before its name."""
        values = self.model_dump(mode="json")
        for key, note in self.sources.items():
            yield NotedValue(prefix + key, _shown(values, key), "source", note)
        for key, note in self.assumptions.items():
            yield NotedValue(prefix + key, _shown(values, key), "assumption", note)


def _shown(value: Any, key: str) -> str:
    """Return the text of the single value at a dotted key, or nothing if there is none."""
    for name in key.split("."):
        value = value.get(name) if isinstance(value, dict) else None
    return "" if value is None or isinstance(value, dict | list) else str(value)


def resolved(
    folder: str,
    given: object,
    directory: Path,
    key: str,
    base: Mapping[str, Any] = {},
    *,
    parts_of: Callable[[Mapping[str, Any]], Mapping[str, str]] = lambda table: {},
    depth: int = 0,
) -> dict[str, Any]:
    """Return the table at `key` with all that it names read in. Paths start from `directory`.

    A table that names no model changes `base`. Given a table, `parts_of` says which of its keys
    hold models of their own, and from which folder.
    """
    table = {"model": given} if isinstance(given, str) else given
    if not isinstance(table, Mapping):
        raise InputError(f"should be the name of a model, or a table, not {given!r}", key)
    if depth > MAX_INHERITANCE_DEPTH:
        raise InputError(f"{table.get('model')} is built on itself", f"{key}.model")
    if "model" in table:
        path = _locate(folder, str(table["model"]), directory, key)
        parent = read_toml(path)
        base = resolved(folder, parent, path.parent, key, parts_of=parts_of, depth=depth + 1)
    parts = parts_of({**base, **table})
    displaced = {excluded for name in table for excluded in EXCLUSIVE_KEYS.get(name, ())}
    merged = {name: value for name, value in base.items() if name not in displaced}

    # Parts come first, since a host and the exceptions to `processor` start from them.
    for name, value in sorted(table.items(), key=lambda item: item[0] not in parts):
        if name in parts:
            inherited = _as_table(merged.get(name))
            merged[name] = resolved(parts[name], value, directory, f"{key}.{name}", inherited)
        elif name in ("host", "processors") and isinstance(value, Mapping):
            merged[name] = _with_own_parts(name, value, merged, directory, f"{key}.{name}")
        elif name == "graph" and isinstance(value, str):
            merged[name] = str(directory / value)
        else:
            merged[name] = _laid_over(merged.get(name), value)
    return merged | _notes(base, table, parts)


def _with_own_parts(
    name: str, given: Mapping[str, Any], machine: Mapping[str, Any], directory: Path, key: str
) -> dict[str, Any]:
    """Resolve `host` or `processors`, whose parts start as the machine's own."""
    if not given:  # an empty table removes what the model had
        return {}
    table = dict(_as_table(machine.get(name)))
    for entry, value in given.items():
        part = entry if name == "host" else "processor"
        if part in HOST_PARTS:
            inherited = _as_table(table.get(entry, machine.get(part)))
            table[entry] = resolved(HOST_PARTS[part], value, directory, f"{key}.{entry}", inherited)
        else:
            table[entry] = value
    return table


def _as_table(value: object) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else {}


def _locate(folder: str, name: str, directory: Path, key: str) -> Path:
    if name.lower().endswith(".toml"):
        return directory / Path(name).expanduser()
    installed = plugins.catalogue(f"models/{folder}")
    if name not in installed:
        kind = folder.removesuffix("s")
        raise InputError(f"there is no {kind} model {name!r}: {suggestion(name, installed)}", key)
    plugins.check_unique(name, installed[name])
    return installed[name][0]


def _laid_over(old: object, new: object) -> object:
    """Return the new value. Two tables are merged, key by key."""
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        return {**old, **{name: _laid_over(old.get(name), value) for name, value in new.items()}}
    return new


def _notes(
    base: Mapping[str, Any], table: Mapping[str, Any], parts: Iterable[str]
) -> dict[str, dict[str, str]]:
    """Return the sources and assumptions, so that no note outlives the figure that it was for."""
    own = {basis: table.get(basis, {}) for basis in ("sources", "assumptions")}
    if not all(isinstance(notes, Mapping) for notes in own.values()):
        return own  # for the schema to refuse
    explained = [*own["sources"], *own["assumptions"]]
    with_own_notes = (*NOTES, *parts, "host", "processors")
    changed = [key for key in leaves(table) if key.split(".")[0] not in with_own_notes]
    replaced = [
        name
        for name, value in table.items()
        if isinstance(value, str) or "model" in _as_table(value)
    ]
    displaced = [excluded for key in changed for excluded in EXCLUSIVE_KEYS.get(key, ())]
    outdated = {*changed, *explained, *replaced, *displaced}
    notes = {}
    for basis, given in own.items():
        inherited = base.get(basis, {})
        notes[basis] = {key: note for key, note in inherited.items() if key not in outdated} | given
    for key in changed:
        if not any(covers(note, key) for note in explained):
            notes["assumptions"][key] = BY_USER
    return notes


def leaves(table: Mapping[str, Any]) -> Iterator[str]:
    """Yield the dotted key of every value in a table."""
    for name, value in table.items():
        if isinstance(value, Mapping):
            yield from (f"{name}.{leaf}" for leaf in leaves(value))
        else:
            yield name


def covers(note: str, key: str) -> bool:
    """Say whether a dotted key is the one called `note`, or lies in the table of that name."""
    return key == note or key.startswith(f"{note}.")


def idle_in_all(prefix: str, models: Iterable[Model]) -> dict[str, str]:
    """Return the keys that can have no effect on any of some models, with `prefix` before each."""
    first, *others = (model._idle_keys() for model in models)
    return {
        f"{prefix}.{key}": reason
        for key, reason in first.items()
        if all(key in other for other in others)
    }
