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


def resolved(folder: str, given: object, directory: Path, key: str, depth: int = 0) -> Any:
    """Return a model's table with all that it names read in. Paths are relative to `directory`."""
    table = {"model": given} if isinstance(given, str) else given
    if not isinstance(table, Mapping):
        raise InputError(f"{key}: should be the name of a model, or a table, not {given!r}")
    if depth > DEEPEST_INHERITANCE:
        raise InputError(f"{key}.model: {table.get('model')} is built on itself")
    base = {}
    if "model" in table:
        path = _locate(folder, str(table["model"]), directory, key)
        base = resolved(folder, read_toml(path), path.parent, key, depth + 1)
    return _laid_over(base, table, directory, key, depth)


def _locate(folder: str, name: str, directory: Path, key: str) -> Path:
    if name.lower().endswith(".toml"):
        return directory / name
    if name not in (names := shipped_models(folder)):
        kind = folder.removesuffix("s")
        raise InputError(f"{key}: there is no {kind} model {name!r}: {suggestion(name, names)}")
    return names[name]


def _laid_over(
    base: Mapping[str, Any], table: Mapping[str, Any], directory: Path, key: str, depth: int
) -> dict[str, Any]:
    displaced = {rival for name in table for rival in RIVALS.get(name, ())}
    merged = {name: value for name, value in base.items() if name not in displaced}
    for name, value in table.items():
        folder = "processors" if key.endswith(".processors") else PARTS.get(name)
        names_model = not isinstance(value, Mapping) or "model" in value
        if folder and names_model and not key.endswith(NOTES):
            value = resolved(folder, value, directory, f"{key}.{name}", depth)
        elif name == "graph" and isinstance(value, str) and not key.endswith(NOTES):
            value = str(directory / value)
        elif isinstance(value, Mapping):
            inherited = merged.get(name) if isinstance(merged.get(name), Mapping) else {}
            value = _laid_over(inherited or {}, value, directory, f"{key}.{name}", depth)
        merged[name] = value
    if "model" in merged:
        merged |= _notes(base, table)
    return merged


def _notes(base: Mapping[str, Any], table: Mapping[str, Any]) -> dict[str, dict[str, str]]:
    """Return the sources and assumptions, so that no note outlives the figure that it was for."""
    own = {basis: table.get(basis, {}) for basis in ("sources", "assumptions")}
    if not all(isinstance(notes, Mapping) for notes in own.values()):
        return {}
    explained = [*own["sources"], *own["assumptions"]]
    changed = [key for key in leaves(table) if key.split(".")[0] not in (*NOTES, *PARTS)]
    gone = {*changed, *explained, *(rival for key in changed for rival in RIVALS.get(key, ()))}
    notes = {
        basis: {key: note for key, note in base.get(basis, {}).items() if key not in gone} | given
        for basis, given in own.items()
    }
    for key in changed:
        if not any(covers(note, key) for note in explained):
            notes["assumptions"][key] = "Set by the user."
    return notes


def leaves(table: Mapping[str, Any]) -> Iterator[str]:
    """Yield the dotted key of every value in a table."""
    for name, value in table.items():
        if isinstance(value, Mapping):
            yield from (f"{name}.{leaf}" for leaf in leaves(value))
        else:
            yield name


def covers(note: str, key: str) -> bool:
    return key == note or key.startswith(f"{note}.")
