"""The result of a run, in memory and in its folder."""

import io
import json
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from archsim.counting import Array
from archsim.engine import Record
from archsim.errors import InputError
from archsim.schema import read_text
from archsim.study.images import png

FORMAT = 1
DOCUMENT = "result.json"


@dataclass(eq=False)
class Result:
    """Each key of `result.json` is an attribute, and also an item."""

    document: dict[str, Any]
    details: dict[str, Any] = field(repr=False)  # for drawing: timeline, critical path and edges
    arrays: dict[str, Array] = field(repr=False)  # that the workload returned
    pictures: dict[str, Array] = field(repr=False)  # the image and its truth, as bytes
    record: Record | None = field(default=None, repr=False)  # only of a run just made

    def __getattr__(self, key: str) -> Any:
        if key not in vars(self).get("document", ()):
            raise AttributeError(f"a result has no {key}")
        return self.document[key]

    def __getitem__(self, key: str) -> Any:
        return self.document[key]

    def __repr__(self) -> str:
        return f"<Result {self.title!r}: {self.seconds:.6g} s on {self.machine['name']}>"

    @property
    def labels(self) -> Array | None:
        return self.arrays.get("labels")

    def json(self) -> str:
        return json.dumps(self.document, indent=2, allow_nan=False) + "\n"

    def files(self) -> dict[str, bytes]:
        """Return the files from which `load` can bring the whole result back."""
        stream = io.BytesIO()
        arrays: dict[str, Any] = {f"arrays/{name}": array for name, array in self.arrays.items()}
        arrays |= {f"pictures/{name}": picture for name, picture in self.pictures.items()}
        np.savez(stream, **arrays)
        files = {"arrays.npz": stream.getvalue(), "details.json": json.dumps(self.details).encode()}
        if self.labels is not None and self.labels.ndim == 2 and self.labels.dtype == np.uint8:
            files["labels.png"] = png(self.labels)
        return files | {DOCUMENT: self.json().encode()}

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        """Read a result's folder, given it or its `result.json`. Nothing is unpickled."""
        folder = Path(folder).parent if Path(folder).name == DOCUMENT else Path(folder)
        if not (folder / DOCUMENT).is_file():
            raise InputError(f"{folder}: not a result folder, since it has no {DOCUMENT}")
        try:
            document = json.loads(read_text(folder / DOCUMENT))
            if document["format"] != FORMAT:
                raise InputError(f"format {document['format']} needs a newer archsim")
            details = json.loads(read_text(folder / "details.json"))
            with np.load(folder / "arrays.npz", allow_pickle=False) as stored:
                arrays = {name: stored[f"arrays/{name}"] for name in document["arrays"]}
                pictures = {n[9:]: stored[n] for n in stored if n.startswith("pictures/")}
        except (OSError, ValueError, LookupError, TypeError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(f"{folder}: this result cannot be read: {error}") from None
        return cls(document, details, arrays, pictures)
