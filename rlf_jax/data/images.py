"""From a picture in any mode and size to the square that a network takes."""

import contextlib
import math
import os
from collections.abc import Iterator
from typing import IO

import numpy as np
from jaxtyping import UInt8
from PIL import ExifTags, Image, ImageOps

from rlf_jax import extras, files, limits
from rlf_jax.data import colour, exr
from rlf_jax.data.settings import Framing
from rlf_jax.errors import UserError

COMMON_SUFFIXES = (
    ".png",
    ".jpg",
    ".jpeg",
    ".bmp",
    ".gif",
    ".tif",
    ".tiff",
    ".webp",
    ".ppm",
    ".pgm",
)
_HEIC_SUFFIXES = (".heic", ".heif", ".hif")
SUFFIXES = (*COMMON_SUFFIXES, *_HEIC_SUFFIXES, ".avif", ".exr")
# A comment at the start of the pictures that `rlf inspect` draws.
SHEET_MARK = "Drawn by rlf inspect"
_SHEET_MARK_WITHIN_BYTES = 128
_FAINTEST_ALPHA = 4  # Tools that cut out an object leave a few levels where they mean 0.
WIDE_MODES = ("I", "I;16", "I;16B", "I;16L", "F")

File = str | os.PathLike[str] | IO[bytes]


@contextlib.contextmanager
def opened(file: File, name: str | None = None) -> Iterator[Image.Image]:
    """Opens a picture. Any fault in it, even one found later in decoding, names the file."""
    try:
        with _open(file) as image:
            yield image
    except UserError:
        raise
    except (
        OSError,
        EOFError,
        RuntimeError,
        SyntaxError,
        ValueError,
        Image.DecompressionBombError,
    ) as error:
        reason = getattr(error, "strerror", None) or error
        if isinstance(error, Image.UnidentifiedImageError):
            reason = "it is damaged, or in a format that Pillow does not know"
        if isinstance(error, Image.DecompressionBombError):
            reason = f"it has too many pixels, and the limit is {limits.IMAGE_PIXELS:,}"
        raise UserError(
            f"cannot read the image {name or file}: {reason}".splitlines()[0]
        ) from error


def _open(file: File) -> Image.Image:
    if isinstance(file, str | os.PathLike):
        suffix = os.path.splitext(file)[1].lower()
        if suffix == ".exr":
            return exr.read(file)
        if suffix in _HEIC_SUFFIXES:
            purpose = f"reading HEIC files such as {file}"
            extras.require("pillow_heif", "heic", purpose).register_heif_opener()
    return Image.open(file)


def is_contact_sheet(file: str | os.PathLike[str]) -> bool:
    """Whether `rlf inspect` drew this file, so that it is no part of a dataset."""
    if not os.path.isfile(file) or not os.access(file, os.R_OK):
        return False
    return SHEET_MARK.encode() in files.peek(file, _SHEET_MARK_WITHIN_BYTES)


def is_animation(file: str | os.PathLike[str]) -> bool:
    """Whether it is a GIF of several frames, and so a video."""
    if os.path.splitext(file)[1].lower() != ".gif":
        return False
    with opened(file) as image:
        return getattr(image, "is_animated", False)


def is_grey(image: Image.Image) -> bool:
    return image.mode in ("1", "L", "LA", *WIDE_MODES)


def read_image(file: File, framing: Framing, channels: int) -> UInt8[np.ndarray, "size size _"]:
    with opened(file) as image:
        return framed(image, framing, channels)


def orientation(image: Image.Image) -> int:
    """The EXIF tag, from 1 to 8."""
    # A PNG's own method would decode the picture first.
    tag = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
    return int(tag) if tag in range(1, 9) else 1


def stored_size(image: Image.Image) -> tuple[int, int]:
    """The width and height before the EXIF tag applies, which Pillow anticipates for a TIFF."""
    turned = image.format == "TIFF" and orientation(image) > 4
    return (image.height, image.width) if turned else image.size


