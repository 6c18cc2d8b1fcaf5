"""OpenEXR files, which hold linear light that is already multiplied by alpha."""

import os

import numpy as np
from PIL import Image

from rlf_jax import extras, limits
from rlf_jax.data import colour


def read(file: str | os.PathLike[str]) -> Image.Image:
    """The first part's colours as 8-bit sRGB, with its alpha."""
    library = extras.require("OpenEXR", "exr", f"reading EXR files such as {file}")
    with open(file, "rb") as stream:
        if stream.read(4) != b"v/1\x01":
            raise ValueError("it is damaged, or is no EXR file")
    try:
        header = library.File(os.fspath(file), header_only=True).header()
        (left, top), (right, bottom) = (corner.tolist() for corner in header["displayWindow"])
        (x, y), (last_x, last_y) = (corner.tolist() for corner in header["dataWindow"])
        pixels = (max(right, last_x) - min(left, x) + 1) * (max(bottom, last_y) - min(top, y) + 1)
        limits.check(pixels, limits.IMAGE_PIXELS, f"the number of pixels in {file}")
        channels = library.File(os.fspath(file), separate_channels=True).channels()
    except (RuntimeError, IndexError) as error:
        raise ValueError("it is damaged") from error
    image = _to_image({name: channel.pixels for name, channel in channels.items()})
    # A renderer may store only the part of the frame that holds something.
    return image.crop((left - x, top - y, right + 1 - x, bottom + 1 - y))


def _to_image(planes: dict[str, np.ndarray]) -> Image.Image:
    # Blender's multilayer files call the finished picture <layer>.Combined.
    layers = ["", *(name[:-1] for name in planes if name.endswith(".Combined.R"))]
    choices = [(layer, names) for names in ("RGB", "Y") for layer in layers]
    for layer, names in choices:
        if all(layer + name in planes for name in names):
            break
    else:
        raise ValueError(f"it has no R, G and B channels, only {', '.join(planes)}")
    light = np.nan_to_num(np.stack([planes[layer + name] for name in names], -1).astype(float))
    if layer + "A" in planes:
        alpha = np.clip(np.nan_to_num(planes[layer + "A"].astype(float)), 0, 1)[..., None]
        straight = np.clip(light, 0, alpha) / np.maximum(alpha, 1e-6)
        levels = np.concatenate([colour.from_linear(straight), alpha], -1)
    else:
        levels = colour.from_linear(light)
    stored = np.rint(255 * levels).astype(np.uint8)
    return Image.fromarray(stored[..., 0] if stored.shape[-1] == 1 else stored)
