"""Every key of every shipped model and workload moves some output, or else is refused.

Keys are listed from the schemas and the signatures, so a new one is covered as soon as it exists.
"""

import copy
import dataclasses
import functools
import inspect
import math
import typing
from contextlib import suppress
from pathlib import Path
from typing import Literal, get_args, get_origin

import numpy as np
import pytest
from pydantic import BaseModel, TypeAdapter

import archsim
from archsim import InputError, SimulationError, plugins
from archsim.counting import KINDS, Block, Operation, Profile, Work
from archsim.hardware import Cost, Link, Processor, catalogue, descriptions
from archsim.hardware.riscv.cores import Cache
from archsim.scenario import accounts, jobs, workloads
from archsim.scenario.scenarios import Scenario
from archsim.scenario.values import digest

# A key is given each of these that its type allows, until one has an effect.
VALUES = [
    *(True, False, 8, 2, 32, 1, 0, 0.25),
    *("40 MHz", "8 B", "1 B", "3 ms", "1 Mbit/s", "7 W"),
    *([2, 1], [4, 4], [0], [[0, 1], [1, 2], [1, 3]]),
    [{"rate": "1 Mbit/s", "one_way": 30, "both_ways": 40}],
]
MOVED, REFUSED, IGNORED = "moved", "refused", "ignored"


def values_for(annotation):
    """Return the values with which to try a key of this type."""
    options = [each for part in (annotation, *get_args(annotation)) for each in literals(part)]
    adapter = TypeAdapter(annotation)
    for value in VALUES:
        if isinstance(value, bool) == (bool in (annotation, *get_args(annotation))):
            with suppress(ValueError, TypeError):
                adapter.validate_python(value)
                options.append(value)
    return list({repr(value): value for value in options}.values())


def literals(annotation):
    return get_args(annotation) if get_origin(annotation) is Literal else ()


def verdict(observe, values):
    """Say whether any value moves what is observed, or whether all but the present are refused."""
    unmoved = 0
    for value in values:
        with suppress(InputError):
            if observe(value):
                return MOVED
            unmoved += 1
    return REFUSED if unmoved <= 1 < len(values) or unmoved == 0 < len(values) else IGNORED


# Machines

CONSTANTS = {kind: (1, 2, 4, 1000) for kind in KINDS if kind.endswith("_constant")}
CONSTANTS["float_constant"] = (None,)
OPERATIONS = [
    Operation(kind, 0, value, "byte" if kind == "stride_constant" else None)
    for kind in KINDS
    for value in CONSTANTS.get(kind, [None])
]
EVERY_OPERATION = Profile(tuple(Block("", "", (operation,)) for operation in OPERATIONS))
EACH_MANY_TIMES = Work({EVERY_OPERATION: 1000 + np.arange(len(OPERATIONS))})
EACH_DECLARED = Work.of(**{kind: 1000 + k for k, kind in enumerate(KINDS)})
CACHE_SHAPES = {"size": ["64 B", "4 KiB"], "line": ["16 B", "64 B"], "ways": [2, 4]}
FIELDS = [{"mean": 100, "variance": 60}, {"mean": 120, "variance": 200}]


@functools.cache
def keys_of(schema, every_kind=False):
    """Return each dotted key of a schema, and of the tables in it, with the values to try."""
    found = {}
    for name, field in schema.model_fields.items():
        parts = field.annotation, *get_args(field.annotation)
        tables = [part for part in parts if inspect.isclass(part) and issubclass(part, BaseModel)]
        if name in (*catalogue.NOTES, "kind"):
            continue
        if name == "special":
            found["special.2"] = [77]
        elif name == "format":
            found[name] = ["float16", "q8.8"]
        elif name == "slice":
            found[name] = [1000]  # longer than a switch, or nothing would get done
        elif name in CACHE_SHAPES and issubclass(schema, Cache):
            found[name] = CACHE_SHAPES[name]
        elif Cost in tables:
            kinds = (*KINDS, "other") if every_kind else ["mul"]
            found |= {f"{name}.{kind}.cycles": [77] for kind in kinds}
            for kind in ("exp", "int_mul_constant") if every_kind else ():
                found |= prefixed(f"{name}.{kind}", keys_of(Cost))
        elif tables and get_origin(field.annotation) is dict:
            for entry in literals(get_args(field.annotation)[0]) or ["0-2"]:
                found |= prefixed(f"{name}.{entry}", keys_of(tables[0]))
        elif tables and get_origin(field.annotation) is not list:
            found |= prefixed(name, keys_of(tables[0], every_kind))
        else:
            found[name] = values_for(field.rebuild_annotation())
    return found


