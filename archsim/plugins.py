"""Find what installed packages add to archsim. The papers' workloads arrive in the same way.

A package names each thing as an entry point in one of the groups of `Hook`. Nothing is imported
until its name is used, so a run pays only for what it needs.
"""

import functools
from collections import defaultdict
from collections.abc import Sequence
from enum import StrEnum
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from archsim.errors import InputError, located

_PACKAGE = Path(__file__).parent
# A wheel holds models/ and scenarios/ inside the package, and a checkout beside it.
SHIPPED = _PACKAGE if (_PACKAGE / "models").is_dir() else _PACKAGE.parent


class Hook(StrEnum):
    """A group of entry points. `docs/plugins.md` says what each names."""

    WORKLOADS = "archsim.workloads"
    COMMANDS = "archsim.commands"
    CATALOGUES = "archsim.catalogues"
    MACHINE_KINDS = "archsim.machine_kinds"
    READERS = "archsim.readers"
    SCORERS = "archsim.scorers"
    SECTIONS = "archsim.sections"


@functools.cache
def registered(hook: Hook) -> dict[str, list[metadata.EntryPoint]]:
    """Return a hook's entry points by name, importing none of them."""
    _check_install()
    found = defaultdict(list)
    for entry in sorted(metadata.entry_points(group=hook), key=lambda e: (e.name, e.value)):
        found[entry.name].append(entry)
    return dict(found)


@functools.cache
def _check_install() -> None:
    """An editable install keeps its old entry points, and inputs would then be read wrongly."""
    if not metadata.distribution("archsim").entry_points.select(group=Hook.WORKLOADS):
        raise InputError("archsim's entry points are not registered: install it again")


def load(hook: Hook, name: str) -> Any:
    """Import the one thing that is registered under a name."""
    entries = registered(hook)[name]
    check_unique(name, [entry.value for entry in entries])
    return _imported(entries[0])


def check_unique(name: str, providers: Sequence[object]) -> None:
    """Refuse a name that two packages use, since either choice could be the wrong one."""
    if len(providers) > 1:
        raise InputError(
            f"{name!r} is ambiguous, since it names both {providers[0]} and {providers[1]}: "
            "rename or uninstall one"
        )


def catalogue(folder: str) -> dict[str, list[Path]]:
    """Return by name the TOML files under a folder, such as `models/links`, of every package."""
    found = defaultdict(list)
    for root in _catalogue_roots():
        for path in sorted((root / folder).rglob("*.toml"), key=lambda p: (len(p.parts), p)):
            found[path.stem].append(path)
    return dict(found)


@functools.cache
def _catalogue_roots() -> list[Path]:
    """Find each package's folder without importing it, so that a broken one stops no other run."""
    roots = [SHIPPED]
    for entries in registered(Hook.CATALOGUES).values():
        for entry in entries:
            if spec := find_spec(entry.module):
                roots += map(Path, spec.submodule_search_locations or ())
    return list(dict.fromkeys(roots))


def _imported(entry: metadata.EntryPoint) -> Any:
    try:
        return entry.load()
    except Exception as error:
        raise InputError(
            f"the plug-in {entry.value}, which {entry.group} calls {entry.name}, "
            f"cannot be imported: {located(error)}"
        ) from error
