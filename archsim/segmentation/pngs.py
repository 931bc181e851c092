"""Write PNG files that carry a checksum, so that a rerun replaces its own output and no other."""

import hashlib
import tempfile
import warnings
from collections.abc import Mapping
from pathlib import Path

from PIL import Image
from PIL.PngImagePlugin import PngInfo

from archsim.counting import Array
from archsim.errors import InputError

# The name of a text chunk. It holds a checksum of the pixels, since editors keep such chunks.
CHECKSUM_KEY = "archsim"


def check_png(path: Path) -> None:
    """Refuse a path at which writing a PNG would mislead, or replace someone else's file."""
    if path.suffix.lower() != ".png":
        raise InputError(f"{path}: the output is a PNG, so its name must end in .png")
    try:
        taken = path.is_symlink() or (path.exists() and not _is_ours(path))
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}") from None
    if taken:
        raise InputError(
            f"{path} was not written by archsim segment, or has been changed since: "
            "move it, or choose another name"
        )


def write_pngs(pictures: Mapping[Path, Array]) -> None:
    """Write each file whole or not at all."""
    for path, pixels in pictures.items():
        picture = Image.fromarray(pixels)
        chunks = PngInfo()
        chunks.add_text(CHECKSUM_KEY, _checksum(picture))
        check_png(path)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=path.parent, prefix=".archsim-") as temporary:
                staged = Path(temporary, "staged")
                picture.save(staged, "PNG", pnginfo=chunks)
                staged.replace(path)
        except OSError as error:
            raise InputError(f"{path} cannot be written: {error.strerror}") from None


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