def prefixed(prefix, keys):
    return {f"{prefix}.{key}": values for key, values in keys.items()}


@archsim.kernel
def first(x):
    return x[0]


async def exchanges(node, out, back):
    await node.run(first, np.ones(4))
    await node.parallel(send={out: (np.arange(100), 0.5)}, receive=[back])
    return node.time


async def computes(node, inside=None):
    await node.spend(3000)
    if inside:
        await inside.send(np.ones(10))
    return node.time


async def interrupts(node, inside):
    await node.sleep("1000 cycles")
    await node.spend(10)
    woken = node.time
    await node.choose([inside], timeout="10 s")
    return woken, node.time


@archsim.kernel
def integers(a, b, x):
    """Its one float needs a call, unless there is an FPU."""
    for i in range(1, len(a)):
        v = a[i]
        if b[i] > 0:
            v = b[i - 1] // v
        a[i] = v * v >> 1
        a[0] = a[b[i - 1] * i] // 7 + 1
    return int(x[0])


@archsim.kernel
def unread(a, n):
    """It stores three numbers in a row, and loads one that it may then overwrite."""
    v = a[0]
    a[n] = a[1] = a[2] = 0
    if n > 0:
        v = 1000 // n
    return v


@archsim.kernel
def floats(x):
    return math.cos(x[0] / x[1]) ** x[0] + math.tan(x[1]) ** x[1]


def used_processors(machine):
    processors = [model for model in machine.models if isinstance(model, Processor)]
    return [each for each in processors if each.model != "latch"]


def prices(machine):
    return [
        each.cycles(EACH_DECLARED if each.isa else EACH_MANY_TIMES, size)
        for each in used_processors(machine)
        for size in (100, 40_000)
    ]


def cycles_on_cores(machine, function, *arguments):
    cores = [each for each in used_processors(machine) if each.isa]
    return [core.cycles(core.count(function, *copy.deepcopy(arguments))) for core in cores]


def short_code(machine):
    loop = cycles_on_cores(machine, integers, np.arange(1, 65), np.arange(64) % 2, np.ones(1))
    return loop, cycles_on_cores(machine, unread, np.arange(4), 3)


def long_code(machine):
    return cycles_on_cores(machine, floats, np.ones(2))


def traffic(machine):
    """Have the first node and the last exchange with distant ones, and then share their time."""
    system = archsim.System(machine, spans=None)
    actors = []
    for near in {0, machine.processors[-1]}:
        for far in {2, machine.size - 2, machine.size - 1} & set(range(machine.size)) - {near}:
            there, back = system.channel(near, far), system.channel(far, near, capacity=1)
            actors.append(system.start(near, exchanges, there, back))
            actors.append(system.start(far, exchanges, back, there))
    record = system.run()
    memory = [node.memory for node in record.nodes]
    return [actor.result for actor in actors], memory, accounts.bill(record), list(machine.edges())


def sharing(machine):
    system = archsim.System(machine, spans=None)
    actors = []
    for node in {0, machine.processors[-1]}:
        inside = system.channel(node, node)
        actors.append(system.start(node, computes, inside))
        actors.append(system.start(node, computes))
        actors.append(system.start(node, interrupts, inside, priority="high"))
    system.run()
    return [actor.result for actor in actors]


def cells(machine):
    if not machine.cells:
        return None
    image = np.random.default_rng(0).normal(110, 10, (8, 8))
    scenario = {"workload": {"name": "hierarchical", "window": 8}, "input": {"fields": FIELDS}}
    result = archsim.run(scenario, machine, image=image)
    return result.ticks, result.phases, result.link_bytes, result.cost, result.watts


PROBES = prices, short_code, traffic, sharing, cells, long_code


def built(table, changes):
    return descriptions.load_machine(
        Scenario("", {"machine": table}).changed(changes).table["machine"]
    )


def machine_verdict(table, key, values, baselines):
    # A key of a host, or of some nodes, is tried on a machine that has those already.
    section = key.partition(".")[0]
    sections = {"host": {"node": 0}, "processors": {"0-2": {}}}
    if section in sections:
        table = table | {section: sections[section]}
    if repr(table) not in baselines:
        machine = built(table, {})
        baselines[repr(table)] = {probe: probe(machine) for probe in PROBES}
    before = baselines[repr(table)]

    def moves(value):
        try:
            after = built(table, {f"machine.{key}": value})
            return any(probe(after) != before[probe] for probe in PROBES)
        except SimulationError:  # it does not fit in the node's capacity
            return True
        except InputError as error:
            if error.key:
                raise
            return True  # the topology needs more links

    return verdict(moves, values)


