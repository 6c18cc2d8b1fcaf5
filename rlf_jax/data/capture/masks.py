"""Mask files, which are bright on the object and black behind it."""

import os

import numpy as np
from PIL import ExifTags, Image, ImageChops, ImageOps

from rlf_jax.data import images
from rlf_jax.errors import UserError

# A mask no brighter than this holds labels such as 0 and 1, and every label but 0 is the object.
_HIGHEST_LABEL = 127
_SHAPE_TOLERANCE = 0.02


def read(file: str | os.PathLike[str], orientation: int = 1, shape: float = 0) -> Image.Image:
    """Opacity from 0 to 255, upright.

    Args:
        file: Its alpha channel counts if it has a use for one, and otherwise its brightness.
        orientation: The EXIF tag to follow if it has none, being drawn on stored pixels.
        shape: The upright picture's width over its height. A mask that differs is refused.
    """
    with images.opened(file) as image:
        if images.orientation(image) == 1:
            image.getexif()[ExifTags.Base.Orientation] = orientation
        upright = ImageOps.exif_transpose(image)
    if shape and not same_shape(upright.width / upright.height, shape):
        raise UserError(f"the mask {file} has another shape than its image")
    if images.is_grey(upright) and upright.mode not in ("1", "LA"):
        levels = np.asarray(upright)
    else:
        colours = np.asarray(upright.convert("RGBA"))
        levels = colours[..., 3] if np.ptp(colours[..., 3]) else colours[..., :3].max(axis=-1)
    top = float(levels.max())
    soft = top > _HIGHEST_LABEL or (levels.dtype.kind == "f" and top > 0)
    return Image.fromarray(np.rint(255 * (levels / top if soft else levels > 0)).astype(np.uint8))


def applied(image: Image.Image, file: str | os.PathLike[str], on_stored: bool) -> Image.Image:
    """The picture upright, and transparent where its mask is black.

    `on_stored` settles whether the mask was drawn before the EXIF tag turned the picture, where
    its shape does not.
    """
    orientation, stored = images.orientation(image), images.stored_size(image)
    picture = images.eight_bit(image).convert("RGBA")
    shape = picture.width / picture.height
    if not same_shape(stored[0] / stored[1], shape):
        with images.opened(file) as mask:
            on_stored = not same_shape(mask.width / mask.height, shape)
    opacity = read(file, orientation if on_stored else 1, shape)
    opacity = opacity.resize(picture.size, Image.Resampling.BOX)
    picture.putalpha(ImageChops.multiply(picture.getchannel("A"), opacity))
    return picture


def looks_inverted(file: str | os.PathLike[str]) -> bool:
    opacity = np.asarray(read(file).resize((16, 16), Image.Resampling.BOX)) / 255
    corners, middle = opacity[::15, ::15].mean(), opacity[5:11, 5:11].mean()
    return bool(corners > 0.9 and middle < 0.7)


def same_shape(one: float, other: float) -> bool:
    """Whether two ratios of width to height agree, but for the rounding of a resized copy."""
    return abs(one / other - 1) < _SHAPE_TOLERANCE
