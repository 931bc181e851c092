"""Read an array from an NPY file or a picture, and write one as a PNG."""

import io
import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from archsim.counting import Array
from archsim.errors import InputError

MAX_PIXELS = 8192 * 8192
FORMATS = ("PNG", "JPEG", "TIFF", "PPM", "BMP", "GIF", "WEBP")
ARRAY_SUFFIXES = (
    ".npy",
    ".png",
    ".jpg",
    ".jpeg",
    ".tif",
    ".tiff",
    ".pgm",
    ".ppm",
    ".bmp",
    ".gif",
    ".webp",
)


def read_array(path: Path) -> Array:
    """Return what an NPY file holds, or a picture's samples. Nothing is unpickled."""
    try:
        return _npy(path) if path.suffix.lower() == ".npy" else _picture(path)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except UnidentifiedImageError:
        raise InputError(
            f"{path}: not a PNG, JPEG, TIFF, PGM, BMP, GIF, WebP or NPY file"
        ) from None
    except (Image.DecompressionBombError, OverflowError):
        raise InputError(f"{path}: past the limit of {MAX_PIXELS:,} pixels") from None
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        cause = getattr(error, "strerror", None) or f"cannot be read, and may be cut short: {error}"
        hint = " (write a path with /)" if "\\" in path.name else ""
        raise InputError(f"{path}: {cause}{hint}") from None


def _npy(path: Path) -> Array:
    mapped = np.lib.format.open_memmap(path, "r")
    if mapped.size > 4 * MAX_PIXELS:
        raise OverflowError
    if mapped.dtype.kind not in "biuf":
        raise InputError(f"it holds {mapped.dtype}, and not plain numbers")
    return np.array(mapped, mapped.dtype.newbyteorder("="), order="C")


def _picture(path: Path) -> Array:
    with warnings.catch_warnings(action="ignore"), Image.open(path, formats=FORMATS) as stored:
        if stored.width * stored.height > MAX_PIXELS:
            raise OverflowError
        if getattr(stored, "n_frames", 1) > 1 and stored.format != "MPO":  # a JPEG with a preview
            raise InputError("it holds several pictures, and one is needed")
        picture = ImageOps.exif_transpose(stored)
        if picture.mode[0] not in "IF":
            picture = picture.convert("RGBA")
        return np.asarray(picture)


def png(pixels: Array) -> bytes:
    """Return the bytes of a PNG file."""
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, "PNG")
    return stream.getvalue()
