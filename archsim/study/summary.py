"""Turn the record of a run into the document that is saved as `result.json`."""

import dataclasses
import hashlib
import importlib.metadata
import json
import math
from collections.abc import Mapping
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from archsim.counting import Array
from archsim.engine import System
from archsim.errors import SimulationError
from archsim.hardware import Machine
from archsim.segmentation.scoring import matched, pixel_error
from archsim.study import accounts, timing
from archsim.study.inputs import supervised_classes
from archsim.study.parts import bill
from archsim.study.results import FORMAT, Result

if TYPE_CHECKING:
    from archsim.study.jobs import Job

TIMING_RULES = 1  # raise this when the engine or the pricing rules change a simulated time


def summarise(job: "Job", system: System, outputs: Mapping[str, Any]) -> Result:
    record = system.record
    arrays, metrics = _sorted_out(outputs)
    mapping = metrics.pop("mapping", job.keys.get("mapping"))
    offline = metrics.pop("offline", None)
    ordered = metrics.pop("labels_are_ordered", supervised_classes(job.inputs.values))
    pictures, answer = _answer(job, arrays, bool(ordered and job.inputs.truth_is_ordered))
    path = record.critical_path()
    document = {
        "format": FORMAT,
        "archsim": importlib.metadata.version("archsim"),
        "title": job.title,
        "seconds": record.seconds,
        "cycles": record.cycles,
        "ticks": record.ticks,
        "ticks_a_second": job.machine.ticks_a_second,
        "processors": len(job.machine.processors) + sum(bank.lanes for bank in system.banks),
        "messages": record.messages,
        "link_bytes": record.link_bytes,
        "operations": record.work.operations,
        "declared": accounts.declared(record),
        "phases": accounts.phases(record),
        "answer": answer,
        "metrics": metrics,
        "arrays": {name: _described(array) for name, array in arrays.items()},
        **bill(record),
        "critical_path": timing.path_totals(record, path),
        "lines": accounts.costliest_lines(record),
        "workload": {
            "name": job.name,
            "mapping": mapping,
            "offline": offline,
            "keys": plain(job.keys),
        },
        "inputs": {name: digest(value) for name, value in job.inputs.values.items()},
        "scenario": {"name": job.scenario.name, "table": plain(job.scenario.table)},
        "machine": _machine(job.machine),
        "nodes": accounts.nodes(record),
        "links": accounts.links(record),
    }
    details = {
        "timeline": timing.timeline(record),
        "critical_path": timing.path_steps(record, path),
        "edges": [list(edge) for edge in job.machine.edges()],
    }
    return Result(document, details, arrays, pictures, record)


def _sorted_out(outputs: Mapping[str, Any]) -> tuple[dict[str, Array], dict[str, Any]]:
    arrays, metrics = {}, {}
    for name, value in outputs.items():
        array = None
        with suppress(ValueError):  # parts of unequal lengths are refused below
            array = np.asarray(value) if isinstance(value, np.ndarray | list | tuple) else None
        if array is not None and array.ndim and array.dtype.kind in "biufc":
            arrays[str(name)] = np.ascontiguousarray(array)
        elif isinstance(number := plain(value), int | float | None) or isinstance(value, str):
            metrics[str(name)] = number
        else:
            raise SimulationError(
                f"the workload's {name} is not a number, text or a rectangular array of numbers"
            )
    return arrays, metrics


def _answer(
    job: "Job", arrays: dict[str, Array], ordered: bool
) -> tuple[dict[str, Array], dict[str, Any]]:
    """Return the pictures that a report shows beside the answer, and the answer's own entry."""
    given, labels = job.inputs.values, arrays.get("labels")
    pictures = {"image": _preview(given["image"])} if "image" in given else {}
    answer: dict[str, Any] = {"sha256": digest(arrays) if arrays else None, "pixel_error": None}
    if labels is not None and labels.ndim == 2 and np.array_equal(labels, labels.astype(np.uint8)):
        labels = arrays["labels"] = labels.astype(np.uint8)
        answer["sha256"] = hashlib.sha256(labels.tobytes()).hexdigest()
        if (truth := given.get("truth")) is not None and truth.shape == labels.shape:
            answer["matched"] = not ordered
            pictures["truth"] = (
                matched(truth, labels).astype(np.uint8) if answer["matched"] else truth
            )
            answer["pixel_error"] = error = pixel_error(labels, pictures["truth"])
            if ordered and error > 0.5:
                answer["pixel_error_if_matched"] = pixel_error(labels, truth, match=True)
    return pictures, answer


def _preview(image: Array) -> Array:
    low, high = min(image.min(), 0), max(image.max(), 255)
    return np.asarray(np.rint((image - low) * (255 / (high - low))), np.uint8)


def _described(array: Array) -> dict[str, Any]:
    return {"shape": list(array.shape), "dtype": array.dtype.name, "sha256": digest(array)}


def _machine(machine: Machine) -> dict[str, Any]:
    models: dict[str, list[str]] = {}
    for part in machine.models:
        models.setdefault(part.model, []).append(part.model_dump_json())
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
            **{n: digest(sorted({*m}))[:12] for n, m in models.items()},
        },
        "figures": [figure._asdict() for figure in machine.figures],
    }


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
    return str(getattr(value, "name", None) or getattr(value, "__name__", type(value).__name__))


def digest(value: Any) -> str:
    """Return a hash of arrays, or of anything that `plain` can describe."""
    if isinstance(value, np.ndarray):
        content = f"{value.dtype.name}{value.shape}".encode() + value.tobytes()
    elif isinstance(value, Mapping):
        content = json.dumps(
            {key: digest(item) for key, item in value.items()}, sort_keys=True
        ).encode()
    else:
        content = json.dumps(
            [*map(digest, value)] if isinstance(value, list | tuple) else plain(value)
        ).encode()
    return hashlib.sha256(content).hexdigest()
