"""Shows how a dataset is read: its format, counts and splits, its pictures and its poses.

    rlf inspect --data=my_photos/
    rlf inspect --data=meshes/ --config=so3_modelnet --out=meshes.png

With --config, it uses that config's image size, split and rendering.
"""

import numpy as np
from absl import flags

from rlf_jax import build
from rlf_jax.commands import common
from rlf_jax.config import fields
from rlf_jax.data import overview
from rlf_jax.errors import UserError

NEEDS_CONFIG = False


def define(values: flags.FlagValues) -> None:
    flags.DEFINE_string("data", None, "A dataset, as for --config.data.path.", values)
    flags.DEFINE_string("out", "inspect.png", "The contact sheet and the plot of poses.", values)


def run(values: flags.FlagValues) -> None:
    config = fields.resolved(values.config)
    config.data.path = values.data or config.data.path
    if not config.data.path and not config.data.render.objects:
        raise UserError("name the dataset with --data=PATH")
    out = common.output_path(values.out, (".png", ".jpg"))
    views = build.views(config)
    split = build.split(config, views)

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
    common.save_image(overview.draw(split), out)
    print(f"Wrote {out}")
