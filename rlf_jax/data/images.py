"""From a picture in any mode and size to the square that a network takes."""

import contextlib
import math
import os
from collections.abc import Iterator
from typing import IO

import numpy as np
from jaxtyping import UInt8
from PIL import Image, ImageOps

from rlf_jax import limits
from rlf_jax.data.settings import Framing
from rlf_jax.errors import UserError

SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".ppm", ".pgm")
# A comment at the start of the pictures that `rlf inspect` draws.
SHEET_MARK = "Drawn by rlf inspect"
_SHEET_MARK_WITHIN_BYTES = 128
_WIDE_MODES = ("I", "I;16", "I;16B", "I;16L", "F")

File = str | os.PathLike[str] | IO[bytes]


@contextlib.contextmanager
def opened(file: File, name: str | None = None) -> Iterator[Image.Image]:
    """Opens a picture. Any fault in it, even one found later in decoding, names the file."""
    try:
        with Image.open(file) as image:
            yield image
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        reason = getattr(error, "strerror", None) or error
        if isinstance(error, Image.UnidentifiedImageError):
            reason = "it is damaged, or in a format that Pillow does not know"
        if isinstance(error, Image.DecompressionBombError):
            reason = f"it has too many pixels, and the limit is {limits.IMAGE_PIXELS:,}"
        raise UserError(f"cannot read the image {name or file}: {reason}") from error


def is_contact_sheet(file: str | os.PathLike[str]) -> bool:
    """Whether `rlf inspect` drew this file, so that it is no part of a dataset."""
    if not os.path.isfile(file) or not os.access(file, os.R_OK):
        return False
    with open(file, "rb") as stream:
        return SHEET_MARK.encode() in stream.read(_SHEET_MARK_WITHIN_BYTES)


def is_grey(image: Image.Image) -> bool:
    return image.mode in ("1", "L", "LA", *_WIDE_MODES)


def read_image(file: File, framing: Framing, channels: int) -> UInt8[np.ndarray, "size size _"]:
    with opened(file) as image:
        return framed(image, framing, channels)


def framed(image: Image.Image, framing: Framing, channels: int) -> UInt8[np.ndarray, "size size _"]:
    """The central square: upright, opaque and resized, never stretched."""
    # A JPEG can skip most of its decoding when far fewer pixels are wanted.
    enough = math.ceil(4 * framing.size / framing.crop)
    image.draft(None, (enough, enough))
    image = flattened(image, framing.background).convert("L" if channels == 1 else "RGB")
    side = min(image.size) * framing.crop
    left, top = (image.width - side) / 2, (image.height - side) / 2
    resampling = Image.Resampling.BOX if side >= framing.size else Image.Resampling.BICUBIC
    square = image.resize((framing.size,) * 2, resampling, (left, top, left + side, top + side))
    return np.asarray(square).reshape(framing.size, framing.size, channels)


def flattened(image: Image.Image, background: float) -> Image.Image:
    """The picture upright, with 8 bits a channel and no transparency."""
    image = ImageOps.exif_transpose(image)
    if image.mode in _WIDE_MODES:
        # Pillow's own conversion clips these where it should scale them.
        white = 1 if image.mode == "F" else 65535
        levels = np.asarray(image) / white
        if not 0 <= levels.min() <= levels.max() <= 1:
            raise ValueError(f"its values do not lie between 0 and {white}")
        return Image.fromarray(np.rint(255 * levels).astype(np.uint8))
    if image.has_transparency_data:
        backdrop = Image.new("RGBA", image.size, (round(255 * background),) * 3)
        return Image.alpha_composite(backdrop, image.convert("RGBA")).convert("RGB")
    return image


def to_pillow(picture: np.ndarray) -> Image.Image:
    """A `[height, width, channels]` array, uint8 or float in [0, 1], as a Pillow image."""
    if picture.dtype != np.uint8:
        picture = np.rint(255 * np.clip(picture, 0, 1)).astype(np.uint8)
    return Image.fromarray(picture[..., 0] if picture.shape[-1] == 1 else picture)
