"""Shows the object in a picture from other sides: a turn as a GIF, an MP4 or frames, or one view.

    rlf synthesize --workdir=w --image=mug.jpg --out=mug.gif
    rlf synthesize --workdir=w --image=mug.jpg --frames=120 --out=mug.mp4
    rlf synthesize --workdir=w --image=mug.jpg --out=frames/
    rlf synthesize --workdir=w --image=mug.jpg --angle=90 --out=side.png
    rlf synthesize --workdir=w3 --image=car.jpg --source_elevation=20 \\
        --azimuth=45 --elevation=60 --out=above.png
    rlf synthesize --workdir=w --image=front.jpg --source_azimuth=0 \\
        --image=back.jpg --source_azimuth=180 --out=fused.gif

All angles are in degrees. Several pictures are fused, and --angle counts from the first.
A turn stays within the viewpoints that training covered.
"""

import logging
import math
import pathlib
from collections.abc import Iterator

import jax
import numpy as np
from absl import flags
from PIL import Image

from rlf_jax import limits
from rlf_jax.commands import common, frames, stored, viewpoints
from rlf_jax.data import images
from rlf_jax.errors import UserError
from rlf_jax.evaluation import foreign
from rlf_jax.model import Model
from rlf_jax.runs import coverage, loading

_FRAMES_AT_ONCE = 36
_USUAL_VIDEO_SIDE = 256  # Video blurs colour over two pixels, and players refuse tiny frames.


def define(values: flags.FlagValues) -> None:
    stored.define_model_flags(values)
    flags.DEFINE_multi_string(
        "image", None, "A source picture; it may be repeated.", values, required=True
    )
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
    flags.DEFINE_bool("smooth", True, "Enlarge smoothly; --nosmooth shows the pixels.", values)


def run(values: flags.FlagValues) -> None:
    kind, out = _output(values)
    count, azimuths = len(values.image), len(values.source_azimuth) or 1
    if azimuths != count or len(values.source_elevation) not in (0, 1, count):
        raise UserError(
            "give one --source_azimuth for each --image, and --source_elevation once or for each"
        )

    trained = loading.read(values.workdir, values.method)
    covered = coverage.stored(trained.sweep, trained.elevations, values.workdir)
    model = loading.rebuilt(trained, values.workdir, stored.own_parts(values))
    sources = np.stack([model.read_image(path) for path in values.image])
    g = viewpoints.elements(values, model.group, covered, is_turn=kind != "view")
    size = model.framing.size
    side = size * (values.scale or (math.ceil(_USUAL_VIDEO_SIDE / size) if kind == "mp4" else 1))
    pixels = len(g) * side**2
    limits.check(pixels, limits.GIF_PIXELS, "with this --frames and --scale, the number of pixels")

    _warn_of_foreign(model, sources, values.image, trained.foreign_below)
    resampling = Image.Resampling.BICUBIC if values.smooth else Image.Resampling.NEAREST
    pictures = (view.resize((side, side), resampling) for view in _predicted(model, sources, g))
    if kind == "mp4":
        limits.check(side, limits.MP4_SIDE, "with this --scale, the side of the video in pixels")
        frames.write_mp4(pictures, len(g), side, out)
    elif kind == "gif":
        frames.write_gif(pictures, len(g), out)
    elif kind == "folder":
        frames.write_folder(pictures, out)
    else:
        common.save_image(next(pictures), out)
    print(f"Wrote {len(g)} frames to {out}" if kind == "folder" else f"Wrote {out}")


def _output(values: flags.FlagValues) -> tuple[str, pathlib.Path]:
    """What is to be written (`view`, or a turn as `gif`, `mp4` or `folder`), and where."""
    if values.angle is not None and values.azimuth is not None:
        raise UserError("give --angle or --azimuth, not both")
    inputs = [*values.image, *stored.model_inputs(values.workdir)]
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


def _warn_of_foreign(
    model: Model, sources: np.ndarray, names: list[str], least: float | None
) -> None:
    if least is None:
        return
    for name, psnr in zip(names, foreign.reconstruction_psnr(model, sources).tolist(), strict=True):
        if psnr < least:
            logging.getLogger(__name__).warning(
                "%s is unlike the pictures that this model knows, so expect a poor result: it is "
                "reconstructed at %.1f dB, and those at over %.1f dB",
                *(name, psnr, least),
            )


def _predicted(model: Model, sources: np.ndarray, g: np.ndarray) -> Iterator[Image.Image]:
    predict = jax.jit(Model.predict_fused)
    for start in range(0, len(g), _FRAMES_AT_ONCE):
        views = predict(model, sources, g[start : start + _FRAMES_AT_ONCE])
        yield from map(images.to_pillow, np.asarray(views))
