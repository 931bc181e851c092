"""Turn the samples that a file holds into a grey picture, or into a mask of labels."""

from collections.abc import Sequence

import numpy as np

from archsim.counting import Array
from archsim.errors import InputError
from archsim.scenario.arrays import MAX_PIXELS

MAX_TRUTH_CLASSES = 64
LUMA = np.array([299, 587, 114])  # ITU-R BT.601, in thousandths so that a grey stays exact


def _channels(samples: Array) -> Array:
    """Return rows, columns, and one or three channels. Alpha is ignored."""
    if samples.ndim == 2:
        samples = samples[..., None]
    if samples.ndim != 3 or samples.shape[2] > 4 or not samples.size:
        raise InputError(f"a picture has rows and columns, and this has shape {samples.shape}")
    if samples.shape[0] * samples.shape[1] > MAX_PIXELS:
        raise InputError(f"past the limit of {MAX_PIXELS:,} pixels")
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
    if len(values) > (classes or MAX_TRUTH_CLASSES):
        raise InputError(
            f"it has {len(values)} different values, for at most {classes or MAX_TRUTH_CLASSES} "
            "classes: save a mask without JPEG compression or smoothed edges"
        )
    if channels.shape[2] == 1 and np.isin(values, range(classes or len(values))).all():
        return codes.astype(np.uint8), True
    ordered = channels.shape[2] == 1 and len(values) == (classes or len(values))
    return labels.reshape(codes.shape).astype(np.uint8), ordered
