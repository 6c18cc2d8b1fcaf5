"""Bringing colours to sRGB, from a picture's own profile or from linear light."""

import functools
import io
import itertools

import numpy as np
from PIL import Image, ImageCms

_MODES = {"RGB ": "RGB", "GRAY": "L", "CMYK": "CMYK"}
# The many sRGB profiles in use differ from each other by a level or two.
_SAME_WITHIN_LEVELS = 3


def to_srgb(image: Image.Image) -> Image.Image:
    """The picture itself if it has no profile, an sRGB one, or one that cannot be applied."""
    if not (transform := _transform(image.info.get("icc_profile") or b"")):
        return image
    if _space(image) != transform.input_mode:
        return image
    alpha = image.convert("RGBA").getchannel("A") if image.has_transparency_data else None
    colours = image.convert("RGBA") if alpha else image
    converted = transform.apply(colours.convert(transform.input_mode))
    if alpha:
        converted.putalpha(alpha)
    return converted


def from_linear(light: np.ndarray) -> np.ndarray:
    """sRGB's curve, from 0 to 1. Brighter light is clipped."""
    light = np.clip(light, 0, 1)
    return np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)


def _space(image: Image.Image) -> str:
    return {"1": "L", "L": "L", "LA": "L", "CMYK": "CMYK"}.get(image.mode, "RGB")


@functools.lru_cache(maxsize=16)
def _transform(profile: bytes) -> ImageCms.ImageCmsTransform | None:
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        mode = _MODES[source.profile.xcolor_space]
        transform = ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
    except (OSError, KeyError, ImageCms.PyCMSError):
        return None
    levels = np.array([*itertools.product(range(15, 256, 40), repeat=3)], np.uint8)
    probe = Image.fromarray(levels[None]).convert(mode)
    change = np.asarray(transform.apply(probe), int) - np.asarray(probe.convert("RGB"))
    return transform if np.abs(change).max() > _SAME_WITHIN_LEVELS else None
