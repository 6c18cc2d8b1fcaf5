"""Mask files, which are bright on the object and dark behind it, or the reverse."""

import os
from collections.abc import Iterable

import numpy as np
from PIL import ExifTags, Image, ImageChops, ImageOps

from rlf_jax.data import images
from rlf_jax.data.doubts import Doubt
from rlf_jax.errors import UserError

# A mask no brighter than this holds labels such as 0 and 1, and every label but 0 is the object.
_HIGHEST_LABEL = 127
_OTHER_COLOUR = 48  # In levels; JPEG strays less than this from a flat colour.
_SAME_COLOUR, _FEW_COLOURS = 8, 16
_FLAT_GREY, _FLAT = 0.4, 0.6  # The share of what stands out from the backdrop that has one colour.
_SHAPE_TOLERANCE = 0.02
_SAMPLED, _SAMPLED_SIDE = 5, 64
WITHOUT = {"to go without masks": {"masks": False}}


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
    levels = _levels(upright)
    top = float(levels.max())
    soft = top > _HIGHEST_LABEL or (levels.dtype.kind == "f" and top > 0)
    return Image.fromarray(np.rint(255 * (levels / top if soft else levels > 0)).astype(np.uint8))


def applied(
    image: Image.Image, file: str | os.PathLike[str], on_stored: bool, inverted: bool, floor: int
) -> Image.Image:
    """The picture upright, and transparent where its mask marks the background.

    `on_stored` settles whether the mask was drawn before the EXIF tag turned the picture, where
    its shape does not. An opacity below `floor` counts as none.
    """
    orientation, stored = images.orientation(image), images.stored_size(image)
    picture = images.eight_bit(image).convert("RGBA")
    shape = picture.width / picture.height
    if not same_shape(stored[0] / stored[1], shape):
        with images.opened(file) as mask:
            on_stored = not same_shape(mask.width / mask.height, shape)
    opacity = read(file, orientation if on_stored else 1, shape)
    opacity = opacity.resize(picture.size, Image.Resampling.BOX)
    opacity = ImageOps.invert(opacity) if inverted else opacity
    opacity = opacity.point(lambda level: level * (level >= floor))
    picture.putalpha(ImageChops.multiply(picture.getchannel("A"), opacity))
    return picture


def is_mask(file: str | os.PathLike[str], pictures: Iterable[str | os.PathLike[str]]) -> bool:
    """Whether it is flat where a photograph is shaded, or is cut out from one of the pictures."""
    pixels = _sample(file)
    is_opaque = pixels[:, 3] > _HIGHEST_LABEL
    colours = pixels[is_opaque, :3]
    if len(np.unique(colours, axis=0)) <= _FEW_COLOURS or colours.max() <= _HIGHEST_LABEL // 4:
        return True
    if not is_opaque.all():
        changes = (np.abs(_sample(each) - pixels)[is_opaque, :3].mean() for each in pictures)
        return any(change < _SAME_COLOUR for change in changes)
    contrast = np.linalg.norm(colours - np.median(colours[:_SAMPLED_SIDE], axis=0), axis=1)
    outstanding, purest = colours[contrast > contrast.max() / 2], colours[contrast.argmax()]
    least = _FLAT if np.ptp(colours, axis=1).max() > _SAME_COLOUR else _FLAT_GREY
    return np.mean(np.abs(outstanding - purest).max(axis=1) < 2 * _SAME_COLOUR) > least


def _sample(file: str | os.PathLike[str]) -> np.ndarray:
    with images.opened(file) as image:
        image.draft(None, (4 * _SAMPLED_SIDE,) * 2)
        small = ImageOps.exif_transpose(image).convert("RGBA")
    small = small.resize((_SAMPLED_SIDE,) * 2, Image.Resampling.NEAREST)
    return np.asarray(small, int).reshape(-1, 4)


def inverted_folders(files: Iterable[str], posed: bool) -> list[str]:
    """The folders whose masks are dark on the object, as a few of each show.

    With `posed`, a mask may hide passers-by and keep the whole scene, so it takes a dark middle.
    """
    by_folder: dict[str, list[str]] = {}
    for file in files:
        by_folder.setdefault(os.path.dirname(file), []).append(file)
    inverted = []
    for folder, members in by_folder.items():
        sample = members[:: -(-len(members) // _SAMPLED)]
        votes = [_is_inverted(file, 0.5 if posed else 0.01) for file in sample]
        if all(votes):
            inverted.append(folder)
        elif any(votes) and not posed:
            dark, bright = (sample[votes.index(vote)] for vote in (True, False))
            problem = f"the mask {dark} is dark on the object, and {bright} is not; make them agree"
            raise Doubt(problem, WITHOUT)
    return inverted


def same_shape(one: float, other: float) -> bool:
    """Whether two ratios of width to height agree, but for the rounding of a resized copy."""
    return abs(one / other - 1) < _SHAPE_TOLERANCE


def _levels(mask: Image.Image) -> np.ndarray:
    if images.is_grey(mask) and mask.mode not in ("1", "LA"):
        return np.asarray(mask)
    pixels = np.asarray(mask.convert("RGBA"))
    if np.ptp(pixels[..., 3]):
        return pixels[..., 3]
    colours = pixels[..., :3].astype(np.int16)
    darkest = colours.reshape(-1, 3)[colours.sum(axis=-1).argmin()]
    if np.ptp(darkest) < _OTHER_COLOUR:
        return pixels[..., :3].max(axis=-1)
    # A colour map, such as Matplotlib's, paints the background in a dark colour and not in black.
    return np.abs(colours - darkest).max(axis=-1) > _OTHER_COLOUR


def _is_inverted(file: str, least: float) -> bool:
    """Whether the corners are kept, and more of the rim than of the middle by `least`."""
    opacity = np.asarray(read(file).resize((16, 16), Image.Resampling.BOX)) / 255
    rim = np.concatenate([opacity[::15], opacity[:, ::15].T]).mean()
    return bool(opacity[::15, ::15].mean() > 0.7 and opacity[4:12, 4:12].mean() < rim - least)
