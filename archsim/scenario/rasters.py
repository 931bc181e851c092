"""Read the samples of a picture file, upright and with every bit that the file holds.

Pillow reads most files. It drops the low bits of deep colour, and reads few kinds of TIFF, so other
libraries read those. They are imported only for such a file.
"""

import logging
import struct
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import IO, TYPE_CHECKING, Any, NamedTuple

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from archsim.counting import Array
from archsim.errors import InputError

if TYPE_CHECKING:
    from tifffile import TiffPage

MAX_PIXELS = 8192 * 8192
PICTURE_SUFFIXES = (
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
PILLOW_FORMATS = ("PNG", "JPEG", "PPM", "BMP", "GIF", "WEBP")
TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
PNG_DEPTH_OFFSET = 24  # of the byte that gives the bits in a sample
PLAIN_MODES = ("1", "L", "LA", "RGB", "RGBA", "I", "I;16", "F")
TOO_LARGE = f"past the limit of {MAX_PIXELS:,} pixels"
SEVERAL = "it holds several pictures, and one is needed"

# Without a handler, tifffile's remarks on tags that are read here instead go to standard error.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


class Transparent(np.ma.MaskedArray[Any, Any]):
    """Greys, of which one is masked since a PNG calls it transparent. A mask may use it."""


class Stored(NamedTuple):
    """An open file, of which only the header has been read."""

    values: int  # numbers or pixels
    nbytes: int  # once it is decoded, at most
    decode: Callable[[], Array]


def open_picture(file: IO[bytes]) -> Stored:
    """Open a picture. It decodes to rows and columns, and channels if it has more than one."""
    header = file.read(PNG_DEPTH_OFFSET + 1)
    file.seek(0)
    if header.startswith(TIFF_SIGNATURES):
        return _open_tiff(file)
    try:
        picture = Image.open(file, formats=PILLOW_FORMATS)
    except UnidentifiedImageError:
        raise InputError(
            "not a PNG, JPEG, TIFF, PGM, BMP, GIF or WebP picture, "
            "nor named .npy, .npz, .csv or .json"
        ) from None
    except Image.DecompressionBombError:
        raise InputError(TOO_LARGE) from None
    pixels = picture.width * picture.height
    if pixels > MAX_PIXELS:
        raise InputError(TOO_LARGE)
    if getattr(picture, "is_animated", False) and picture.format != "MPO":  # a JPEG with a preview
        raise InputError(SEVERAL)

    def decode() -> Array:
        if picture.format == "PNG" and header[PNG_DEPTH_OFFSET] == 16 and picture.mode != "I;16":
            samples = _deep_png(file)
        elif picture.format == "PPM" and picture.mode in ("I", "RGB"):
            samples = _netpbm(file, picture)
        else:
            samples = _samples(picture)
        samples = _upright(samples, _orientation(picture))
        clear = picture.info.get("transparency")
        if picture.format != "PNG" or picture.mode not in ("L", "I;16") or clear is None:
            return samples
        widening = np.iinfo(samples.dtype).max // (2 ** header[PNG_DEPTH_OFFSET] - 1)
        return Transparent(samples, samples == clear * widening)

    return Stored(pixels, 8 * pixels, decode)


def _samples(picture: Image.Image) -> Array:
    if picture.mode == "1":
        return np.array(picture.convert("L"), bool)  # Pillow's own true is the byte 255
    if picture.mode in PLAIN_MODES:
        return np.array(picture)
    colours = np.array(picture.convert("RGBA" if picture.has_transparency_data else "RGB"))
    return _grey_if_it_is(colours) if picture.mode == "P" else colours


def _grey_if_it_is(colours: Array) -> Array:
    """Drop the repeated channels of what a palette of greys gave."""
    if (colours[..., :3] != colours[..., :1]).any():
        return colours
    has_alpha = colours.shape[2] == 4
    return colours[..., 2:] if has_alpha else colours[..., 0]


def _deep_png(file: IO[bytes]) -> Array:
    import imagecodecs

    file.seek(0)
    return np.asarray(imagecodecs.png_decode(file.read()))


def _netpbm(file: Any, picture: Image.Image) -> Array:
    """Return deep samples as they are. Pillow rescales any other range that a header states."""
    from netpbmfile import NetpbmFile

    file.seek(0)
    stored = NetpbmFile(file)
    is_deep = stored.maxval > 255 and stored.maxval.bit_count() == stored.maxval.bit_length()
    return np.asarray(stored.asarray()) if is_deep else _samples(picture)


def _orientation(picture: Image.Image) -> object:
    # Damaged EXIF says nothing, and the pixels are still sound.
    with suppress(SyntaxError, ValueError, struct.error):
        return picture.getexif().get(ExifTags.Base.Orientation)
    return None


def _upright(samples: Array, orientation: object) -> Array:
    """Turn or mirror samples, as the orientation tag of EXIF and TIFF asks."""
    if orientation in (5, 6, 7, 8):
        samples = samples.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        samples = samples[:, ::-1]
    if orientation in (3, 4, 7, 8):
        samples = samples[::-1]
    return samples


def _open_tiff(file: Any) -> Stored:
    from tifffile import TiffFile

    tiff = TiffFile(file)
    pictures: list[TiffPage] = []
    masks: list[TiffPage] = []
    for each in tiff.pages:
        page = each.aspage()
        if page.is_reduced and page.index:  # an overview
            continue
        (masks if page.is_mask else pictures).append(page)
        if len(pictures) > 1 and pictures[0].is_reduced:  # a thumbnail that came first
            del pictures[0]
        if len(pictures) > 1 or page.imagedepth > 1:
            raise InputError(SEVERAL)
        tile = page.tilelength * page.tilewidth * page.tiledepth
        if max(page.imagelength * page.imagewidth, tile) > MAX_PIXELS:
            raise InputError(TOO_LARGE)
    if not pictures:
        raise InputError("cannot be read, and may be cut short: it holds no picture")
    (page,) = pictures
    pixels = page.imagelength * page.imagewidth
    return Stored(pixels, max(page.nbytes, 8 * pixels), partial(_decode_tiff, file, page, masks))


def _decode_tiff(file: IO[bytes], page: "TiffPage", masks: list["TiffPage"]) -> Array:
    from tifffile import PHOTOMETRIC, PLANARCONFIG

    # Some decoders would pad a strip that the file's end cuts short.
    strips = zip(page.dataoffsets, page.databytecounts, strict=False)
    if any(start + length > page.parent.filehandle.size for start, length in strips):
        raise EOFError("its pixels run past the end of the file")
    direct = PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.RGB, PHOTOMETRIC.PALETTE
    if page.photometric not in direct:  # Pillow converts CMYK, YCbCr and Lab, and turns them too
        file.seek(0)
        return _samples(Image.open(file, formats=["TIFF"]))

    samples = page.asarray()
    if page.samplesperpixel > 1 and page.planarconfig == PLANARCONFIG.SEPARATE:
        samples = np.moveaxis(samples, 0, -1)
    missing = _missing_in_tiff(samples, page, masks)
    if page.photometric == PHOTOMETRIC.PALETTE:
        samples = _through_palette(samples, np.asarray(page.colormap))
    elif page.photometric == PHOTOMETRIC.MINISWHITE:
        _invert(np.atleast_3d(samples)[..., 0], missing, page)
    if page.photometric != PHOTOMETRIC.PALETTE and page.bitspersample in (2, 4):
        samples *= 255 // (2**page.bitspersample - 1)  # as Pillow widens a PNG's
    if missing.any():
        in_each_channel = np.broadcast_to(missing.T, samples.T.shape).T
        samples = np.ma.masked_array(samples, in_each_channel.copy())
    return _upright(samples, page.tags.valueof("Orientation"))


def _missing_in_tiff(samples: Array, page: "TiffPage", masks: list["TiffPage"]) -> Array:
    """Return which pixels have no data, by GDAL's tag for that value or by a page of mask."""
    missing = np.zeros(samples.shape[:2], bool)
    if no_data := page.tags.valueof("GDAL_NODATA"):
        missing |= (np.atleast_3d(samples) == float(no_data.replace(",", "."))).all(axis=2)
    for mask in masks:
        if mask.shape == missing.shape:
            missing |= mask.asarray() == 0
    return missing


def _through_palette(indexes: Array, palette: Array) -> Array:
    """Return colours. A TIFF's palette has 16 bits, into which writers widen 8 in several ways."""
    if not (palette % 257).any() or not (palette % 256).any():
        palette = palette // 256
    if palette.max() < 256:
        palette = palette.astype(np.uint8)
    return _grey_if_it_is(palette.T.take(np.atleast_3d(indexes)[..., 0], axis=0))


def _invert(greys: Array, missing: Array, page: "TiffPage") -> None:
    """Make the least value black, in place."""
    if greys.dtype.kind == "f":
        white = 1 if np.nanmax(greys) <= 1 else 255
        greys[...] = white - greys
    elif greys.dtype.kind == "u":
        greys[...] = _stored_black(greys[~missing], page) - greys
    else:
        greys[...] = ~greys


def _stored_black(greys: Array, page: "TiffPage") -> int:
    """Return what stands for black where 0 is white. Samples need not fill a wide type."""
    top: int = 2**page.bitspersample - 1
    if page.bitspersample not in (16, 32, 64):
        return top
    darkest = int(greys.max(initial=0))
    stated = int(np.ravel(page.tags.valueof("MaxSampleValue", 0))[0])
    if stated and darkest <= stated <= top:
        return stated
    is_widened = not (greys % 257).any() or not (greys % 256).any()
    if darkest > top // 4 or is_widened:
        return top
    if darkest <= 255:
        return 255
    raise InputError(
        f"0 is white in it, and its values reach only {darkest:,} of {top:,}, so black is "
        "unknown: set its MaxSampleValue tag, or save it with 0 as black"
    )
