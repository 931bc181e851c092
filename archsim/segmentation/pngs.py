"""Write PNG files that carry a checksum, so that a rerun replaces its own output and no other."""

import hashlib
import io
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

from PIL import Image
from PIL.PngImagePlugin import PngInfo

from archsim.counting import Array
from archsim.errors import InputError
from archsim.scenario.folders import check_files, write_files

# The name of a text chunk. It holds a checksum of the pixels, since editors keep such chunks.
CHECKSUM_KEY = "archsim"


def check_pngs(paths: Sequence[Path]) -> None:
    """Refuse a path at which writing a PNG would mislead, or replace someone else's file."""
    for path in paths:
        if path.suffix.lower() != ".png":
            raise InputError(f"{path}: the output is a PNG, so its name must end in .png")
    check_files(paths, "segment", _is_ours)


def write_pngs(pictures: Mapping[Path, Array]) -> None:
    """Write all the pictures, or none."""
    write_files({path: _png(pixels) for path, pixels in pictures.items()}, "segment", _is_ours)


def _png(pixels: Array) -> bytes:
    picture = Image.fromarray(pixels)
    chunks = PngInfo()
    chunks.add_text(CHECKSUM_KEY, _checksum(picture))
    stream = io.BytesIO()
    picture.save(stream, "PNG", pnginfo=chunks)
    return stream.getvalue()


def _is_ours(path: Path) -> bool:
    if not path.is_file():
        return False
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=["PNG"]) as picture:
            return CHECKSUM_KEY in picture.info and picture.info[CHECKSUM_KEY] == _checksum(picture)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return False


def _checksum(picture: Image.Image) -> str:
    return hashlib.sha256(picture.tobytes()).hexdigest()
