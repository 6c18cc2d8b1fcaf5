"""Finds the mirror axes in pictures, and prints them as JSON, best first.

    rlf symmetry --image=facade.jpg --out=axes.png
    rlf symmetry --image=photos/ --image=facade.jpg --out=drawn/ > axes.jsonl

Coordinates are pixels of the upright picture, with y down. With a folder or several pictures, each
gets one line, which names it. The first call downloads a ResNet-18 (47 MB). --features=filters
needs no download, but misses more axes.
"""

from __future__ import annotations

import collections
import json
import os
import pathlib
from typing import Any

import numpy as np
from absl import flags
from etils import epy
from PIL import Image, ImageDraw

from rlf_jax import files
from rlf_jax.commands import common
from rlf_jax.data import images
from rlf_jax.errors import UserError

with epy.lazy_imports():
    from rlf_jax import symmetry
    from rlf_jax.symmetry import pretrained

# Enough for the detector's finest level, at any shape that it takes.
_WORKING_SIDE = 1024
_BEST_COLOUR, _OTHER_COLOUR = "#ff2d2d", "#ffd400"


def define(values: flags.FlagValues) -> None:
    flags.DEFINE_multi_string(
        "image", None, "A picture, or a folder of them. It may be repeated.", values, required=True
    )
    flags.DEFINE_string(
        "out", None, "Draws the axes on a copy, the best in red. For many, a folder.", values
    )
    flags.DEFINE_string(
        "features", None, "A ResNet's folder or its name on Hugging Face, or 'filters'.", values
    )
    common.define_number(values, "threshold", 0.5, "The lowest score to report, from 0 to 1.")
    flags.register_validator("threshold", lambda x: 0 <= x <= 1, "it must be from 0 to 1", values)
    flags.DEFINE_integer("max_axes", 5, "The most axes to report.", 1, 50, values)


def run(values: flags.FlagValues) -> None:
    names = [os.path.expanduser(name) for name in values.image]
    if len(names) > 1 or os.path.isdir(names[0]):
        _run_many(names, values)
    else:
        out = common.output_path(values.out, common.STILL_SUFFIXES, names) if values.out else None
        print(json.dumps({"axes": _axes(names[0], out, values)}))


def _run_many(names: list[str], values: flags.FlagValues) -> None:
    listed = list(dict.fromkeys(file for name in names for file in _pictures(name)))
    files.note_read(listed)  # Or a drawing could replace a linked picture before its turn.
    outs = _drawings(listed, values.out, names) if values.out else {}
    pretrained.chosen(values.features)  # So that a fault in them is not laid on each picture.
    failures = 0
    for file in listed:
        line: dict[str, Any] = {"image": file}
        try:
            line["axes"] = _axes(file, outs.get(file), values)
        except UserError as error:
            line["error"], failures = str(error), failures + 1
        print(json.dumps(line), flush=True)
    if failures:
        raise UserError(f"{failures} of {len(listed)} pictures failed; their lines say why")


def _pictures(name: str) -> list[str]:
    if not os.path.exists(name):
        raise UserError(f"cannot read the image {name}: there is no such file or folder")
    if not os.path.isdir(name):
        return [name]
    found = [
        os.path.join(name, entry)
        for entry in sorted(os.listdir(name))
        if entry.lower().endswith(images.SUFFIXES) and not entry.startswith(".")
    ]
    if not found:
        raise UserError(f"there are no pictures directly in {name}")
    return found


def _drawings(listed: list[str], folder: str, inputs: list[str]) -> dict[str, pathlib.Path]:
    """Where each picture's copy goes."""
    if folder.lower().endswith(common.STILL_SUFFIXES):
        raise UserError(f"with many pictures --out must be a folder, got {folder}")
    outs = {file: os.path.join(folder, f"{os.path.basename(file)}.png") for file in listed}
    ((commonest, count),) = collections.Counter(map(str.casefold, outs.values())).most_common(1)
    if count > 1:
        raise UserError(f"{count} pictures have one name, so all would be drawn to {commonest}")
    return {file: common.output_path(out, [".png"], inputs) for file, out in outs.items()}


def _axes(file: str, out: pathlib.Path | None, values: flags.FlagValues) -> list[dict[str, float]]:
    with images.opened(file) as image:
        picture = images.flattened(image, background=1.0).convert("RGB")
    factor = -(-max(picture.size) // _WORKING_SIDE)
    found = symmetry.detect_axes(
        np.asarray(picture.reduce(factor)),
        features=values.features,
        threshold=values.threshold,
        max_axes=values.max_axes,
    )
    axes = [_enlarged(axis, factor, picture.size) for axis in found]
    if out:
        picture.info.clear()  # Pillow would copy the photograph's comment, XMP and profile.
        _draw(picture, axes)
        common.save_image(picture, out, compress_level=1, quality=90)
    return [{**axis._asdict(), "width": axis.width} for axis in axes]


def _enlarged(axis: symmetry.Axis, factor: int, size: tuple[int, int]) -> symmetry.Axis:
    ends = np.minimum(factor * (np.array(axis[:4]) + 0.5) - 0.5, np.tile(size, 2) - 1)
    x1, y1, x2, y2 = ends.round(1).tolist()
    return symmetry.Axis(x1, y1, x2, y2, round(axis.score, 4), round(factor * axis.width, 1))


def _draw(picture: Image.Image, axes: list[symmetry.Axis]) -> None:
    pen, width = ImageDraw.Draw(picture), max(2, max(picture.size) // 250)
    for rank, axis in reversed(list(enumerate(axes))):
        pen.line(axis[:4], "black", width + 2)
        pen.line(axis[:4], _OTHER_COLOUR if rank else _BEST_COLOUR, width)
