"""Segment a picture, with no simulation."""

import os
from collections.abc import Sequence
from itertools import combinations, product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from archsim.cli import shared
from archsim.errors import InputError, printable

if TYPE_CHECKING:
    from archsim.counting import Array
    from archsim.segmentation.mesh import Model


def _option(name: str, value: str, help: str) -> Any:
    return typer.Option(name, metavar=value, help=help)


Image = Annotated[Path, typer.Argument(metavar="IMAGE", help="The picture to segment.")]
Out = Annotated[Path, _option("--out", "LABELS.png", "The labels to write: grey value = label.")]
Train = Annotated[
    list[Path] | None, _option("--train", "PATCH", "A sample of a class. Repeat it for each.")
]
Classes = Annotated[int | None, _option("--classes", "N", "Find so many classes, with no samples.")]
Method = Annotated[
    str,
    _option(
        "--method",
        "NAME",
        "robust, or the papers' hierarchical, relaxation, markov-mesh, texture-fusion or urban.",
    ),
]
Settings = Annotated[
    list[str] | None, _option("--set", "KEY=VALUE", "An option of a paper's method, as order=5.")
]
Overlay = Annotated[
    Path | None,
    _option("--overlay", "FILE.png", "Also draw the classes, or urban's contours, on the picture."),
]
Truth = Annotated[Path | None, _option("--truth", "MASK", "Print the error against this mask.")]
Models = Annotated[
    list[Path] | None,
    _option("--model", "FILE.json", "A saved texture to fuse. These are numbered before patches."),
]
Saves = Annotated[
    list[Path] | None,
    _option("--save-model", "FILE.json", "Save what texture-fusion learns: one for each --train."),
]


def segment(
    image: Image,
    out: Out,
    train: Train = None,
    classes: Classes = None,
    method: Method = "robust",
    settings: Settings = None,
    overlay: Overlay = None,
    truth: Truth = None,
    models: Models = None,
    saves: Saves = None,
) -> None:
    """Label each pixel of a picture by its texture, with no simulation."""
    from archsim.segmentation.pngs import check_png, write_pngs
    from archsim.segmentation.segmenting import solve

    train, models, saves = train or [], models or [], saves or []
    pngs = [out, *filter(None, [overlay])]
    _check_distinct([*pngs, *saves], [image, *train, *models, *filter(None, [truth])])
    for path in pngs:
        check_png(path)
    if saves and (method != "texture-fusion" or len(saves) != len(train)):
        raise InputError("--save-model: give one for each --train, with --method texture-fusion")
    check_files(saves)
    known = 2 if method == "urban" else len(train) + len(models)
    mask = _read_truth(truth, image, known) if truth else None
    with shared.working(f"Segmenting {image.name}"):
        answer = solve(image, train, classes, method, models, _options(settings or []))
    pictures = {out: answer.labels}
    if overlay:
        from archsim.segmentation.overlays import contoured, tinted

        pictures[overlay] = (
            tinted(answer.image, answer.labels)
            if answer.contours is None
            else contoured(answer.image, answer.contours)
        )
    write_pngs(pictures)
    if saves:
        write_models(saves, answer.trained)
    print(printable(f"{out}: {_shares(answer.labels, known)}"))
    if not overlay:
        print("Grey value = label, so it looks black: --overlay FILE.png draws it in colour.")
    if mask:
        print(_error(answer.labels, *mask))


def _options(settings: Sequence[str]) -> dict[str, Any]:
    if not settings:  # scenarios are slow to import
        return {}
    from archsim.scenario.scenarios import assignment, typed_value

    pairs = map(assignment, settings)
    return {key.removeprefix("workload."): typed_value(text) for key, text in pairs}


def _check_distinct(outputs: Sequence[Path], inputs: Sequence[Path]) -> None:
    for output, given in product(outputs, inputs):
        if os.path.exists(output) and os.path.exists(given) and output.samefile(given):
            raise InputError(f"{output} is an input, and will not be overwritten")
    for first, second in combinations(outputs, 2):
        if os.path.realpath(first) == os.path.realpath(second):
            raise InputError(f"{second} is named for two outputs: give each a file of its own")


def _read_truth(path: Path, image: Path, known: int) -> tuple["Array", bool]:
    """Return the mask's labels, and whether they are numbered as the answer's will be."""
    from archsim.errors import blaming
    from archsim.scenario.arrays import read_array
    from archsim.segmentation.pictures import truth_labels

    samples, shape = read_array(path), read_array(image).shape
    with blaming(path):
        truth, ordered = truth_labels(samples, known or None)
        if len(shape) > 1 and truth.shape != shape[:2]:
            sizes = (f"{size[1]} wide by {size[0]} high" for size in (truth.shape, shape))
            raise InputError("it is {}, and the image is {}".format(*sizes))
    return truth, ordered and known > 0


def _shares(labels: "Array", known: int) -> str:
    counts = ((labels == k).mean() for k in range(max(known, int(labels.max()) + 1)))
    return ", ".join(f"class {k} covers {share:.1%}" for k, share in enumerate(counts))


def _error(labels: "Array", truth: "Array", ordered: bool) -> str:
    from archsim.segmentation.scoring import pixel_error

    note = "" if ordered else ", with the classes matched to the truth's"
    return f"Pixel error: {pixel_error(labels, truth, match=not ordered):.2%}{note}"


Folder = Annotated[Path, typer.Argument(metavar="RESULT_DIR", help="The folder of a result.")]
Files = Annotated[
    list[Path], typer.Argument(metavar="MODEL.json...", help="A file for each model in the result.")
]


def save_model(result: Folder, files: Files) -> None:
    """Save the Markov mesh models that a run learned, to fuse later through input.models."""
    from archsim.scenario.results import Result
    from archsim.segmentation.mesh.storage import models_in

    if not (models := models_in(Result.load(result).arrays)):
        raise InputError(f"{result}: this result holds no Markov mesh model")
    if not len(models) == len(files) == len({file.resolve() for file in files}):
        raise InputError(f"{result}: name a different file for each model: it has {len(models)}")
    check_files(files)
    write_models(files, models)


def check_files(files: Sequence[Path]) -> None:
    from archsim.scenario.folders import check_folder

    for file in files:
        if file.suffix.lower() != ".json":
            raise InputError(f"{file}: a model's file ends in .json")
        check_folder(file.parent, [file.name])


def write_models(files: Sequence[Path], models: Sequence["Model"]) -> None:
    from archsim.scenario.folders import write_folder
    from archsim.segmentation.mesh import model_json

    for file, model in zip(files, models, strict=True):
        write_folder(file.parent, {file.name: model_json(model).encode()}, keep_others=True)
