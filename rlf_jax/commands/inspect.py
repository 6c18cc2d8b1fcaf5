"""Shows how a dataset is read: its format, counts and splits, its pictures and its poses.

    rlf inspect --data=my_photos/
    rlf inspect --data=meshes/ --config=so3_modelnet --out=meshes.png

Like training, it refuses poses that do not fit the pictures.
With --config, it uses that config's image size, split and rendering.
"""

import os
import pathlib

import numpy as np
from absl import flags
from etils import epy
from PIL import PngImagePlugin

from rlf_jax.commands import common
from rlf_jax.data import images
from rlf_jax.errors import UserError

with epy.lazy_imports():
    from rlf_jax.config import build, fields
    from rlf_jax.data import overview

NEEDS_CONFIG = False
_SUFFIXES = (".png", ".jpg")


def define(values: flags.FlagValues) -> None:
    flags.DEFINE_string("data", None, "A dataset, as for --config.data.path.", values)
    flags.DEFINE_string("out", "inspect.png", "The contact sheet and the plot of poses.", values)


def run(values: flags.FlagValues) -> None:
    settings = fields.resolved(values.config)
    settings = settings.with_fields({"data.path": values.data or settings.data.path})
    if not settings.data.path and not settings.data.render.objects:
        raise UserError("name the dataset with --data=PATH")
    out = _output_path(values.out, os.path.expanduser(settings.data.path))
    views = build.views(settings)
    split = build.split(settings, views)

    per_object = np.bincount(views.objects)
    span = "-".join(map(str, np.unique([per_object.min(), per_object.max()])))
    _, size, _, channels = views.images.shape
    print(f"format      {views.source}")
    print(f"group       {views.group_name}")
    print(
        f"images      {len(views)}, read as {size} x {size} {'grey' if channels == 1 else 'colour'}"
    )
    print(f"objects     {len(per_object)}, with {span} views each")
    print(f"conditions  {views.conditions.max() + 1}")
    for name, counts in split.counts().items():
        print(f"{name:<11} {counts['views']} views of {counts['objects']} objects")
    for note in split.notes():
        print(f"note        {note}")
    print(f"fingerprint {views.fingerprint}")
    mark = PngImagePlugin.PngInfo()
    mark.add_text("Comment", images.SHEET_MARK)
    common.save_image(overview.draw(split), out, pnginfo=mark, comment=images.SHEET_MARK)
    print(f"Wrote {out}")


def _output_path(out: str, data: str) -> pathlib.Path:
    """The readers pass over a sheet, so it may lie in the dataset, if it displaces nothing."""
    path = common.output_path(out, _SUFFIXES)
    displaces = path.exists() or not path.parent.exists()
    if displaces and not images.is_contact_sheet(path):
        common.output_path(out, _SUFFIXES, [data] if data else [])
    return path
