"""The commands `archsim segment` and `archsim save-model`.

`archsim --help` imports this module, so anything slow is imported by the function that needs it.
"""

import os
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from archsim.cli import shared
from archsim.errors import InputError, blaming, printable

if TYPE_CHECKING:
    from archsim.counting import Array
    from archsim.segmentation.mesh import Model
    from archsim.segmentation.segmenting import Segmented


def _option(name: str, value: str, help: str) -> Any:
    return typer.Option(name, metavar=value, help=help)


ImageArgument = Annotated[Path, typer.Argument(metavar="IMAGE", help="The picture to segment.")]
OutOption = Annotated[
    Path, _option("--out", "LABELS.png", "The labels to write: grey value = label.")
]
TrainOption = Annotated[
    list[Path] | None, _option("--train", "PATCH", "A sample of a class. Repeat it for each.")
]
ClassesOption = Annotated[
    int | None, _option("--classes", "N", "Find so many classes, with no samples.")
]
MethodOption = Annotated[
    str,
    _option(
        "--method",
        "NAME",
        "robust, or the papers' hierarchical, relaxation, markov-mesh, texture-fusion or urban.",
    ),
]
SettingsOption = Annotated[
    list[str] | None, _option("--set", "KEY=VALUE", "An option of a paper's method, as order=5.")
]
OverlayOption = Annotated[
    Path | None,
    _option("--overlay", "FILE.png", "Also draw the classes, or urban's contours, on the picture."),
]
TruthOption = Annotated[
    Path | None, _option("--truth", "MASK", "Print the error against this mask.")
]
ModelsOption = Annotated[
    list[Path] | None,
    _option("--model", "FILE.json", "A saved texture to fuse. These are numbered before patches."),
]
SavesOption = Annotated[
    list[Path] | None,
    _option("--save-model", "FILE.json", "Save what texture-fusion learns: one for each --train."),
]


class _Truth(NamedTuple):
    labels: "Array"
    numbered_alike: bool  # whether a class has the same number here as in the answer


def segment(
    image: ImageArgument,
    out: OutOption,
    train: TrainOption = None,
    classes: ClassesOption = None,
    method: MethodOption = "robust",
    settings: SettingsOption = None,
    overlay: OverlayOption = None,
    truth: TruthOption = None,
    models: ModelsOption = None,
    saves: SavesOption = None,
) -> None:
    """Label each pixel of a picture by its texture, with no simulation."""
    from archsim.segmentation.pngs import check_pngs, write_pngs
    from archsim.segmentation.segmenting import solve

    train = train or []
    models = models or []
    saves = saves or []
    pngs = [out, overlay] if overlay else [out]
    inputs = [image, *train, *models]
    if truth:
        inputs.append(truth)
    _check_distinct([*pngs, *saves], inputs)
    check_pngs(pngs)
    if saves and (method != "texture-fusion" or len(saves) != len(train)):
        raise InputError("--save-model: give one for each --train, with --method texture-fusion")
    if saves:
        _check_model_files(saves)
    known_classes = 2 if method == "urban" else len(train) + len(models)
    mask = _read_truth(truth, image, known_classes) if truth else None

    with shared.working(f"Segmenting {image.name}"):
        answer = solve(image, train, classes, method, models, _options(settings or []))

    pictures = {out: answer.labels}
    if overlay:
        pictures[overlay] = _overlay(answer)
    write_pngs(pictures)
    if saves:
        _write_models(saves, answer.trained)
    print(printable(f"{out}: {_describe_shares(answer.labels, known_classes)}"))
    if not overlay:
        print("Grey value = label, so it looks black: --overlay FILE.png draws it in colour.")
    if mask:
        print(_describe_error(answer.labels, mask))


def _overlay(answer: "Segmented") -> "Array":
    from archsim.segmentation.overlays import contoured, tinted

    if answer.contours is None:
        return tinted(answer.image, answer.labels)
    return contoured(answer.image, answer.contours)


def _options(settings: Sequence[str]) -> dict[str, Any]:
    if not settings:  # scenarios are slow to import
        return {}
    from archsim.scenario.scenarios import assignment, typed_value

    pairs = map(assignment, settings)
    return {key.removeprefix("workload."): typed_value(text) for key, text in pairs}


def _check_distinct(outputs: Sequence[Path], inputs: Sequence[Path]) -> None:
    from archsim.scenario.folders import check_not_inputs

    check_not_inputs(outputs, inputs)
    for first, second in combinations(outputs, 2):
        if os.path.realpath(first) == os.path.realpath(second):
            raise InputError(f"{second} is named for two outputs: give each a file of its own")


def _read_truth(path: Path, image: Path, known_classes: int) -> _Truth:
    from archsim.scenario.arrays import read_array
    from archsim.segmentation.pictures import truth_labels

    samples = read_array(path, masked=True)
    image_shape = read_array(image).shape[:2]
    with blaming(path):
        labels, ordered = truth_labels(samples, known_classes or None)
        if len(image_shape) == 2 and labels.shape != image_shape:
            raise InputError(
                f"it is {_describe_size(labels.shape)}, "
                f"and the image is {_describe_size(image_shape)}"
            )
    return _Truth(labels, numbered_alike=ordered and known_classes > 0)


def _describe_size(shape: tuple[int, ...]) -> str:
    rows, columns = shape
    return f"{columns} wide by {rows} high"


def _describe_shares(labels: "Array", known_classes: int) -> str:
    classes = max(known_classes, int(labels.max()) + 1)
    return ", ".join(f"class {k} covers {(labels == k).mean():.1%}" for k in range(classes))


def _describe_error(labels: "Array", truth: _Truth) -> str:
    from archsim.segmentation.scoring import pixel_error

    error = pixel_error(labels, truth.labels, match=not truth.numbered_alike)
    note = "" if truth.numbered_alike else ", with the classes matched to the truth's"
    return f"Pixel error: {error:.2%}{note}"


FolderArgument = Annotated[
    Path, typer.Argument(metavar="RESULT_DIR", help="The folder of a result.")
]
FilesArgument = Annotated[
    list[Path], typer.Argument(metavar="MODEL.json...", help="A file for each model in the result.")
]


def save_model(result: FolderArgument, files: FilesArgument) -> None:
    """Save the Markov mesh models that a run learned, to fuse later through input.models."""
    from archsim.scenario.results import Result
    from archsim.segmentation.mesh.storage import models_in

    models = models_in(Result.load(result).arrays)
    if not models:
        raise InputError(f"{result}: this result holds no Markov mesh model")
    if not len(models) == len(files) == len({file.resolve() for file in files}):
        raise InputError(f"{result}: name a different file for each model: it has {len(models)}")
    _check_model_files(files)
    _write_models(files, models)


def _check_model_files(files: Sequence[Path]) -> None:
    from archsim.segmentation.mesh.storage import model_output

    for file in files:
        if file.suffix.lower() != ".json":
            raise InputError(f"{file}: a model's file ends in .json")
        model_output(file).check()


def _write_models(files: Sequence[Path], models: Sequence["Model"]) -> None:
    from archsim.segmentation import mesh

    for file, model in zip(files, models, strict=True):
        mesh.save_model(model, file)
