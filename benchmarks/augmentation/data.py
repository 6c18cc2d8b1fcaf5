"""Photographs of objects in classes, split by object, and the crops that an augmentation shows."""

import pathlib
import string
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int, UInt8
from PIL import Image

from benchmarks.steering import pictures

SIDE = 128
_HELD_OUT = 2  # Objects of each class for `val`, and as many for `test`.

Pictures = UInt8[np.ndarray, "pictures side side 3"]


class Part(NamedTuple):
    pictures: Pictures
    classes: Int[np.ndarray, " pictures"]


class Data(NamedTuple):
    train: Part
    val: Part
    test: Part


def read(folder: pathlib.Path, views: int, held_out_views: int) -> Data:
    """Each object has a subfolder, named by its class and a number, such as `cow7`."""
    by_class: dict[str, list[pathlib.Path]] = {}
    for subfolder in sorted(x for x in folder.iterdir() if x.is_dir()):
        by_class.setdefault(subfolder.name.rstrip(string.digits), []).append(subfolder)
    if not by_class or min(map(len, by_class.values())) <= 2 * _HELD_OUT:
        raise SystemExit(f"{folder} needs {2 * _HELD_OUT + 1} or more objects of each class")
    rng = np.random.default_rng(0)

    def part(chosen: slice, count: int) -> Part:
        found, classes = [], []
        for number, objects in enumerate(by_class.values()):
            for subfolder in objects[chosen]:
                own = rng.permutation(pictures.read(subfolder, None, SIDE))[:count]
                found += list(own)
                classes += [number] * len(own)
        return Part(np.array(found), np.array(classes))

    return Data(
        part(slice(2 * _HELD_OUT, None), views),
        part(slice(_HELD_OUT), held_out_views),
        part(slice(_HELD_OUT, 2 * _HELD_OUT), held_out_views),
    )


def cropped(originals: Pictures, motion: dict[str, Any], stride: int) -> Pictures:
    """What `Augment` drew for their latents, done to the pixels."""
    crops = []
    for picture, box, flip in zip(originals, stride * motion["box"], motion["flip"], strict=True):
        top, left, height, width = box.tolist()
        edges = left, top, min(left + width, SIDE), min(top + height, SIDE)
        crop = np.array(Image.fromarray(picture).resize((SIDE, SIDE), Image.BICUBIC, edges))
        crops.append(crop[:, ::-1] if flip else crop)
    return np.array(crops)
