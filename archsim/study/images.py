"""Read pictures and truth masks in the forms that people save them."""

import io
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from archsim.counting import Array
from archsim.errors import InputError

MOST_PIXELS = 8192 * 8192
MOST_TRUTH_CLASSES = 64
FORMATS = ("PNG", "JPEG", "TIFF", "PPM", "BMP", "GIF", "WEBP")
LUMA = np.array([299, 587, 114])  # ITU-R BT.601, in thousandths so that a grey stays exact


def read_array(path: Path) -> Array:
    """Return what an NPY file holds, or a picture's samples. Nothing is unpickled."""
    try:
        return _npy(path) if path.suffix.lower() == ".npy" else _picture(path)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except UnidentifiedImageError:
        raise InputError(f"{path}: not a PNG, JPEG, TIFF, PGM, BMP or NPY file") from None
    except (Image.DecompressionBombError, OverflowError):
        raise InputError(f"{path}: past the limit of {MOST_PIXELS:,} pixels") from None
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        cause = getattr(error, "strerror", None) or f"cannot be read, and may be cut short: {error}"
        hint = " (write a path with /)" * ("\\" in path.name)
        raise InputError(f"{path}: {cause}{hint}") from None


def _npy(path: Path) -> Array:
    mapped = np.lib.format.open_memmap(path, "r")
    if mapped.size > 4 * MOST_PIXELS:
        raise OverflowError
    if mapped.dtype.kind not in "biuf":
        raise InputError(f"it holds {mapped.dtype}, and not plain numbers")
    return np.array(mapped, mapped.dtype.newbyteorder("="), order="C")


def _picture(path: Path) -> Array:
    with warnings.catch_warnings(action="ignore"), Image.open(path, formats=FORMATS) as stored:
        if stored.width * stored.height > MOST_PIXELS:
            raise OverflowError
        if getattr(stored, "n_frames", 1) > 1 and stored.format != "MPO":  # a JPEG with a preview
            raise InputError("it holds several pictures, and one is needed")
        picture = ImageOps.exif_transpose(stored)
        if picture.mode[0] not in "IF":
            picture = picture.convert("RGBA")
        return np.asarray(picture)


def _channels(samples: Array) -> Array:
    """Return rows, columns, and one or three channels. Alpha is ignored."""
    if samples.ndim == 2:
        samples = samples[..., None]
    if samples.ndim != 3 or samples.shape[2] > 4 or not samples.size:
        raise InputError(f"a picture has rows and columns, and this has shape {samples.shape}")
    if samples.shape[0] * samples.shape[1] > MOST_PIXELS:
        raise InputError(f"past the limit of {MOST_PIXELS:,} pixels")
    if samples.dtype.kind == "f" and not np.isfinite(samples).all():
        raise InputError("it holds a NaN or an infinity")
    samples = samples[..., : 3 if samples.shape[2] > 2 else 1]
    return samples[..., :1] if (samples == samples[..., :1]).all() else samples


def grey(samples: Array) -> Array:
    """Return one value a pixel, still on the scale and of the kind that the file has."""
    channels = _channels(samples)
    if channels.shape[2] == 1:
        return channels[..., 0]
    luma = channels @ LUMA / 1000
    return np.asarray(luma if samples.dtype.kind == "f" else luma.round().astype(samples.dtype))


def on_one_scale(pictures: Sequence[Array], keep_floats: bool = False) -> list[Array]:
    """Put grey pictures on the scale 0-255. Those stored alike are scaled alike.

    Each lossless copy of an 8-bit picture comes back as the picture: one multiplied by 257 or 256,
    one divided by 255, and one merely stored in a wider type.
    """
    scaled = [picture.astype(np.float64) for picture in pictures]
    for dtype in {picture.dtype for picture in pictures} - {np.dtype(np.uint8)}:
        alike = [new for new, old in zip(scaled, pictures, strict=True) if old.dtype == dtype]
        if not (keep_floats and dtype.kind == "f"):
            low, high = _range(np.concatenate([p.ravel() for p in alike]), dtype.kind in "fb")
            for picture in alike:
                picture[:] = (picture - low) * (255 / (high - low))
                if np.abs(picture - picture.round()).max() < 1e-3:
                    picture[:] = picture.round()
    return scaled


def _range(values: Array, fractional: bool) -> tuple[float, float]:
    """Return the values that stand for black and for white."""
    low, high = float(values.min()), float(values.max())
    if low < 0 or high > 65535:
        return low, high if high > low else low + 1
    if high <= 255:
        return 0, 1 if fractional and high <= 1 else 255
    for factor in 257, 256:
        if not (values % factor).any():
            return 0, 255 * factor
    return 0, next(2**bits - 1 for bits in (10, 12, 14, 16) if high < 2**bits)


def truth_labels(samples: Array, classes: int | None) -> tuple[Array, bool]:
    """Return a mask's labels, and whether their order is known.

    Greys that are labels already stay so, and others are numbered from the darkest. Colours have no
    order, nor do greys when some class is absent.
    """
    channels = _channels(samples)
    codes = (
        channels[..., 0] if channels.shape[2] == 1 else channels @ np.array([65537, 257, 1]) ** 2
    )
    values, labels = np.unique(codes, return_inverse=True)
    if len(values) > (classes or MOST_TRUTH_CLASSES):
        raise InputError(
            f"it has {len(values)} different values, for at most {classes or MOST_TRUTH_CLASSES} "
            "classes: save a mask without JPEG compression or smoothed edges"
        )
    if channels.shape[2] == 1 and np.isin(values, range(classes or len(values))).all():
        return codes.astype(np.uint8), True
    ordered = channels.shape[2] == 1 and len(values) == (classes or len(values))
    return labels.reshape(codes.shape).astype(np.uint8), ordered


def png(pixels: Array) -> bytes:
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, "PNG")
    return stream.getvalue()
