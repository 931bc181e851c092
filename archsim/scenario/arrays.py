"""Read arrays from files, and write one as a PNG.

A file is opened in two steps, so that its size is known, and can be refused, before it is decoded.
Nothing is unpickled.
"""

import io
import json
import math
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from PIL import Image

from archsim.counting import Array
from archsim.errors import InputError, blaming
from archsim.scenario.delimited import TOO_WIDE, parse_csv
from archsim.scenario.rasters import MAX_PIXELS, PICTURE_SUFFIXES, Stored, open_picture

MAX_VALUES = 4 * MAX_PIXELS  # in all the inputs of one kind. A pixel is one value
MAX_BYTES = 8 * MAX_VALUES
MAX_TEXT_BYTES = 64 * 2**20  # since text takes some thirty times its size to parse
TEXT_SUFFIXES = (".csv", ".tsv", ".json")
ARRAY_SUFFIXES = (".npy", ".npz", *TEXT_SUFFIXES, *PICTURE_SUFFIXES)


class Total:
    """Adds up the sizes of inputs, and refuses the one that takes the sum past a limit."""

    def __init__(self) -> None:
        self.values = 0
        self.nbytes = 0

    def add(self, values: int, nbytes: int = 0) -> None:
        self.values += values
        self.nbytes += nbytes
        if self.values > MAX_VALUES:
            raise InputError(
                f"this makes {self.values:,} pixels or numbers of input, "
                f"which is past the limit of {MAX_VALUES:,}"
            )
        if self.nbytes > MAX_BYTES:
            raise InputError(
                f"this makes {self.nbytes:,} bytes of input, "
                f"which is past the limit of {MAX_BYTES:,}"
            )

    def add_all(self, sources: Iterable[Path | Array], name: str = "") -> None:
        """Add arrays, and files by what their headers say. `name` is as for `read_array`."""
        for source in sources:
            if isinstance(source, Path):
                with _opened(source, name) as stored:
                    self.add(stored.values, stored.nbytes)
            else:
                channels = source.shape[2] if source.ndim == 3 and source.shape[2] in (3, 4) else 1
                self.add(source.size // channels, source.nbytes)


def read_array(source: Path | Array, name: str = "", *, masked: bool = False) -> Array:
    """Return the numbers of a file or an array, in their own type and this computer's byte order.

    `name` picks one of the arrays in an NPZ file that has several. With `masked`, a file that marks
    some pixels as having no data gives a masked array.
    """
    if isinstance(source, Path):
        with _opened(source, name) as stored:
            Total().add(stored.values, stored.nbytes)
            source = stored.decode() if masked else np.asarray(stored.decode())
    return source.astype(source.dtype.newbyteorder("="), order="C", copy=False)


def as_array(given: Any) -> Array:
    """Return an array, masked or not, or nested numbers, as an array of plain numbers."""
    try:
        array = given if isinstance(given, np.ma.MaskedArray) else np.asarray(given)
    except ValueError:
        raise InputError("its rows are not all of one length") from None
    if not array.ndim:
        raise InputError("should be a file, a list of files, or a rectangular array of numbers")
    if isinstance(given, list | tuple):
        _check_items(given, array)
    _check_is_numbers(array.dtype)
    return array


def _check_items(nested: Any, array: Array) -> None:
    """Refuse a missing item, and whole numbers that NumPy has rounded or left as objects."""
    may_be_rounded = array.dtype == np.float64 and (array >= 2.0**63).any()
    if array.dtype.kind != "O" and not may_be_rounded:
        return
    items = np.array(nested, dtype=object).ravel()
    if any(item is None for item in items):
        raise InputError("it holds a null or None: write a number, or NaN")
    if all(isinstance(item, int) for item in items):
        raise InputError(TOO_WIDE)


def _check_is_numbers(dtype: np.dtype[Any]) -> None:
    if dtype.kind not in "biuf":
        held = "text" if dtype.kind in "SU" else dtype
        raise InputError(f"it holds {held}, and not plain numbers")


@contextmanager
def _opened(path: Path, name: str) -> Iterator[Stored]:
    """Read a file's header. Any failure, here or in decoding, is a refusal that names the file."""
    suffix = path.suffix.lower()
    with blaming(path), warnings.catch_warnings(action="ignore"):
        try:
            with path.open("rb") as file:
                if suffix == ".npy":
                    yield _open_npy(file)
                elif suffix == ".npz":
                    yield _open_npz(file, name)
                elif suffix in TEXT_SUFFIXES:
                    yield _open_text(file, path)
                else:
                    yield open_picture(file)
        except InputError:
            raise
        except Exception as error:  # each decoder has types of its own for a damaged file
            cause = getattr(error, "strerror", None)
            cause = cause or f"cannot be read, and may be cut short: {error}"
            hint = " (write a path with /)" if "\\" in path.name else ""
            raise InputError(f"{cause}{hint}") from None


def _open_npy(file: IO[bytes]) -> Stored:
    is_first_version = npy.read_magic(file) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    _check_is_numbers(dtype)
    file.seek(0)
    values = math.prod(shape)
    return Stored(values, values * dtype.itemsize, lambda: npy.read_array(file, allow_pickle=False))


def _open_npz(file: IO[bytes], name: str) -> Stored:
    archive = zipfile.ZipFile(file)
    members = {member.removesuffix(".npy"): member for member in archive.namelist()}
    if not members:
        raise InputError("it holds no array")
    if len(members) == 1:
        (name,) = members
    if name not in members:
        advice = f", or call the one that is wanted {name}" if name else ""
        raise InputError(f"it holds the arrays {', '.join(members)}: save one alone{advice}")
    return _open_npy(archive.open(members[name]))


def _open_text(file: IO[bytes], path: Path) -> Stored:
    size = path.stat().st_size
    if size > MAX_TEXT_BYTES:
        raise InputError(f"past the limit of {MAX_TEXT_BYTES:,} bytes of text: save it as NPY")

    def decode() -> Array:
        try:
            text = file.read().decode("utf-8-sig")
        except UnicodeDecodeError:
            raise InputError("not UTF-8 text: save it as UTF-8") from None
        return _parse_json(text) if path.suffix.lower() == ".json" else parse_csv(text)

    most_values = size // 2  # a digit and a separator for each
    return Stored(most_values, 8 * most_values, decode)


def _parse_json(text: str) -> Array:
    try:
        nested = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"line {error.lineno}: not valid JSON: {error.msg}") from None
    if not isinstance(nested, list):
        raise InputError("should hold a list of numbers, or of such lists, as in [[1, 2], [3, 4]]")
    return as_array(nested)


def png(pixels: Array) -> bytes:
    """Return the bytes of a PNG file."""
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, "PNG")
    return stream.getvalue()
