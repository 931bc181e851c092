"""Find the pixels of a picture that have no data, and keep them from swaying the others."""

import numpy as np

from archsim.counting import Array
from archsim.errors import InputError

# What surveys and their software write where nothing was measured.
MARKERS = (-999, -9999, -32767, -32768, -99999, -999999, -(2**31) + 1, -(2**31))
HUGE = 1e19  # the ends of the range of floats, and the fill values of NumPy and netCDF, exceed it
# Any other marker is this many times the next value. Twelve bits are a sixteenth of 65,535.
FAR = 8
MIN_GREYS = 8  # a picture with fewer is a drawing, in which any value may stand alone
# The share of the sound pixels that may border a gap. Filling leaves a seam there. In trials on
# mosaics, seams were taken for a texture from about 14% with patches, and from 7% without.
MAX_BORDERING_TRAINED = 0.1
MAX_BORDERING_UNTRAINED = 0.03
NO_DATA = "a NaN, an infinity, a masked value or a no-data value such as -9999 or a lone 65535"


def without_data(picture: Array, is_mask: bool = False) -> Array:
    """Return which pixels have no data, given rows, columns and channels.

    The labels of a mask may be far apart, so only the usual markers count in one.
    """
    values = np.ma.getdata(picture)
    missing = np.ma.getmaskarray(picture)
    if values.dtype.itemsize > 1:
        missing = missing | ~np.isfinite(values)
        while (marker := _marker(values[~missing], is_mask)) is not None:
            missing |= values == marker
    return np.asarray(missing.any(axis=2))


def _marker(values: Array, is_mask: bool) -> np.generic | None:
    """Return the least or greatest value, if it stands for no data."""
    if not values.size:
        return None
    for extreme in values.min(), values.max():
        size = abs(float(extreme))
        if size > HUGE:
            is_near = np.abs(values) > size / 1e6
            is_marker = not is_near.all() and len(np.unique(values[is_near])) <= 2
        elif float(extreme) in MARKERS:
            rest = values[values != extreme]
            is_marker = rest.size > 0 and -size / 2 < rest.min() < rest.max()
        else:
            is_marker = not is_mask and _is_lone(float(extreme), values)
        if is_marker:
            marker: np.generic = extreme
            return marker
    return None


def _is_lone(extreme: float, values: Array) -> bool:
    """Say whether the least or greatest value is too far from the rest to be of the picture.

    A photograph has greys that lead up to its highlights.
    """
    if extreme in (0, 1, 255):  # plain black and white
        return False
    is_near = values > extreme / FAR if extreme > 0 else values < extreme / FAR
    if np.count_nonzero(is_near) != np.count_nonzero(values == extreme):
        return False
    rest = np.unique(values[~is_near]).astype(np.float64)
    if len(rest) < MIN_GREYS or np.abs(rest).max() > abs(extreme):
        return False
    span = max(extreme, rest.max(), 0) - min(extreme, rest.min(), 0)
    may_be_copy_of_bytes = span <= 256 * np.diff(rest).min()
    return not may_be_copy_of_bytes


def check_gaps(missing: Array, max_bordering: float) -> None:
    """Refuse a picture in which more than this share of the sound pixels border a gap."""
    if not missing.any():
        return
    if missing.all():
        raise InputError(f"it holds {NO_DATA} in every pixel")
    padded = np.pad(missing, 1)
    is_beside_gap = padded[:-2, 1:-1] | padded[2:, 1:-1] | padded[1:-1, :-2] | padded[1:-1, 2:]
    bordering = is_beside_gap[~missing].mean()
    if bordering <= max_bordering:
        return
    reason = "Only the default method of `segment` takes a picture with gaps"
    if max_bordering:
        reason = (
            f"{bordering:.1%} of the other pixels border one, "
            f"and past {max_bordering:.0%} their texture cannot be measured"
        )
    row, column = np.unravel_index(missing.argmax(), missing.shape)
    raise InputError(
        f"it holds {NO_DATA} in {missing.sum():,} of its pixels, first at row {row}, "
        f"column {column}: crop them off or fill them in. {reason}"
    )


def extent(missing: Array) -> tuple[slice, slice]:
    """Return the rows and columns of the least rectangle that holds every pixel with data."""
    rows = np.flatnonzero(~missing.all(axis=1))
    columns = np.flatnonzero(~missing.all(axis=0))
    return slice(rows.min(), rows.max() + 1), slice(columns.min(), columns.max() + 1)


def filled(picture: Array, missing: Array) -> Array:
    """Fill each gap with shifted copies of what borders it.

    A shifted copy has the texture of its source, whereas a flat or mirrored one is a new texture.
    """
    if not missing.any():
        return picture
    picture = picture.copy()
    missing = missing.copy()
    while missing.any():  # a second pass reaches pixels whose whole row and column are missing
        known = ~missing
        for power in range(max(missing.shape).bit_length()):
            near = slice(None, -(2**power))
            far = slice(2**power, None)
            every = slice(None)
            moves = [((near, every), (far, every)), ((every, near), (every, far))]
            for source, target in [*moves, *(move[::-1] for move in moves)]:
                taken = missing[target] & known[source]
                picture[target][taken] = picture[source][taken]
                missing[target][taken] = False
    return picture
