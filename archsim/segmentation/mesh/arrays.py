"""Learned models among the arrays that a workload returns, so that a result keeps them."""

from collections.abc import Mapping, Sequence
from itertools import count, takewhile

from archsim.counting import Array
from archsim.segmentation.mesh import Model


def model_arrays(models: Sequence[Model]) -> dict[str, Array]:
    return {
        f"model_{k}_{name}": table
        for k, model in enumerate(models)
        for name, table in model._asdict().items()
    }


def models_in(arrays: Mapping[str, Array]) -> list[Model]:
    """Return the models among a result's arrays."""
    names = ([f"model_{k}_{name}" for name in Model._fields] for k in count())
    whole = takewhile(lambda tables: arrays.keys() >= set(tables), names)
    return [Model(*(arrays[name] for name in tables)) for tables in whole]
