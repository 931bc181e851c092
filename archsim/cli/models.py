"""Keep what a run learned."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from archsim.cli import shared
from archsim.errors import InputError

if TYPE_CHECKING:
    from archsim.segmentation.mesh import Model

Folder = Annotated[Path, typer.Argument(metavar="RESULT_DIR", help="The folder of a result.")]
Files = Annotated[
    list[Path], typer.Argument(metavar="MODEL.json...", help="A file for each model in the result.")
]


def save_model(result: Folder, files: Files) -> None:
    """Save the Markov mesh models that a run learned, to fuse later through input.models."""
    from archsim.study.results import Result
    from archsim.workloads.meshes import models_in

    with shared.command():
        if not (models := models_in(Result.load(result).arrays)):
            raise InputError(f"{result}: this result holds no Markov mesh model")
        if not len(models) == len(files) == len({file.resolve() for file in files}):
            raise InputError(
                f"{result}: name a different file for each model: it has {len(models)}"
            )
        check_files(files)
        write_models(files, models)


def check_files(files: Sequence[Path]) -> None:
    from archsim.study.folders import check_folder

    for file in files:
        if file.suffix.lower() != ".json":
            raise InputError(f"{file}: a model's file ends in .json")
        check_folder(file.parent, [file.name])


def write_models(files: Sequence[Path], models: Sequence["Model"]) -> None:
    from archsim.segmentation.mesh import model_json
    from archsim.study.folders import write_folder

    for file, model in zip(files, models, strict=True):
        write_folder(file.parent, {file.name: model_json(model).encode()}, keep_others=True)
