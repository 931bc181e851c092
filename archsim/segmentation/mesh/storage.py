"""Keep a trained model, as a JSON document or among the arrays of a result.

Floats are written in full, so a copy labels identically.
"""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from archsim.counting import Array
from archsim.scenario.folders import SAVE_MODEL, Output
from archsim.segmentation.mesh.model import MAX_STATES, Model, table_shapes

FORMAT = 1
KIND = "markov-mesh"
MIN_PROBABILITY = 1e-30  # the recurrence multiplies several, and must not underflow to zero


def model_json(model: Model) -> str:
    """Return the text of a model's file."""
    arrays = {name: array.tolist() for name, array in model._asdict().items()}
    return json.dumps({"kind": KIND, "format": FORMAT, **arrays}) + "\n"


def save_model(model: Model, path: str | Path) -> None:
    """Write a model to a JSON file, which `load_model` reads. It replaces only an earlier model."""
    path = Path(path)
    model_output(path).write({path.name: model_json(model).encode()}, keep_others=True)


def model_output(path: Path) -> Output:
    """Return the writer of a model's file."""
    return Output(path.parent, SAVE_MODEL, [path.name])


def load_model(path: str | Path) -> Model:
    """Read a saved model. Anything wrong with its content is a ValueError that names the file."""
    try:
        return _model(json.loads(Path(path).read_bytes()))
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not a usable mesh model: {error}") from None


def _model(document: object) -> Model:
    if not isinstance(document, dict) or document.get("kind") != KIND:
        raise ValueError(f'it lacks "kind": "{KIND}"')
    if document.get("format") != FORMAT:
        raise ValueError(f"its format is {document.get('format')!r}, and only {FORMAT} is known")
    if odd := document.keys() ^ {"kind", "format", *Model._fields}:
        raise ValueError(f"these keys are missing or unknown: {', '.join(sorted(odd))}")
    bounds = np.array(document["bounds"], object)
    if bounds.ndim != 1 or len(bounds) < 3 or any(type(bound) is not int for bound in bounds):
        raise ValueError("bounds must be a list of three or more integers")
    if bounds[0] != 0 or min(np.diff(bounds)) < 1 or bounds[-1] > MAX_STATES:
        raise ValueError(f"bounds must rise from 0 to the number of states, at most {MAX_STATES}")
    shapes = table_shapes(bounds[-1])
    tables = {name: _table(name, document[name], shape) for name, shape in shapes.items()}
    return Model(**tables, bounds=bounds.astype(np.uint8))


def _table(name: str, values: object, shape: tuple[int, ...]) -> Array:
    table = np.array(values, object)
    if table.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, not {table.shape}")
    if not all(type(p) in (int, float) and MIN_PROBABILITY <= p <= 1 for p in table.flat):
        raise ValueError(f"{name} must hold numbers from {MIN_PROBABILITY} to 1")
    table = table.astype(np.float64)
    if not np.allclose(table.sum(axis=0), 1):
        raise ValueError(f"{name} must sum to 1 along its first axis")
    return table


def model_arrays(models: Sequence[Model]) -> dict[str, Array]:
    """Return the tables of some models, named as a workload's outputs."""
    arrays: dict[str, Array] = {}
    for index, model in enumerate(models):
        arrays.update(zip(_array_names(index), model, strict=True))
    return arrays


def models_in(arrays: Mapping[str, Array]) -> list[Model]:
    """Return the models among a result's arrays."""
    models: list[Model] = []
    while True:
        names = _array_names(len(models))
        if not all(name in arrays for name in names):
            return models
        models.append(Model(*(arrays[name] for name in names)))


def _array_names(index: int) -> list[str]:
    return [f"model_{index}_{table}" for table in Model._fields]