@pytest.fixture(autouse=True)
def _each_file_is_read_once(monkeypatch):
    monkeypatch.setattr(catalogue, "read_toml", READ_ONCE)
    monkeypatch.setattr(plugins, "catalogue", LIST_ONCE)


READ_ONCE = functools.cache(catalogue.read_toml)
LIST_ONCE = functools.cache(plugins.catalogue)
SMALL_CACHES = {"instruction_cache": {"size": "512 B"}, "data_cache": {"size": "128 B"}}
RING = {"model": "t800-grid", "topology": "ring", "nodes": 5}


def cases():
    """Yield a machine's table, and the keys to try on it, for each shipped model."""
    for name in plugins.catalogue("models/machines"):
        table = {"model": name}
        schema = type(descriptions._described(table, Path()))
        if archsim.machine(name).size == 1:  # one node has no use for most keys
            table |= {"nodes": 4, "processor": {"links": 4}}
        if name == "riscv-mesh":  # while any node has no price, the others' cannot show
            table["processor"] = {"parts": {"chip": {"price": 2, "power": "2 mW"}}}
        yield pytest.param(table, keys_of(schema), id=name)
    for name in plugins.catalogue("models/processors"):
        table = RING | {"processor": {"model": name, "links": 2}}
        if archsim.processor(name).data_cache:  # ways matter only once a cache is full
            table["processor"] |= SMALL_CACHES
        keys = keys_of(Processor, True)
        yield pytest.param(table, prefixed("processor", keys), id=name)
    for name in "instant", "pyramid-cell", "t800-20":  # these keys depend on the format
        table = RING | {"processor": {"model": name, "links": 2, "format": "q12.12"}}
        keys = {key: keys_of(Processor)[key] for key in ("format", "precision", "multiplier_bits")}
        yield pytest.param(table, prefixed("processor", keys), id=f"{name} in fixed point")
    for name in plugins.catalogue("models/links"):
        yield pytest.param(RING | {"link": name}, prefixed("link", keys_of(Link)), id=name)


@pytest.mark.parametrize(("table", "keys"), list(cases()))
def test_no_key_of_a_model_is_ignored(table, keys):
    baselines = {}
    verdicts = {key: machine_verdict(table, key, values, baselines) for key, values in keys.items()}
    ignored = [key for key in keys if verdicts[key] == IGNORED]
    assert not ignored, " ".join(ignored)
    assert MOVED in verdicts.values()


@pytest.mark.parametrize(
    ("model", "key", "value"),
    [
        ("t800-grid", "branching", 3),
        ("t800-grid", "processor.on_chip", "1 KiB"),
        ("epiphany-16", "processor.messages.forward", 9),
        ("vaxstation-3200", "link.rate", "1 MB/s"),
        ("pyramid", "cell.word", "1 B"),
        ("pyramid", "cell.messages.start", 9),
        ("pyramid", "cell.links", 9),
        ("pyramid", "cell.multiplier_bits", 16),
        ("pyramid", "cell.capacity", "1 MiB"),
    ],
)
def test_a_key_that_the_machine_rules_out_is_refused_by_name(model, key, value):
    with pytest.raises(InputError, match=f"machine.{key}: this key would have no effect"):
        built({"model": model}, {f"machine.{key}": value})


def test_a_key_is_refused_in_a_users_file_but_not_if_it_is_inherited(tmp_path):
    file = tmp_path / "mine.toml"
    file.write_text('model = "t800-grid"\nbranching = 3\n')
    with pytest.raises(InputError, match="branching"):
        archsim.machine(file)
    file.write_text('model = "t800-grid"\ntopology = "tree"\nbranching = 3\n')
    assert archsim.machine(file, topology="ring").topology.name == "ring"


def test_a_sweep_refuses_only_a_key_that_has_no_effect_at_any_point():
    def sweep(topologies):
        vary = {"machine.topology": topologies, "machine.branching": [2, 3]}
        return archsim.sweep("ping-pong", vary, jobs=1)

    assert len(sweep("ring,tree").finished) == 4
    with pytest.raises(InputError, match="branching: this key would have no effect"):
        sweep("ring,mesh")


def test_a_key_goes_when_an_override_or_a_comparison_rules_it_out():
    tree = Scenario.load("ping-pong").changed({"machine.topology": "tree", "machine.branching": 3})
    ring = {"machine.topology": "ring"}
    assert archsim.run(tree, overrides=ring).machine["topology"] == "ring"
    with pytest.raises(InputError, match="branching"):
        archsim.run(tree, overrides=ring | {"machine.branching": 2})
    vary = {"machine.topology": "ring,tree"}
    assert (
        len(archsim.compare("ping-pong", vary=vary, overrides={"machine.branching": 3}).runs) == 2
    )


