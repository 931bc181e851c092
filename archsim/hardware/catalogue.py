"""Find model files, and lay one table's keys over the model that it names."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import NonNegativeFloat

from archsim.errors import InputError, suggestion
from archsim.hardware.units import Power, parse
from archsim.schema import Table, read_toml, shipped_models

# Keys that hold a model of their own, and the folder in which its name is looked up.
PARTS = {
    **dict.fromkeys(["processor", "controller", "cell"], "processors"),
    **dict.fromkeys(["link", "bus", "wire", "pixel_port", "read_out_port"], "links"),
}
# Ways to give a machine's shape: a key that is set displaces the inherited others.
RIVALS = {
    "nodes": ("rows", "columns", "graph"),
    "rows": ("nodes", "graph"),
    "columns": ("nodes", "graph"),
    "topology": ("graph",),
    "graph": ("topology", "nodes", "rows", "columns"),
}
NOTES = ("model", "description", "sources", "assumptions")
DEEPEST_INHERITANCE = 20
BY_USER = "Set by the user."


class Figure(NamedTuple):
    """A value in a model, and why it should be believed."""

    key: str
    value: str
    basis: Literal["source", "assumption"]
    note: str


class Part(Table):
    """What one of something costs to buy and to run."""

    price: NonNegativeFloat = 0
    power: Power = parse("0 W", "W")


class Model(Table):
    """A table that may come from a file, and that says where its figures come from."""

    model: str = "custom"
    description: str = ""
    sources: dict[str, str] = {}
    assumptions: dict[str, str] = {}

    def figures(self, prefix: str = "") -> Iterator[Figure]:
        values = self.model_dump(mode="json")
        for key, note in self.sources.items():
            yield Figure(prefix + key, _shown(values, key), "source", note)
        for key, note in self.assumptions.items():
            yield Figure(prefix + key, _shown(values, key), "assumption", note)


def _shown(value: Any, key: str) -> str:
    for name in key.split("."):
        value = value.get(name) if isinstance(value, dict) else None
    return "" if value is None or isinstance(value, dict | list) else str(value)


def resolved(
    folder: str,
    given: object,
    directory: Path,
    key: str,
    base: Mapping[str, Any] = {},
    depth: int = 0,
) -> dict[str, Any]:
    """Return a model's table with all that it names read in. Paths are relative to `directory`.

    A table that names no model changes `base`.
    """
    table = {"model": given} if isinstance(given, str) else given
    if not isinstance(table, Mapping):
        raise InputError(f"{key}: should be the name of a model, or a table, not {given!r}")
    if depth > DEEPEST_INHERITANCE:
        raise InputError(f"{key}.model: {table.get('model')} is built on itself")
    if "model" in table:
        path = _locate(folder, str(table["model"]), directory, key)
        base = resolved(folder, read_toml(path), path.parent, key, {}, depth + 1)
    displaced = {rival for name in table for rival in RIVALS.get(name, ())}
    merged = {name: value for name, value in base.items() if name not in displaced}

    def part(kind: str, value: object, name: str, old: object) -> dict[str, Any]:
        old = old if isinstance(old, Mapping) else {}
        return resolved(kind, value, directory, f"{key}.{name}", old, depth)

    for name, value in sorted(table.items(), key=lambda item: item[0] not in PARTS):
        old = merged.get(name)
        if name in PARTS:
            value = part(PARTS[name], value, name, old)
        elif name in ("host", "processors") and isinstance(value, Mapping):
            # Their own processors and links start as the machine's. An empty table starts afresh.
            value, entries = dict(old) if value and isinstance(old, Mapping) else {}, value
            for entry, own in entries.items():
                kind = entry if name == "host" else "processor"
                start = value.get(entry, merged.get(kind))
                value[entry] = (
                    part(PARTS[kind], own, f"{name}.{entry}", start) if kind in PARTS else own
                )
        elif name == "graph" and isinstance(value, str):
            value = str(directory / value)
        merged[name] = value if name in (*PARTS, "host", "processors") else _laid_over(old, value)
    return merged | _notes(base, table)


def _locate(folder: str, name: str, directory: Path, key: str) -> Path:
    if name.lower().endswith(".toml"):
        return directory / Path(name).expanduser()
    if name not in (names := shipped_models(folder)):
        kind = folder.removesuffix("s")
        raise InputError(f"{key}: there is no {kind} model {name!r}: {suggestion(name, names)}")
    return names[name]


def _laid_over(old: object, new: object) -> object:
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        return {**old, **{name: _laid_over(old.get(name), value) for name, value in new.items()}}
    return new


def _notes(base: Mapping[str, Any], table: Mapping[str, Any]) -> dict[str, dict[str, str]]:
    """Return the sources and assumptions, so that no note outlives the figure that it was for."""
    own = {basis: table.get(basis, {}) for basis in ("sources", "assumptions")}
    if not all(isinstance(notes, Mapping) for notes in own.values()):
        return own  # for the schema to refuse
    explained = [*own["sources"], *own["assumptions"]]
    with_own_notes = (*NOTES, *PARTS, "host", "processors")
    changed = [key for key in leaves(table) if key.split(".")[0] not in with_own_notes]
    replaced = [name for name, v in table.items() if isinstance(v, str) or "model" in _keys(v)]
    gone = {*changed, *explained, *replaced, *(r for key in changed for r in RIVALS.get(key, ()))}
    notes = {
        basis: {key: note for key, note in base.get(basis, {}).items() if key not in gone} | given
        for basis, given in own.items()
    }
    for key in changed:
        if not any(covers(note, key) for note in explained):
            notes["assumptions"][key] = BY_USER
    return notes


def _keys(value: object) -> list[str]:
    return list(value) if isinstance(value, Mapping) else []


def leaves(table: Mapping[str, Any]) -> Iterator[str]:
    """Yield the dotted key of every value in a table."""
    for name, value in table.items():
        if isinstance(value, Mapping):
            yield from (f"{name}.{leaf}" for leaf in leaves(value))
        else:
            yield name


def covers(note: str, key: str) -> bool:
    return key == note or key.startswith(f"{note}.")