def draft(image: Image.Image, size: int, framing: Framing) -> None:
    """Lets a JPEG skip most of its decoding when far fewer pixels are wanted."""
    enough = math.ceil(4 * size / framing.crop)
    image.draft(None, (enough, enough))


def framed(image: Image.Image, framing: Framing, channels: int) -> UInt8[np.ndarray, "size size _"]:
    """The central square: upright, opaque and resized, never stretched."""
    draft(image, framing.size, framing)
    image = flattened(image, framing.background).convert("L" if channels == 1 else "RGB")
    side = framing.side(*image.size)
    if side > min(image.size):
        across, down = (math.ceil(max(side - length, 0) / 2) for length in image.size)
        image = ImageOps.expand(
            image, (across, down), (round(255 * framing.background),) * channels
        )
    left, top = (image.width - side) / 2, (image.height - side) / 2
    resampling = Image.Resampling.BOX if side >= framing.size else Image.Resampling.BICUBIC
    square = image.resize((framing.size,) * 2, resampling, (left, top, left + side, top + side))
    return np.asarray(square).reshape(framing.size, framing.size, channels)


def whole(image: Image.Image, side: int | None = None) -> Image.Image:
    """The picture upright, as 8-bit sRGB or RGBA, and at most `side` pixels long."""
    image = eight_bit(image)
    image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    if side:
        image.thumbnail((side, side), Image.Resampling.BOX)
    return image


def cleared(image: Image.Image) -> Image.Image:
    """Black wherever it cannot be seen, since a file keeps the colours under transparent pixels."""
    if image.mode != "RGBA":
        return image
    pixels = np.array(image)
    pixels[pixels[..., 3] < _FAINTEST_ALPHA, :3] = 0
    return Image.fromarray(pixels)


def flattened(image: Image.Image, background: float) -> Image.Image:
    """The picture upright, in 8-bit sRGB and with no transparency."""
    image = eight_bit(image)
    if image.has_transparency_data:
        backdrop = Image.new("RGBA", image.size, (round(255 * background),) * 3)
        return Image.alpha_composite(backdrop, image.convert("RGBA")).convert("RGB")
    return image


def eight_bit(image: Image.Image) -> Image.Image:
    """The picture upright and in 8-bit sRGB."""
    is_tiff = image.format == "TIFF"
    _scale_transparent_colour(image)
    image = ImageOps.exif_transpose(image)
    if image.mode not in WIDE_MODES:
        return colour.to_srgb(image)
    # Pillow's own conversion clips these where it should scale them.
    values, white = np.asarray(image), 1 if image.mode == "F" else 65535
    if is_tiff and image.mode == "I" and values.max() <= 255:
        white = 255  # 32-bit integers have no white of their own.
    if not 0 <= values.min() <= values.max() <= white:
        raise ValueError(f"its values do not lie between 0 and {white}")
    grey = Image.fromarray(np.rint(255 * (values / white)).astype(np.uint8))
    if "transparency" in image.info:
        grey.putalpha(Image.fromarray(values != image.info["transparency"]))
    grey.info["icc_profile"] = image.info.get("icc_profile")
    return colour.to_srgb(grey)


def _scale_transparent_colour(image: Image.Image) -> None:
    """Pillow brings a PNG's pixels to 8 bits, but not the colour that is to be transparent."""
    key = image.info.get("transparency")
    if key is None or image.format != "PNG" or not (tiles := getattr(image, "tile", None)):
        return
    if tiles[0].args == "RGB;16B":
        image.info["transparency"] = tuple(level >> 8 for level in key)
    elif (top := {"L;2": 3, "L;4": 15}.get(tiles[0].args)) and key <= top:
        image.info["transparency"] = key * 255 // top


def to_pillow(picture: np.ndarray) -> Image.Image:
    """A `[height, width, channels]` array, uint8 or float in [0, 1], as a Pillow image."""
    if picture.dtype != np.uint8:
        picture = np.rint(255 * np.clip(picture, 0, 1)).astype(np.uint8)
    return Image.fromarray(picture[..., 0] if picture.shape[-1] == 1 else picture)
