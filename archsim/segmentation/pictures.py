"""Turn the samples that a file holds into a grey picture, or into a mask of labels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from archsim.counting import Array
from archsim.errors import InputError
from archsim.scenario.rasters import MAX_PIXELS, TOO_LARGE, Transparent
from archsim.segmentation.gaps import MIN_GREYS, check_gaps, extent, filled, without_data

MAX_TRUTH_CLASSES = 64
LUMA = np.array([299, 587, 114])  # ITU-R BT.601, in thousandths so that a grey stays exact
DEPTHS = (10, 12, 14, 16)  # the bits that a camera's samples may have
# White in a deep copy of 8 bits, which either fills the range or is shifted. The widest is first.
COPIED_WHITES: list[int] = [
    white for n in (32, 16, 15, 14, 12, 10) for white in (2**n - 1, 255 * 2 ** (n - 8))
]
# Resampling takes a few fractions past 0 or 1: by this much at most, in this share of the pixels.
MAX_OVERSHOOT = 0.25
MAX_OVERSHOOTING = 0.01
# An image and its patches are on different scales if their greys differ by the first factor, or by
# the second while they barely overlap.
PLAIN_FACTOR = 8
APART_FACTOR = 2
BULK_SIDE = 256  # about so many rows and columns are enough to find a picture's bulk


class Channels(NamedTuple):
    """A picture with its gaps filled."""

    samples: Array  # rows, columns, and one or three channels
    extent: tuple[slice, slice]  # outside this, no pixel had data


def channels(samples: Array, max_bordering: float = 0, is_mask: bool = False) -> Channels:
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
    missing = without_data(samples, is_mask)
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
    """Make the `channels` of pictures grey, from 0 to 255.

    Each lossless copy of an 8-bit picture comes back as the picture: one widened to more bits, one
    divided by 255, and one merely stored in a wider type.
    """
    greys = []
    for picture, scale in zip(pictures, _scales(pictures), strict=True):
        is_kept = picture.dtype == np.uint8 or (keep_floats and picture.dtype.kind == "f")
        scaled = picture if is_kept else _scaled(picture, *scale)
        greys.append(_luma(scaled).astype(np.float64))
    return greys


def _scales(pictures: Sequence[Array]) -> list[tuple[float, float]]:
    """Return the values that stand for black and for white in each picture.

    If a type's scale depends on the range that its pictures happen to have, the other floats, or
    the other integers, share it.
    """
    scales = dict.fromkeys(range(len(pictures)), (0.0, 255.0))
    wide = {k: picture for k, picture in enumerate(pictures) if picture.dtype != np.uint8}
    for kinds in "b", "f", "iu":
        family = {k: picture for k, picture in wide.items() if picture.dtype.kind in kinds}
        for dtype in {picture.dtype for picture in family.values()}:
            alike = {k: picture for k, picture in family.items() if picture.dtype == dtype}
            whites = _evident_whites(list(alike.values()))
            if whites is None:
                scales |= dict.fromkeys(family, _fitted_scale(list(family.values())))
                break
            scales |= {k: (0.0, white) for k, white in zip(alike, whites, strict=True)}
    return list(scales.values())


def _evident_whites(pictures: Sequence[Array]) -> list[int] | None:
    """Return white in each picture of one type, if it is evident in all.

    A picture leaves the others' scale only if its values prove it a copy of 8 bits. A small range
    proves nothing, since the picture may be dark.
    """
    shared = _evident_white(pictures)
    if len(pictures) == 1 or shared == 1 or shared in COPIED_WHITES:
        return [shared] * len(pictures) if shared else None
    proven = [_proven_white(picture) for picture in pictures]
    rest = [picture for picture, white in zip(pictures, proven, strict=True) if not white]
    white_of_rest = _evident_white(rest) if rest else 255
    return [white or white_of_rest for white in proven] if white_of_rest else None


def _proven_white(picture: Array) -> int | None:
    """Return white, if a picture is 8 bits widened or divided by 255, and not so by chance."""
    white = _evident_white([picture])
    if white is None or white == 255:
        return None
    greys = _scaled(picture, 0, white)
    is_proven = greys.dtype == np.uint8 and len(np.unique(greys)) >= MIN_GREYS
    return white if is_proven else None


def _extremes(pictures: Sequence[Array]) -> tuple[float, float]:
    low = min(float(picture.min()) for picture in pictures)
    high = max(float(picture.max()) for picture in pictures)
    return low, high


def _evident_white(pictures: Sequence[Array]) -> int | None:
    """Return white, if pictures of one type are fractions, greys to 255, or copies of those."""
    low, high = _extremes(pictures)
    if pictures[0].dtype.kind in "fb" and _are_fractions(pictures, low, high):
        return 1
    if low < 0:
        return None
    if high <= 255:
        return 255
    for white in COPIED_WHITES:
        if high <= white and all(_is_copy(picture, white) for picture in pictures):
            return white
    return None


def _are_fractions(pictures: Sequence[Array], low: float, high: float) -> bool:
    """Say whether values, from `low` to `high`, are between 0 and 1 but for a small overshoot."""
    if high > 1 + MAX_OVERSHOOT or low < -MAX_OVERSHOOT * high:
        return False
    outside = sum(np.count_nonzero((picture < 0) | (picture > 1)) for picture in pictures)
    return bool(outside <= MAX_OVERSHOOTING * sum(picture.size for picture in pictures))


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
    white = next(2**bits - 1 for bits in DEPTHS if high < 2**bits)
    is_signed = all(picture.dtype == np.int16 for picture in pictures)
    return 0, min(white, 2**15 - 1) if is_signed else white


def _scaled(picture: Array, black: float, white: float) -> Array:
    """Return values from 0 to 255: as bytes if they are whole, but for the rounding of a copy."""
    scaled = (picture.astype(np.float64) - black) * (255 / (white - black))
    scaled.clip(0, 255, out=scaled)
    tolerance = 0.125 if picture.dtype == np.float16 else 1e-3
    is_deep_copy = not black and white in COPIED_WHITES and _is_copy(picture, white)
    if is_deep_copy or np.abs(scaled - scaled.round()).max() < tolerance:
        return scaled.round().astype(np.uint8)
    return scaled


class _Bulk(NamedTuple):
    """The greys that a tenth, a half and nine tenths of the pixels are below."""

    low: float
    middle: float
    high: float


def _bulk(pictures: Sequence[Array]) -> _Bulk:
    samples = []
    for picture in pictures:
        row_step, column_step = (side // BULK_SIDE | 1 for side in picture.shape)
        samples.append(picture[::row_step, ::column_step].ravel())
    greys = np.sort(np.concatenate(samples))
    return _Bulk(*(greys[len(greys) * tenths // 10] for tenths in (1, 5, 9)))


def _is_far_darker(dark: _Bulk, light: _Bulk) -> bool:
    is_apart = dark.high < light.low and APART_FACTOR * dark.middle < light.middle
    return is_apart or 0 < PLAIN_FACTOR * dark.high < light.high


def check_scales_agree(images: Sequence[Array], patches: Sequence[Array]) -> None:
    """Refuse scaled images that are far darker than every patch, or far lighter than every one.

    All of their pixels would get one label. A blank image shows no scale, and passes.
    """
    if not images or not patches:
        return
    image = _bulk(images)
    if image.low == image.high:
        return
    classes = [_bulk([patch]) for patch in patches]
    is_darker = all(_is_far_darker(image, each) for each in classes)
    is_lighter = all(_is_far_darker(each, image) for each in classes)
    if is_darker or is_lighter:
        low = min(each.low for each in classes)
        high = max(each.high for each in classes)
        raise InputError(
            "the image and its patches are on different scales: with white as 255, most of the "
            f"image is from {image.low:.3g} to {image.high:.3g}, and most of the patches from "
            f"{low:.3g} to {high:.3g}. Store them all in one way, such as 8 bits"
        )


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
    if isinstance(mask, Transparent):
        mask = np.asarray(mask)
    colours = channels(mask, is_mask=True).samples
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
