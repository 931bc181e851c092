"""Turn the record of a run into the document that is saved as `result.json`."""

import functools
import importlib.metadata
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from archsim.counting import FLOAT64, Array
from archsim.engine import Record
from archsim.engine.collector import collecting_rarely
from archsim.hardware import Link, Machine, Processor
from archsim.hardware.processors import CORE_KEYS
from archsim.scenario import accounts, timing
from archsim.scenario.answers import scored
from archsim.scenario.results import FORMAT, Result
from archsim.scenario.values import digest, plain

if TYPE_CHECKING:
    from archsim.scenario.jobs import Job

TIMING_RULES = 2  # raise this when the engine or the pricing rules change a simulated time
DIGEST_LENGTH = 12  # of the hash that identifies a timing model


@collecting_rarely()
def summarise(job: "Job", record: Record, outputs: Mapping[str, Any]) -> Result:
    """Return the result of a job, from the record of its run and what its workload returned."""
    arrays, metrics, notes, answer, pictures = scored(outputs, job.inputs)
    path = record.critical_path()
    work = record.work
    nodes = accounts.nodes(record)
    document = {
        "format": FORMAT,
        "archsim": _version(),
        "title": job.title,
        "seconds": record.seconds,
        "cycles": record.cycles,
        "ticks": record.ticks,
        "ticks_a_second": job.machine.ticks_a_second,
        "processors": len(job.machine.processors) + sum(bank.lanes for bank in record.banks),
        "messages": record.messages,
        "link_bytes": record.link_bytes,
        "operations": work.operations,
        **accounts.overflows(work),
        **accounts.code_counts(nodes),
        "declared": accounts.declared(record),
        "phases": accounts.phases(record),
        "answer": answer,
        "metrics": metrics,
        "arrays": {name: _described(array) for name, array in arrays.items()},
        **accounts.bill(record),
        "critical_path": timing.path_totals(record, path),
        "lines": accounts.costliest_lines(record),
        "workload": {
            "name": job.name,
            "mapping": notes.get("mapping", job.keys.get("mapping")),
            "offline": notes.get("offline"),
            "keys": plain(job.keys),
        },
        "inputs": {name: digest(value) for name, value in job.inputs.values.items()},
        "scenario": {"name": job.scenario.name, "table": plain(job.scenario.table)},
        "machine": _machine(job.machine),
        "nodes": nodes,
        "links": accounts.links(record),
    }
    details = {
        "timeline": timing.timeline(record),
        "critical_path": timing.path_steps(record, path),
        "edges": [list(edge) for edge in job.machine.edges()],
    }
    return Result(document, details, arrays, pictures, record)


def _described(array: Array) -> dict[str, Any]:
    return {"shape": list(array.shape), "dtype": array.dtype.name, "sha256": digest(array)}


def _machine(machine: Machine) -> dict[str, Any]:
    variants: dict[str, set[str]] = {}  # a model may be used with several sets of overrides
    for part in machine.models:
        variants.setdefault(part.model, set()).add(_definition(part))
    topology = machine.topology
    return {
        "name": machine.name,
        "description": machine.description,
        "clock": machine.processor.clock.text,
        "topology": "pyramid" if machine.cells else topology.name,
        "shape": list(getattr(topology, "shape", [topology.nodes])),
        "root": machine.root,
        "switching": machine.switching,
        "routing": topology.routing,
        "memory": machine.processor.memory,
        "timing_models": {
            "rules": TIMING_RULES,
            **{model: digest(sorted(found))[:DIGEST_LENGTH] for model, found in variants.items()},
        },
        "figures": [figure._asdict() for figure in machine.figures],
    }


def _definition(part: Processor | Link) -> str:
    """Return the text from which a model's version is hashed.

    It has the keys for rounding and for machine code only if they are in use, so that a processor
    keeps the version that stored results give it.
    """
    unused: set[str] = set()
    if isinstance(part, Processor) and part.format == FLOAT64.name:
        unused |= {"format", "multiplier_bits"}
    if isinstance(part, Processor) and not part.isa:
        unused |= {"isa", *CORE_KEYS}
    return part.model_dump_json(exclude=unused)


@functools.cache
def _version() -> str:
    return importlib.metadata.version("archsim")
