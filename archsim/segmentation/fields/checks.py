"""Check images and labellings, and give them the one type that the kernels are compiled for."""

import numpy as np
from numpy.typing import ArrayLike

from archsim.counting import Array

MAX_CLASSES = 256  # a label is a byte


def as_image(values: ArrayLike) -> Array:
    """Return rows and columns of finite floats, copying only if need be."""
    image = np.require(values, np.float64, ["C", "W"])
    if image.ndim != 2 or not image.size:
        raise ValueError(f"an image has rows and columns of grey levels, not shape {image.shape}")
    if not np.isfinite(image).all():
        raise ValueError("the image holds a NaN or an infinity")
    return image


def as_pixels(values: ArrayLike) -> Array:
    """As `as_image`, but leave bytes as they are, so that a kernel pays for converting them."""
    image = np.asarray(values)
    if image.dtype == np.uint8 and image.ndim == 2 and image.size:
        return np.require(image, requirements=["C", "W"])
    return as_image(image)


def as_labels(values: ArrayLike, shape: tuple[int, ...], classes: int) -> Array:
    """Return a copy as bytes, having checked its shape and that every label is a class."""
    labels = np.asarray(values)
    if labels.shape != shape:
        raise ValueError(f"the labels have shape {labels.shape}, but the image has {shape}")
    if labels.dtype.kind not in "biu" or labels.min() < 0 or labels.max() >= classes:
        raise ValueError(f"labels must be integers from 0 to {classes - 1}")
    return labels.astype(np.uint8, order="C")


def check_classes(classes: int) -> None:
    """Refuse a number of classes that a byte cannot label."""
    if not 1 <= classes <= MAX_CLASSES:
        raise ValueError(f"there must be from 1 to {MAX_CLASSES} classes, not {classes}")