# Workloads


def workload_keys(name):
    function = plugins.load(plugins.Hook.WORKLOADS, name)
    found = {}
    for parameter in workloads._parameters(function).values():
        if dataclasses.is_dataclass(parameter.annotation):
            found |= typing.get_type_hints(parameter.annotation, include_extras=True)
        elif not workloads._is_input(parameter):
            found[parameter.name] = parameter.annotation
    return {key: values_for(annotation) for key, annotation in found.items()}


def picture(seed, means, side=32):
    """Return noise with a mean for its left half and another for its right."""
    rng = np.random.default_rng(seed)
    noise = rng.normal(0, 12, (side, side + 1))
    return (np.repeat(means, side // 2) + noise[:, 1:] + 0.5 * noise[:, :-1]).round()


IMAGE = picture(0, [110, 116])
TRAINED = {"image": IMAGE, "train": [picture(1, [110, 110]), picture(2, [116, 116])]}
BINARY = {"functional": "auto-binary", "binary_a": [1, -1], "binary_b": [[0.1, 0.2], [0.3, 0.1]]}
# Each workload's inputs and keys: the plainest first, then those under which more keys apply.
SETTINGS = {
    "hierarchical": [
        (TRAINED, {"window": 32}),
        ({"image": IMAGE}, {"window": 32, "classes": 2}),
        ({"image": IMAGE > 115}, {"window": 32, **BINARY}),
    ],
    "relaxation": [
        (TRAINED, {"max_passes": 3}),
        (TRAINED, {"max_passes": 3, "perturbations": 3, "epsilon": 8, "refits": 1}),
        (TRAINED, {"max_passes": 3, "hierarchy": True, "window": 32}),
        ({"image": IMAGE}, {"max_passes": 3, "classes": 2}),
    ],
    "markov-mesh": [({"image": IMAGE}, {})],
    "texture-fusion": [(TRAINED, {})],
    "urban": [({"image": picture(0, [110, 125], side=64)}, {"window": 8})],
}
FOR_CELLS = "datapath", "layout"
# Other mappings ignore these keys, so that a sweep can vary the mapping. Every scenario has a seed.
ONLY_UNDER = {
    **{key: {"mapping": "pyramid"} for key in FOR_CELLS},
    "histogram": {"mapping": "strips"},
    "seed": {"perturbations": 2, "epsilon": 32, "flip_probability": 0.5},
}
ECHOES = ("mapping", "statistics", "block_rows", "block_columns")  # outputs that repeat a key
PYRAMID = archsim.machine("pyramid")
GRID = archsim.machine("t800-grid", nodes=4)


def outputs(name, inputs, keys):
    machine = PYRAMID if keys.get("mapping") == "pyramid" else GRID
    system = archsim.System(machine, spans=None)
    job = jobs.prepare(
        Scenario("", {"machine": machine, "workload": {"name": name, **keys}, "input": inputs})
    )
    returned = job.simulate(system)
    record = system.record
    digests = {key: digest(value) for key, value in returned.items() if key not in ECHOES}
    return record.ticks, record.messages, record.work.operations, digests


@pytest.mark.parametrize("name", plugins.registered(plugins.Hook.WORKLOADS))
def test_no_key_of_a_workload_is_ignored(name):
    baselines = {}

    def verdict_under(setting, key, values):
        inputs, keys = SETTINGS[name][setting]
        if name == "hierarchical" or key not in FOR_CELLS:
            keys = keys | ONLY_UNDER.get(key, {})
        if (setting, repr(keys)) not in baselines:
            baselines[setting, repr(keys)] = outputs(name, inputs, keys)
        before = baselines[setting, repr(keys)]
        return verdict(lambda value: outputs(name, inputs, keys | {key: value}) != before, values)

    ignored = []
    for key, values in workload_keys(name).items():
        for setting in range(len(SETTINGS[name])):
            found = verdict_under(setting, key, values)
            if found != REFUSED:
                break
        if found == IGNORED:
            ignored.append(key)
    assert not ignored, " ".join(ignored)


@pytest.mark.parametrize(
    ("name", "keys", "needs"),
    [
        ("relaxation", {"block": 1, "block_strength": 2}, "a block above 1"),
        ("texture-fusion", {"context": False, "stay": 0.5}, "context = true"),
    ],
)
def test_a_key_that_another_turns_off_is_refused(name, keys, needs):
    with pytest.raises(InputError, match=f"applies only with {needs}"):
        outputs(name, TRAINED, keys)
