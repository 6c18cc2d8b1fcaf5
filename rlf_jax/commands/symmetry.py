"""Finds the mirror axes in a picture, and prints them as JSON, best first.

    rlf symmetry --image=facade.jpg --out=axes.png

Coordinates are pixels of the upright picture, with y down. It needs no trained model.
"""

import json

import numpy as np
from absl import flags
from PIL import Image, ImageDraw

from rlf_jax import symmetry
from rlf_jax.commands import common
from rlf_jax.data import images

# Enough for the detector's finest level, at any shape that it takes.
_WORKING_SIDE = 1024
_BEST_COLOUR, _OTHER_COLOUR = "#ff2d2d", "#ffd400"


def define(values: flags.FlagValues) -> None:
    flags.DEFINE_string("image", None, "The picture.", values, required=True)
    flags.DEFINE_string("out", None, "Draws the axes on a copy: the best in red.", values)
    common.define_number(values, "threshold", 0.5, "The lowest score to report, from 0 to 1.")
    flags.register_validator("threshold", lambda x: 0 <= x <= 1, "it must be from 0 to 1", values)
    flags.DEFINE_integer("max_axes", 5, "The most axes to report.", 1, 50, values)


def run(values: flags.FlagValues) -> None:
    out = values.out and common.output_path(values.out, common.STILL_SUFFIXES, [values.image])
    with images.opened(values.image) as file:
        picture = images.flattened(file, background=1.0).convert("RGB")
    factor = -(-max(picture.size) // _WORKING_SIDE)
    found = symmetry.detect_axes(
        np.asarray(picture.reduce(factor)), threshold=values.threshold, max_axes=values.max_axes
    )
    axes = [_enlarged(axis, factor, picture.size) for axis in found]
    if out:
        _draw(picture, axes)
        common.save_image(picture, out, compress_level=1, quality=90)
    print(json.dumps({"axes": [axis._asdict() for axis in axes]}))


def _enlarged(axis: symmetry.Axis, factor: int, size: tuple[int, int]) -> symmetry.Axis:
    ends = np.minimum(factor * (np.array(axis[:4]) + 0.5) - 0.5, np.tile(size, 2) - 1)
    return symmetry.Axis._make([*ends.round(1).tolist(), round(axis.score, 4)])


def _draw(picture: Image.Image, axes: list[symmetry.Axis]) -> None:
    pen, width = ImageDraw.Draw(picture), max(2, max(picture.size) // 250)
    for rank, axis in reversed(list(enumerate(axes))):
        pen.line(axis[:4], "black", width + 2)
        pen.line(axis[:4], _OTHER_COLOUR if rank else _BEST_COLOUR, width)
