"""Turn the samples that a file holds into a grey picture, or into a mask of labels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from archsim.counting import Array
from archsim.errors import InputError
from archsim.scenario.rasters import MAX_PIXELS, TOO_LARGE
from archsim.segmentation.gaps import check_gaps, extent, filled, without_data

MAX_TRUTH_CLASSES = 64
LUMA = np.array([299, 587, 114])  # ITU-R BT.601, in thousandths so that a grey stays exact
DEPTHS = (10, 12, 14, 16)  # the bits that a camera's samples may have
# White in a deep copy of 8 bits, which either fills the range or is shifted. The widest is first.
COPIED_WHITES: list[int] = [
    white for n in (32, *DEPTHS[::-1]) for white in (2**n - 1, 255 * 2 ** (n - 8))
]


class Channels(NamedTuple):
    """A picture with its gaps filled."""

    samples: Array  # rows, columns, and one or three channels
    extent: tuple[slice, slice]  # outside this, no pixel had data


def channels(samples: Array, max_bordering: float = 0) -> Channels:
    """Check a picture, and drop its alpha and any channels that repeat.

    Gaps of pixels with no data are filled, or refused if more than the share `max_bordering` of the
    other pixels border one.
    """
    if samples.ndim == 2:
        samples = samples[..., None]
    if samples.ndim != 3 or samples.shape[2] > 4 or not samples.size:
        raise InputError(f"a picture has rows and columns, and this has shape {samples.shape}")
    if samples.shape[0] * samples.shape[1] > MAX_PIXELS:
        raise InputError(TOO_LARGE)
    samples = samples[..., : 3 if samples.shape[2] > 2 else 1]
    missing = without_data(samples)
    check_gaps(missing, max_bordering)
    samples = filled(np.ma.getdata(samples), missing)
    is_grey = (samples == samples[..., :1]).all()
    return Channels(samples[..., :1] if is_grey else samples, extent(missing))


def grey(samples: Array) -> Array:
    """Return one value a pixel, still on the scale and of the kind that the file has."""
    return _luma(channels(samples).samples)


def _luma(picture: Array) -> Array:
    if picture.shape[2] == 1:
        return picture[..., 0]
    luma = picture @ LUMA / 1000
    return np.asarray(luma if picture.dtype.kind == "f" else luma.round().astype(picture.dtype))


def on_one_scale(pictures: Sequence[Array], keep_floats: bool = False) -> list[Array]:
    """Make the `channels` of pictures grey, from 0 to 255. Those stored alike are scaled alike.

    Each lossless copy of an 8-bit picture comes back as the picture: one widened to more bits, one
    divided by 255, and one merely stored in a wider type.
    """
    scales = _scales([picture for picture in pictures if picture.dtype != np.uint8])
    greys = []
    for picture in pictures:
        is_kept = picture.dtype == np.uint8 or (keep_floats and picture.dtype.kind == "f")
        scaled = picture if is_kept else _scaled(picture, *scales[picture.dtype])
        greys.append(_luma(scaled).astype(np.float64))
    return greys


def _scales(pictures: Sequence[Array]) -> dict[np.dtype[np.generic], tuple[float, float]]:
    """Return the values that stand for black and for white in each type.

    If a type's scale depends on the range that its pictures happen to have, the other floats, or
    the other integers, share it.
    """
    scales = {}
    for dtype in {picture.dtype for picture in pictures}:
        white = _evident_white([picture for picture in pictures if picture.dtype == dtype])
        if white:
            scales[dtype] = (0.0, float(white))
    for kinds in "f", "iu":
        family = [picture for picture in pictures if picture.dtype.kind in kinds]
        if any(picture.dtype not in scales for picture in family):
            scales |= dict.fromkeys((picture.dtype for picture in family), _fitted_scale(family))
    return scales


def _extremes(pictures: Sequence[Array]) -> tuple[float, float]:
    low = min(float(picture.min()) for picture in pictures)
    high = max(float(picture.max()) for picture in pictures)
    return low, high


def _evident_white(pictures: Sequence[Array]) -> int | None:
    """Return white, if pictures of one type are fractions, greys to 255, or copies of those."""
    low, high = _extremes(pictures)
    if low < 0:
        return None
    if high <= 255:
        return 1 if high <= 1 and pictures[0].dtype.kind in "fb" else 255
    for white in COPIED_WHITES:
        if high <= white and all(_is_copy(picture, white) for picture in pictures):
            return white
    return None


def _is_copy(picture: Array, white: float) -> bool:
    """Say whether each value is one of 256 evenly spaced greys, rounded to a whole number."""
    step = white / 255
    for part in picture[:1], picture:  # one row settles most cases
        values = part.astype(np.float64)
        if (np.rint(np.rint(values / step) * step) != values).any():
            return False
    return True


def _fitted_scale(pictures: Sequence[Array]) -> tuple[float, float]:
    low, high = _extremes(pictures)
    if low < 0 or high > 65535:
        return low, high if high > low else low + 1
    return 0, next(2**bits - 1 for bits in DEPTHS if high < 2**bits)


def _scaled(picture: Array, black: float, white: float) -> Array:
    """Return values from 0 to 255: as bytes if they are whole, but for the rounding of a copy."""
    scaled = (picture.astype(np.float64) - black) * (255 / (white - black))
    tolerance = 0.125 if picture.dtype == np.float16 else 1e-3
    is_deep_copy = not black and white in COPIED_WHITES and _is_copy(picture, white)
    if is_deep_copy or np.abs(scaled - scaled.round()).max() < tolerance:
        return scaled.round().astype(np.uint8)
    return scaled


def truth_labels(samples: Array, classes: int | None) -> tuple[Array, bool]:
    """Return a mask's labels, and whether their order is known."""
    (labels,), ordered = labelled([samples], classes)
    return labels, ordered


def labelled(masks: Sequence[Array], classes: int | None) -> tuple[list[Array], bool]:
    """Return the labels of masks that are numbered alike, and whether their order is known.

    Greys that are labels already stay so, and others are numbered from the darkest. Colours have no
    order, nor has a transparent background, nor have greys when some class is absent.
    """
    codes, greys = zip(*map(_codes, masks), strict=True)
    values = np.unique(np.concatenate([np.unique(each) for each in codes]))
    if len(values) > (classes or MAX_TRUTH_CLASSES):
        raise InputError(
            f"it has {len(values)} different values, for at most {classes or MAX_TRUTH_CLASSES} "
            "classes: save a mask without JPEG compression or smoothed edges"
        )
    if all(greys) and np.isin(values, range(classes or len(values))).all():
        return [each.astype(np.uint8) for each in codes], True
    ordered = all(greys) and len(values) == (classes or len(values))
    return [values.searchsorted(each).astype(np.uint8) for each in codes], ordered


def _codes(mask: Array) -> tuple[Array, bool]:
    """Return a number for each pixel's colour, and whether those numbers are greys."""
    colours = channels(mask).samples
    is_grey = colours.shape[2] == 1
    codes = colours[..., 0] if is_grey else colours @ np.array([65537, 257, 1]) ** 2
    has_alpha = mask.ndim == 3 and mask.shape[2] in (2, 4)
    if not has_alpha or mask[..., -1].all() or not mask[..., -1].any():
        return codes, is_grey
    alpha = mask[..., -1]
    is_clear = alpha < alpha.max() / 2
    hidden = np.unique(codes[is_clear])
    if len(hidden) == 1 and hidden[0] not in codes[~is_clear]:  # the colours alone tell the classes
        return codes, is_grey
    return np.where(is_clear, -1, codes.astype(np.result_type(codes, np.int64))), False
