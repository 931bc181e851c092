"""The result of a run, in memory and in its folder.

A result shows itself through `report`, which is built on it, so its methods import that late.
"""

import io
import json
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from archsim.counting import Array
from archsim.engine import Record
from archsim.errors import InputError
from archsim.scenario.arrays import png
from archsim.scenario.rerun import RERUN
from archsim.scenario.values import digest
from archsim.schema import read_text

if TYPE_CHECKING:
    from archsim.report.finding import Finding

FORMAT = 1
DOCUMENT = "result.json"
ASSEMBLY = "assembly.txt"
TRACE_FILES = ("trace.json", "trace.vcd")


def folder_of(saved: str | Path) -> Path:
    """Return a result's folder, given that or its `result.json`."""
    path = Path(saved)
    return path.parent if path.name == DOCUMENT else path


@dataclass(eq=False)
class Result:
    """What a run gave. Each key of `result.json` is an attribute, and also an item.

    `arrays` holds the arrays that the workload returned. A result prints as a summary, and in a
    notebook it shows its report. `docs/reports.md` lists the keys.
    """

    document: dict[str, Any]
    details: dict[str, Any] = field(repr=False)  # for drawing: timeline, critical path and edges
    arrays: dict[str, Array] = field(repr=False)
    pictures: dict[str, Array] = field(repr=False)  # from readers and scorers, as bytes
    record: Record | None = field(default=None, repr=False)  # only of a run just made
    attachments: dict[str, bytes] = field(default_factory=dict)  # scenario, assembly and traces
    input_files: set[Path] = field(default_factory=set)  # which saving never replaces

    def __getattr__(self, key: str) -> Any:
        if key not in vars(self).get("document", ()):
            raise AttributeError(f"a result has no {key}")
        return self.document[key]

    def __getitem__(self, key: str) -> Any:
        return self.document[key]

    def __repr__(self) -> str:
        return f"<Result {self.title!r}: {self.seconds:.6g} s on {self.machine['name']}>"

    def __str__(self) -> str:
        from archsim.report.run import summary

        return summary(self)

    def _repr_html_(self) -> str:
        from archsim.report.run import framed_page

        return framed_page(self)

    @property
    def finding(self) -> "Finding":
        """What limits this run: `.limit` names it, `.cause` explains it, and `.advice` follows."""
        from archsim.report.run import finding_of

        return finding_of(self)

    @property
    def labels(self) -> Array | None:
        """The array named `labels`, if the workload returned one."""
        return self.arrays.get("labels")

    def save(self, folder: str | Path, *, png: bool = False) -> None:
        """Write the result and its report. With `png`, figures are PNG as well as SVG."""
        from archsim.report.run import files, output

        written = files(self, with_png=png) | self.attachments | self._files()
        output(Path(folder), self.input_files, self.attachments).write(written)

    def json(self) -> str:
        """Return the text of `result.json`."""
        return json.dumps(self.document, indent=2, allow_nan=False) + "\n"

    def _files(self) -> dict[str, bytes]:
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
        folder = folder_of(folder)
        if not (folder / DOCUMENT).is_file():
            raise InputError(f"{folder}: not a result folder, since it has no {DOCUMENT}")
        try:
            document = json.loads(read_text(folder / DOCUMENT))
            if document["format"] != FORMAT:
                raise InputError(f"format {document['format']} needs a newer archsim")
            details = json.loads(read_text(folder / "details.json"))
            with np.load(folder / "arrays.npz", allow_pickle=False) as stored:
                arrays = {name: stored[f"arrays/{name}"] for name in document["arrays"]}
                pictures = {
                    name.removeprefix("pictures/"): stored[name]
                    for name in stored
                    if name.startswith("pictures/")
                }
            for name, array in arrays.items():
                if digest(array) != document["arrays"][name]["sha256"]:
                    raise InputError(f"the array {name} is not the one that {DOCUMENT} describes")
        except (OSError, ValueError, LookupError, TypeError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(f"{folder}: this result cannot be read: {error}") from None
        result = cls(document, details, arrays, pictures)
        for name in RERUN, ASSEMBLY, *TRACE_FILES:
            if (folder / name).is_file():
                result.attachments[name] = (folder / name).read_bytes()
        return result
