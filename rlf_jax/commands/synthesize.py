"""Shows an object from other sides: a turn as a GIF, an MP4 or frames, or one view.

    rlf synthesize --image=mug.jpg --out=mug.gif
    rlf synthesize --data=mug_photos/ --out=mug.gif
    rlf synthesize --workdir=w --image=mug.jpg --frames=120 --out=mug.mp4
    rlf synthesize --workdir=w --image=mug.jpg --out=frames/
    rlf synthesize --workdir=w --image=mug.jpg --angle=90 --out=side.png
    rlf synthesize --workdir=w3 --image=car.jpg --source_elevation=20 \\
        --azimuth=45 --elevation=60 --out=above.png
    rlf synthesize --workdir=w --image=front.jpg --source_azimuth=0 \\
        --image=back.jpg --source_azimuth=180 --out=fused.gif

All angles are in degrees. Several pictures are fused, and --angle counts from the first.
A turn stays within the viewpoints that training covered. Without --workdir, the model is the
pretrained one.
"""

import dataclasses
import itertools
import math
import pathlib
from collections.abc import Iterator
from concurrent import futures

import jax
import numpy as np
from absl import flags
from PIL import Image

from rlf_jax import limits
from rlf_jax.commands import common, frames, sources, stored, viewpoints
from rlf_jax.data import images
from rlf_jax.errors import UserError
from rlf_jax.model import Model
from rlf_jax.runs import coverage, loading

_FRAMES_AT_ONCE, _PIXELS_AT_ONCE = 36, 12 * 256**2
_USUAL_SIDE = 256  # Video blurs colour over two pixels, and players refuse tiny frames.


def define(values: flags.FlagValues) -> None:
    stored.define_model_flags(values, required=False)
    flags.DEFINE_multi_string("image", [], "A source picture; it may be repeated.", values)
    flags.DEFINE_string("data", None, "All of an object's photographs, in any format.", values)
    flags.DEFINE_string("object", None, "Which object, if --data has several.", values)
    flags.DEFINE_float("sweep", 360, "Degrees that a turntable folder covers.", 1, 360, values)
    flags.DEFINE_bool("clockwise", False, "Its camera goes clockwise, seen from above.", values)
    flags.DEFINE_string(
        "out", None, "A .gif, .mp4 or folder/ for a turn; a .png for a view.", values, required=True
    )
    common.define_number(values, "angle", None, "One view, this far round from the source.")
    common.define_number(values, "azimuth", None, "SO(3): one view, from this azimuth.")
    common.define_number(values, "elevation", None, "SO(3): the elevation of the view or orbit.")
    common.define_numbers(
        values, "source_azimuth", "Where each source stands on its orbit or sweep."
    )
    common.define_numbers(values, "source_elevation", "SO(3): of each source, or of all. [30]")
    flags.DEFINE_integer("frames", 36, "Frames in a turn.", 2, 720, values)
    flags.DEFINE_integer(
        "scale", None, "Enlarges the output this many times. [1; an MP4 to 256 px]", 1, 16, values
    )
    flags.DEFINE_integer(
        "size", None, "Pixels a side, with a detail stage. [256]", 8, limits.IMAGE_SIZE, values
    )
    flags.DEFINE_bool("smooth", True, "Enlarge smoothly; --nosmooth shows the pixels.", values)


def run(values: flags.FlagValues) -> None:
    sources.check_flags(values)
    kind, out = _output(values)
    path = stored.model_path(values)
    trained = loading.read(path, values.method)
    covered = coverage.stored(trained.sweep, trained.elevations, path)
    model = loading.rebuilt(trained, path, stored.own_parts(values))
    size = _size(values, model)
    given = sources.read(
        values, dataclasses.replace(model.framing, size=size), model.image_shape[2]
    )
    g = viewpoints.elements(values, model.group, covered, kind != "view", given.poses)
    side = size * (values.scale or (math.ceil(_USUAL_SIDE / size) if kind == "mp4" else 1))
    pixels = len(g) * side**2
    limits.check(pixels, limits.GIF_PIXELS, "with this --frames and --scale, the number of pixels")
    if kind == "mp4":
        limits.check(side, limits.MP4_SIDE, "with this --scale, the side of the video in pixels")

    with futures.ThreadPoolExecutor() as pool:  # The two compile side by side.
        warned = pool.submit(sources.warn_of_foreign, model, given, trained.foreign_below)
        views = _predicted(model, given, g)
        views = itertools.chain([next(views)], views)
        warned.result()
    resampling = Image.Resampling.BICUBIC if values.smooth else Image.Resampling.NEAREST
    pictures = (view.resize((side, side), resampling) for view in views)
    if kind == "mp4":
        frames.write_mp4(pictures, len(g), side, out)
    elif kind == "gif":
        frames.write_gif(pictures, len(g), out)
    elif kind == "folder":
        frames.write_folder(pictures, out)
    else:
        common.save_image(next(pictures), out)
    print(f"Wrote {len(g)} frames to {out}" if kind == "folder" else f"Wrote {out}")


def _size(values: flags.FlagValues, model: Model) -> int:
    if model.detail is not None:
        return values.size or max(_USUAL_SIDE, model.framing.size)
    if values.size:
        raise UserError("--size needs a model with a detail stage; enlarge this one with --scale")
    return model.framing.size


def _output(values: flags.FlagValues) -> tuple[str, pathlib.Path]:
    """What is to be written (`view`, or a turn as `gif`, `mp4` or `folder`), and where."""
    if values.angle is not None and values.azimuth is not None:
        raise UserError("give --angle or --azimuth, not both")
    inputs = [*(values.image or [values.data]), *stored.model_inputs(stored.model_path(values))]
    if frames.names_a_folder(values.out):
        kind, out = "folder", frames.empty_folder(values.out, inputs)
    else:
        out = common.output_path(values.out, (*common.STILL_SUFFIXES, ".mp4"), inputs)
        kind = {".gif": "gif", ".mp4": "mp4"}.get(out.suffix.lower(), "view")
    if values.angle is not None or values.azimuth is not None:
        if kind in ("mp4", "folder"):
            raise UserError("one view needs --out=NAME.png; a turn takes no --angle or --azimuth")
        return "view", out
    if kind == "view" and values.elevation is None:
        raise UserError("a turn needs a .gif, .mp4 or folder as --out; for one view give --angle")
    return kind, out


def _predicted(model: Model, given: sources.Sources, g: np.ndarray) -> Iterator[Image.Image]:
    """From all of the single files, or from each frame's nearest views of a dataset."""
    predict, pictures = jax.jit(Model.predict_fused), given.pictures
    size = int(np.clip(_PIXELS_AT_ONCE // pictures.shape[1] ** 2, 1, min(len(g), _FRAMES_AT_ONCE)))
    for start in range(0, len(g), size):
        rows = np.minimum(np.arange(start, start + size), len(g) - 1)  # One size compiles once.
        if given.poses is None:
            views = predict(model, pictures, g[rows])
        else:
            angles = np.asarray(jax.jit(model.group.angle)(g[rows]))
            nearest = angles.argsort()[:, : max(2, model.most_sources)]
            views = predict(model, pictures[nearest], g[rows[:, None], nearest])
        yield from map(images.to_pillow, np.asarray(views)[: len(g) - start])
